"""Putting together what one worktree's sandbox sees and reaches, and starting it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from handrail.config import SandboxConfig
from handrail.rules.errors import SetupFailure
from handrail.workspace.sandbox import doors, environment, layout, probe, settings, toolchains
from handrail.workspace.sandbox.link import Link
from handrail.workspace.sandbox.registries import LOOPBACK, Pass

PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY")


class Launcher:
    def __init__(
        self, root: Path, home: Path, temp: Path, cache: Path, readable: Sequence[Path], extra: SandboxConfig
    ) -> None:
        self._kind, self._root = probe.kind(), root
        tools, registries = toolchains.find(), settings.read()
        for entry in extra.hosts:
            registries.allow(entry)
        registries.certificates += [Path(os.environ[name]) for name in environment.CERTIFICATES if os.environ.get(name)]
        configured, granted = environment.configured(extra.variables), list(map(_granted, extra.paths))
        self._registries = registries
        variables = environment.build(root, cache, home, temp, tools) | registries.variables
        if any(each.scheme == "https" for each in registries.credentials):
            variables |= _trust_the_proxy(home / ".certificates.pem", registries.certificates)
        self._variables = environment.without_secrets(variables | configured)
        environment.furnish(home, cache, tools, registries.files)
        if self._kind == "landlock":
            # cargo looks for settings in every folder above, and gives up on a file that it sees but cannot read.
            above = (folder / ".cargo" / name for folder in root.parents for name in ("config", "config.toml"))
            granted += filter(settings.holds_no_secret, above)
        elif not (root / ".git").is_symlink():
            # Only the others can take a right away within a folder.
            readable = [*readable, root / ".git"]
        self._layout = layout.plan(
            tools=[*tools.readable, *registries.folders, *registries.certificates, *granted],
            secrets=[*tools.secrets, *registries.secret_files],
            readable=readable,
            writable=[root, cache, home, temp],
        )

    @contextmanager
    def running(self, *, network: bool) -> Iterator[Link]:
        allowed = Pass(self._registries, anywhere=network or self._kind == "none")
        needed = self._registries.credentials or any(map(os.environ.get, PROXY_VARIABLES)) or not allowed.anywhere

        def variables(port: int) -> dict[str, str]:
            proxy = dict.fromkeys(PROXY_VARIABLES, f"http://handrail:{allowed.password}@127.0.0.1:{port}")
            proxy |= dict.fromkeys(("NO_PROXY", "no_proxy"), ",".join((*LOOPBACK, "0.0.0.0")))
            return (proxy if needed else {}) | self._variables

        ports = sorted(self._registries.local())
        with ExitStack() as stack:
            link = stack.enter_context(
                closing(Link(self._kind, self._layout, self._root, variables, ports, network=network))
            )
            stack.enter_context(doors.serving(link, allowed))
            yield link


def _granted(entry: str) -> Path:
    path = Path(os.path.expanduser(entry))  # noqa: PTH111 - pathlib raises for an unknown user
    if not path.is_absolute() or not os.access(path, os.F_OK):
        raise SetupFailure(f"config.toml: {entry!r} in `paths` is not an absolute path that exists. Correct it.")
    return path


def _trust_the_proxy(bundle: Path, certificates: Sequence[Path]) -> dict[str, str]:
    from handrail.workspace.sandbox import trust

    bundle.write_text(trust.bundle(certificates))
    names = [name for name in environment.CERTIFICATES if name != "SSL_CERT_DIR"]
    return dict.fromkeys([*names, "npm_config_cafile"], str(bundle))
