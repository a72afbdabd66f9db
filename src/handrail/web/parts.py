"""What a page fetches on its own: the slow, the large and the folded."""

from typing import Annotated

from fastapi import APIRouter, Path, Response
from fastapi.responses import HTMLResponse

from handrail.api.inputs import MAX_POSITION
from handrail.rules.errors import Refusal
from handrail.team import listings, page_sessions
from handrail.web.rendering import HEADERS, render
from handrail.web.signing_in import Visitor

router = APIRouter(prefix="/parts")

Number = Annotated[int, Path(ge=0, le=MAX_POSITION)]

# No script runs, since a script could still reach the network through WebRTC, which no policy covers.
_PROTOTYPE = HEADERS | {
    "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "font-src data:; form-action 'none'; base-uri 'none'; frame-ancestors 'self'",
    "X-DNS-Prefetch-Control": "off",
}


@router.get("/rounds/{round_id}/report")
def report(actor: Visitor, round_id: str) -> Response:
    from handrail.delivery import report

    return render("parts/report.html", report=report.markdown(actor, round_id))


@router.get("/rounds/{round_id}/diff")
def diff(actor: Visitor, round_id: str, task: str | None = None) -> Response:
    from handrail.delivery import report

    return render("parts/diff.html", patch=report.diff(actor, round_id, task))


@router.get("/sessions/{session_id}/calls/{seq}/{index}")
def call(actor: Visitor, session_id: str, seq: Number, index: Number) -> Response:
    return render("parts/call.html", **page_sessions.call(actor, session_id, seq, index))


@router.get("/agents/{agent_id}/transcript")
def transcript(actor: Visitor, agent_id: str) -> Response:
    messages = listings.transcript(actor, agent_id)
    while messages and (more := listings.transcript(actor, agent_id, int(messages[-1]["id"]))):
        messages += more
    return render("parts/transcript.html", messages=messages)


@router.get("/prototypes/{artifact_id}")
def prototype(actor: Visitor, artifact_id: str) -> Response:
    artifact = listings.artifact(actor, artifact_id)
    if artifact["kind"] != "prototype":
        raise Refusal("not_found", "This artifact is not a prototype.")
    return HTMLResponse(artifact["content"]["body"], headers=_PROTOTYPE)
