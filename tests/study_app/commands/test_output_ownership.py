"""`--out` replaces only the same command's unmodified output, and does so atomically."""

import gc
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import openpyxl
import pytest

from analysis.core.output import MANIFEST_FILE
from study_app.participants.simulation import add_simulated_listeners
from study_app.studies.loading import load_study
from tests.study_app.support import ROOT, SQLITE_ONLY, write_study

pytestmark = [SQLITE_ONLY, pytest.mark.usefixtures("shorten_analysis")]
ANALYZE = ["analyze", "--study", "test", "--permutations", "99", "--no-report"]
POWER = ["power", "--participants", "10", "--simulations", "100", "--no-report"]
PSYTOOLKIT = ["export", "test", "--format", "psytoolkit"]
# Arguments, the value of --out, and one of the files written.
COMMANDS = [
    (["payments", "test"], "pay.csv", "pay.csv"),
    (["export", "test"], "my.xlsx", "my.xlsx"),
    (["export", "test"], "my.zip", "my.zip"),
    (["export", "test", "--format", "xlsx"], ".", "test.xlsx"),
    (PSYTOOLKIT, ".", "data.csv"),
    (["backup"], "site.zip", "site.zip"),
    (["deploy", "example.org"], ".", "seasoning.service"),
    (ANALYZE, ".", "results.json"),
    (["features", "../test/audio", "--segment", "1", "--jobs", "1"], "f.csv", "f.settings.json"),
]


def read_tree(directory):
    files = (path for path in directory.rglob("*") if path.is_file() and path.suffix != ".progress")
    return {file.relative_to(directory).as_posix(): file.read_bytes() for file in files}


@pytest.fixture(scope="module")
def study_directory(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"), seconds=1.2)


@pytest.fixture
def output_directory(app, study_directory, tmp_path, monkeypatch):
    """The empty working directory, beside a study with simulated participants."""
    load_study(shutil.copytree(study_directory, tmp_path / "test"), should_open=True)
    add_simulated_listeners("test", 12, seed=1)
    (tmp_path / "out").mkdir()
    monkeypatch.chdir(tmp_path / "out")
    return tmp_path / "out"


@pytest.mark.parametrize(("arguments", "output_path", "name"), COMMANDS)
def test_command_overwrites_only_its_unmodified_output(
    arguments, output_path, name, output_directory, run_seasoning
):
    file = output_directory / name
    file.write_text("The user's own work.")
    assert f"{name}: This file was not written by" in run_seasoning(
        *arguments, "--out", output_path, fails=True
    )
    assert read_tree(output_directory) == {name: b"The user's own work."}

    file.unlink()
    for _ in range(2):
        run_seasoning(*arguments, "--out", output_path)

    file.write_bytes(file.read_bytes() + b" ")
    expected = read_tree(output_directory)
    assert f"{name}: This file was edited" in run_seasoning(
        *arguments, "--out", output_path, fails=True
    )
    assert read_tree(output_directory) == expected


@pytest.mark.parametrize(("arguments", "output_path", "name"), COMMANDS)
def test_command_recognizes_its_output_without_manifest(
    arguments, output_path, name, output_directory, run_seasoning
):
    run_seasoning(*arguments, "--out", output_path)
    Path(MANIFEST_FILE).unlink()
    run_seasoning(*arguments, "--out", output_path)


def test_export_does_not_overwrite_resaved_workbook(output_directory, run_seasoning):
    run_seasoning("export", "test", "--out", "../first.xlsx")
    openpyxl.load_workbook("../first.xlsx").save("edited.xlsx")
    assert "not written by" in run_seasoning("export", "test", "--out", "edited.xlsx", fails=True)


def test_commands_do_not_overwrite_database_or_tracks_file(
    output_directory, run_seasoning, settings
):
    run_seasoning("payments", "test", "--out", settings.instance / "seasoning.db", fails=True)
    run_seasoning("features", "../test/audio", "--out", "../test/tracks.csv", fails=True)
    run_seasoning("load", "../test")
    assert "12" in run_seasoning("status")


@pytest.mark.parametrize("has_manifest", [True, False])
def test_command_does_not_overwrite_another_commands_output(
    has_manifest, output_directory, run_seasoning
):
    run_seasoning(*ANALYZE, "--out", ".")
    if not has_manifest:
        Path(MANIFEST_FILE).unlink()
    expected = read_tree(output_directory)
    assert "results.json" in run_seasoning(*POWER, "--out", ".", fails=True)
    assert read_tree(output_directory) == expected
    run_seasoning(*ANALYZE, "--seed", "2", "--out", ".")
    assert read_tree(output_directory)["results.json"] != expected["results.json"]


@pytest.mark.parametrize("has_manifest", [True, False])
def test_rerun_deletes_only_its_obsolete_files(has_manifest, output_directory, run_seasoning):
    run_seasoning(*PSYTOOLKIT, "--out", "../first")
    shutil.copytree("../first", ".", dirs_exist_ok=True)
    if not has_manifest:
        Path(MANIFEST_FILE).unlink()
    Path("notes.txt").write_text("The user's own work.")
    run_seasoning("export", "test", "--out", "all.xlsx")
    run_seasoning("export", "test", "--out", ".")
    names = read_tree(output_directory).keys()
    assert {"notes.txt", "all.xlsx", "ratings.csv"} <= names and "data.csv" not in names


@pytest.mark.parametrize("locked_argument_index", [0, 1])
def test_publishing_rolls_back_when_a_file_is_locked(
    locked_argument_index, output_directory, run_seasoning, monkeypatch
):
    run_seasoning(*PSYTOOLKIT, "--out", output_directory)
    expected, replace, failures = read_tree(output_directory), Path.replace, []
    add_simulated_listeners("test", 1, seed=2)

    def replace_unless_locked(*paths):
        if paths[locked_argument_index] == output_directory / "participants.csv" and not failures:
            failures.append(paths)
            raise PermissionError(13, "Permission denied")
        return replace(*paths)

    monkeypatch.setattr(Path, "replace", replace_unless_locked)
    error = run_seasoning("export", "test", "--out", output_directory, fails=True)
    assert "participants.csv: This could not be replaced" in error
    assert read_tree(output_directory) == expected


KILL_WHILE_WRITING = """
import os, signal, sys
from analysis.core import staging
from seasoning.cli import main
staging.publish_files = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
main(sys.argv[1:])
"""


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
@pytest.mark.parametrize("arguments", [["export", "test"], ANALYZE])
def test_rerun_deletes_staging_files_of_killed_process(
    arguments, output_directory, run_seasoning, tmp_path
):
    arguments = [*arguments, "--out", output_directory / "new" / "deeper"]
    result = subprocess.run([sys.executable, "-c", KILL_WHILE_WRITING, *arguments], cwd=ROOT)
    assert result.returncode == -signal.SIGKILL
    assert list(tmp_path.rglob(".partial-*/**/ratings.csv"))
    run_seasoning(*arguments)
    assert not list(tmp_path.rglob(".partial-*"))


@contextmanager
def limit_file_size(max_bytes):
    """Make this process's writes beyond `max_bytes` fail with EFBIG."""
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.skipif(os.name == "nt", reason="needs RLIMIT_FSIZE")
# An exception in a finalizer would print a traceback.
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    "arguments",
    [
        ["export", "test", "--out", "x"],
        ["export", "test", "--out", "x.xlsx"],
        ["analyze", "../export", "--permutations", "99", "--out", "x"],
        ["backup", "--out", "x.zip"],
        ["load", "../long"],
        ["features", "../long/audio", "--segment", "1", "--jobs", "1", "--out", "../f.csv"],
    ],
)
def test_full_disk_is_reported_without_traceback(
    arguments, output_directory, run_seasoning, tmp_path
):
    if arguments[1].startswith("../long"):
        write_study(tmp_path / "long", slug="long", seconds=20)
    else:
        add_simulated_listeners("test", 300, seed=2)
    if "../export" in arguments:
        run_seasoning("export", "test", "--out", "../export")
    with limit_file_size(40 * 1024):
        error = run_seasoning(*arguments, fails=True)
        gc.collect()
    assert "Check the free" in error and "Error: .:" not in error
    assert not list(output_directory.iterdir())
