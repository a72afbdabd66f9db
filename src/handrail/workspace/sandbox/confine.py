"""Turning a layout into bubblewrap's arguments or a Seatbelt profile."""

import json
import shutil
from collections.abc import Iterable
from typing import Literal

from handrail.workspace.sandbox.layout import Layout

Kind = Literal["bubblewrap", "landlock", "seatbelt", "none"]

SEATBELT_BASE = """
(version 1)
(deny default)
(allow process-fork process-exec file-read-metadata ipc-posix-sem pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow process-info-listpids)
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.trustd.agent"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
"""
SEATBELT_NETWORK = """
(allow system-socket)
(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.dnssd.service"))
"""
SEATBELT_ACCESS = {
    "hide": "(deny file-read-data file-read-xattr file-write* {0})",
    "read": "(allow file-read* file-map-executable {0}) (deny file-write* {0})",
    "write": "(allow file-read* file-map-executable file-write* {0})",
}


class Unavailable(Exception):
    """Why a sandbox cannot start here."""


def program(name: str, advice: str) -> str:
    if found := shutil.which(name):
        return found
    raise Unavailable(f"{name} is not on PATH ({advice})")


def bubblewrap(layout: Layout, *, network: bool) -> list[str]:
    # As PID 1 the server cannot be killed from inside, and its end takes every process along. --die-with-parent is
    # left out because it fires when the starting *thread* ends.
    command = [program("bwrap", "install the bubblewrap package"), "--unshare-all", "--as-pid-1"]
    command += ["--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--chdir", "/"]
    command += ["--share-net"] * network
    for place, target in layout.links.items():
        command += ["--symlink", str(target), str(place)]
    for path, access in layout.rules.items():
        if access != "hide":
            command += ["--bind" if access == "write" else "--ro-bind", str(path), str(path)]
        else:
            command += ["--tmpfs", str(path)] if path.is_dir() else ["--dev-bind", "/dev/null", str(path)]
    return [*command, "--remount-ro", "/", "--"]


def seatbelt(layout: Layout, ports: Iterable[int], *, network: bool) -> list[str]:
    """In a profile, the last rule that matches decides."""
    profile = [SEATBELT_BASE, SEATBELT_NETWORK * network]
    profile += [f'(allow network-outbound (remote tcp "localhost:{port}"))' for port in ports]
    for path, access in layout.rules.items():
        profile.append(SEATBELT_ACCESS[access].format(f"(subpath {json.dumps(str(path), ensure_ascii=False)})"))
    return [program("sandbox-exec", "it is part of macOS"), "-p", "\n".join(profile)]
