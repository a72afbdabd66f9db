"""Places the probes where the sandbox sees them, and points each runner at them through the environment."""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

_SOURCES = Path(__file__).with_name("probes")
_SHIMS = ("go", "cargo")
_SETS_PYTHONPATH = re.compile(r"(?:^|[;&(\n]|\b(?:env|export) )\s*(?:\w+=\S* +)*PYTHONPATH=")


@cache
def _files() -> dict[str, bytes]:
    files = {path.name: path.read_bytes() for path in _SOURCES.iterdir() if path.is_file()}
    return files | dict.fromkeys(_SHIMS, files["shim.sh"])


@contextmanager
def probes_in(temp: Path) -> Iterator[tuple[Path, int]]:
    """A new folder with the probes, which also takes their reports, and the file system's time of its making."""
    folder = Path(tempfile.mkdtemp(prefix="probes-", dir=temp))
    # Sandboxed code can write to `temp`, so no step may follow a link.
    handle = os.open(folder, os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        for name, content in _files().items():
            with open(name, "xb", opener=partial(os.open, mode=0o755, dir_fd=handle)) as file:
                file.write(content)
        yield folder, os.fstat(handle).st_mtime_ns
    finally:
        os.close(handle)
        shutil.rmtree(folder, ignore_errors=True)


def probed(command: str, folder: Path, *, own_node_reporter: bool = False) -> str:
    """`command`, after shell lines that add to the project's variables instead of replacing them."""
    here = shlex.quote(str(folder))
    # The pytest probe takes these options back. They serve where a wrapper keeps it from loading.
    pytest = shlex.join([f"--junitxml={folder}/pytest.xml", "--continue-on-collection-errors", "--maxfail=0"])
    node = [
        f'--require "{folder}/preload.cjs"',
        f"--test-reporter={(folder / 'node_reporter.cjs').as_uri()} --test-reporter-destination=stdout",
        "" if own_node_reporter else "--test-reporter=spec",
        "--test-reporter-destination=stdout",
    ]
    steps = [
        f"export HANDRAIL_REPORTS={here} HANDRAIL_PYTEST={shlex.quote(pytest)}",
        f'export PYTHONPATH={here}"${{PYTHONPATH:+:$PYTHONPATH}}"',
        'export PYTEST_ADDOPTS="${PYTEST_ADDOPTS:-} $HANDRAIL_PYTEST"',
        f'export NODE_OPTIONS={shlex.quote(" ".join(node))}" ${{NODE_OPTIONS:-}}"',
        *(f"command -v {program} >/dev/null || rm {here}/{program}" for program in _SHIMS),
        f'export PATH={here}:"$PATH"',
    ]
    return "; ".join([*steps, _SETS_PYTHONPATH.sub(r'\g<0>"$HANDRAIL_REPORTS":', command)])
