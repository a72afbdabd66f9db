"""What the observers are shown of a round."""

from handrail.agents import rendering
from handrail.agents.rendering import bullets, section
from handrail.rules.text import clip
from handrail.store.tables import events, instructions
from handrail.store.tx import Row, Tx
from handrail.team import retro

_ROUTINE = ("agent.status", "agent.done", "agent.activated", "session.opened", "session.closed", "handoff.completed")
_CHATTER = ("agent.message", "tool.result")
_CORRECTIONS = ("user.message", "action.denied", "question.answered")
_BUDGET = 60_000


def sections(tx: Tx, round: Row, observer: Row) -> list[str]:
    happened = tx.rows(retro.round_events(round.id).where(events.c.type.not_in(_ROUTINE)))
    request = section(f"The round ({round.state})", clip(round.request, 2000), round.reason)
    if observer.name == "psychologist":
        lines = [_line(event) for event in happened]
        if sum(map(len, lines)) > _BUDGET:
            lines = [line for line, event in zip(lines, happened, strict=True) if event.type not in _CHATTER]
        return [request, section("Its events, by number", clip("\n".join(lines), _BUDGET))]
    corrections = (_line(event) for event in happened if event.actor_kind == "user" and event.type in _CORRECTIONS)
    standing = tx.find(instructions, project_id=round.project_id, reverted=False)
    return [
        request,
        *rendering.current(tx, round, ["diagnosis"]),
        section("What the person said and denied", clip("\n".join(corrections), _BUDGET)),
        section("Standing instructions so far", bullets(f"{patch.agent}: {patch.text}" for patch in standing)),
    ]


def _line(event: Row) -> str:
    told = {name: value for name, value in event.payload.items() if value not in (None, "", []) and name[-3:] != "_id"}
    if "calls" in told:
        told["calls"] = ", ".join(f"{call['name']}({call['summary']})" for call in told["calls"])
    details = " ".join(" ".join(f"{name}={value}" for name, value in told.items()).split())
    return f"{event.n} {event.type} {clip(details, 300 if event.type in _CHATTER else 700)}"
