"""An example task, defined entirely here and in its template: are two clips the same?"""

from itertools import combinations

from study_app.pages.base import Column
from study_app.pages.fields import Option, OptionsField, translate_text
from study_app.pages.task import Measure, Task
from study_app.schema.blocks import Block, BlockSpec
from study_app.schema.keys import Text
from study_app.schema.spec import ExclusionRules, StudySpec

FILE = "discriminations.csv"


class PairBlock(Block):
    """Each trial is the pair of tracks that has been assigned least often."""

    @property
    def max_trial_count(self):
        return len(self.spec.tracks) * (len(self.spec.tracks) - 1) // 2

    @property
    def count_shape(self):
        return len(self.tracks), len(self.tracks)

    def draw_stimuli(self, counts, levels, random):
        pairs = random.sample([*combinations(range(len(self.tracks)), 2)], self.max_trial_count)
        if counts is not None:
            pairs.sort(key=counts.__getitem__)
        return [[self.tracks[index].name for index in pair] for pair in pairs[: self.trial_count]]

    def count_stimuli(self, counts, stimuli, increment):
        for first, second in stimuli:
            counts[self.track_indexes[first], self.track_indexes[second]] += increment


class PairBlockSpec(BlockSpec):
    tag, block_class = "same_or_different", PairBlock

    question: Text = "Are they the same?"
    allow_unsure: bool = False


class UnsureExclusionRules(ExclusionRules):
    always_unsure: bool = False


class SameOrDifferentSpec(StudySpec):
    exclude: UnsureExclusionRules = UnsureExclusionRules()


class SameOrDifferentPage(Task):
    name, spec_model, export_file = "same_or_different", SameOrDifferentSpec, FILE

    def build_fields(self, page, participant):
        values = ["same", "different", *["unsure"] * page.block.spec.allow_unsure]
        choices = [Option(code, value, value.title()) for code, value in enumerate(values, 1)]
        return {"judgement": OptionsField(translate_text(page.block.spec.question), choices)}

    def apply_trial(self, page, participant, trial):
        if trial.answers["judgement"] != "unsure":
            participant.update_page_state(has_judged=True)

    def list_exclusion_reasons(self, participant):
        if self.spec.exclude.always_unsure and "has_judged" not in participant.page_state:
            yield "always unsure", {}

    def list_measures(self, block):
        return [Measure("same")]

    def measure_trial(self, block, trial):
        return [[int(trial.answers["judgement"] == "same")]] * 2

    def describe_columns(self):
        columns = {
            "participant": Column("Random code of the participant."),
            "pair": Column("The two tracks."),
            "judgement": Column("The answer.", "same; different; unsure", ("blocks",)),
        }
        return {(FILE, name): column for name, column in columns.items() if self.blocks}

    def build_export_rows(self, code, trial):
        yield code, "+".join(trial.stimuli), trial.answers["judgement"]
