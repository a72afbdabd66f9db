"""A project: its settings, members, policy, repository and what it has learned."""

from handrail.api import inputs, outputs
from handrail.api.auth import Caller, guarded_router
from handrail.api.inputs import DEFAULT_LIMIT, After, Limit
from handrail.api.outputs import Page
from handrail.api.problems import refusals
from handrail.rules import policy
from handrail.rules.errors import Failure, Refusal
from handrail.rules.messages import Json
from handrail.team import execution, listings, projects, repository, retro, waivers

router = guarded_router("projects")


@router.get("/projects", response_model=Page[outputs.Project])
def list_projects(actor: Caller, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Json:
    """Those that the caller is a member of."""
    return {"items": listings.projects(actor, after, limit)}


@router.post(
    "/projects",
    status_code=201,
    response_model=outputs.Project,
    responses=refusals("repository_taken", "failed", "setup_required"),
)
def create_project(actor: Caller, body: inputs.NewProject) -> Json:
    """For the administrator. An existing repository is adopted; any other is born later."""
    settings = body.model_dump(exclude={"name", "repository"})
    return listings.project(actor, projects.create(actor, body.name, body.repository, **settings).id)


@router.get("/projects/{project_id}", response_model=outputs.Project)
def get_project(actor: Caller, project_id: str) -> Json:
    """With the caller's role in it."""
    return listings.project(actor, project_id)


@router.patch("/projects/{project_id}", response_model=outputs.Project, responses=refusals("setup_required"))
def change_project(actor: Caller, project_id: str, body: inputs.ProjectChange = inputs.ProjectChange()) -> Json:
    """Takes a maintainer, and for a budget an owner."""
    projects.change(actor, project_id, **body.model_dump(exclude_unset=True))
    return listings.project(actor, project_id)


@router.get("/projects/{project_id}/members", response_model=Page[outputs.Member])
def list_members(actor: Caller, project_id: str, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Json:
    """With their roles."""
    return {"items": listings.members(actor, project_id, after, limit)}


@router.put("/projects/{project_id}/members/{user_id}", response_model=outputs.Membership)
def set_member(actor: Caller, project_id: str, user_id: str, body: inputs.NewMembership) -> Json:
    """Takes an owner."""
    projects.set_member(actor, project_id, user_id, body.role)
    return {"user_id": user_id, "role": body.role}


@router.delete("/projects/{project_id}/members/{user_id}", status_code=204)
def remove_member(actor: Caller, project_id: str, user_id: str) -> None:
    """Takes an owner. It also ends that user's streams of this project."""
    projects.set_member(actor, project_id, user_id, None)


@router.get("/projects/{project_id}/policy", response_model=outputs.Rules)
def get_policy(actor: Caller, project_id: str) -> Json:
    """The rules that replace the pace's defaults."""
    return {"rules": listings.policy_rules(actor, project_id)}


@router.put("/projects/{project_id}/policy", response_model=outputs.Rules, responses=refusals("ceiling"))
def set_policy(actor: Caller, project_id: str, body: inputs.Policy) -> Json:
    """Replaces all rules. Takes a maintainer."""
    return {"rules": projects.set_policy(actor, project_id, [policy.Rule(**rule.model_dump()) for rule in body.rules])}


@router.get("/projects/{project_id}/repository", response_model=outputs.Repository)
def get_repository(actor: Caller, project_id: str) -> Json:
    """While there is none, this is 404 `no_repository` with the `reason`."""
    return listings.repository(actor, project_id)


@router.post(
    "/projects/{project_id}/repository",
    response_model=outputs.Repository,
    responses=refusals("provision_failed", "repository_taken"),
)
def provision_repository(actor: Caller, project_id: str, body: inputs.Provision = inputs.Provision()) -> Json:
    """Takes a maintainer. If the project has its repository already, nothing changes."""
    try:
        repository.provision(actor, project_id, body.repository)
    except Failure as failure:
        raise Refusal("provision_failed", failure.message, origin=failure.origin) from failure
    return listings.repository(actor, project_id)


@router.put("/projects/{project_id}/module-map", response_model=outputs.Artifact)
def set_module_map(actor: Caller, project_id: str, body: inputs.NewModuleMap) -> Json:
    """Takes a maintainer."""
    return listings.artifact(actor, projects.set_module_map(actor, project_id, body.model_dump()).id)


@router.get("/projects/{project_id}/artifacts", response_model=Page[outputs.Artifact])
def list_artifacts(
    actor: Caller,
    project_id: str,
    after: After = None,
    limit: Limit = DEFAULT_LIMIT,
    kind: str | None = None,
    round_id: str | None = None,
) -> Json:
    """Every version, since a rewrite is a new artifact."""
    return {"items": listings.artifacts(actor, project_id, after, limit, kind=kind, round_id=round_id)}


@router.get("/artifacts/{artifact_id}", response_model=outputs.Artifact)
def get_artifact(actor: Caller, artifact_id: str) -> Json:
    """An artifact never changes."""
    return listings.artifact(actor, artifact_id)


@router.get("/projects/{project_id}/execution", response_model=outputs.Readiness)
def get_readiness(actor: Caller, project_id: str) -> Json:
    """Whether the caller could activate execution now."""
    return listings.readiness(actor, project_id)


@router.post(
    "/projects/{project_id}/execution/activate",
    response_model=outputs.Activation,
    responses=refusals("no_module_map", "no_repository", "plan_pending", "plan_denied"),
)
def activate_execution(actor: Caller, project_id: str) -> Json:
    """Takes a maintainer. Activating again returns the same session."""
    return {"session_id": execution.activate(actor, project_id).id}


@router.post(
    "/projects/{project_id}/execution/parallelize",
    status_code=201,
    response_model=outputs.Action,
    responses=refusals("no_open_round"),
)
def parallelize(actor: Caller, project_id: str, body: inputs.Width) -> Json:
    """Proposes more developers at once for the open build round. Takes a developer; a maintainer decides."""
    return listings.action(actor, execution.parallelize(actor, project_id, body.agents).id)


@router.post("/projects/{project_id}/execution/raise-max-parallel", status_code=201, response_model=outputs.Action)
def raise_max_parallel(actor: Caller, project_id: str, body: inputs.Width) -> Json:
    """Proposes more developers at once for good. Takes a developer; a maintainer decides."""
    return listings.action(actor, execution.raise_max_parallel(actor, project_id, body.agents).id)


@router.post("/projects/{project_id}/waivers", response_model=outputs.Project)
def waive_finding(actor: Caller, project_id: str, body: inputs.Waiver) -> Json:
    """From now on SecOps does not object to this finding, which must be one that it showed. Takes a maintainer."""
    waivers.waive(actor, project_id, body.finding)
    return listings.project(actor, project_id)


@router.delete("/projects/{project_id}/waivers/{finding_id}", status_code=204)
def withdraw_waiver(actor: Caller, project_id: str, finding_id: str) -> None:
    """SecOps objects to this finding again, in commits that it has not yet judged. Takes a maintainer."""
    waivers.withdraw(actor, project_id, finding_id)


@router.get("/projects/{project_id}/usage", response_model=Page[outputs.AgentUsage])
def get_project_usage(actor: Caller, project_id: str, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Json:
    """By agent, over all rounds. `after` is an agent's name."""
    return {"items": listings.page_of(listings.project_usage(actor, project_id), "agent", after, limit)}


@router.get("/projects/{project_id}/instructions", response_model=Page[outputs.Patch])
def list_patches(actor: Caller, project_id: str, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Json:
    """The approved instruction patches, reverted ones included."""
    return {"items": listings.patches(actor, project_id, after, limit)}


@router.post("/instructions/{patch_id}/revert", response_model=outputs.Patch)
def revert_patch(actor: Caller, patch_id: str) -> Json:
    """The agent's next prompt lacks it. Takes a maintainer."""
    return listings.patch(actor, retro.revert(actor, patch_id).id)
