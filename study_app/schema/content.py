"""What a study consists of, before it is compiled to pages."""

from functools import cached_property
from typing import Any, Self

from pydantic import BaseModel, SerializeAsAny

from study_app.languages import NO_STUDY_STRINGS, StudyStrings
from study_app.schema.blocks import Block, BlockSpec
from study_app.schema.keys import localize_text
from study_app.schema.media import Audio, MediaFile, Track
from study_app.schema.spec import StudySpec


class StudyContent(BaseModel, frozen=True):
    spec: SerializeAsAny[StudySpec]
    tracks: list[Track]
    # Other audio: by the name of its `AudioFile` key, or as named by `PageType.synthesize_audio`.
    media: dict[str, Audio] = {}
    # The filled cells of the translation tables: by language, then by `format_string_key`.
    translations: dict[str, dict[str, str]] = {}

    def replace_fields(self, **values: Any) -> Self:
        """Return a copy with `values`. `model_copy` would keep the stale cached properties."""
        return type(self)(**{n: getattr(self, n) for n in type(self).model_fields} | values)

    @cached_property
    def strings(self) -> StudyStrings:
        return StudyStrings(self.translations) if self.translations else NO_STUDY_STRINGS

    @property
    def title(self) -> str:
        return localize_text(self.spec.title, self.spec.main_language)

    @cached_property
    def tracks_by_name(self) -> dict[str, Track]:
        return {track.name: track for track in self.tracks}

    @cached_property
    def blocks(self) -> dict[str, Block[Any]]:
        """The [[blocks]] by name, or else one block of the default task with every track."""
        default_spec = BlockSpec.get_variant({}).model_construct(
            tracks=list(self.tracks_by_name), per_participant=self.spec.tracks_per_participant
        )
        blocks = {}
        for number, spec in enumerate(self.spec.blocks or [default_spec], 1):
            name = spec.name or f"block_{number}"
            tracks = list(filter(None, map(self.tracks_by_name.get, spec.tracks)))
            blocks[name] = spec.block_class(name, f"blocks[{number}]", spec, tracks)
        return blocks

    @cached_property
    def scored_blocks(self) -> list[Block[Any]]:
        """The blocks that are not practice."""
        return [block for block in self.blocks.values() if not block.spec.practice]

    def list_group_blocks(self, group: str | None) -> list[Block[Any]]:
        blocks = self.blocks.values()
        return [block for block in blocks if not block.spec.groups or group in block.spec.groups]

    @cached_property
    def trial_counts(self) -> dict[str | None, int]:
        """The number of scored trials per participant by group, which is None without groups."""
        groups: list[str | None] = [*self.spec.groups] or [None]
        return {
            group: sum(b.trial_count for b in self.list_group_blocks(group) if not b.spec.practice)
            for group in groups
        }

    @property
    def trial_count(self) -> int:
        """The most scored trials that a participant gets."""
        return max(self.trial_counts.values())

    @cached_property
    def serves_samples(self) -> bool:
        return any(block.serves_samples for block in self.blocks.values())

    @cached_property
    def has_only_pieces(self) -> bool:
        """Whether every trial plays one track, and has nothing to taste."""
        is_single = all(type(block) is Block for block in self.blocks.values())
        return is_single and not self.serves_samples and not any(t.is_silent for t in self.tracks)

    def list_media_files(self) -> list[MediaFile]:
        files = [file for track in self.tracks for file in (track.audio, track.image) if file]
        return [*files, *self.media.values()]
