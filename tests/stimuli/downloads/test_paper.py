import shlex
import tomllib

import pandas as pd
import pytest

from study_app.pages.registry import get_spec_model


@pytest.fixture
def paper(real_data, mirror):
    paper = real_data / "paper"
    remote_directories = {
        "data.csv": "data",
        "target_vectors.xlsx": "data",
        "stimuli-metadata.xlsx": "stimuli",
        "audio/*": "stimuli/audio-stimuli",
    }
    for pattern, remote_directory in remote_directories.items():
        mirror.files.update(
            {f"{remote_directory}/{file.name}": file.read_bytes() for file in paper.glob(pattern)}
        )
    return paper


def read_study_design(directory):
    keys = tomllib.loads((directory / "study.toml").read_text(encoding="utf-8"))
    spec = get_spec_model().model_validate(keys)
    wording = {"rating": {"question"}, "questions": {"__all__": {"text"}}}
    return spec.model_dump(
        exclude=wording | dict.fromkeys(("title", "consent", "instructions"), True)
    )


def test_fetch_paper_reproduces_study_directory(paper, mirror, tmp_path):
    directory = tmp_path / "my studies" / "città"
    result = mirror.run_fetch(directory)
    assert result.exit_code == 0, result.output
    tracks = pd.read_csv(directory / "tracks.csv")
    pd.testing.assert_frame_equal(tracks, pd.read_csv(paper / "tracks.csv"))
    for name in ("data.csv", "target_vectors.xlsx", *tracks["file"]):
        assert (directory / name).read_bytes() == (paper / name).read_bytes()
    expected = read_study_design(paper)
    expected["exclude"]["identical_ratings"] = True
    assert read_study_design(directory) == expected
    for text in (result.stdout, (directory / "README.md").read_text(encoding="utf-8")):
        assert "forbid commercial use" in text and "How this study differs" in text
        assert "--scale-order salty,sweet,sour,bitter,spicy" in text
    command = next(line for line in result.stdout.splitlines() if "seasoning analyze" in line)
    assert shlex.split(command)[2] == str(directory / "data.csv")


def test_checksum_failure_on_last_file_leaves_no_output(paper, mirror, tmp_path):
    last_path = next(path for path in mirror.files if "Jeremy_Denk" in path)
    mirror.files[last_path] = mirror.files[last_path][:-1]
    result = mirror.run_fetch(tmp_path / "study")
    assert result.exit_code == 1
    assert "Jeremy_Denk" in result.stderr and "checksum differs" in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "HTTP 404"),
        ({"data/data.csv": None}, "internet connection"),
        ({"data/data.csv": b"<html>Log in to the Wi-Fi</html>"}, "checksum differs"),
    ],
)
def test_download_error_names_file_and_cause(files, message, mirror, tmp_path):
    mirror.files.update(files)
    result = mirror.run_fetch(tmp_path / "study")
    assert result.exit_code == 1
    assert "data/data.csv" in result.stderr and message in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_fetch_rejects_non_empty_directory(mirror, tmp_path):
    (tmp_path / "study.toml").write_text("mine")
    assert "not empty" in mirror.run_fetch(tmp_path).stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
