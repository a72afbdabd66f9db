"""Tools that work on a checkout, inside its sandbox."""

from pydantic import Field

from handrail.agents.bench import LONG_COMMAND
from handrail.agents.desk import Desk
from handrail.agents.tools.registry import tool
from handrail.rules.artifacts import File, Shape, Words


class Run(Shape):
    command: Words
    timeout: float = Field(120, description=f"seconds, up to {LONG_COMMAND}", allow_inf_nan=False)
    network: bool = Field(False, description="the whole internet; a person must approve")


class Read(Shape):
    path: Words
    offset: int = Field(1, description="first line")
    limit: int | None = None


class Edit(Shape):
    path: Words
    old: str
    new: str


@tool(in_sandbox=True, repeatable=False)
def run(desk: Desk, call: Run) -> str:
    """Run a command in a fresh bash at the repository's root. No stdin. Package registries are reachable."""
    failed_setup = desk.bench.set_up()
    desk.bench.allow(call.command, network=call.network)
    timeout = min(call.timeout, LONG_COMMAND) if call.timeout > 0 else 120
    done = desk.bench.sandbox.run(call.command, timeout=timeout, stop=desk.stop, network=call.network)
    if done.timed_out:
        status = f"[timed out after {timeout:g} s, and was killed]"
    else:
        status = f"[exit status {done.exit_code}]" if done.exit_code or not done.output else ""
    return "\n".join(filter(None, [failed_setup and f"[{failed_setup}]", done.output, status]))


@tool(in_sandbox=True)
def read_file(desk: Desk, call: Read) -> str:
    """Read a file, or some of its lines."""
    return desk.bench.sandbox.read_file(call.path, call.offset, call.limit)


@tool(in_sandbox=True)
def write_file(desk: Desk, call: File) -> str:
    """Create or overwrite a file."""
    return desk.bench.sandbox.write_file(call.path, call.content)


@tool(in_sandbox=True, repeatable=False)
def edit_file(desk: Desk, call: Edit) -> str:
    """Replace `old`, which must occur exactly once, with `new`."""
    return desk.bench.sandbox.edit_file(call.path, call.old, call.new)
