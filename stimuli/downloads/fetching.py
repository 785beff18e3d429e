"""Downloads of the paper's study, FART's labelled molecules and the authors' tables on Zenodo."""

import re
import shutil
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import pooch
import requests
from pydantic import BaseModel, Field, ValidationError

from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_list
from analysis.core.names import TASTES
from analysis.core.progress import ProgressCallback, track_progress
from analysis.core.staging import stage_new_directory
from analysis.core.study_files import STUDY_FILE, TRACKS_FILE
from analysis.core.tables import read_table

PROGRESS_STAGE = "Files downloaded"
_TIMEOUT_S = 30
# Zenodo has answered HTTP 403 to the default User-Agent of `requests`.
_HEADERS = {"User-Agent": "sonic-seasoning (music-taste research software)"}


PAPER_REPOSITORY = "CSCPadova/music-flavor-analysis"
PAPER_COMMIT = "9f811f34c23d260dead3958c4ad37699a84a998f"
PAPER_SOURCE = f"https://raw.githubusercontent.com/{PAPER_REPOSITORY}/{PAPER_COMMIT}"
RATINGS_FILE = "data.csv"
TARGETS_FILE = "target_vectors.xlsx"
# The scales for the column suffixes _1 to _5, which the ratings file does not name.
SCALE_ORDER = "salty,sweet,sour,bitter,spicy"
_PACKAGE_DIRECTORY = Path(__file__).parent

FART_COMMIT = "83b1af01cbc52ca3da9cc0b447456a2078e19d51"
FART_SOURCE = f"https://raw.githubusercontent.com/fart-lab/fart/{FART_COMMIT}"
# No checksum is known for the test split, so only its header is checked.
FART_CHECKSUMS = {
    "fart_train.csv": "35020569fb47d10d8c981d65c712cb73dc7b23512911d35d2b161665584248a3",
    "fart_val.csv": "b8ee024f5b73324468341475e713d25d340e42aeffcb3a8b64487d8184c2c657",
    "fart_test.csv": None,
}
FART_NOTICE = (
    f"FART's labelled molecules, from github.com/fart-lab/fart at commit {FART_COMMIT[:7]}.\n"
    "The repository has no licence file, and the tables hold rows of FlavorDB and other\n"
    "databases. Cite their authors, and check the terms before you pass them on.\n"
)

DOI = "10.5281/zenodo.19259231"
ZENODO_SOURCE = "https://zenodo.org"
RECORD_FILE = "zenodo_record.json"

pooch.get_logger().setLevel("WARNING")


def _download_file(url: str, checksum: str | None, file: Path) -> None:
    """Write `file` only if the response matches `checksum`: a SHA-256 digest, "md5:…" or None."""
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_S, chunk_size=2**16, headers=_HEADERS)
    try:
        pooch.retrieve(url, checksum, file.name, file.parent, downloader=downloader)
    except requests.HTTPError as error:
        status = getattr(error.response, "status_code", "")
        message = f"The server refused this file (HTTP {status})."
        remedy = "Try again later, or specify a mirror with --from."
        raise InputError(Problem(message, remedy, url)) from error
    except requests.RequestException as error:
        remedy = "Check the address and your internet connection, then try again."
        raise InputError(Problem("The download failed.", remedy, url)) from error
    except ValueError as error:
        message = "The download is not the published file: its checksum differs."
        remedy = "If this network has a login page, log in; or specify a mirror with --from."
        raise InputError(Problem(message, remedy, url)) from error


def fetch_paper(directory: Path, mirror: str, progress: ProgressCallback) -> str:
    """Build the study atomically in a new `directory`, and return the message to print."""
    files = read_table(_PACKAGE_DIRECTORY / "paper_files.csv").frame.set_index("path")
    template = (_PACKAGE_DIRECTORY / "paper_notice.md").read_text(encoding="utf-8")
    notice = template.format(repository=PAPER_REPOSITORY, commit=PAPER_COMMIT)
    with stage_new_directory(directory) as staging_directory:
        for path in track_progress(files.index, len(files), PROGRESS_STAGE, progress):
            url = f"{mirror or PAPER_SOURCE}/{quote(path)}"
            _download_file(url, files.at[path, "sha256"], staging_directory / _get_local_path(path))
        tracks = _build_tracks_table(staging_directory, files.rename(index=_get_local_path))
        # Excel needs the byte-order mark to detect UTF-8.
        tracks.to_csv(staging_directory / TRACKS_FILE, index=False, encoding="utf-8-sig")
        shutil.copyfile(_PACKAGE_DIRECTORY / "paper_study.toml", staging_directory / STUDY_FILE)
        readme = f"{notice}\nIn this directory, run:\n\n{_format_next_steps(Path())}\n"
        (staging_directory / "README.md").write_text(readme, encoding="utf-8")
    advice = f"The study is in {directory}. To analyse the authors' ratings, then to host it:"
    return f"{notice}\n{advice}\n\n{_format_next_steps(directory)}"


def _format_next_steps(directory: Path) -> str:
    """Return the shell commands that analyse the authors' ratings and serve the study."""
    return (
        f'    seasoning analyze "{directory / RATINGS_FILE}" --targets "{directory / TARGETS_FILE}"'
        f' --scale-order {SCALE_ORDER} --out "{directory / "results"}"\n'
        f'    seasoning load "{directory}" --open\n'
        "    seasoning serve"
    )


def _get_local_path(path: str) -> str:
    name = Path(path).name
    return f"audio/{name}" if name.endswith(".mp3") else name


def _build_tracks_table(directory: Path, files: pd.DataFrame) -> pd.DataFrame:
    targets = _read_columns(directory / TARGETS_FILE, "track")
    metadata_file = directory / "stimuli-metadata.xlsx"
    metadata = _read_columns(metadata_file, "autore", "titolo", "nome_traccia")
    # The workbooks spell the dishes differently, but each target vector is unique.
    tracks = targets.merge(metadata, on=list(TASTES), validate="one_to_one")
    tracks["file"] = "audio/" + tracks["nome_traccia"] + ".mp3"
    tracks = tracks.join(files, on="file")
    tracks["credit"] = tracks["autore"] + " – " + tracks["titolo"] + " (" + tracks["licence"] + ")"
    return tracks[["track", "label", "file", *TASTES, "credit"]]


def _read_columns(workbook: Path, *extra_columns: str) -> pd.DataFrame:
    names = [*TASTES, *extra_columns]
    table = read_table(workbook, expect=names)
    return table.frame[table.require(*names)].set_axis(names, axis="columns")


def fetch_fart(directory: Path, mirror: str, progress: ProgressCallback) -> str:
    """Download the splits atomically into a new `directory`, and return the message to print."""
    with stage_new_directory(directory) as staging_directory:
        for name in track_progress(FART_CHECKSUMS, len(FART_CHECKSUMS), PROGRESS_STAGE, progress):
            url, file = f"{mirror or FART_SOURCE}/dataset/splits/{name}", staging_directory / name
            _download_file(url, FART_CHECKSUMS[name], file)
            if b"Canonicalized SMILES" not in file.read_bytes().partition(b"\n")[0]:
                remedy = "Try again, or specify a mirror with --from."
                raise InputError(Problem("The download is not a table of molecules.", remedy, url))
        (staging_directory / "README.md").write_text(FART_NOTICE, encoding="utf-8")
    command = f'seasoning compounds train "{directory / "fart_train.csv"}" --out tastes.json'
    return f"{FART_NOTICE}\nTo train a model on them:\n\n    {command}"


class _ZenodoFile(BaseModel):
    # The key becomes a path under the output directory, so no component may begin with a dot.
    key: str = Field(pattern=r"^[^./\\:\x00][^/\\:\x00]*(/[^./\\:\x00][^/\\:\x00]*)*$")
    checksum: str = Field(pattern=r"^(md5|sha256):[0-9a-f]+$")


class _ZenodoRecord(BaseModel):
    id: int
    files: list[_ZenodoFile] = Field(min_length=1)


def fetch_zenodo(
    directory: Path, mirror: str, progress: ProgressCallback, doi: str, only: Sequence[str]
) -> str:
    """Download the files that match the patterns in `only` atomically into a new `directory`.

    An empty `only` matches every file. Return the message to print.
    """
    if not (doi_match := re.search(r"10\.5281/zenodo\.(\d+)$", doi.strip(), re.IGNORECASE)):
        raise InputError(Problem(f'"{doi}" is not a DOI of Zenodo.', f"Write it like {DOI}."))
    records_url = f"{mirror or ZENODO_SOURCE}/api/records"
    with stage_new_directory(directory) as staging_directory:
        record_url = f"{records_url}/{doi_match[1]}"
        record_file = staging_directory / RECORD_FILE
        _download_file(record_url, None, record_file)
        try:
            record = _ZenodoRecord.model_validate_json(record_file.read_bytes())
        except ValidationError as error:
            message = "The download is not a Zenodo record with open files."
            raise InputError(Problem(message, "Check the DOI in a browser.", record_url)) from error
        checksums = {file.key: file.checksum for file in record.files}
        patterns = only or ["*"]
        names = [name for name in checksums if any(fnmatch(name, glob) for glob in patterns)]
        if not names:
            remedy = f"The record has {format_list(checksums, 40)}."
            raise InputError(Problem("No file matches --only.", remedy, record_url))
        for name in track_progress(names, len(names), PROGRESS_STAGE, progress):
            # A concept DOI resolves to the latest version, which has a different record ID.
            file_url = f"{records_url}/{record.id}/files/{quote(name)}/content"
            _download_file(file_url, checksums[name], staging_directory / name)
    files = "\n".join(str(directory / name) for name in names)
    return f"{files}\n\nCite doi:{doi}. Its authors and licence are in {RECORD_FILE}."
