import sys
import tomllib
from pathlib import Path

import pytest
from flask import Flask

from analysis.core.errors import InputError
from stimuli.extras import LIBRARIES
from study_app.database import initialize_database


def test_library_requirements_match_pyproject_extras():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    extras = project["project"]["optional-dependencies"]
    del extras["dev"], extras["test"]
    assert {name: list(libraries.values()) for name, libraries in LIBRARIES.items()} == extras


def test_missing_driver_error_lists_requirement_and_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(InputError) as error_info:
        initialize_database(Flask(__name__), f"postgresql:///study?host={tmp_path}")
    assert 'pip install "psycopg[binary]>=3.3"' in str(error_info.value)
    assert 'pip install ".[postgres]"' in str(error_info.value)
