"""The `import-psytoolkit` command."""

from pathlib import Path
from typing import Any

import click

from analysis.commands.options import PATH, choice_values_option
from analysis.core.formatting import format_count

_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command("import-psytoolkit")
@click.argument("script", type=PATH)
@click.option("--out", metavar="DIR", required=True, type=PATH, help="A new directory.")
@click.option("--audio", type=_DIRECTORY, help="Where the clips are, if not beside the script.")
@click.option(
    "--data",
    metavar="FILE",
    type=PATH,
    help="An old export, whose headers new ones will have.  [default: data.csv beside the script]",
)
@click.option(
    "--language",
    metavar="CODE",
    default="en",
    show_default=True,
    help="The language of the survey.",
)
@choice_values_option
def import_psytoolkit(script: Path, out: Path, data: Path | None, **options: Any) -> None:
    """Turn a PsyToolkit survey script into a study directory.

    Whatever can't be carried over is listed with its line number and what to do.

    Example: seasoning import-psytoolkit survey.txt --audio clips --out my-study
    """
    from study_app.importing.importer import NOTES_FILE, import_script

    result = import_script(script, out, old_export=data, **options)
    click.echo(f"{result.notes}\nWrote {out}: {result.summary}.")
    click.echo(f"The notes above are also in {out / NOTES_FILE}.")
    if count := len(result.missing_audio):
        click.echo(f"Put the {format_count(count, 'missing clip')} into {out / 'audio'}.")
    click.echo(f"Paste in your consent text, then run: seasoning load {out}")
