"""Scripted participants, who know a study only from its pages and record what they send."""

import html
import io
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np
import soundfile

from tests.study_app.support import Visitor, read_rows

ABANDON_SECONDS = 31 * 60
NUMBERED_HEADING = re.compile(r"(\w+) \d+ \w+ \d+")
# The export has options in the main language.
TRANSLATED_OPTIONS = {"Dolce": "Sweet", "Acido": "Sour", "Salato": "Salty", "Amaro": "Bitter"}


@cache
def measure_pitch(data):
    """Return the dominant frequency of the audio file `data`, to the nearest 100 Hz."""
    samples, sample_rate = soundfile.read(io.BytesIO(data), always_2d=True)
    peak_index = np.abs(np.fft.rfft(samples[:, 0])).argmax()
    return round(peak_index * sample_rate / len(samples) / 100) * 100


def count_spread(values, expected_value_count):
    """Return the highest count among `values` minus the lowest, which is 0 for an absent one."""
    counts = list(Counter(values).values())
    assert len(counts) <= expected_value_count
    return max(counts) - (min(counts) if len(counts) == expected_value_count else 0)


@dataclass
class SeenTrial:
    # Rows of the study's tracks.csv, identified by the page's audio, image and sample code.
    tracks: list[dict]
    page_html: str
    sample: str
    # The labels of a forced choice by value, in display order.
    options: dict[str, str]
    answers: dict[str, str]

    @property
    def track(self):
        (track,) = self.tracks
        return track

    @property
    def ratings(self):
        return {k: v for k, v in self.answers.items() if k not in ("choice", "preference")}


class ScriptedParticipant(Visitor):
    def __init__(self, run, age, language):
        super().__init__(run.app, Accept_Language=language)
        # Unique within a run, so that it identifies the participant in the export.
        self.age = str(age)
        self.run, self.language = run, language
        self.headings, self.trials, self.practice_trials, self.answers = [], [], [], {}
        # Its row of participants.csv, once `verify_export` has found it.
        self.row = None
        self.open_page()

    @property
    def is_on_trial(self):
        match = NUMBERED_HEADING.fullmatch(self.page.heading)
        return bool(match) and match[1] != "Practice"

    def list_values(self, column):
        return tuple(trial.track[column] for trial in self.trials)

    def _draw_answers(self):
        form, random = self.page.form, self.run.random
        answers = {name: random.choice(values) for name, values in form.choices.items()}
        for name in form.text_fields:
            tag = re.search(f'<input[^>]* name="{name}"[^>]*>', self.page.html)[0]
            low, high = (int(re.search(f' {key}="(-?\\d+)"', tag)[1]) for key in ("min", "max"))
            answers[name] = self.age if name == "age" else str(random.randint(low, high))
        return answers

    def _identify_tracks(self, sample):
        has_image = 'class="stimulus"' in self.page.html
        urls = map(html.unescape, re.findall(r'<audio[^>]* src="([^"]+)"', self.page.html))
        pitches = [measure_pitch(self.fetch_response(url).data) for url in urls]
        tracks = []
        for file in [self.run.files_by_pitch[pitch] for pitch in pitches] or ["none"]:
            (track,) = (
                row
                for row in self.run.tracks
                if row["file"] == file and bool(row.get("image")) == has_image
                if row.get("sample", sample) == sample
            )
            tracks.append(track)
        return tracks

    def submit_page(self):
        page, answers = self.page, self._draw_answers()
        self.headings.append(page.heading)
        if NUMBERED_HEADING.fullmatch(page.heading):
            sample = "".join(re.findall(r"Taste sample (\w+)", page.html))
            labels = re.findall(r'name="choice" value="(\d+)"[^>]*>(?:<\w+>)?([^<]+)', page.html)
            tracks = self._identify_tracks(sample)
            trials = self.trials if self.is_on_trial else self.practice_trials
            trials.append(SeenTrial(tracks, page.html, sample, dict(labels), answers))
        else:
            self.answers |= answers
        self.responses.clear()
        self.submit_form(**answers)
        assert self.responses[0].status_code in (302, 303), f"{page.heading!r} was not accepted"


class DesignRun:
    def __init__(self, app, tracks, files_by_pitch, random):
        self.app, self.tracks, self.files_by_pitch, self.random = (
            app,
            tracks,
            files_by_pitch,
            random,
        )
        self.finishers, self.dropouts, self.tables = [], [], {}

    @property
    def trials(self):
        return [trial for finisher in self.finishers for trial in finisher.trials]

    def recruit_participants(self, finisher_count, language, advance_clock):
        """Run concurrent cohorts, each replacing the last one's dropouts once they time out."""
        cohort_size = finisher_count
        while cohort_size:
            first_age = 18 + len(self.finishers) + len(self.dropouts)
            ages = range(first_age, first_age + cohort_size)
            cohort = [ScriptedParticipant(self, age, language) for age in ages]
            # Each dropout stops on a trial page, after submitting 0 or 1 trials.
            dropouts = self.random.sample(cohort, cohort_size // 3)
            trial_limits = {dropout: index % 2 for index, dropout in enumerate(dropouts)}
            active = list(cohort)
            while active:
                participant = self.random.choice(active)
                if participant.page.form is None:
                    self.finishers.append(participant)
                    active.remove(participant)
                elif participant in trial_limits and self._should_stop(participant, trial_limits):
                    self.dropouts.append(participant)
                    active.remove(participant)
                else:
                    participant.submit_page()
            advance_clock(ABANDON_SECONDS)
            cohort_size = len(dropouts)

    @staticmethod
    def _should_stop(participant, trial_limits):
        if not participant.is_on_trial:
            return False
        number, count = re.findall(r"\d+", participant.page.heading)
        return number == count or len(participant.trials) == trial_limits[participant]

    def list_rows(self, table, participant):
        code = participant.row["participant"]
        return [row for row in self.tables.get(table, []) if row["participant"] == code]

    def verify_export(self, directory):
        """Assert that the export has exactly the finishers, and exactly what each one sent."""
        self.tables = {file.stem: read_rows(file) for file in directory.glob("*.csv")}
        rows_by_age = {row["age"]: row for row in self.tables["participants"]}
        assert self.dropouts
        assert len(self.tables["participants"]) == len(self.finishers)
        row_counts = Counter()
        for finisher in self.finishers:
            finisher.row = rows_by_age[finisher.age]
            assert finisher.row["language"] == finisher.language
            for table, expected_rows in self._build_expected_rows(finisher).items():
                columns = list(expected_rows[0])
                actual = [[row[c] for c in columns] for row in self.list_rows(table, finisher)]
                assert sorted(actual) == sorted(list(row.values()) for row in expected_rows)
                row_counts[table] += len(actual)
        for table in ("ratings", "choices", "paired_comparisons"):
            assert len(self.tables.get(table, [])) == row_counts[table]

    def _build_expected_rows(self, finisher):
        rows = {"ratings": [], "choices": [], "paired_comparisons": []}
        for position, trial in enumerate(finisher.trials, 1):
            if len(trial.tracks) == 2:
                first, second = (track["track"] for track in trial.tracks)
                pair = {"position": str(position), "first_track": first, "second_track": second}
                rows["paired_comparisons"].append(pair | {"response": trial.answers["preference"]})
                continue
            context = {"position": str(position), "track": trial.track["track"]}
            if trial.sample and "sample" not in trial.track:
                context["sample"] = trial.sample
            for scale, rating in trial.ratings.items():
                rows["ratings"].append(context | {"scale": scale, "rating": rating})
            if choice := trial.answers.get("choice"):
                label = TRANSLATED_OPTIONS.get(trial.options[choice], trial.options[choice])
                expected = trial.track.get("taste", "")
                rows["choices"].append(
                    context
                    | {"choice": label, "expected": expected}
                    | {"correct": expected and str(int(label == expected))}
                    | {"choice_position": str(list(trial.options).index(choice) + 1)}
                )
        return {table: table_rows for table, table_rows in rows.items() if table_rows}
