"""The command that writes a study's translation table."""

from pathlib import Path

import click

from analysis.commands.options import PATH
from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_count


@click.command("translate")
@click.argument("directory", metavar="DIR", type=PATH)
@click.argument("language_code", metavar="LANGUAGE")
@click.option("--xlsx", is_flag=True, help="Write an Excel workbook instead of a CSV file.")
def write_translation_table(directory: Path, language_code: str, xlsx: bool) -> None:
    """Write a table for translating or rewording the buttons and messages.

    LANGUAGE is a code such as nl, pt-BR or en. The table, DIR/translations/LANGUAGE.csv, has a row
    for every string that participants see, with any shipped translation filled in. Running this
    again keeps what you typed.

    Example: seasoning translate my-study nl
    """
    from analysis.core.study_files import STUDY_FILE
    from analysis.core.toml import read_toml
    from study_app.languages import get_language_name
    from study_app.translations.table_reader import parse_language_code
    from study_app.translations.table_update import update_table

    if not (directory / STUDY_FILE).is_file():
        remedy = "Name a study directory; `seasoning new DIR` writes one."
        raise InputError(Problem("This file is missing.", remedy, directory / STUDY_FILE))
    if (language := parse_language_code(language_code)) is None:
        message = f"{language_code!r} is no language code."
        raise InputError(Problem(message, "Use one such as nl, pt-BR or zh-Hant."))
    study_languages = read_toml(directory / STUDY_FILE).get("languages", ["en"])
    update = update_table(directory, language, as_workbook=xlsx)
    strings_text = format_count(update.string_count, "string")
    click.echo(f"Wrote {update.file} for {get_language_name(language)}: {strings_text}.")
    if update.blank_count:
        cells_text = format_count(update.blank_count, "blank cell")
        click.echo(f"Fill in the {cells_text} under `translation`, in a spreadsheet.")
    else:
        click.echo("None is blank. Change any text under `translation`, in a spreadsheet.")
    if update.unmatched_count:
        rows_text = format_count(update.unmatched_count, "row")
        click.echo(f"Kept at the end, as unknown or repeated: {rows_text}. Correct or delete each.")
    if not isinstance(study_languages, list) or language not in study_languages:
        click.echo(f'Add "{language}" to `languages` in {STUDY_FILE}.')
    click.echo(f"Then run: seasoning load {directory}")
