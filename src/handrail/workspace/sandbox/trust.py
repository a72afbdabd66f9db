"""TLS for registries that need credentials.

To add a credential to a request, the proxy has to end the TLS connection itself. The registry's URL stays as it is,
so lock files stay true. The authority lives in this process's memory, and only sandboxes trust it.
"""

import os
import ssl
import threading
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import certifi
import trustme

_lock = threading.Lock()


def bundle(named: Iterable[Path]) -> str:
    """What the user trusts, and the proxy's authority."""
    with _lock:
        return _trusted(tuple(named)) + _authority().cert_pem.bytes().decode()


def as_registry(host: str) -> ssl.SSLContext:
    with _lock:
        return _as_registry(host)


@cache
def as_client(named: tuple[Path, ...]) -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(cadata=_trusted(named))
    return context


def _trusted(named: tuple[Path, ...]) -> str:
    usual = Path(ssl.get_default_verify_paths().cafile or certifi.where())
    files = filter(os.path.isfile, dict.fromkeys([usual, *named]))
    return "".join(path.read_text(encoding="ascii", errors="ignore") + "\n" for path in files)


@cache
def _authority() -> trustme.CA:
    return trustme.CA(organization_name="handrail's registry proxy")


@cache
def _as_registry(host: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    _authority().issue_cert(host).configure_cert(context)
    return context
