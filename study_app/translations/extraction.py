"""Extract the messages from the source. Run as a module, it updates the .pot and .po files."""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from babel.messages import Catalog
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po, write_po
from jinja2 import Environment, nodes

from study_app.languages import INTERFACE_LANGUAGES, SHIPPED_LANGUAGES, TRANSLATIONS_DIRECTORY
from study_app.translations.strings import TEMPLATE_FILE

_SOURCE_DIRECTORY = TRANSLATIONS_DIRECTORY.parent
_METHODS = [("**.py", "python"), ("**.html", "jinja2")]
_OPTIONS = {"**.html": {"silent": "false"}}
_DASHBOARD_PATHS = ("researcher/", "templates/researcher/")
# The methods of page types that the dashboard calls.
_DASHBOARD_METHODS = (
    *("describe_measures", "list_measures", "get_count_label"),
    *("list_responses", "get_page_label"),
)


def _list_dashboard_method_lines(file: Path) -> Iterator[int]:
    """Yield the line numbers of the `_DASHBOARD_METHODS` that `file`'s template doesn't call."""
    template_file = file.with_suffix(".html")
    template = template_file.read_text("utf-8") if template_file.exists() else ""
    names = [name for name in _DASHBOARD_METHODS if name not in template]
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.FunctionDef) and node.name in names:
            yield from range(node.lineno, (node.end_lineno or node.lineno) + 1)


def _list_preview_lines(file: Path) -> Iterator[int]:
    """Yield the line numbers of the calls under `{% if preview %}` or `{% if preview_NAME %}`."""
    template = Environment(autoescape=True).parse(file.read_text("utf-8"))
    for branch in template.find_all(nodes.If):
        if isinstance(branch.test, nodes.Name) and branch.test.name.startswith("preview"):
            yield from (call.lineno for node in branch.body for call in node.find_all(nodes.Call))


@cache
def _find_dashboard_lines(file: Path) -> set[int]:
    list_lines = _list_preview_lines if file.suffix == ".html" else _list_dashboard_method_lines
    return set(list_lines(file))


def _is_dashboard_location(path: str, line: int) -> bool:
    is_dashboard_file = path.startswith(_DASHBOARD_PATHS)
    return is_dashboard_file or line in _find_dashboard_lines(_SOURCE_DIRECTORY / path)


def extract_catalogs() -> tuple[Catalog, Catalog]:
    """Return the messages that participants can see, with their files, and all messages."""
    participant_catalog, full_catalog = Catalog(), Catalog()
    for file, line, message, *_rest in extract_from_dir(_SOURCE_DIRECTORY, _METHODS, _OPTIONS):
        path = Path(file).as_posix()
        message_id = message if isinstance(message, str) else message[:2]
        full_catalog.add(message_id)
        if not _is_dashboard_location(path, line):
            participant_catalog.add(message_id, locations=[(path, 0)])
    return participant_catalog, full_catalog


def _write_entries(file: Path, header: str, catalog: Catalog) -> None:
    """Write `header` verbatim: Babel's own has a timestamp, and placeholders for people."""
    with file.open("wb") as stream:
        stream.write(header.encode())
        is_template = file == TEMPLATE_FILE
        options = {"omit_header": True, "include_lineno": False, "no_location": not is_template}
        write_po(stream, catalog, width=0, ignore_obsolete=True, **options)
    file.write_bytes(file.read_bytes().rstrip() + b"\n")


def update_catalog_files() -> None:
    participant_catalog, full_catalog = extract_catalogs()
    for language in ("", *SHIPPED_LANGUAGES[1:]):
        file = TRANSLATIONS_DIRECTORY / f"{language}.po" if language else TEMPLATE_FILE
        header = file.read_text("utf-8").partition("\n\n")[0].rstrip() + "\n\n"
        catalog = participant_catalog
        if language:
            with file.open("rb") as stream:
                catalog = read_po(stream)
            template = full_catalog if language in INTERFACE_LANGUAGES else participant_catalog
            catalog.update(template, no_fuzzy_matching=True)
        _write_entries(file, header, catalog)


if __name__ == "__main__":
    update_catalog_files()
