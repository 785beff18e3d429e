import shutil

import pytest

from tests.study_app.setup_caches import use_fast_hashing


@pytest.fixture(autouse=True)
def enable_fast_hashing():
    with use_fast_hashing():
        yield


@pytest.fixture
def caddy_directory(tmp_path, monkeypatch):
    """Caddy's data directory, inside `tmp_path`. Skips the test if Caddy is not installed."""
    if not shutil.which("caddy"):
        pytest.skip("caddy is not on PATH")
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "caddy-home"))
    return tmp_path / "caddy-home" / "caddy"


@pytest.fixture
def deploy(run_seasoning, tmp_path):
    """A function that runs `deploy` into tmp_path/out, with tmp_path/Caddyfile as the main file."""

    def run_deploy(domain, *options, fails=False):
        path_options = "--out", tmp_path / "out", "--caddyfile", tmp_path / "Caddyfile"
        return run_seasoning("deploy", *path_options, *options, "--", domain, fails=fails)

    return run_deploy
