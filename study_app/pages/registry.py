"""Discover the page types, and combine their keys into the model of study.toml."""

import pkgutil
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from study_app import pages
from study_app.pages.base import PageType
from study_app.schema.keys import merge_models
from study_app.schema.spec import StudySpec


@cache
def list_page_types() -> list[type[PageType[Any]]]:
    """Return the page type of every module in this package, by `order`."""
    modules = pkgutil.iter_modules(pages.__path__, f"{pages.__name__}.")
    page_types = [
        member
        for module in modules
        for member in vars(import_module(module.name)).values()
        if isinstance(member, type) and issubclass(member, PageType)
        if member.__module__ == module.name and "name" in vars(member)
    ]
    return sorted(page_types, key=lambda page_type: page_type.order)


@cache
def get_spec_model() -> type[StudySpec]:
    return merge_models([page_type.spec_model for page_type in list_page_types()])


def read_template(name: str) -> str | None:
    """Return the source of the template `name` in this package, for a Jinja loader."""
    files = (Path(directory, name) for directory in pages.__path__)
    return next((file.read_text("utf-8") for file in files if file.is_file()), None)
