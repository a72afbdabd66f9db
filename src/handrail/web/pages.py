"""The pages. Each reads in one snapshot, so what it shows agrees with the stamp that its stream starts from."""

from collections import defaultdict
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import RedirectResponse

from handrail import models
from handrail.api.auth import require_same_origin
from handrail.api.inputs import MAX_POSITION
from handrail.rules.actors import Actor
from handrail.rules.errors import Refusal, SetupFailure
from handrail.rules.messages import Json
from handrail.rules.roster import ROSTER
from handrail.store.db import snapshot
from handrail.team import (
    checkup,
    inbox,
    listings,
    outcome,
    page_cards,
    page_changes,
    page_rounds,
    page_sessions,
    users,
    views,
    waivers,
)
from handrail.web.rendering import render
from handrail.web.signing_in import Visitor

router = APIRouter()

Seq = Annotated[int | None, Query(ge=1, le=MAX_POSITION)]
_MOST_CARDS = 30


def _page(request: Request, actor: Actor, template: str, project_id: str | None = None, /, **own: Any) -> Response:
    """Adds what the frame of every page shows."""
    project = listings.project(actor, project_id) if project_id else None
    watched = {"project": project_id, "session": own.get("drafts_of"), "seen": page_changes.stamp(actor, project_id)}
    frame = {
        "me": users.me(actor),
        "project": project,
        "session_tab": project and project["latest_session_id"],
        "round_tab": project_id and page_rounds.current_id(actor, project_id),
        "waiting": len(inbox.for_user(actor)),
        "path": request.url.path,
        "url": f"{request.url.path}?{request.url.query}",
        "live": "/live?" + urlencode({name: value for name, value in watched.items() if value}),
    }
    return render(template, **frame | own)


@router.get("/")
def home(request: Request, actor: Visitor) -> Response:
    with snapshot():
        projects = [(project, page_rounds.current(actor, project["id"])) for project in listings.projects(actor)[::-1]]
        return _page(request, actor, "inbox.html", cards=page_cards.of_user(actor, _MOST_CARDS), projects=projects)


@router.get("/account")
def account(request: Request, actor: Visitor) -> Response:
    with snapshot():
        return _page(request, actor, "account.html", tokens=users.list_tokens(actor), people=_people(actor))


def _people(actor: Actor) -> dict[str, str]:
    """Names by id. Only the administrator may list them."""
    return {user["id"]: user["name"] for user in users.everyone(actor)} if users.me(actor)["admin"] else {}


@router.get("/checks")
def checks(request: Request, actor: Visitor) -> Response:
    with snapshot():
        return _page(request, actor, "checks.html", checks=[])


@router.post("/checks", dependencies=[Depends(require_same_origin)])
def run_checks(request: Request, actor: Visitor) -> Response:
    """A POST, since it spends on each model. It has no stream, whose next fetch would wipe the results."""
    found = checkup.of_server(actor)
    with snapshot():
        return _page(request, actor, "checks.html", checks=found, live=None)


@router.get("/projects/new")
def new_project(request: Request, actor: Visitor) -> Response:
    with snapshot():
        return _page(request, actor, "new_project.html")


@router.get("/projects/{project_id}")
def overview(request: Request, actor: Visitor, project_id: str, older_than: str | None = None) -> Response:
    with snapshot():
        shown, cards = page_rounds.overview(actor, project_id, older_than), page_cards.of_project(actor, project_id)
        return _page(request, actor, "overview.html", project_id, **shown, cards=cards)


@router.get("/projects/{project_id}/rounds/new")
def new_round(request: Request, actor: Visitor, project_id: str) -> Response:
    with snapshot():
        return _page(request, actor, "new_round.html", project_id)


@router.get("/projects/{project_id}/repository")
def repository(request: Request, actor: Visitor, project_id: str) -> Response:
    with snapshot():
        try:
            found = listings.repository(actor, project_id)
        except Refusal as refusal:
            if refusal.code != "no_repository":
                raise
            found = None
        return _page(request, actor, "repository.html", project_id, repository=found)


@router.get("/projects/{project_id}/settings")
def settings(request: Request, actor: Visitor, project_id: str) -> Response:
    with snapshot():
        shown = {
            "rules": listings.policy_rules(actor, project_id),
            "members": listings.members(actor, project_id),
            "people": _people(actor),
            "patches": listings.patches(actor, project_id),
            "waivers": waivers.of_project(actor, project_id),
        }
        return _page(
            request, actor, "settings.html", project_id, **shown | _models(listings.project(actor, project_id)["model"])
        )


def _models(chosen: str | None) -> Json:
    agents = defaultdict(list)
    try:
        for name in (name for name in ROSTER if name != "secops"):
            agents[models.choose(name, chosen).name].append(name)
    except SetupFailure as failure:
        return {"models": dict(agents), "model_problem": failure.message}
    return {"models": dict(agents), "model_problem": None}


@router.get("/sessions/{session_id}")
def session(request: Request, actor: Visitor, session_id: str, before: Seq = None, since: Seq = None) -> Response:
    with snapshot():
        shown = page_sessions.conversation(actor, session_id, before, since)
        row = shown["session"]
        cards = page_cards.of_project(actor, row.project_id, session_id=session_id)
        # What a card shows is not also in the log above it.
        carded = {id for card in cards for id in (card["id"], card["artifact_id"]) if id}
        shown["entries"] = [entry for entry in shown["entries"] if entry["about"] not in carded]
        window = urlencode({"before": before} if before else {"since": shown["first"]})
        place = {"url": f"/sessions/{session_id}?{window}", "session_tab": session_id, "drafts_of": session_id}
        place |= {"round_tab": row.round_id} if row.round_id else {}
        return _page(request, actor, "session.html", row.project_id, **shown | place, cards=cards, before=before)


@router.get("/rounds/{round_id}")
def round(request: Request, actor: Visitor, round_id: str) -> Response:
    outcome.glance(actor, round_id)
    with snapshot():
        shown = page_rounds.board(actor, round_id)
        project_id = shown["row"].project_id
        cards = page_cards.of_project(actor, project_id, round_id=round_id)
        return _page(request, actor, "round.html", project_id, **shown, cards=cards, round_tab=round_id)


@router.get("/rounds/{round_id}/conversation")
def conversation(actor: Visitor, round_id: str) -> Response:
    """Where a new round leads: to its chat, or for a fix, which has none, to its board."""
    own = listings.sessions(actor, views.round(actor, round_id)["project_id"], round_id=round_id)
    chats = [each["id"] for each in own if each["kind"] == "chat"]
    return RedirectResponse(f"/sessions/{chats[-1]}" if chats else f"/rounds/{round_id}", 303)


@router.get("/rounds/{round_id}/tasks/{key:path}")
def task(request: Request, actor: Visitor, round_id: str, key: str) -> Response:
    with snapshot():
        shown = page_rounds.task(actor, round_id, key)
        project_id = shown["round"]["project_id"]
        cards = [
            card for card in page_cards.of_project(actor, project_id, round_id=round_id) if card.get("task") == key
        ]
        return _page(request, actor, "task.html", project_id, **shown, cards=cards, round_tab=round_id)


@router.get("/artifacts/{artifact_id}")
def artifact(request: Request, actor: Visitor, artifact_id: str) -> Response:
    with snapshot():
        found = listings.artifact(actor, artifact_id)
        return _page(request, actor, "artifact.html", found["project_id"], artifact=found)
