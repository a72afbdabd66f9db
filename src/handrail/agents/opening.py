"""An agent's system prompt and its first message, which hands it what it would otherwise spend calls fetching."""

from importlib.resources import files

from handrail.agents import hindsight, rendering
from handrail.agents.rendering import bullets, section
from handrail.rules import plans
from handrail.rules.paths import is_lock_file
from handrail.rules.roster import ADDRESSABLE, ROSTER, is_developer, role_of
from handrail.rules.stop import Stop
from handrail.rules.text import clip, fenced, some
from handrail.store import tables
from handrail.store.db import snapshot
from handrail.store.tx import Row, Tx
from handrail.team import artifacts, branch, execution, repository, retro, rounds, tasks
from handrail.workspace.detect import detect

_GUIDES = ("AGENTS.md", "CLAUDE.md")
_LONGEST_GUIDE = 12_000
_LONGEST_DIFF = 60_000
_TREE, _DEVELOPERS_TREE, _OVERVIEW = 2_500, 900, 500
_FAR_FROM_THE_CODE = ("creative", "po", "ux-designer", "infra")
_OTHER_TASKS = 10


def prompt(name: str) -> str:
    return (files("handrail.agents") / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()


def system(tx: Tx, agent: Row) -> str:
    role = role_of(agent.name)
    parts = [prompt(role.name)]
    if role.addressable:
        others = bullets(f"{name}: {ROSTER[name].job}" for name in ADDRESSABLE if name != role.name)
        parts.append(f"{prompt('addressable')}\n{others}")
    parts.append(section("Standing instructions for this project", *retro.standing(tx, agent.project_id, agent.name)))
    return "\n\n".join(filter(None, parts))


def first_message(agent: Row, stop: Stop) -> str:
    with snapshot() as tx:
        round, role = tx.get(tables.rounds, agent.round_id), role_of(agent.name)
        if role.kind == "observer":
            return _joined(hindsight.sections(tx, round, agent))
        if agent.task:
            task = tasks.by_key(tx, round.id, agent.task)
            submission = None if is_developer(agent.name) else tx.get(tables.submissions, agent.subject)
            own = _assignment(tx, round, task)
            own += _review(tx, round, submission) if submission else _workplace(tx, round, task)
        else:
            own = _project(tx, round, agent)
        has_code = repository.find(tx, round.project_id) is not None
    if agent.task:
        return _joined(own + (_change(submission) if submission else _code(round, task.start, _DEVELOPERS_TREE)))
    if not has_code:
        return _joined([*own, section("Repository", "None yet: this is a new project.")])
    round = branch.ensure(round.id, stop)
    limit = _OVERVIEW if agent.name in _FAR_FROM_THE_CODE else _TREE
    return _joined(own + _code(round, round.tip, limit, with_commands=agent.name in ("architect", "infra")))


def _joined(sections: list[str]) -> str:
    return "\n\n".join(filter(None, sections))


def _project(tx: Tx, round: Row, agent: Row) -> list[str]:
    role = role_of(agent.name)
    offer = tx.last(tables.handoffs, session_id=agent.session_id, to_agent=agent.name, status="accepted")
    carried = [tx.get(tables.artifacts, offer.artifact_id).kind] if offer and offer.artifact_id else []
    kinds = [kind for kind in dict.fromkeys([*role.reads, *carried]) if kind in rendering.KINDS]
    facts = []
    if agent.name == "dev-lead":
        facts.append(f"At most {rounds.setting(tx, round, 'max_parallel')} developers work at once.")
    if agent.name in ("architect", "infra") and (chosen := rounds.setting(tx, round, "test_command")):
        facts.append(f"The person has chosen the test command: {chosen}")
    if agent.name == "infra":
        facts.append(f"The delivery goes to {round.publish_to}." if round.publish_to else "No forge is connected.")
    request = _request(tx, round) if round.request not in agent.mail else ""
    return [request, *rendering.current(tx, round, kinds), section("Settings", *facts)]


def _request(tx: Tx, round: Row) -> str:
    answered = tx.find(tables.questions, round_id=round.id, status="answered", type=("question", "stopped_short"))
    answers = (f"Asked: {clip(asked.text, 500)}\nAnswered: {asked.answer}" for asked in answered if asked.answer)
    return section("The person's request", round.request, *answers)


def _assignment(tx: Tx, round: Row, task: Row) -> list[str]:
    """What the developer and the reviewer both need to know."""
    stories = plans.stories_of(task.criteria, artifacts.stories(tx, round))
    threats, brief = artifacts.threat_models(tx, round), artifacts.newest(tx, round, "brief")
    told = (rendering.story(story, task.criteria) for story in stories)
    assignment = section(f"Task {task.key}: {task.title}", task.description, *told)
    if round.kind == "fix" and task.criteria:
        assignment = section(f"Task {task.key}", f"Its one criterion, {task.criteria[0]}: that request is fulfilled.")
    return [
        rendering.brief(brief.content) if brief else _request(tx, round),
        assignment,
        *(rendering.threat_model(threats[story["key"]]) for story in stories if story["key"] in threats),
        section("Guidance from the person", bullets(task.guidance)),
        section("Test command", execution.command(tx, round, "test_command")),
    ]


def _workplace(tx: Tx, round: Row, task: Row) -> list[str]:
    module_map = execution.module_map_of(tx, round)
    modules = {module["name"]: module for module in module_map["modules"]} if module_map else {}
    mine = (
        [modules[name] for name in (task.module, *modules[task.module]["depends_on"])] if task.module in modules else []
    )
    others = [other for other in tasks.of_round(tx, round.id) if other.key != task.key and other.status != "skipped"]
    others.sort(key=lambda other: (other.status not in plans.UNDER_WAY, other.key not in task.after))
    status = {"merged": "merged", "queued": "later"}
    listed = (f"{o.key} ({status.get(o.status, 'in progress')}): {o.title}" for o in others[:_OTHER_TASKS])
    tried = tx.rows(retro.round_events(round.id).where(tables.events.c.type == "base.tried"))
    no_criteria = f"None. If behaviour changes, add a test and give its proof as criterion {task.key}."
    return [
        "" if task.criteria else section("Criteria", no_criteria),
        section("Tests that failed before this round began", some(tried[-1].payload["failing"]) if tried else ""),
        section("Your module, then those it uses", bullets(map(rendering.module, mine))),
        section("Other developers' tasks", bullets(listed)),
    ]


def _review(tx: Tx, round: Row, submission: Row) -> list[str]:
    gates = submission.gates
    proofs = (f"{proof['criterion']}: {proof['told']}" for proof in gates["proofs"])
    return [
        clip(_request(tx, round), _LONGEST_GUIDE) if artifacts.newest(tx, round, "brief") else "",
        section("The developer's summary (a claim, not evidence)", submission.summary),
        section("What handrail ran on this commit", bullets([f"Tests: {gates['tests']['told']}", *proofs])),
        section("Look closely at", bullets(gates["attention"])),
    ]


def _change(submission: Row) -> list[str]:
    clone = repository.clone(submission.project_id)
    changed = [change.path for change in clone.changes(submission.start, submission.commit)]
    locks = [path for path in changed if is_lock_file(path)]
    rest = [path for path in changed if path not in locks]
    diff = clone.diff(submission.start, submission.commit, rest if locks else ()) if rest else ""
    cut = len(diff) > _LONGEST_DIFF and f"It is cut. For the rest run `git diff {submission.start[:12]} -- PATH`."
    shown = [fenced(clip(diff, _LONGEST_DIFF), "diff"), cut or None, bullets(f"{p} (not shown)" for p in locks)]
    return [*_guides(submission.project_id, submission.start), section("Diff", *shown)]


def _guides(project_id: str, commit: str) -> list[str]:
    found = repository.clone(project_id).read_many(commit, _GUIDES)
    texts = {name: content.decode("utf-8-sig", "replace").strip() for name, content in found.items()}
    # One is often a link to the other, or a single line that includes it.
    own = {text: name for name, text in reversed(texts.items()) if text.lstrip("@./") not in _GUIDES}
    return [section(f"The repository's {name}", clip(text, _LONGEST_GUIDE)) for text, name in own.items()]


def _code(round: Row, commit: str, tree_limit: int, *, with_commands: bool = False) -> list[str]:
    clone = repository.clone(round.project_id)
    paths = clone.files(commit)
    sections = [section("Files", rendering.tree(paths, tree_limit) or "None yet.")]
    if with_commands and (found := detect(paths, lambda path: clone.read(commit, path))).test:
        sections.append(section("Detected commands", f"Tests: {found.test}", found.setup and f"Set-up: {found.setup}"))
    return sections + (_guides(round.project_id, commit) if set(_GUIDES).intersection(paths) else [])
