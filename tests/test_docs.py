"""The documentation is current, its links resolve, and its examples run."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
import soundfile
import tomli_w
from click.testing import CliRunner

from seasoning.cli import main
from seasoning.reference import render_command_reference
from study_app.app import create_app
from tests.study_app.support import Visitor

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_code_blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def test_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text("utf-8") == render_command_reference(), (
        "Run: make reference"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_and_readme_lists_page(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
    assert page.name == "README.md" or page.relative_to(ROOT).as_posix() in PAGES[0].read_text(
        "utf-8"
    )


def copy_paper_study(source, destination):
    """Copy the study, cutting every clip but one to 2 s. The long one has several segments."""
    shutil.copytree(source, destination, copy_function=shutil.copyfile)
    for file in sorted((destination / "audio").iterdir())[1:]:
        sample_rate = soundfile.info(file).samplerate
        samples, _ = soundfile.read(file, start=5 * sample_rate, frames=2 * sample_rate)
        soundfile.write(file, samples, sample_rate)


def complete_study(slug, participant_count, advance_clock):
    app = create_app()
    for participant_index in range(participant_count):
        visitor = Visitor(app)
        visitor.open_page(f"/s/{slug}/")
        for page_index in range(200):
            if visitor.page.form:
                advance_clock(20)
                rating = 2 + (participant_index + page_index) % 6
                visitor.submit_form(_heard="1", answer=rating, sweet=rating, sour=9 - rating)
        assert visitor.page.heading == "Thank you"


def test_tutorial_and_python_example_run(real_data, tmp_path, monkeypatch, advance_clock, capsys):
    """Local copies replace the downloads, and a flat extract replaces the FooDB dump."""
    monkeypatch.chdir(tmp_path)
    for name in ("SEASONING_INSTANCE", "DATABASE_URL", "SEASONING_PUBLIC_URL"):
        monkeypatch.setenv(name, "")
    # Worker processes would each import librosa again.
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    copy_paper_study(real_data / "paper", Path("paper"))
    shutil.copytree("paper/audio", "music")
    substitutions = {"foodb": str(real_data / "foodb/food_compound_smiles.csv")}

    for line in "".join(extract_code_blocks(ROOT / "docs/tutorial.md", "sh")).splitlines():
        _, *arguments = (substitutions.get(word, word) for word in shlex.split(line))
        if arguments[0] == "power":
            arguments += ["--simulations", "20"]
        if arguments[0] == "serve":
            complete_study("pilot", 1, advance_clock)
        elif arguments[0] != "fetch":
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert result.exit_code == 0, result.output
        if arguments[0] == "match":
            spec = tomllib.loads(Path("dishes/study.toml").read_text("utf-8"))
            Path("dishes/study.toml").write_text(
                tomli_w.dumps(spec | {"consent": "Terms."}), "utf-8"
            )
        if arguments[0] == "status":
            complete_study("dishes", 8, advance_clock)
    assert "8 listeners, 20 tracks" in Path("results/report.html").read_text("utf-8")

    (example,) = extract_code_blocks(ROOT / "docs/python.md", "python")
    exec(example, {})
    assert "beta=" in capsys.readouterr().out
