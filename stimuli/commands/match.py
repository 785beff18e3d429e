"""`seasoning match`: build a study directory from targets and a labelled corpus."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from analysis.commands.console import print_summary, print_text
from analysis.commands.options import PATH, output_options, parse_name_list, parse_range
from analysis.commands.study_store import get_study_store
from analysis.core.export_schema import CONDITIONS
from analysis.core.names import TASTES, canonicalize_name
from stimuli.commands.features import default_option, display_audio_progress


def _parse_subset(
    choices: tuple[str, ...], context: click.Context, option: click.Parameter, text: str | None
) -> tuple[str, ...]:
    names = {canonicalize_name(name) for name in parse_name_list(context, option, text)}
    if not names <= set(choices) or text == "":
        raise click.BadParameter(f"choose from {', '.join(choices)}.")
    return tuple(name for name in choices if name in names)


_range_option = partial(click.option, metavar="LOW-HIGH", callback=parse_range)


@click.command("match")
@click.argument("targets", type=PATH)
@click.argument("corpus", type=PATH, nargs=-1, required=True)
@output_options
@default_option(
    "--metric",
    type=click.Choice(["euclidean", "cosine", "mahalanobis"], case_sensitive=False),
    default="euclidean",
    help="The distance.",
)
@click.option("--independent", is_flag=True, help="Each target's nearest, as in the paper.")
@click.option(
    "--controls",
    metavar="random,adversarial",
    callback=partial(_parse_subset, CONDITIONS[1:]),
    help="Add these control tracks for each target.",
)
@click.option("--audio", metavar="DIR", type=PATH, help="The music, if the corpus can't find it.")
@click.option("--credits", "credits_file", type=PATH, help="A table of track and credit.")
@click.option(
    "--skip",
    metavar="NAME",
    multiple=True,
    help="Leave out a piece, named as in the report; * matches anything.",
)
@default_option("--runners-up", type=click.IntRange(0, 10), default=2, help="For each target.")
@click.option(
    "--tastes",
    metavar="A,B,...",
    default=",".join(TASTES),
    callback=partial(_parse_subset, TASTES),
    help="Match on these only.",
)
@_range_option(
    "--target-range", help="The targets' scale.  [default: 0-1, 0-100 or shares, as they show]"
)
@_range_option("--corpus-range", help="The labels' scale.  [default: 0-1 or 0-100, as they show]")
def run_match(
    targets: Path,
    corpus: tuple[Path, ...],
    out: Path,
    no_report: bool,
    audio: Path | None,
    credits_file: Path | None,
    **options: Any,
) -> None:
    """Find music for taste targets, and make it a study.

    TARGETS has a name and five tastes in each row. CORPUS comes from `label apply`, or is the
    authors' released tables. No piece serves two targets, unless you say --independent.

    \b
    Example:
      seasoning match targets.csv corpus.csv --controls random --out my-study
    """
    from analysis.core.study_files import STUDY_FILE
    from stimuli.matching import findings, inputs, output, pipeline

    starter = get_study_store().read_starter_spec()
    instruction = f"Put your consent text in {out / STUDY_FILE}"
    if (out / STUDY_FILE).exists():
        instruction = f"Your {out / STUDY_FILE} was kept. Check it"
    match_options = inputs.MatchOptions(**options)
    with display_audio_progress() as progress:
        matching = pipeline.match_targets(targets, list(corpus), match_options, audio, credits_file)
        output.write_matching(matching, out, starter, not no_report, progress)
    lines = [findings.format_headline(matching), findings.describe_search(matching)]
    lines += [matching.scale_description, *findings.collect_notes(matching)]
    print_summary("\n".join(lines), out, no_report)
    if matching.has_audio:
        print_text(f"{instruction}, then run: seasoning load {out}")
