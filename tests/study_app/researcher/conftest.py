from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from click.testing import CliRunner

from analysis.core.progress import EVENT_FILE_VARIABLE
from seasoning.cli import main
from study_app import jobs
from tests.study_app.setup_caches import use_fast_hashing


@pytest.fixture(autouse=True)
def enable_fast_hashing():
    with use_fast_hashing():
        yield


@pytest.fixture(autouse=True)
def defer_jobs(monkeypatch):
    """Leave started jobs waiting, for `wait_for_job` to run in this process."""

    def run_command(command, stdout, **_):
        environment = {EVENT_FILE_VARIABLE: jobs._EVENT_FILE}
        result = CliRunner().invoke(main, command[3:], env=environment, catch_exceptions=False)
        stdout.write(result.output_bytes)
        return SimpleNamespace(returncode=result.exit_code)

    monkeypatch.setattr(jobs, "subprocess", Mock(run=run_command))
