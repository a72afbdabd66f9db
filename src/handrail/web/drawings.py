"""The geometry of the drawings. `templates/parts/drawings.html` turns it into SVG."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from graphlib import TopologicalSorter
from itertools import accumulate, pairwise
from statistics import fmean
from typing import NamedTuple

from handrail.rules.messages import Json

BOX_WIDTH, BOX_HEIGHT = 180, 52
_COLUMN, _ROW_GAP, _LANE = BOX_WIDTH + 44, 14, 4
_PAUSE = 0.08

_Slot = tuple[str, int]
"""A node in its own column, or the lane that its edges take through a later one."""


@dataclass(frozen=True)
class Graph:
    width: int
    height: int
    places: dict[str, tuple[int, int]]
    edges: list[str]


def graph(needs: Mapping[str, Sequence[str]]) -> Graph:
    """Each node stands to the right of all that it needs, and no edge passes behind a box."""
    needs = {name: [other for other in others if other in needs] for name, others in needs.items()}
    depth: dict[str, int] = {}
    for name in TopologicalSorter(needs).static_order():
        depth[name] = max((depth[other] + 1 for other in needs[name]), default=0)
    sources: dict[_Slot, list[_Slot]] = {(name, depth[name]): [] for name in needs}
    for name, others in needs.items():
        for other in others:
            route = [*((other, column) for column in range(depth[other], depth[name])), (name, depth[name])]
            for earlier, later in pairwise(route):
                if earlier not in sources.setdefault(later, []):
                    sources[later].append(earlier)
    middle, height = _stack(sources, depth)

    def edge(start: _Slot, end: _Slot) -> str:
        x1, y1, x2, y2 = start[1] * _COLUMN + BOX_WIDTH, middle[start], end[1] * _COLUMN, middle[end]
        onward = "m-6 -4l6 4l-6 4" if depth[end[0]] == end[1] else f"h{BOX_WIDTH}"
        return f"M{x1} {y1}C{x1 + 22} {y1} {x2 - 30} {y2} {x2 - 8} {y2}h8{onward}"

    return Graph(
        width=max(depth.values(), default=0) * _COLUMN + BOX_WIDTH,
        height=height,
        places={name: (depth[name] * _COLUMN, middle[name, depth[name]] - BOX_HEIGHT // 2) for name in needs},
        edges=[edge(start, end) for end, starts in sources.items() for start in starts],
    )


def _stack(sources: Mapping[_Slot, Sequence[_Slot]], depth: Mapping[str, int]) -> tuple[dict[_Slot, int], int]:
    """The vertical middle of each slot, and the whole height. A slot goes near its sources, so few edges cross."""
    columns: defaultdict[int, dict[_Slot, int]] = defaultdict(dict)
    for slot in sources:
        columns[slot[1]][slot] = (BOX_HEIGHT if depth[slot[0]] == slot[1] else _LANE) + _ROW_GAP
    height = max((sum(sizes.values()) for sizes in columns.values()), default=0)
    middle: dict[_Slot, int] = {}
    for _, sizes in sorted(columns.items()):
        top = (height - sum(sizes.values())) // 2
        for slot in sorted(sizes, key=lambda slot: fmean([middle[source] for source in sources[slot]] or [0])):
            middle[slot] = top + sizes[slot] // 2
            top += sizes[slot]
    return middle, height


class Stretch(NamedTuple):
    lane: str
    status: str
    start: float
    end: float


@dataclass(frozen=True)
class Timeline:
    seconds: float
    lanes: dict[str, list[Json]]
    """Each worker's stretches, with `left` and `width` in percent."""


def timeline(changes: Sequence[tuple[str, Json]]) -> Timeline:
    """From the time and payload of each `agent.status` event, oldest first."""
    stretches = sorted(_stretches(changes), key=lambda stretch: stretch.start)
    place = _axis(stretches)
    lanes = defaultdict(list)
    for lane, status, start, end in stretches:
        box = {"left": round(place[start], 2), "width": round(max(place[end] - place[start], 0.5), 2)}
        lanes[lane].append(box | {"status": status, "seconds": end - start})
    return Timeline(max(place, default=0) - min(place, default=0), dict(lanes))


def _stretches(changes: Sequence[tuple[str, Json]]) -> Iterator[Stretch]:
    now = datetime.now(UTC).timestamp()
    under_way: dict[str, Stretch] = {}
    for at, change in changes:
        moment = datetime.fromisoformat(at).timestamp()
        if earlier := under_way.pop(change["agent_id"], None):
            yield earlier._replace(end=moment)
        if change["status"] != "idle":
            lane = f"{change['task']} {change['agent']}" if change["task"] else change["agent"]
            under_way[change["agent_id"]] = Stretch(lane, change["status"], moment, max(now, moment))
    yield from under_way.values()


def _axis(stretches: Sequence[Stretch]) -> dict[float, float]:
    """Where each moment lies, in percent. A pause in all work is cut short, or a night's wait would hide the rest."""
    joining: defaultdict[float, int] = defaultdict(int)
    for stretch in stretches:
        joining[stretch.start] += stretch.status == "working"
        joining[stretch.end] -= stretch.status == "working"
    moments = sorted(joining)
    at_work = accumulate(joining[moment] for moment in moments)
    steps = [(later - earlier, busy) for (earlier, later), busy in zip(pairwise(moments), at_work, strict=False)]
    longest_pause = _PAUSE * sum(length for length, busy in steps if busy)
    offsets = [0.0, *accumulate(length if busy else min(length, longest_pause) for length, busy in steps)]
    return {moment: 99.5 * offset / (offsets[-1] or 1) for moment, offset in zip(moments, offsets, strict=False)}


def spend(usage: Sequence[Json]) -> list[Json]:
    """Largest first. Bars measure cost, or tokens where any cost is unknown."""
    rows = [row | {"tokens": row["input_tokens"] + row["output_tokens"]} for row in usage]
    by_cost = all(row["cost_usd"] for row in rows)
    measure = "cost_usd" if by_cost else "tokens"
    rows.sort(key=lambda row: -row[measure])
    most = max((row[measure] for row in rows), default=0) or 1
    return [row | {"share": max(round(100 * row[measure] / most, 1), 0.5), "by_cost": by_cost} for row in rows]
