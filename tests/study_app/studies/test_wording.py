"""Once a study has ratings, a reload may correct its wording but not change its meaning."""

import pytest

from tests.study_app.support import SQLITE_ONLY, Visitor, read_participants, write_study


def make_question(options, type="choice", **keys):
    return {"name": "level", "type": type, "text": "Your level?", "options": options} | keys


def make_rating(**keys):
    return {"rating": keys}


def make_options(*options, **keys):
    return {"questions": [make_question(list(options), **keys)]}


def make_likert(text="I like music.", **keys):
    return {"questions": [{"name": "likes", "type": "likert", "text": text} | keys]}


def make_bilingual(low, high):
    anchors = {"low": {"en": "Weak", "it": low}, "high": {"en": "Strong", "it": high}}
    return {"languages": ["en", "it"], "rating": anchors}


@pytest.fixture
def reload_rated(app, open_study, run_seasoning, tmp_path):
    """Open a study with `old_keys`, store a rating, then run `load` with `new_keys`."""

    def reload_study(old_keys, new_keys, *options, fails=False):
        open_study(tracks=2, **old_keys)
        Visitor(app).finish_study(sweet="1")
        directory = write_study(tmp_path / "test", tracks=2, **new_keys)
        return run_seasoning("load", directory, *options, fails=fails)

    return reload_study


@SQLITE_ONLY
@pytest.mark.parametrize(
    ("old_keys", "new_keys", "key"),
    [
        (make_rating(low="Weak", high="Strong"), make_rating(low="Strong", high="Weak"), "low"),
        ({}, make_rating(low="Very strongly", high="Not at all"), "rating.high"),
        ({}, make_rating(low="very strong", high="Extremely"), "rating.low"),
        ({}, make_rating(anchors={"sour": ["Very sour", "Not at all sour"]}), "anchors.sour.7"),
        (
            make_rating(anchors={"sweet": ["Sad", "Happy"]}),
            make_rating(points=7, anchors={"sweet": ["Hapy", "Sad."]}),
            "anchors.sweet.1",
        ),
        (
            make_rating(points=3, point_labels=["Low", "Medium", "High"]),
            make_rating(points=3, point_labels=["Low", "High", "Medium"]),
            "point_labels[2]",
        ),
        (
            make_rating(anchors={"sweet": ["None", "Sugar"], "sour": ["None", "Lemon"]}),
            make_rating(anchors={"sweet": ["None", "Lemon"], "sour": ["None", "Sugar"]}),
            "anchors.sour.7",
        ),
        ({}, make_rating(labels={"sweet": "Sour", "sour": "Sweet"}), "labels.sweet"),
        (make_rating(high="Pleasant"), make_rating(high="Unpleasant"), "rating.high"),
        (make_bilingual("Debole", "Forte"), make_bilingual("Forte", "Debole"), "rating.low"),
        (make_likert(low="No", high="Yes"), make_likert(low="Yes", high="No"), "likes.low"),
        (make_likert(), make_likert("I don't like music."), "likes.text"),
        (make_likert(), make_likert("I dislike music."), "likes.text"),
        (make_rating(question="Most like?"), make_rating(question="Least like?"), "question"),
        (make_options("Amatuer", "Expert"), make_options("Expert", "Amateur"), "options[1]"),
        (make_options("CM", "Cm"), make_options("Cm", "CM"), "options[2]"),
        (make_options("Amateur", "Expert"), make_options("Retired", "Expert"), "options[1]"),
        (make_options("18-25", "Older"), make_options("18-35", "Older"), "options[1]"),
        (
            make_options("Never", "Often", type="likert"),
            make_options("Often", "Never", type="likert"),
            "options[1]",
        ),
        (
            make_options("Yes", "No", flag_if=["Yes"]),
            make_options("Yes", "No", flag_if=["No"]),
            "flag_if",
        ),
    ],
)
def test_change_of_meaning_is_rejected_despite_yes_option(reload_rated, old_keys, new_keys, key):
    assert f"{key}: " in reload_rated(old_keys, new_keys, "--yes", fails=True)


@SQLITE_ONLY
@pytest.mark.parametrize(
    ("old_keys", "new_keys"),
    [
        (make_rating(low="Not at al"), make_rating(low="Not at all")),
        ({}, make_rating(high="Extremely")),
        ({}, make_rating(low="Faintly")),
        (
            make_rating(anchors={"sweet": ["Not at all", "Extremely"]}),
            make_rating(high="Extremely"),
        ),
        ({}, make_rating(low="Not at all present", labels={"sweet": "Sweet, like sugar"})),
        (
            make_rating(points=3, low="Disagree", high="Agree"),
            make_rating(points=3, point_labels=["Disagree", "Partly agree", "Agree"]),
        ),
        (make_bilingual("Weak", "Strong"), make_bilingual("Debole", "Forte")),
        (make_likert(), make_likert("Listening to music is something that I enjoy.")),
        (make_options("Yse", "prefer not say"), make_options("Yes", "Prefer not to say")),
    ],
)
def test_correction_loads_without_confirmation(reload_rated, old_keys, new_keys):
    assert "study.toml, key " in reload_rated(old_keys, new_keys)


@SQLITE_ONLY
@pytest.mark.parametrize(
    ("old_keys", "new_keys"),
    [
        ({}, make_rating(low="Extremely", high="Hardly")),
        ({}, make_rating(labels={"sweet": "Loud"})),
        ({}, make_rating(labels={"sweet": "Lack of anything sweet"})),
        (
            make_rating(low="Weak", high="Strong"),
            make_rating(low="Not at all weak", high="Not at all strong"),
        ),
        (make_likert(), make_likert("Music is a thing that I dislike.")),
        (make_likert(), make_likert("I never choose to hear music.")),
        (make_bilingual("Debole", "Forte"), make_bilingual("Intenso", "Lieve")),
        (make_options("Agree", "Disagree"), make_options("Strongly agree", "Disagree")),
    ],
)
def test_rewritten_label_requires_confirmation(
    reload_rated, run_seasoning, tmp_path, old_keys, new_keys
):
    message = reload_rated(old_keys, new_keys, fails=True)
    assert "must mean the same" in message and "--yes" in message
    run_seasoning("load", tmp_path / "test", "--yes")


@SQLITE_ONLY
def test_reversing_scale_over_two_reloads_requires_confirmation(
    reload_rated, run_seasoning, tmp_path
):
    reload_rated(make_rating(low="Calm", high="Tense"), make_rating(low="Calm", high="Serene"))
    directory = write_study(tmp_path / "test", tracks=2, **make_rating(low="Edgy", high="Serene"))
    assert "Since an earlier reload" in run_seasoning("load", directory, fails=True)
    run_seasoning("load", directory, "--yes")
    run_seasoning("load", directory)


@pytest.mark.parametrize("question_type", ["choice", "multiple"])
def test_corrected_option_remains_one_category_with_recorded_versions(
    app, open_study, run_seasoning, read_export, tmp_path, question_type
):
    def make_keys(option):
        condition = {"question": "level", "answers": [option]}
        details = {"name": "why", "type": "text", "text": "Why?", "when": "after"}
        level = make_question([option, "Expert"], question_type, flag_if=[option])
        questions = [level, details | {"show_if": condition}]
        return {"questions": questions, "exclude": {"answers": {"level": [option]}}}

    open_study(**make_keys("Amatuer"))
    Visitor(app).finish_study()
    active_visitor = Visitor(app)
    active_visitor.advance_to("Piece 2")
    output = run_seasoning("load", write_study(tmp_path / "test", **make_keys("Amateur")))
    assert "'Amatuer' becomes 'Amateur'" in output
    run_seasoning("load", tmp_path / "test")
    active_visitor.finish_study()
    Visitor(app).finish_study()

    rows = read_export("participants", "--all")
    assert [(row["level"], row["why"], row["excluded"]) for row in rows] == [
        ("Amateur", "text", "1")
    ] * 3
    assert all("level" in row["flags"] for row in rows)
    assert [row["wording_version"] for row in rows] == ["1", "1;2", "2"]
    key = "questions.level.options[1]"
    texts = [(row["language"], row["text"]) for row in read_export("wordings") if row["key"] == key]
    assert texts == [("en", "Amatuer"), ("en", "Amateur")]


def test_swapped_anchors_restart_participants_without_ratings(
    app, open_study, run_seasoning, tmp_path
):
    open_study(**make_likert(low="No", high="Yes"))
    visitor = Visitor(app)
    visitor.advance_to("Piece 1")
    directory = write_study(tmp_path / "test", **make_likert(low="Yes", high="No"))
    assert "1 unfinished participant" in run_seasoning("load", directory)
    assert [row.answers for row in read_participants()] == [{}]
    assert visitor.open_page().heading == "About you"
