import tomllib
from random import Random

import pytest
import tomli_w

from study_app.schema import participant
from study_app.studies.design_templates import writing
from tests.study_app.designs.scripted import DesignRun
from tests.study_app.support import OPTIONAL_LISTENING, read_rows, write_tone


@pytest.fixture
def run_design(app, run_seasoning, advance_clock, monkeypatch, tmp_path):
    """A function that loads a template, has scripted participants take it, and exports it.

    Tones replace the music, so that a participant can identify each clip by its pitch. The
    returned `DesignRun` has had its export compared with what the participants sent.
    """
    directory, files_by_pitch, random = tmp_path / "test", {}, Random(0)

    def write_tones(files):
        for index, file in enumerate(sorted(files)):
            files_by_pitch[pitch := 300 + 100 * index] = f"audio/{file.name}"
            write_tone(file, pitch)

    monkeypatch.setattr(writing, "write_template_clips", write_tones)
    monkeypatch.setattr(participant.secrets, "randbits", random.getrandbits)

    def run_template(name, finisher_count, edit_spec=None, languages=("en",)):
        run_seasoning("new", directory, "--template", name)
        spec = tomllib.loads((directory / "study.toml").read_text("utf-8"))
        spec["listening"] = OPTIONAL_LISTENING
        if edit_spec:
            edit_spec(spec)
        (directory / "study.toml").write_text(tomli_w.dumps(spec), "utf-8")
        run_seasoning("load", directory, "--open")
        run = DesignRun(app, read_rows(directory / "tracks.csv"), files_by_pitch, random)
        for language in languages:
            run.recruit_participants(finisher_count, language, advance_clock)
        run_seasoning("export", "test", "--out", tmp_path / "export")
        run.verify_export(tmp_path / "export")
        return run

    return run_template
