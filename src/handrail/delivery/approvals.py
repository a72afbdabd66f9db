"""Where no sandbox works, each command that a gate runs needs a person's approval."""

from collections.abc import Callable

from handrail.rules.actors import SYSTEM
from handrail.rules.errors import Failure
from handrail.rules.messages import Json
from handrail.store.db import transaction
from handrail.store.tables import rounds
from handrail.store.tx import Row
from handrail.team import actions, permits, repository, sessions


def permit(round: Row, job: str, payload: Json) -> None:
    # A trial merge is a new commit each time that the job starts over, but the same tree.
    tree = repository.clone(round.project_id).tree(payload.pop("commit"))
    permits.use(round.id, job, None, payload | {"tree": tree})


def with_permits(round_id: str, job: str, work: Callable[[], None]) -> None:
    """Runs `work`, which is idempotent, up to the first command that has to wait for approval."""
    while True:
        try:
            work()
            return
        except permits.PermitNeeded as needed:
            with transaction() as tx:
                session = sessions.of_round(tx, tx.get(rounds, round_id))
                action = permits.ask_for_gate(tx, SYSTEM, session, job, needed.payload)
        if action.status == "pending":
            return
        if action.status == "denied":
            why = f"No sandbox works here, so `{action.payload['command']}` needs approval. {actions.denial(action)}"
            raise Failure("policy", f"{why} Run `handrail doctor`, or allow run_command.")
