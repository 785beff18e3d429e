"""Lookup of a script's clips on disk, and their copy into the study directory."""

import filecmp
import shutil
from collections import Counter
from pathlib import Path, PureWindowsPath

from analysis.core.formatting import format_list
from analysis.core.names import normalize_name
from analysis.psytoolkit.task import get_file_name
from study_app.importing.conversion import ScriptConversion

# A file with its search rank: the index of its search directory, then its depth there.
_Candidate = tuple[Path, tuple[int, int]]


def _fold_file_name(name: str) -> str:
    return normalize_name(name).casefold()


def _index_files(directories: list[Path]) -> dict[str, list[_Candidate]]:
    """Index the files in `directories`, down to two levels below, by folded name."""
    files: dict[str, list[_Candidate]] = {}
    for index, directory in enumerate(directories):
        for depth, pattern in enumerate(("*", "*/*", "*/*/*")):
            for path in sorted(filter(Path.is_file, directory.glob(pattern))):
                files.setdefault(_fold_file_name(path.name), []).append((path, (index, depth)))
    return files


def _find_best_files(source: str, candidates: list[_Candidate], names: Counter[str]) -> list[Path]:
    """Return the `candidates` that match `source` best. `names` counts all sources' file names.

    Sources that differ only in directory or letter case never match each other's files.
    """
    name = normalize_name(get_file_name(source))
    parent = PureWindowsPath(source).parent.name
    has_case_variant = any(n != name and n.casefold() == name.casefold() for n in names)
    ranks: dict[Path, tuple[bool, bool, bool, tuple[int, int]]] = {}
    for path, search_rank in candidates:
        is_exact = normalize_name(path.name) == name
        is_in_parent = _fold_file_name(path.parent.name) == _fold_file_name(parent)
        if (is_exact or not has_case_variant) and (is_in_parent or names[name] == 1):
            rank = (not is_in_parent, not is_exact, path.parent.name != parent, search_rank)
            ranks.setdefault(path, rank)
    best_rank = min(ranks.values(), default=None)
    return [path for path, rank in ranks.items() if rank == best_rank]


def copy_audio(
    conversion: ScriptConversion, directories: list[Path], study_directory: Path
) -> list[str]:
    """Return the paths, relative to `study_directory`, of the clips that were not found."""
    files, missing_paths = _index_files(directories), []
    names = Counter(normalize_name(get_file_name(source)) for source in conversion.files)
    variable_sources = {trial.audio for trial in conversion.trials if trial.has_variable_audio}
    for source, path in conversion.files.items():
        (study_directory / path).parent.mkdir(parents=True, exist_ok=True)
        if source in variable_sources:
            continue
        candidates = files.get(_fold_file_name(get_file_name(source)), [])
        matches = _find_best_files(source, candidates, names)
        if matches and all(filecmp.cmp(matches[0], match, shallow=False) for match in matches[1:]):
            shutil.copyfile(matches[0], study_directory / path)
            continue
        missing_paths.append(path)
        state = f"could be any of {format_list(map(str, matches))}" if matches else "is missing"
        message, line = f'The audio "{source:.200}" {state}.', conversion.source_lines[source]
        conversion.script.add_note(line, message, f"Save it as {path}.")
    return missing_paths
