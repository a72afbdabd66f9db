"""Putting together what one worktree's sandbox sees and reaches, and starting it."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from handrail.config import SandboxConfig
from handrail.rules.errors import Failure
from handrail.workspace.sandbox import environment, layout, probe, toolchains
from handrail.workspace.sandbox.confine import Unavailable
from handrail.workspace.sandbox.link import Link


class Launcher:
    def __init__(
        self, root: Path, home: Path, temp: Path, cache: Path, readable: Sequence[Path], extra: SandboxConfig
    ) -> None:
        self._kind, self._root = probe.kind(), root
        tools = toolchains.find()
        home.mkdir()
        environment.furnish(home, cache, tools)
        self._variables = environment.without_secrets(
            environment.build(root, cache, home, temp, tools) | environment.configured(extra.variables)
        )
        certificates = [Path(os.environ[name]) for name in environment.CERTIFICATES if os.environ.get(name)]
        self._layout = layout.plan(
            tools=[*tools.readable, *certificates],
            secrets=tools.secrets,
            readable=[*readable, root / ".git"],
            writable=[root, cache, home, temp],
        )

    def start(self, *, network: bool) -> Link:
        try:
            return Link(self._kind, self._layout, self._root, lambda _: self._variables, network=network)
        except (Unavailable, OSError) as error:
            raise Failure("infra", f"The sandbox did not start: {error}. Run `handrail doctor`.") from error

    def serving(self, link: Link) -> AbstractContextManager[None]:
        return nullcontext()
