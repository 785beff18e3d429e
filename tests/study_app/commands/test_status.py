from tests.study_app.support import SQLITE_ONLY, Visitor


@SQLITE_ONLY
def test_status_counts_each_group_against_its_quota(app, open_study, run_seasoning):
    blocks = [
        {"name": "shared", "tracks": ["dish0", "dish1"]},
        {"name": "extra", "tracks": ["dish2"], "groups": ["with_label"]},
    ]
    keys = {"groups": ["plain", "with_label"], "quota_by": ["group"], "blocks": blocks}
    open_study(tracks=3, tracks_per_participant=None, **keys)
    assert run_seasoning("quota", "test", 3) == "test stops at 3 usable finishers per group.\n"
    for _ in range(2):
        Visitor(app).finish_study()
    for _ in range(2):
        Visitor(app).advance_to("Piece")
    heading, _counts, *lines = run_seasoning("status", "test").splitlines()
    assert heading == "test (open): 2 usable finishers, with a quota of 3 per group"
    assert lines == [
        "  group plain: 1 of 3 usable, 1 active",
        "  group with_label: 1 of 3 usable, 1 active",
        "  block shared: 2 to 2 listeners a track",
        "  block extra: 1 to 1 listeners a track",
    ]
