"""Turning a layout into a Landlock ruleset. The sandbox's own process applies it."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from handrail.workspace.sandbox.confine import Unavailable
from handrail.workspace.sandbox.layout import Layout

# Before this version, Landlock lets any file be truncated.
OLDEST_ABI = 3
DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")


def ruleset(layout: Layout) -> int:
    """A descriptor, which the caller closes."""
    if sys.platform != "linux":
        raise Unavailable("it needs Linux")
    import py_landlock as api
    from py_landlock import AccessFs as Right
    from py_landlock.abi import get_supported_fs, get_supported_scope

    try:
        abi = api.get_abi_version()
    except (api.LandlockError, OSError) as error:
        raise Unavailable(f"the kernel does not offer it ({error})") from error
    if abi < OLDEST_ABI:
        raise Unavailable("it needs Linux 6.2 or later")
    everything = get_supported_fs(abi)
    of_files = Right.EXECUTE | Right.READ_FILE | Right.WRITE_FILE | Right.TRUNCATE
    read = Right.EXECUTE | Right.READ_FILE | Right.READ_DIR
    write = everything & ~(Right.MAKE_CHAR | Right.MAKE_BLOCK)
    grants = [(Path("/proc"), read), *((Path(device), of_files) for device in DEVICES)]
    hidden = [path for path, access in layout.rules.items() if access == "hide"]
    for path, access in layout.rules.items():
        if access != "hide":
            grants += [(part, write if access == "write" else read) for part in _around(path, hidden)]
    rules = api.create_ruleset(api.RulesetAttr(handled_access_fs=everything, scoped=get_supported_scope(abi)))
    for path, rights in grants:
        with suppress(FileNotFoundError, PermissionError):
            descriptor = os.open(path, os.O_PATH)
            try:
                allowed = rights if path.is_dir() else rights & of_files
                api.add_rule(rules, api.PathBeneathAttr(allowed_access=allowed, parent_fd=descriptor))
            finally:
                os.close(descriptor)
    return int(rules)


def _around(path: Path, hidden: list[Path]) -> Iterator[Path]:
    """Landlock can only allow, so a folder with something hidden in it is allowed entry by entry."""
    prefix = f"{path}/"
    within = [secret for secret in hidden if str(secret).startswith(prefix)]
    if not within:
        yield path
    elif os.access(path, os.R_OK):
        for entry in path.iterdir():
            if entry not in within and not entry.is_symlink():
                yield from _around(entry, within)
