import gc
import os
import shutil
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

# Idle threads of BLAS and OpenMP spin against the other workers. This precedes NumPy's import.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(__file__).with_name("subprocess_site")), os.environ.get("PYTHONPATH")])
)
# Collection imports every library, and those objects live until the process exits.
gc.disable()

pytest_plugins = ["tests.site_fixtures"]

# This list replaces Playwright's own, so it repeats the features that use the network or affect
# navigation. The second group halves Chromium's CPU time per context and per navigation.
DISABLED_CHROMIUM_FEATURES = (
    "AimEnabled,AvoidCorsURLLoaderRestartOnRedirect,AvoidUnnecessaryBeforeUnloadCheckSync,"
    "DestroyProfileOnBrowserClose,HttpsFirstBalancedModeAutoEnable,HttpsUpgrades,LensOverlay,"
    "MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,PreconnectToSearch",
    "InitialWebUI,PreloadTopChromeWebUI,RenderDocument,SpareRendererForSitePerProcess,"
    "WebUIOmniboxAimPopup,WebUIOmniboxPopup,WebUIReloadButton",
)
CHROMIUM_ARGUMENTS = [
    "--disable-quic",
    "--disable-gpu",
    "--disable-software-rasterizer",
    f"--disable-features={','.join(DISABLED_CHROMIUM_FEATURES)}",
]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "durable: keep fsync, which other tests skip")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Add a worker to use the CPU time in which others wait for playback or a server."""
    default_count = (os.process_cpu_count() or 1) + 1
    return int(os.environ.get("PYTEST_XDIST_AUTO_NUM_WORKERS", default_count))


def pytest_collection_finish():
    """Exclude the imported modules from garbage collection, and use the CLI's threshold."""
    # Hypothesis's first run looks up referrers of its PRNG, and warns if they are frozen.
    given(st.none())(lambda _: None)()
    gc.freeze()
    gc.set_threshold(200_000)
    gc.enable()


@pytest.fixture(scope="session", autouse=True)
def isolate_state_directory(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("SEASONING_DATA"):
        pytest.skip("SEASONING_DATA does not name the directory of real data")
    return Path(os.environ["SEASONING_DATA"]).resolve()


@pytest.fixture(scope="session")
def browser():
    # The headless shell is the same engine without the browser UI, and uses less CPU time.
    paths = filter(None, map(shutil.which, ("chromium-headless-shell", "chromium")))
    path = os.environ.get("SEASONING_CHROMIUM") or next(paths, None)
    if not path:
        pytest.skip("chromium is not on PATH and SEASONING_CHROMIUM is unset")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=CHROMIUM_ARGUMENTS)
        yield chromium
        chromium.close()


@pytest.fixture
def advance_clock(monkeypatch):
    """A function that adds `seconds` to this process's `time.time`."""
    get_real_time, offset = time.time, [0.0]
    monkeypatch.setattr(time, "time", lambda: get_real_time() + offset[0])

    def advance_time(seconds):
        offset[0] += seconds

    return advance_time


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Report a skipped test as failed if SEASONING_NO_SKIPS is set."""
    report = yield
    if report.skipped and os.environ.get("SEASONING_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Skipped: {report.longrepr[-1]}"
    return report
