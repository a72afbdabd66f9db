"""What a tool is, what it can come to, and how its arguments are read."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from pydantic import ValidationError

from handrail.rules.artifacts import Shape
from handrail.rules.errors import Refusal
from handrail.rules.messages import Json, ToolSpec
from handrail.store.tx import Row, Tx
from handrail.team import actions, turns


@dataclass(frozen=True)
class Denied:
    """The later calls of the same reply are not run."""

    text: str


@dataclass(frozen=True)
class Enough:
    """A result after which the agent has nothing to add, so the turn ends if no other call is open."""

    text: str


@dataclass(frozen=True)
class Left:
    """The tool has suspended or ended the turn."""


Outcome = str | Denied | Enough | Left
F = TypeVar("F", bound=Callable[..., Outcome])
_NOISE = {"title", "default", "additionalProperties", "minLength", "minItems", "pattern", "maximum", "$defs"}


@dataclass(frozen=True)
class Tool:
    function: Callable[..., Outcome]
    """`(tx, agent, arguments)` runs in the transaction that stores its result. `(desk, arguments)` runs outside."""
    in_sandbox: bool = False
    repeatable: bool = True
    """Whether it may run again when a crash has hidden its outcome."""

    @cached_property
    def shape(self) -> type[Shape]:
        found: type[Shape] = list(inspect.signature(self.function).parameters.values())[-1].annotation
        return found

    @cached_property
    def spec(self) -> ToolSpec:
        schema = self.shape.model_json_schema()
        description = " ".join((self.function.__doc__ or "").split())
        return ToolSpec(self.function.__name__, description, _lean(schema, schema.get("$defs", {})))

    def parse(self, arguments: str) -> Shape:
        name = self.function.__name__
        try:
            given = json.loads(arguments.strip() or "{}", object_hook=_without_nulls)
        except (ValueError, RecursionError) as error:
            why = f"The arguments of {name} are not valid JSON, or were cut off ({error}). Nothing was done."
            raise Refusal("invalid", f"{why} Call it again; send a long file in several smaller calls.") from None
        try:
            return self.shape.model_validate(given)
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, fault['loc'])) or name}: {fault['msg']}" for fault in error.errors()[:8]]
            takes = ", ".join(self.shape.model_fields)
            raise Refusal("invalid", f"Wrong arguments. {'; '.join(faults)}. {name} takes {takes}.") from None


TOOLS: dict[str, Tool] = {}


def tool(*, in_sandbox: bool = False, repeatable: bool = True) -> Callable[[F], F]:
    def register(function: F) -> F:
        TOOLS[function.__name__] = Tool(function, in_sandbox, repeatable)
        return function

    return register


def await_decision(tx: Tx, agent: Row, action: Row) -> Denied | Left | None:
    """None if policy has granted the action, and the tool can go on."""
    if action.status == "pending":
        turns.suspend(tx, agent, action.id, "awaiting_approval")
        return Left()
    return Denied(actions.denial(action)) if action.status == "denied" else None


def _without_nulls(fields: Json) -> Json:
    """Models write null for an argument that they mean to leave out."""
    return {name: value for name, value in fields.items() if value is not None}


def _lean(schema: Any, definitions: Json) -> Any:
    """Self-contained, and without what costs tokens in every request but rarely prevents a mistake."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    lean = {key: value for key, value in schema.items() if key not in _NOISE}
    if choices := lean.pop("anyOf", None):
        lean = _lean(choices[0], definitions) | lean
    if "properties" in schema:
        lean["properties"] = {name: _lean(value, definitions) for name, value in schema["properties"].items()}
    if "items" in schema:
        lean["items"] = _lean(schema["items"], definitions)
    return lean
