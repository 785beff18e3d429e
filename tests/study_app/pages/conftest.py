import sys
from pathlib import Path

import pytest

from study_app import pages
from study_app.pages import registry
from study_app.schema.blocks import BlockSpec


def clear_registry():
    registry.list_page_types.cache_clear()
    registry.get_spec_model.cache_clear()


@pytest.fixture
def example_page_type(monkeypatch):
    """Adds example/ to the directories of `study_app.pages`, as if its files were copied there."""
    registry.list_page_types()
    directory = Path(__file__).parent / "example"
    monkeypatch.setattr(pages, "__path__", [*pages.__path__, str(directory)])
    monkeypatch.setattr(BlockSpec, "variants", dict(BlockSpec.variants))
    clear_registry()
    yield
    sys.modules.pop("study_app.pages.same_or_different", None)
    clear_registry()
