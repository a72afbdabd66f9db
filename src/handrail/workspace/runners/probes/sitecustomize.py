"""Runs at the start of every Python under the test command, and waits for it to import a test runner.

The probes run on the project's interpreter, so they use only the standard library of Python 3.8.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Watcher:
    """An import hook, because importing a runner here would slow down every Python that a test starts."""

    def __init__(self, module: str) -> None:
        self.module = module

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self.module:
            return None
        from importlib.util import find_spec

        # The search below comes back here. `python -m` searches twice, so the hook must stay afterwards.
        self.module = ""
        try:
            spec: Any = find_spec(name)
        finally:
            self.module = name
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_attach(module: Any) -> None:
                execute(module)
                __import__("handrail_" + name).attach(module)

            spec.loader.exec_module = execute_and_attach
        return spec


def run_the_hidden_sitecustomize() -> None:
    from importlib.machinery import PathFinder

    spec: Any = PathFinder.find_spec(__name__, [entry for entry in sys.path if entry != os.path.dirname(__file__)])  # noqa: PTH120
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        sys.modules[__name__] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


if "HANDRAIL_REPORTS" in os.environ:
    sys.meta_path[:0] = [Watcher("unittest"), Watcher("pytest")]
run_the_hidden_sitecustomize()
