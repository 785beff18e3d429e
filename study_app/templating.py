"""Jinja configuration: loaders, translations, globals and filters."""

import hashlib
import re
from collections.abc import MutableMapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from flask import Flask, request
from flask.templating import Environment
from jinja2 import ChainableUndefined, ChoiceLoader, FunctionLoader, PrefixLoader
from markupsafe import Markup, escape

from study_app import languages
from study_app.pages.fields import translate_text
from study_app.pages.registry import read_template

STATIC_DIRECTORY = Path(__file__).parent / "static"


class _StaticGlobalsEnvironment(Environment):
    """Jinja's live view of the globals is slow to copy, and every page copies it twice."""

    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        return {**self.globals, **(d or {})}


def prepare_templates(app: Flask) -> None:
    page_loader = PrefixLoader({"pages": FunctionLoader(read_template)})
    app.jinja_environment = _StaticGlobalsEnvironment
    app.jinja_options = {
        "loader": ChoiceLoader([page_loader, app.create_global_jinja_loader()]),
        "trim_blocks": True,
        "lstrip_blocks": True,
        "undefined": ChainableUndefined,
    }
    jinja = app.jinja_env
    # Not Jinja's i18n extension, which would mark a study's own strings as safe HTML.
    jinja.globals.update(
        _=_render_message,
        ngettext=_render_plural_message,
        is_right_to_left=languages.is_right_to_left,
        asset=lambda name: _build_asset_url(request.script_root, name),
        page_language=languages.current_language.get,
        language_name=languages.get_language_name,
    )
    jinja.filters.update(
        direction=languages.get_text_direction,
        t=translate_text,
        paragraphs=re.compile(r"\n\s*\n").split,
    )


def _render_message(message: str, /, **values: Any) -> Markup:
    html = escape(languages.gettext(message))
    return html % values if "%" in message else html


def _render_plural_message(singular: str, plural: str, count: int, /, **values: Any) -> Markup:
    return escape(languages.ngettext(singular, plural, count)) % {"num": count, **values}


@lru_cache
def _build_asset_url(script_root: str, name: str) -> Markup:
    version = hashlib.sha256((STATIC_DIRECTORY / name).read_bytes()).hexdigest()[:8]
    return Markup("%s/static/%s?v=%s") % (script_root, name, version)
