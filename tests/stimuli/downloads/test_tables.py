import hashlib
import json

import pytest


def test_fetch_fart_downloads_splits_and_checks_header(mirror, real_data, tmp_path):
    for split, source_split in {"train": "train", "val": "val", "test": "val"}.items():
        content = (real_data / f"fart/fart_{source_split}.csv").read_bytes()
        mirror.files[f"dataset/splits/fart_{split}.csv"] = content
    assert mirror.run_fetch(tmp_path / "good", "fart").exit_code == 0
    assert (tmp_path / "good/fart_test.csv").read_bytes() == content
    mirror.files["dataset/splits/fart_test.csv"] = b"<html>Log in</html>"
    assert "not a table" in mirror.run_fetch(tmp_path / "bad", "fart").stderr
    assert not (tmp_path / "bad").exists()


def test_fetch_fart_rejects_checksum_mismatch(mirror, tmp_path):
    mirror.files["dataset/splits/fart_train.csv"] = b"Canonicalized SMILES\nC\n"
    assert "checksum differs" in mirror.run_fetch(tmp_path / "fart", "fart").stderr
    assert not list(tmp_path.iterdir())


def publish_record(mirror, files):
    """Serve a synthetic record whose latest version has a different ID from its DOI."""
    entries = [
        {"key": name, "checksum": f"md5:{hashlib.md5(content).hexdigest()}"}
        for name, content in files.items()
    ]
    mirror.files["api/records/19259231"] = json.dumps({"id": 7, "files": entries}).encode()
    mirror.files.update(
        {f"api/records/7/files/{name}/content": content for name, content in files.items()}
    )


def test_fetch_zenodo_downloads_all_or_matching_files(mirror, tmp_path):
    publish_record(mirror, {"food vectors.csv": b"a,b\n", "large.csv": b"c\n"})
    assert mirror.run_fetch(tmp_path / "all", "zenodo").exit_code == 0
    assert (tmp_path / "all/large.csv").read_bytes() == b"c\n"
    assert mirror.run_fetch(tmp_path / "some", "zenodo", "--only", "food*").exit_code == 0
    assert [path.name for path in (tmp_path / "some").glob("*.csv")] == ["food vectors.csv"]
    assert "large.csv" in mirror.run_fetch(tmp_path / "none", "zenodo", "--only", "x").stderr


@pytest.mark.parametrize(
    ("name", "overrides", "options", "expected_message"),
    [
        ("a.csv", {"api/records/7/files/a.csv/content": b"other"}, [], "checksum differs"),
        ("a.csv", {"api/records/19259231": b"<html>"}, [], "not a Zenodo record"),
        ("../a.csv", {}, [], "not a Zenodo record"),
        ("a.csv", {}, ["--doi", "10.5281/zenodo.1"], "HTTP 404"),
        ("a.csv", {}, ["--doi", "10.1000/1"], "not a DOI of Zenodo"),
    ],
)
def test_failed_zenodo_fetch_leaves_no_output(
    mirror, tmp_path, name, overrides, options, expected_message
):
    publish_record(mirror, {name: b"a"})
    mirror.files.update(overrides)
    assert expected_message in mirror.run_fetch(tmp_path / "release", "zenodo", *options).stderr
    assert not list(tmp_path.iterdir())
