import json

import pytest
from click.testing import CliRunner

from analysis.core import progress
from seasoning.cli import main


@pytest.fixture
def event_file(tmp_path, monkeypatch):
    monkeypatch.setenv(progress.EVENT_FILE_VARIABLE, str(tmp_path / "events.jsonl"))
    return tmp_path / "events.jsonl"


def run_two_steps(monkeypatch):
    """Report progress three times. Only the second report is past the log interval."""
    clock = iter([0, 1, 9, 9, 10])
    with monkeypatch.context() as patch:
        patch.setattr(progress.time, "monotonic", lambda: next(clock))
        with progress.display_progress() as callback:
            assert list(progress.track_progress("ab", 2, "Work", callback)) == ["a", "b"]


def test_progress_log_is_throttled(capsys, monkeypatch):
    run_two_steps(monkeypatch)
    assert capsys.readouterr().err == "Work: 1 of 2\n"


def test_progress_event_replaces_log_line(event_file, capsys, monkeypatch):
    run_two_steps(monkeypatch)
    expected = {"progress": {"stage": "Work", "completed_count": 1, "total_count": 2}}
    assert json.loads(event_file.read_text()) == expected
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("arguments", [["new"], ["new", "."]], ids=["usage", "input"])
def test_failed_command_writes_errors_event(arguments, event_file, monkeypatch):
    monkeypatch.chdir(event_file.parent)
    event_file.touch()
    result = CliRunner().invoke(main, arguments)
    (message,) = json.loads(event_file.read_text())["errors"]
    assert result.exit_code and result.stderr.endswith(f"Error: {message}\n")
