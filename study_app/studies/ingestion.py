"""The second stage of loading: prepare and store a validated study's audio and images."""

import hashlib
import math
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from analysis.core.errors import InputError, Problem
from analysis.core.output import compute_checksum
from analysis.core.progress import ProgressCallback, track_progress
from analysis.core.study_files import STUDY_FILE
from stimuli.audio.clips.preparing import Clip, ClippingError, prepare_clip
from study_app.catalog import audio_store
from study_app.catalog.design import Design
from study_app.schema.media import Audio, Image, MediaFile, Track
from study_app.settings import get_site_settings
from study_app.studies.images import prepare_image
from study_app.studies.validation import MediaReference, ValidatedStudy


@dataclass
class MediaIngester:
    source_directory: Path
    progress: ProgressCallback
    # The files new to the store, for the caller to delete if it publishes nothing.
    added_files: list[MediaFile] = field(default_factory=list)
    audio_directory: Path = field(default_factory=lambda: get_site_settings().audio_directory)

    def ingest_study(self, study: ValidatedStudy, previous: Design | None) -> Design:
        """Raise InputError with the problems of both stages. Audio of `previous` is reused."""
        design, references = study.design, study.media_references
        target_lufs = design.spec.listening.normalize_lufs if design else None
        files, problems = self._prepare_files(references, target_lufs, previous)
        if design is None or study.problems or problems:
            raise InputError(*study.problems, *problems)
        files_by_source = {
            (r.column, r.key): file for r, file in zip(references, files, strict=True)
        }
        tracks = [
            Track(
                **track.model_dump(exclude={"audio", "image"}),
                audio=files_by_source.get(("file", track.name)),
                image=files_by_source.get(("image", track.name)),
            )
            for track in design.tracks
        ]
        media = {key: file for (column, key), file in files_by_source.items() if key and not column}
        for name, page_type in design.page_types.items():
            clips = page_type.synthesize_audio(previous.page_types[name] if previous else None)
            media |= {key: self._store_clip(clip) for key, clip in clips.items()}
        return Design(spec=design.spec, tracks=tracks, media=media)

    def _prepare_files(
        self, references: list[MediaReference], target_lufs: float | None, previous: Design | None
    ) -> tuple[list[Any], list[Problem]]:
        is_same_loudness = previous and previous.spec.listening.normalize_lufs == target_lufs
        reusable = {
            (isinstance(file, Image), checksum): file
            for file in (previous.list_media_files() if previous else ())
            if file.source_sha256 and (is_same_loudness or isinstance(file, Image))
            for checksum in (file.sha256, file.source_sha256)
        }

        def prepare_file(reference: MediaReference) -> MediaFile:
            path = audio_store.resolve_study_file(self.source_directory, reference.name)
            is_image, checksum = reference.column == "image", compute_checksum(path)
            file = reusable.get((is_image, checksum))
            if file and audio_store.is_intact(self.audio_directory, file):
                return file
            if not is_image:
                return self._store_clip(prepare_clip(path, target_lufs=target_lufs), checksum)
            data, suffix, width, height = prepare_image(path)
            values = {"suffix": suffix, "width": width, "height": height}
            return self._store_file(Image, data, source_sha256=checksum, **values)

        prepared_files, problems, lufs_limits = [], [], []
        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            futures = [pool.submit(prepare_file, reference) for reference in references]
            tracked_futures = track_progress(futures, len(futures), "Checking audio", self.progress)
            for future, (name, file, row, key, column) in zip(
                tracked_futures, references, strict=True
            ):
                try:
                    prepared_files.append(future.result())
                except ClippingError as error:
                    lufs_limits.append((error.highest_lufs, name))
                except InputError as error:
                    for problem in error.problems:
                        message = f"{name}: {problem.message}" if problem.file else problem.message
                        location = (file, row, column) if row else (file, None, None, key)
                        problems.append(Problem(message, problem.remedy, *location))
        if lufs_limits:
            max_lufs, name = min(lufs_limits)
            count = len(lufs_limits)
            message = f"At {target_lufs:g} LUFS, {count} of the clips would clip, {name!r} most."
            remedy = f"Use {math.floor(max_lufs * 10) / 10:g} or lower, which suits every clip."
            spec_file = self.source_directory / STUDY_FILE
            problems.append(Problem(message, remedy, spec_file, key="listening.normalize_lufs"))
        return prepared_files, problems

    def _store_clip(self, clip: Clip, source_checksum: str = "") -> Audio:
        values: dict[str, Any] = {"suffix": clip.suffix, "duration_s": clip.duration_s}
        values |= {"loudness_lufs": clip.loudness_lufs, "source_sha256": source_checksum}
        return self._store_file(Audio, clip.data, **values)

    def _store_file[File: MediaFile](self, model: type[File], data: bytes, **values: Any) -> File:
        file = model(sha256=hashlib.sha256(data).hexdigest(), **values)
        if audio_store.store_audio(self.audio_directory, file, data):
            self.added_files.append(file)
        return file
