import re

import pytest

from analysis.core.study_files import CONSENT_PLACEHOLDER
from tests.study_app.support import write_tone


@pytest.fixture
def import_study(app, run_seasoning, tmp_path):
    """Import a script, write a tone for each missing clip, and open the study "test"."""

    def run_import(script, *options):
        if isinstance(script, str):
            (tmp_path / "survey.txt").write_text(script, "utf-8")
            script = tmp_path / "survey.txt"
        output = run_seasoning("import-psytoolkit", script, "--out", tmp_path / "test", *options)
        output = " ".join(output.split())
        for n, remainder in enumerate(output.split("Save it as ")[1:]):
            write_tone(tmp_path / "test" / remainder.split()[0].removesuffix("."), 200 + 20 * n)
        study_file = tmp_path / "test/study.toml"
        text = re.sub(f'{CONSENT_PLACEHOLDER}[^"]*', "I agree.", study_file.read_text("utf-8"))
        study_file.write_text(text, "utf-8")
        run_seasoning("load", tmp_path / "test", "--open")
        return output

    return run_import
