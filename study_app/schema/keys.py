"""Value types of study.toml keys, and functions that traverse and combine its models."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, Self, Union, get_args, get_origin

import pydantic
from pydantic import AfterValidator, BaseModel, Field, field_validator, model_validator

from analysis.core.names import canonicalize_name, fold_name, get_scale_key, group_names
from analysis.core.study_files import MAX_POINTS, MAX_TEXT_LENGTH, StrictModel

# Field names and list indexes, from the root of the spec to one value.
type KeyPath = tuple[str | int, ...]

SPELLING_REMEDY = "Spell them alike, or make them differ in more than letter case or spacing."


def _validate_text(value: Any) -> str | dict[str, str]:
    versions = list(value.values()) if isinstance(value, dict) else [value]
    if not versions or not all(isinstance(text, str) and text.strip() for text in versions):
        raise ValueError('Give a text in quotes, or one per language: { en = "…", it = "…" }.')
    if any(len(text) > MAX_TEXT_LENGTH or "\0" in text for text in versions):
        raise ValueError(f"Give plain text of at most {MAX_TEXT_LENGTH:,} characters.")
    if isinstance(value, dict):
        return {language: text.strip() for language, text in value.items()}
    return value.strip()


def require_pattern(pattern: str, advice: str) -> AfterValidator:
    def validate_value(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"{value!r} can't be used. {advice}")
        return value

    return AfterValidator(validate_value)


# Participants read it: it may be translated, and corrected after responses exist.
type Text = Annotated[str | dict[str, str], pydantic.PlainValidator(_validate_text)]
# A path in the study directory. Ingestion stores the audio under the key's name.
type AudioFile = str
type Name = Annotated[
    str,
    require_pattern(r"[^\W\d_]([\w -]{0,58}\w)?", "Begin with a letter and use no punctuation."),
]
type Identifier = Annotated[
    str, require_pattern(r"\w([\w -]{0,58}\w)?", "Use letters, digits, spaces and hyphens.")
]
type Points = Annotated[int, Field(ge=2, le=MAX_POINTS)]
type FirstPoint = Annotated[int, Field(gt=-MAX_POINTS, lt=MAX_POINTS)]


def localize_text(text: Text, language: str) -> str:
    return text if isinstance(text, str) else text.get(language) or next(iter(text.values()))


class Contradiction(NamedTuple):
    """A key that is valid alone, but inconsistent with other keys."""

    key: str
    message: str
    # The contradiction is not reported if one of these keys is itself invalid.
    dependencies: tuple[str, ...] = ()


def find_duplicates(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def find_spelling_variants(values: Iterable[str]) -> list[tuple[str, str]]:
    """Return pairs of `values` that differ only in letter case or spacing."""
    groups = group_names(values, lambda value: fold_name(value).replace("_", ""))
    return [(first, other) for first, *others in groups.values() for other in others]


def check_column_names(key: str, names: list[str], reserved: set[str]) -> Iterator[Contradiction]:
    """Check that `names` can be both form fields and columns beside the `reserved` ones."""
    for name in find_duplicates(map(get_scale_key, names)):
        yield Contradiction(key, f"The name {name!r} is used twice. Rename one.")
    for name in names:
        if canonicalize_name(name) in reserved | {"csrf_token"}:
            yield Contradiction(key, f"The export has its own column {name!r}. Use another name.")


def check_group_names(key: str, names: list[str], groups: list[str]) -> Iterator[Contradiction]:
    remedy = (
        f"Use one of: {', '.join(groups)}." if groups else "List it under `groups`, at the top."
    )
    for name in (name for name in names if name not in groups):
        yield Contradiction(key, f"There is no group {name!r}. {remedy}", ("groups",))


class TaggedSection(StrictModel):
    """A table whose `tag_key` selects the subclass that validates it. Subclasses set `tag`."""

    model_config = pydantic.ConfigDict(polymorphic_serialization=True)

    tag_key: ClassVar[str]
    tag: ClassVar[str]
    noun: ClassVar[str]
    variants: ClassVar[dict[str, type[Any]]]

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if "tag" in vars(cls):
            cls.variants[cls.tag] = cls

    @classmethod
    def get_variant(cls, keys: dict[str, Any]) -> type[Self]:
        """Return the subclass that `keys` select, or this class if their tag is invalid."""
        tag = keys.get(cls.tag_key, cls.model_fields[cls.tag_key].default)
        return cls.variants.get(str(tag), cls)

    @model_validator(mode="wrap")
    @classmethod
    def _validate_as_variant(cls, keys: Any, handler: Callable[[Any], Self]) -> Self:
        if not isinstance(keys, dict):
            return handler(keys)
        if (variant := cls.get_variant(keys)) is not cls:
            return variant.model_validate(keys)
        all_keys = {key for variant in cls.variants.values() for key in variant.model_fields}
        foreign_keys = [key for key in keys if key in all_keys and key not in cls.model_fields]
        section = handler({key: value for key, value in keys.items() if key not in foreign_keys})
        if used_keys := [key for key in foreign_keys if keys[key] not in (None, [])]:
            messages = [f"A {cls.tag} {cls.noun} takes no `{key}`." for key in used_keys]
            variants = cls.variants.items()
            tags = [f'"{tag}"' for tag, v in variants if v.model_fields.keys() >= set(used_keys)]
            alternative = f", or set `{cls.tag_key}` to {' or '.join(tags)}" if tags else ""
            pronoun = "it" if len(used_keys) == 1 else "them"
            raise ValueError(" ".join([*messages, f"Remove {pronoun}{alternative}."]))
        return section

    @field_validator("*")
    @classmethod
    def _validate_tag(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        if info.field_name == cls.tag_key and value not in cls.variants:
            raise ValueError(f"{value!r} can't be used. Use one of: {', '.join(cls.variants)}.")
        return value


def merge_models(models: Sequence[type[Any]]) -> type[Any]:
    """Return a model with the keys of all `models`. Their [sections] are merged recursively."""
    bases = [
        model
        for model in dict.fromkeys(models)
        if not any(other is not model and issubclass(other, model) for other in models)
    ]
    if len(bases) == 1:
        return bases[0]
    section_models: dict[str, list[type[StrictModel]]] = {}
    for base in bases:
        for name, field in base.model_fields.items():
            if isinstance(field.default, StrictModel):
                section_models.setdefault(name, []).append(type(field.default))
    merged = {name: merge_models(parts) for name, parts in section_models.items()}
    fields: dict[str, Any] = {name: (model, model()) for name, model in merged.items()}
    return pydantic.create_model(bases[0].__name__, __base__=tuple(reversed(bases)), **fields)


def find_values(model: BaseModel, alias: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Yield the path and value of each set key under `model` whose type is `alias`."""

    def visit_value(annotation: Any, value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
        if isinstance(value, BaseModel):
            yield from find_values(value, alias, path)
        elif value is None:
            return
        elif annotation is alias:
            yield path, value
        elif get_origin(annotation) is Union:
            yield from visit_value(get_args(annotation)[0], value, path)
        elif get_origin(annotation) in (list, dict):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from visit_value(get_args(annotation)[-1], item, (*path, key))

    for name, field in type(model).model_fields.items():
        yield from visit_value(field.annotation, getattr(model, name), (*path, name))


def set_value(keys: Any, path: KeyPath, value: Any) -> None:
    for part in path[:-1]:
        keys = keys[part]
    keys[path[-1]] = value


def format_key(path: KeyPath) -> str:
    """Format ("questions", 1, "type") as questions[2].type, counting from 1."""
    parts = [f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in path]
    return "".join(parts).removeprefix(".").removesuffix(".[key]")
