"""One agent's view of the code while its job runs. Only a developer's changes outlive the job."""

from handrail.agents.bench import Bench, remove, task_place, view_place
from handrail.rules.messages import Json
from handrail.rules.roster import is_developer
from handrail.rules.stop import Stop
from handrail.store.db import snapshot
from handrail.store.tables import submissions
from handrail.store.tx import Row
from handrail.team import branch, permits, tasks


class Desk:
    def __init__(self, agent: Row, stop: Stop) -> None:
        self.stop = stop
        self.call_id: str | None = None
        """The call that is being carried out, which is what an approval covers."""
        self._agent = agent
        self._bench: Bench | None = None

    @property
    def bench(self) -> Bench:
        if self._bench is None:
            self._bench = self._open()
        return self._bench

    def close(self) -> None:
        if self._bench:
            self._bench.close()
            if not is_developer(self._agent.name):
                remove(self._agent.project_id, self._bench.checkout.path)

    def _open(self) -> Bench:
        agent = self._agent
        round = branch.ensure(agent.round_id, self.stop)
        path, commit = view_place(agent), round.tip
        with snapshot() as tx:
            if is_developer(agent.name):
                task = tasks.by_key(tx, round.id, agent.task)
                path, commit = task_place(agent.project_id, task.id), task.start
            elif agent.task:
                commit = tx.get(submissions, agent.subject).commit
        return Bench(round, path, commit, self.stop, self._permit)

    def _permit(self, payload: Json) -> None:
        permits.use(self._agent.round_id, self._agent.id, self.call_id, payload)
