"""The finishing tools."""

from typing import Literal, Self

from pydantic import Field, model_validator

from handrail.agents.tools.registry import Left, Outcome, tool
from handrail.rules.artifacts import Shape, Words
from handrail.rules.text import clip
from handrail.store.tx import Row, Tx
from handrail.team import endings, reviews, submissions, tasks, turns

_FINISHED = "not run: the turn had ended."


class Proof(Shape):
    criterion: Words
    args: list[str] = Field([], description="make the test command run just its tests")
    files: list[Words] = Field([], description="the test files, and new files that they need to load")
    unproven: str = Field("", description="instead: why no test can show it")

    @model_validator(mode="after")
    def _has_tests_or_a_reason(self) -> Self:
        if bool(self.files) == bool(self.unproven.strip()):
            raise ValueError("give either args and files, or unproven")
        return self


class Report(Shape):
    summary: Words = Field(description="what changed and how to run it; start a line with 'Assumption:' for each")
    proofs: list[Proof] = []


class Blocker(Shape):
    reason: Words


class Verdict(Shape):
    verdict: Literal["approve", "request_changes"]
    summary: Words
    findings: list[str] = Field([], description="each: file, what is wrong, what to do")


@tool()
def report_done(tx: Tx, agent: Row, report: Report) -> Outcome:
    """Hand in the worktree. The gates merge it, or return an objection."""
    submission = submissions.report(tx, agent, report.summary, report.model_dump()["proofs"])
    turns.suspend(tx, agent, submission.id, "working")
    return Left()


@tool()
def report_blocked(tx: Tx, agent: Row, blocker: Blocker) -> Outcome:
    """Give up, and say what a person must decide or supply."""
    turns.answer_open_calls(tx, agent, "Reported.", _FINISHED)
    task = tasks.by_key(tx, agent.round_id, agent.task)
    tasks.block(tx, task, "model", f"Its developer says: {clip(blocker.reason, 3000)}")
    return Left()


@tool()
def give_verdict(tx: Tx, agent: Row, verdict: Verdict) -> Outcome:
    """Give your verdict on this commit. This ends the review."""
    reviews.add_verdict(tx, agent, verdict.model_dump())
    turns.answer_open_calls(tx, agent, "Recorded.", _FINISHED)
    endings.conclude(tx, agent)
    return Left()
