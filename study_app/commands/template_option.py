"""The `--template` option, and the list of templates in a command's help."""

import click

from study_app.studies.design_templates import TEMPLATE_SUMMARIES

_NAME_WIDTH = max(map(len, TEMPLATE_SUMMARIES)) + 2
TEMPLATE_LIST = "\n".join(
    f"  {name:<{_NAME_WIDTH}}{summary}" for name, summary in TEMPLATE_SUMMARIES.items()
)
# Click does not rewrap a paragraph that starts with a backspace.
TEMPLATE_EPILOG = f"\b\nTemplates:\n{TEMPLATE_LIST}"


def _parse_template_name(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> str | None:
    if text is None:
        return None
    if (name := text.lower().replace("_", "-")) not in TEMPLATE_SUMMARIES:
        raise click.BadParameter(f"there is no template {text!r}. Use one of:\n{TEMPLATE_LIST}")
    return name


add_template_option = click.option(
    "--template",
    "template_name",
    metavar="NAME",
    callback=_parse_template_name,
    help="One of the templates below.",
)
