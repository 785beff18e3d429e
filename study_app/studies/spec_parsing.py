"""Parse the keys of study.toml, continuing past errors so that all are reported at once."""

import difflib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from analysis.core.errors import Problem
from analysis.core.study_files import StrictModel
from study_app.pages.registry import get_spec_model
from study_app.schema.keys import KeyPath, TaggedSection, format_key
from study_app.schema.spec import StudySpec

_MAX_PROBLEMS = 1000
_EXPECTED_VALUES = {
    "bool_type": "true or false, without quotes",
    "int_type": "a whole number, without quotes",
    "float_type": "a number, without quotes",
    "string_type": "a text in quotes",
    "list_type": "a list in square brackets, or [[sections]] in double brackets",
    "dict_type": "a table of keys",
    "model_type": "a table of keys",
}


class ParsedSpec(NamedTuple):
    """With `problems`, `spec` lacks the `invalid_keys` and serves only to find more problems."""

    spec: StudySpec | None = None
    problems: list[Problem] = []
    invalid_keys: frozenset[str] = frozenset()


def parse_spec(keys: dict[str, Any], file: Path) -> ParsedSpec:
    model = get_spec_model()
    try:
        return ParsedSpec(model.model_validate(keys))
    except ValidationError as error:
        errors = error.errors()
    problems = [_describe_error(details, keys, file) for details in errors[:_MAX_PROBLEMS]]
    paths = [details["loc"] for details in errors if details["type"] != "extra_forbidden"]
    invalid_keys = frozenset(format_key(path[:depth]) for path in paths for depth in (1, 2))
    try:
        spec = model.model_validate(_remove_invalid_keys(keys, errors))
    except ValidationError:
        return ParsedSpec(None, problems)
    return ParsedSpec(spec, problems, invalid_keys)


def _describe_error(details: ErrorDetails, keys: dict[str, Any], file: Path) -> Problem:
    path, error_type, remedy = details["loc"], details["type"], ""
    message = f"{details['input']!r:.60} can't be used."
    if error_type == "extra_forbidden":
        message, remedy = "This key is unknown.", _suggest_key(path, keys)
    elif error_type == "missing":
        message, remedy = "This key is missing.", "Add it."
    elif error_type == "value_error":
        message = str(details["ctx"]["error"])
    elif error_type in _EXPECTED_VALUES:
        remedy = f"Give {_EXPECTED_VALUES[error_type]}."
    else:
        remedy = details["msg"].replace("Input", "It").replace(" after validation", "") + "."
    return Problem(message, remedy, file, key=format_key(path))


def _find_models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type(BaseModel)):
        yield annotation
    for argument in get_args(annotation):
        yield from _find_models(argument)


def _suggest_key(path: KeyPath, keys: Any) -> str:
    model: type[BaseModel] = get_spec_model()
    for part in path[:-1]:
        keys = keys[part]
        if isinstance(part, str):
            model = next(_find_models(model.model_fields[part].annotation))
        elif issubclass(model, TaggedSection):
            model = model.get_variant(keys)
    key = str(path[-1]).lower()
    if key in get_spec_model().model_fields and key not in model.model_fields:
        return "Move it to the top of the file, above the first [section]."
    if matches := difflib.get_close_matches(key, model.model_fields, n=1):
        return f"Did you mean `{matches[0]}`?"
    return f"The keys here are: {', '.join(model.model_fields)}."


def _remove_invalid_keys(keys: dict[str, Any], errors: list[ErrorDetails]) -> dict[str, Any]:
    """Remove an invalid key of a [section], and replace an invalid item of a list if possible.

    An item's model may declare a valid `substitute`, which keeps the later items' numbers. Any
    other error removes its whole top-level key.
    """
    fields = get_spec_model().model_fields
    models = {name: next(_find_models(field.annotation), None) for name, field in fields.items()}
    substitutes: dict[str | int, Any] = {k: getattr(m, "substitute", {}) for k, m in models.items()}
    removed_paths: set[KeyPath] = set()
    for details in errors:
        path = details["loc"]
        if details["type"] != "extra_forbidden":
            is_section = isinstance(fields[str(path[0])].default, StrictModel)
            path = path[: 2 if is_section or substitutes[path[0]] else 1]
        removed_paths.add(path)
    ancestors = {path[:depth] for path in removed_paths for depth in range(len(path))}

    def prune_value(value: Any, path: KeyPath) -> Any:
        if path in removed_paths:
            return None
        if path not in ancestors:
            return value
        if isinstance(value, list):
            items = enumerate(prune_value(item, (*path, i)) for i, item in enumerate(value))
            return [item or _number_substitute(substitutes[path[0]], i) for i, item in items]
        pruned = {key: prune_value(item, (*path, key)) for key, item in value.items()}
        return {key: item for key, item in pruned.items() if item is not None}

    required_keys = {name: "invalid" for name, field in fields.items() if field.is_required()}
    return required_keys | prune_value(keys, ())


def _number_substitute(substitute: dict[str, Any], index: int) -> dict[str, Any]:
    return substitute | ({"name": f"invalid item {index}"} if "name" in substitute else {})
