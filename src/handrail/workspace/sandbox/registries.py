"""The package registries that a sandbox may reach, with their credentials kept apart."""

import base64
import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from handrail.rules.errors import SetupFailure

Address = tuple[str, int]
PORTS = {"http": 80, "https": 443}
LOOPBACK = ("localhost", "127.0.0.1", "::1")
FIRST_FREE_PORT = 1024
PUBLIC = (
    *("pypi.org", "files.pythonhosted.org", "pypi.python.org"),
    *("registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com"),
    *("crates.io", "index.crates.io", "static.crates.io"),
    *("proxy.golang.org", "sum.golang.org"),
)


@dataclass(frozen=True)
class Credential:
    scheme: str
    address: Address
    prefix: str
    header: str = field(repr=False)


@dataclass
class Registries:
    addresses: set[Address] = field(default_factory=lambda: {(host, 443) for host in PUBLIC})
    credentials: list[Credential] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    """Settings for the sandbox's home folder, by their path in it. Like `variables`, they hold no credentials."""
    folders: list[Path] = field(default_factory=list)
    """Registries on this machine's disk."""
    certificates: list[Path] = field(default_factory=list)
    secret_files: list[Path] = field(default_factory=list)
    urls: list[str] = field(default_factory=list)

    def admit(self, location: str, header: str | None = None) -> str:
        """Allow a registry that a setting names. Returns its location as the sandbox may know it."""
        if location.startswith("sparse+"):
            return "sparse+" + self.admit(location.removeprefix("sparse+"), header)
        url = urlsplit(location)
        if url.scheme == "file" or location.startswith(("/", "~")):
            self.folders.append(Path(unquote(url.path) if url.scheme else location).expanduser())
            return location if url.scheme else str(self.folders[-1])
        clean = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl() if "@" in url.netloc else location
        if url.scheme in PORTS:
            self.addresses.add(address_of(location))
            self.urls.append(clean)
            if url.username is not None:
                header = basic(unquote(url.username), unquote(url.password or ""))
            if header:
                self.authorize(clean, header)
        return clean

    def authorize(self, location: str, header: str) -> None:
        url = urlsplit(location)
        # A registry's files lie beside its index. The rest of the host may be a forge, which the same token opens.
        parent, _, last = url.path.rstrip("/").rpartition("/")
        prefix = parent if last in ("simple", "+simple", "index") else url.path.rstrip("/")
        self.credentials.append(Credential(url.scheme, address_of(location), f"{prefix}/", header))

    def allow(self, entry: str) -> None:
        """Allow `host` or `host:port` from config.toml."""
        try:
            url = urlsplit(f"//{entry}")
            host, ports = url.hostname, list(PORTS.values()) if url.port is None else [url.port]
        except ValueError:
            host = None
        if not host or url.netloc != entry or set(entry) & set("@* "):
            raise SetupFailure(f"config.toml: {entry!r} in `hosts` is not valid. Write host or host:port.")
        if host in LOOPBACK and min(ports) < FIRST_FREE_PORT:
            raise SetupFailure(f"config.toml: {entry!r} in `hosts` needs a port above 1023, as in localhost:5432.")
        self.addresses.update((host, port) for port in ports)

    def local(self) -> dict[int, Address]:
        """The allowed servers on this machine, by port."""
        return {port: (host, port) for host, port in self.addresses if host in LOOPBACK and port >= FIRST_FREE_PORT}

    def scheme_with_credentials(self, address: Address) -> str | None:
        return next((each.scheme for each in self.credentials if each.address == address), None)

    def header_for(self, location: str) -> str | None:
        url = urlsplit(location)
        path = unquote(url.path)
        if "\\" in path or "%" in path or any(step.startswith("..") for step in path.split("/")):
            return None
        origin = url.scheme, address_of(location)
        fitting = [c for c in self.credentials if (c.scheme, c.address) == origin and url.path.startswith(c.prefix)]
        return max(fitting, key=lambda each: len(each.prefix)).header if fitting else None


@dataclass(frozen=True)
class Pass:
    """What the proxy does for one sandbox."""

    registries: Registries
    anywhere: bool
    password: str = field(default_factory=lambda: os.urandom(12).hex())
    """Without a private network, other users of the machine can connect to the proxy as well."""


def address_of(location: str) -> Address:
    url = urlsplit(location)
    if url.scheme not in PORTS or not url.hostname:
        raise ValueError("not an HTTP URL")
    return url.hostname, url.port or PORTS[url.scheme]


def basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
