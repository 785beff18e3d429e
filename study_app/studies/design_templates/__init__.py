"""Runnable example studies, one for each family of design. `--help` imports this module."""

# Each name has NAME.toml.jinja and NAME.csv in files/.
TEMPLATE_SUMMARIES = {
    "rating": "Rate tracks on five tastes, against targets",
    "tasting": "Taste identical coded samples under two soundtracks",
    "tasting-factorial": "Taste two foods under two soundtracks, with a rinse",
    "between-groups": "Three groups: nothing, a label, or a label and music",
    "between-factorial": "One soundtrack and one food for each participant",
    "forced-choice": "Choose each track's taste, then rate confidence",
    "cross-cultural": "Match tracks to taste words, in two languages",
    "norms": "A choice and ratings for some tracks, and a questionnaire",
    "paired-comparison": "Choose the better of two clips, then rate some",
    "generated-music": "Rate several systems' quality and fit to a prompt",
}
