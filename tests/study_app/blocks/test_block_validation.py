"""What `load` refuses in groups, blocks and their columns of tracks.csv."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.core.tables import read_table
from study_app.participants.sequences import assign_sequence, assign_stimuli
from study_app.schema.participant import Participant
from study_app.studies.directory_reader import validate_directory
from study_app.studies.validation import validate_study
from tests.study_app.blocks.designs import REQUIRED_KEYS, TRACKS, write_example
from tests.study_app.support import SQLITE_ONLY

NO_SAMPLES = {f"{name}:sample": "" for name in ("creamy", "rough", "quiet")}
TARGETS = {"1.scales": ["sweet"], "creamy:sweet": "1", "rough:sweet": "2"}
# The edits of the example, the key or column of the only problem, and a part of its message.
REFUSALS = [
    ({"2.groups": ["label"], "3.groups": ["label"]}, "groups", "'plain' has no block. Add it"),
    ({"2.practice": True, "3.practice": True}, "groups", "'plain' has no block"),
    ({f"{n}.practice": True for n in "123"}, "blocks", "Add one that is not"),
    ({"2.groups": ["plian"], "3.groups": ["label"]}, "blocks[2].groups", "one of: plain, label"),
    ({"groups": None}, "blocks[1].groups", "List it under `groups`"),
    ({"groups": ["label", "Label"]}, "groups", "listed twice"),
    ({"groups": "label", "info_pages": [{"text": "x", "after": 9}]}, "groups", "square brackets"),
    ({"groups": None, "1.groups": None, "quota_by": ["group"]}, "quota_by", "no `groups`"),
    ({"3.name": "Tasting"}, "blocks", "its own `name`"),
    ({"1.tracks": ["creamy", "ruogh", "quiet"]}, "blocks[1].tracks", "Did you mean 'rough'?"),
    ({"1.tracks": ["creamy", "rough"]}, "blocks", "'quiet' is in no block. Add it"),
    ({"2.per_participant": 500}, "blocks[2].per_participant", "only 4 tracks"),
    ({"2.task": "choice"}, "blocks[2].task", "forced_choice"),
    ({"1.options": ["x", "y"]}, "blocks[1]", 'set `task` to "forced_choice"'),
    ({"3.scales": ["sweet"]}, "blocks[3]", "takes no `scales`. Remove it"),
    ({"2.option": ["x"]}, "blocks[2].option", "Did you mean `options`?"),
    ({"2.options": None}, "blocks[2].options", "missing"),
    ({"2.options": ["sweet", "sour", "sour"]}, "blocks[2].options", "listed twice"),
    ({"2.points": 5}, "blocks[2].points", "Add `scales`"),
    ({"2.expected_column": "tatse"}, "blocks[2].expected_column", "Add that column"),
    ({"2.options": ["sweet", "hot"]}, "blocks[2].expected_column", "'sour' for 'c' and 'sour' for"),
    ({"3.tracks": ["a"]}, "blocks[3].tracks", "two tracks"),
    ({"3.tracks": ["a", "a"]}, "blocks[3].tracks", "listed twice"),
    ({"3.tracks": ["a", "b", "c"]}, "blocks[3].pair_by", "no pair for 'c'"),
    ({"3.pair_by": "x", "3.question": "{taste}?"}, "blocks[3].pair_by", "Add that column"),
    ({"d:taste": ""}, "blocks[3].pair_by", "blank for 'd'"),
    ({"b:taste": "Sweet"}, "blocks[3].pair_by", "both 'sweet' and 'Sweet'. Spell them alike"),
    ({"3.pair_across": "system", "d:system": "base"}, "blocks[3].pair_across", "'c' and 'd'"),
    ({"3.per_participant": 3}, "blocks[3].per_participant", "only 2 pairs"),
    ({"3.question": "More {system}?"}, "blocks[3].question", 'pair_by = "system"'),
    ({"3.point_labels": ["A", "=", "B"]}, "blocks[3].point_labels", "Give 2"),
    ({"a:file": "none"}, "blocks[3].tracks", "no audio to compare"),
    ({"1.question": "Taste {smaple}."}, "blocks[1].question", "no column for {smaple}"),
    ({"rough:sample": ""}, "blocks[1].question", "blank for 'rough'"),
    ({"1.pause_seconds": 5, "1.pause_text": "Next {sample}"}, "blocks[1].pause_text", "question"),
    ({"1.pause_text": "Rinse."}, "blocks[1].pause_text", "Add `pause_seconds`"),
    ({"1.samples": ["1", "2", "3"]}, "blocks[1].samples", "Remove one of the two"),
    (NO_SAMPLES | {"1.samples": ["1"]}, "blocks[1].samples", "lists 1 sample. Give 3"),
    (NO_SAMPLES | {"1.samples": ["1", "2", "2"]}, "blocks[1].samples", "its own code"),
    ({"rough:condition": "creamy"}, "condition", "'Creamy' and 'creamy'. Spell them alike"),
    ({"1.condition_order": "grouped", "1.shuffle": False}, "blocks[1].condition_order", "Remove"),
    ({"2.condition_order": "grouped"}, "blocks[2].condition_order", "Fill that column"),
    (
        {"1.condition_order": "interleaved", "1.per_participant": 2},
        "blocks[1].condition_order",
        "a multiple of 3",
    ),
    (TARGETS | {"rough:sweet": ""}, "sweet", "The target is missing"),
    (TARGETS | {"3.points": 1}, "blocks[3].points", "greater than or equal to 2"),
    (
        {"1.scales": ["liking"], "listening": {"practice": ["a.wav"]}},
        "listening.practice",
        "`practice = true`",
    ),
    (
        NO_SAMPLES | {"1.samples": [1], "rating": {"question": "{sample}"}},
        "blocks[1].samples[1]",
        "in quotes",
    ),
]


@pytest.mark.parametrize(("edits", "location", "message"), REFUSALS)
def test_one_mistake_gives_one_problem(tmp_path, edits, location, message):
    problems = validate_directory(write_example(tmp_path, edits)).problems
    assert [problem.key or problem.column for problem in problems] == [location], problems
    assert message in str(problems[0])


@pytest.mark.parametrize(
    "edits",
    [
        TARGETS,
        {f"{name}:sample": name for name in "abcd"},
        {"a:taste": "sweet  ish", "b:taste": "sweet\u00a0ish", "2.expected_column": None},
        {"1.question": "Choose from {1, 2} for { Sample }."},
    ],
)
def test_harmless_variants_are_valid(tmp_path, edits):
    assert validate_directory(write_example(tmp_path, edits)).problems == []


@SQLITE_ONLY
def test_load_lists_the_problems_of_keys_tracks_and_images_together(run_seasoning, tmp_path):
    edits = {"quota": 0, "3.tracks": ["a"], "quiet:image": "gone.png", "a:image": "a.wav"}
    output = run_seasoning("load", write_example(tmp_path / "study", edits), fails=True)
    for part in ("key quota", "blocks[3].tracks", "'gone.png' is missing", "Save it as PNG"):
        assert output.count(part) == 1, output


COLUMNS = st.sampled_from(["taste", "system", "condition", "sample", "track", "absent", ""])
TEXTS = st.sampled_from(["Which?", "{taste}", "{sample}", "{", "{absent}"])
BLOCK_KEYS = {
    "name": st.sampled_from(["x", "y", "block_1", "a/b"]),
    "groups": st.lists(st.sampled_from(["plain", "label", "other"]), max_size=2),
    "practice": st.booleans(),
    "per_participant": st.integers(0, 4),
    "shuffle": st.booleans(),
    "condition_order": st.sampled_from(["interleaved", "grouped", "mixed"]),
    "samples": st.sampled_from([["1"], ["1", "2"], ["1", "2", "3", "4"], [1]]),
    "pause_seconds": st.sampled_from([0, 5, -1, "5"]),
    "question": TEXTS,
    "instructions": TEXTS,
    "points": st.integers(1, 5),
    "scales": st.sampled_from([["liking"], ["choice"], []]),
    "expected_column": COLUMNS,
    "pair_by": COLUMNS,
    "pair_across": COLUMNS,
}
TASKS = [{}, {"task": "paired_comparison"}, {"task": "forced_choice", "options": ["sweet", "sour"]}]


@st.composite
def draw_block(draw):
    tracks = draw(st.sampled_from([[*"abcd"], [*"ab"], ["a"], ["creamy", "rough"], ["a", "z"]]))
    names = draw(st.lists(st.sampled_from(list(BLOCK_KEYS)), max_size=2))
    return (
        draw(st.sampled_from(TASKS)) | {"tracks": tracks} | {n: draw(BLOCK_KEYS[n]) for n in names}
    )


def test_arbitrary_blocks_are_refused_by_key_or_can_be_assigned(tmp_path):
    table, valid_counts = read_table(write_example(tmp_path) / "tracks.csv"), []

    @settings(max_examples=100)
    @given(st.lists(draw_block(), min_size=1, max_size=2), st.randoms(use_true_random=True))
    def check_blocks(blocks, random):
        keys = {"groups": ["plain", "label"], "block_order": "counterbalanced"}
        keys |= REQUIRED_KEYS | {"blocks": [*blocks, {"tracks": list(TRACKS)}]}
        result = validate_study(keys, table, Path("study.toml"))
        assert all(problem.key for problem in result.problems)
        if not result.problems:
            design, participant = result.design, Participant(study_id=1, language="en")
            assign_sequence(design, participant, None, random)
            assign_stimuli(design, participant, None, random)
            for page in map(design.timeline.get, participant.page_ids):
                page.type.build_fields(page, participant)
                if page.is_trial and page.block and page.block.spec.samples:
                    assert page.get_sample(participant) in page.block.spec.samples
            valid_counts.append(len(blocks))

    check_blocks()
    assert len(valid_counts) > 10
