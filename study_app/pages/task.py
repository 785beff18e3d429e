"""The base class of page types whose pages are the trials of [[blocks]]."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from analysis.core.formatting import format_list
from analysis.core.names import canonicalize_name
from analysis.core.study_files import TRACKS_FILE
from study_app.languages import current_language, isolate_text
from study_app.languages import gettext as _
from study_app.pages.base import Cell, Column, Page, PageType, Phase, Playback, Simulation
from study_app.pages.fields import bind_fields, translate_text
from study_app.schema.blocks import SAMPLE, Block
from study_app.schema.keys import Contradiction, Text, find_values, format_key
from study_app.schema.media import Audio, Image, Track
from study_app.schema.participant import Participant, Trial
from study_app.schema.spec import StudySpec

# {NAME} in a question stands for the track's value in that column of tracks.csv.
PLACEHOLDER = re.compile(r"\{ *+([^{}\n]*[^{}\s]) *\}")
# Other text in braces, such as {1, 2}, is displayed as written unless a column has that name.
_PLAIN_NAME = re.compile(r"\w[\w .-]*")
IMAGE_ALT = "image_alt"


class Measure(NamedTuple):
    """A value that the live view averages per track. A share is displayed as a percentage."""

    label: str
    low: int = 0
    high: int = 1
    is_share: bool = True


class Task[Spec: StudySpec](PageType[Spec]):
    """Its module also defines the `BlockSpec` subclass whose `tag` is `name`.

    Block trials are balanced, counted in the live view, and lock the design once one is stored.
    """

    # Keys of its blocks whose texts `collect_texts` leaves to another page type.
    shared_text_keys: ClassVar[tuple[str, ...]] = ()

    @cached_property
    def blocks(self) -> list[Block[Any]]:
        return [block for block in self.content.blocks.values() if block.spec.task == self.name]

    @cached_property
    def scored_blocks(self) -> list[Block[Any]]:
        return [block for block in self.blocks if not block.spec.practice]

    def list_questions(self, block: Block[Any]) -> dict[str, Text | None]:
        """Return the texts of `block` that may have placeholders, by their key in study.toml."""
        return {}

    def list_placeholders(self, block: Block[Any]) -> Iterable[tuple[str, str]]:
        """Yield the key and the column name of each placeholder in `list_questions`."""
        for key, text in self.list_questions(block).items():
            for name in _find_placeholders(text):
                if not (block.spec.samples and canonicalize_name(name) == SAMPLE):
                    yield key, name

    def find_contradictions(self) -> Iterable[Contradiction]:
        for block in filter(lambda block: block.tracks, self.blocks):
            for key, name in self.list_placeholders(block):
                if message := _check_placeholder(block, name):
                    yield Contradiction(key, message, (TRACKS_FILE, "blocks"))
            questions = self.list_questions(block)
            for path, text in find_values(block.spec, Text):
                if (key := f"{block.key}.{format_key(path)}") not in questions:
                    for name in _list_filled_placeholders(block, text):
                        message = f"{{{name}}} is filled only in a question. Move it there."
                        yield Contradiction(key, message)

    def get_locked_values(self) -> dict[str, Any]:
        """Lock the placeholders: another column in a question is no correction of its wording."""
        locked_values = {}
        for block in self.blocks:
            for key, text in self.list_questions(block).items():
                # A block's question may move between [rating] and the block itself.
                block_key = f"{block.key}.{key.rpartition('.')[2]}" if self.spec.blocks else key
                names = map(canonicalize_name, _list_filled_placeholders(block, text))
                locked_values[block_key] = sorted({f"{{{name}}}" for name in names})
        return locked_values

    def list_locked_columns(self) -> Iterable[str]:
        for block in self.blocks:
            yield from (name for _key, name in self.list_placeholders(block))

    def list_load_remarks(self) -> Iterable[str]:
        for block in filter(lambda block: block.serves_samples, self.blocks):
            names = (
                n for text in self.list_questions(block).values() for n in _find_placeholders(text)
            )
            if SAMPLE not in map(canonicalize_name, names):
                yield (
                    f"In {block.name}, participants are not told which sample to taste. "
                    f"To tell them, write {{{SAMPLE}}} in the question."
                )
        if any(track.get_text("image") for block in self.blocks for track in block.tracks):
            yield "The column image names no file, such as label.png, so no picture is displayed."
        tracks = (track for block in self.blocks for track in block.tracks if track.image)
        if name := next((track.name for track in tracks if not track.get_text(IMAGE_ALT)), None):
            yield (
                f"The image of {name} has no description for screen readers. "
                f"Add a column {IMAGE_ALT} to tracks.csv."
            )

    def list_pages(self) -> Iterable[Page]:
        for block in self.blocks:
            # Only the IDs of scored trials have a slash: see `count_scored_trials`.
            prefix = f"practice.{block.name}." if block.spec.practice else f"{block.name}/"
            for n in range(1, block.trial_count + 1):
                yield Page(f"{prefix}{n}", self, Phase.BLOCKS, n, block=block, is_trial=True)

    def collect_texts(self) -> Mapping[str, Text | None]:
        return dict(super().collect_texts()) | {
            f"{block.key}.{format_key(path)}": text
            for block in self.blocks
            for path, text in find_values(block.spec, Text)
            if path[0] not in self.shared_text_keys
        }

    def list_tracks(self, page: Page, participant: Participant) -> list[Track]:
        return [self.content.tracks_by_name[name] for name in page.get_stimuli(participant)]

    def list_audio(self, page: Page, participant: Participant) -> list[Audio]:
        return [track.audio for track in self.list_tracks(page, participant) if track.audio]

    def list_images(self, page: Page, participant: Participant) -> dict[Image, str]:
        return {
            track.image: track.get_text(IMAGE_ALT, current_language.get())
            or _("The picture that this question is about")
            for track in self.list_tracks(page, participant)
            if track.image
        }

    def get_playback(self, page: Page) -> Playback:
        return Playback(self.spec.listening.min_fraction, self.spec.listening.max_plays)

    def format_question(self, text: Text | None, page: Page, participant: Participant) -> str:
        """Translate `text`, and fill its placeholders from the page's sample and first track."""

        def get_value(match: re.Match[str]) -> str:
            sample = page.get_sample(participant) if canonicalize_name(match[1]) == SAMPLE else ""
            track = self.list_tracks(page, participant)[0]
            value = sample or track.get_text(match[1], current_language.get())
            # A study stored before placeholders existed may have braces that name no column.
            return isolate_text(value) if value else match[0]

        return PLACEHOLDER.sub(get_value, translate_text(text))

    def get_trial_number(self, page: Page, participant: Participant) -> int:
        """Return the serial position among the scored trials, or among all practice, from 1."""
        page_ids = participant.page_ids[: participant.page_ids.index(page.id) + 1]
        if page.is_scored:
            return count_scored_trials(page_ids)
        return sum(page_id.startswith("practice.") for page_id in page_ids)

    def get_heading(self, page: Page, participant: Participant) -> str:
        assert page.block
        if not page.is_scored:
            numbers = {"number": page.number, "count": page.block.trial_count}
            return _("Practice %(number)s of %(count)s") % numbers
        number = self.get_trial_number(page, participant)
        count = self.content.trial_counts[participant.group]
        is_piece = self.content.has_only_pieces
        heading = (
            _("Piece %(number)s of %(count)s") if is_piece else _("Round %(number)s of %(count)s")
        )
        return heading % {"number": number, "count": count}

    def get_template_values(self, page: Page, participant: Participant) -> dict[str, Any]:
        return {"heading": self.get_heading(page, participant)}

    def get_page_label(self, page: Page) -> str:
        assert page.block
        label = _("Piece %(number)s") if self.content.has_only_pieces else _("Round %(number)s")
        prefix = f"{page.block.name}: " if len(self.content.blocks) > 1 else ""
        return prefix + label % {"number": page.number}

    def describe_block(self, block: Block[Any]) -> str:
        """Complete the sentence that `load` prints: "20 tracks, 10 for each participant, ..."."""
        return self.name.replace("_", " ")

    def get_block_facts(self, block: Block[Any]) -> dict[str, Any]:
        """Return what study.json says of `block`, beside its name, task, groups and tracks."""
        return {}

    def list_measures(self, block: Block[Any]) -> list[Measure]:
        return []

    def describe_measures(self, block: Block[Any]) -> str:
        """Return the caption of the block's table in the live view."""
        return _("Listeners among usable finishers.")

    def get_count_label(self) -> str:
        """Return the live view's heading for the number of trials that presented a track."""
        return _("Listeners")

    def find_expected_measure(self, block: Block[Any], track: Track) -> int | None:
        """Return the index in `list_measures` of the response that `track` is expected to get."""
        return None

    def list_responses(self, block: Block[Any], trial: Trial) -> list[tuple[str, Cell]]:
        """Return the translated heading and the value of each response, for the dashboard."""
        return list(trial.answers.items())

    def measure_trial(self, block: Block[Any], trial: Trial) -> list[list[int]]:
        """Return, for each stimulus of `trial`, a value for each of `list_measures`."""
        return [[] for _name in trial.stimuli]

    def format_answers(self, block: Block[Any], answers: dict[str, Any]) -> dict[str, Cell]:
        """Return a trial's stored `answers` as a researcher reads them."""
        return answers

    def count_export_rows(self, block: Block[Any]) -> int:
        return block.trial_count if block in self.scored_blocks else 0

    def describe_sample_column(self, file: str) -> dict[tuple[str, str], Column]:
        """Return the `sample` column of `file`, which exists if any block lists `samples`."""
        column = Column("The code of the sample that was tasted.")
        return {(file, SAMPLE): column} if self.has_sample_column else {}

    @cached_property
    def has_sample_column(self) -> bool:
        return any(block.spec.samples for block in self.content.scored_blocks)

    def get_sample_cells(self, trial: Trial) -> tuple[Cell, ...]:
        return (trial.details.get(SAMPLE),) if self.has_sample_column else ()

    def simulate_trials(
        self, pages: list[Page], participant: Participant, simulation: Simulation
    ) -> list[dict[str, Any]]:
        """Return a simulated participant's answers to each of `pages`."""
        forms = (bind_fields(self.build_fields(page, participant)) for page in pages)
        return [{f.name: f.draw_value(simulation.random) for f in form} for form in forms]


def _find_placeholders(text: Text | None) -> list[str]:
    """Return the names in braces in any language's version of `text`."""
    versions = text.values() if isinstance(text, dict) else [text or ""]
    return list(dict.fromkeys(PLACEHOLDER.findall("\n".join(versions))))


def _list_filled_placeholders(block: Block[Any], text: Text | None) -> list[str]:
    """Return the placeholders of `text` for which `block` has a value."""
    return [
        name
        for name in _find_placeholders(text)
        if (block.spec.samples and canonicalize_name(name) == SAMPLE)
        or any(track.get_text(name) for track in block.tracks)
    ]


def _check_placeholder(block: Block[Any], name: str) -> str | None:
    """Return the problem and its fix, unless every track of `block` has a value for `name`."""
    blank_names = [repr(track.name) for track in block.tracks if not track.get_text(name)]
    if not blank_names:
        return None
    if len(blank_names) < len(block.tracks) or canonicalize_name(name) in block.tracks[0].columns:
        message = f"{{{name}}} is blank for {format_list(blank_names, 6)}."
        return f"{message} Fill that column in tracks.csv."
    if not _PLAIN_NAME.fullmatch(name):
        return None
    columns = ", ".join(column for column, text in block.tracks[0].columns.items() if text)
    return f"tracks.csv has no column for {{{name}}}. Add it, or use one of: {columns}."


def is_block_trial(page_id: str) -> bool:
    """Return whether `page_id` is a scored trial, or a trial of a practice block."""
    return "/" in page_id or (page_id.startswith("practice.") and page_id.count(".") == 2)


def count_scored_trials(page_ids: Iterable[str]) -> int:
    return "".join(page_ids).count("/")
