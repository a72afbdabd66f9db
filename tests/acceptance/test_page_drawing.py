"""The layouts and the diff that the page draws."""

from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.web import drawings, markup


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sets(st.integers(0, 9)), max_size=10))
def test_boxes_never_overlap_and_follow_what_they_need(wishes):
    needs = {str(n): [str(other) for other in others if other < n] for n, others in enumerate(wishes)}
    drawn = drawings.graph(needs)
    for (x1, y1), (x2, y2) in combinations(drawn.places.values(), 2):
        assert abs(x1 - x2) >= drawings.BOX_WIDTH or abs(y1 - y2) >= drawings.BOX_HEIGHT
    for name, (x, y) in drawn.places.items():
        assert all(drawn.places[other][0] < x for other in needs[name])
        assert x + drawings.BOX_WIDTH <= drawn.width
        assert 0 <= y <= drawn.height - drawings.BOX_HEIGHT


def test_a_night_of_waiting_leaves_the_work_visible():
    moments = {"01T18:00": "working", "01T18:01": "awaiting_answer", "02T09:00": "working", "02T09:01": "idle"}
    about = {"agent": "po", "agent_id": "agt_1", "task": None}
    drawn = drawings.timeline([(f"2030-01-{at}Z", about | {"status": status}) for at, status in moments.items()])
    assert [round(stretch["width"]) for stretch in drawn.lanes["po"]] == [46, 7, 46]


def test_an_unknown_cost_makes_the_bars_measure_tokens():
    usage = [
        {"agent": "po", "input_tokens": 10, "output_tokens": 15, "cost_usd": 9.0},
        {"agent": "qa", "input_tokens": 60, "output_tokens": 40, "cost_usd": None},
    ]
    assert [(row["agent"], row["share"]) for row in drawings.spend(usage)] == [("qa", 100), ("po", 25)]


def test_lines_that_look_like_headers_stay_in_their_file():
    patch = (
        "diff --git a/q.sql b/q.sql\n--- a/q.sql\n+++ b/q.sql\n@@ -7,2 +7,2 @@\n--- a/x\n+++ b/<y>\r\n \u202e\rend\n"
    )
    [file], left_out = markup.diff(patch)
    shown = [(line.kind, line.number, html.striptags()) for line, html in file.highlighted()]
    assert (file.path, left_out) == ("q.sql", 0)
    assert shown[1:] == [("removed", 7, "-- a/x"), ("added", 7, "++ b/<y>"), ("kept", 8, "<U+202E><U+000D>end")]


def test_underscores_in_names_are_not_emphasis():
    assert markup.markdown("**See** a/__init__.py") == "<p><strong>See</strong> a/__init__.py</p>\n"


def test_a_huge_diff_says_how_much_is_left_out():
    _, left_out = markup.diff("diff --git a/a b/a\n@@ -0,0 +1 @@\n" + "+x\n" * markup.MOST_DIFF_LINES)
    assert left_out == 2
