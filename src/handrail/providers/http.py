"""The HTTP client that the providers' SDKs send through."""

import asyncio
import ssl
from contextvars import ContextVar
from typing import Any

import httpx2

from handrail.providers.splice import CURRENT
from handrail.rules.errors import SetupFailure

CONNECT_SECONDS = 15
CLEARED: ContextVar[asyncio.Event] = ContextVar("cleared")


class HttpClient(httpx2.AsyncClient):
    def __init__(self, url: str) -> None:
        # Reading the trusted certificates slows the start, and a plain-HTTP server needs none. This trusts nobody.
        verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if url.startswith("http://") else True
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None, keepalive_expiry=30)
        try:
            super().__init__(verify=verify, limits=limits, timeout=None)
        except OSError as error:
            raise SetupFailure(f"Cannot read the trusted certificates ({error}). Check SSL_CERT_FILE.") from error
        except (httpx2.InvalidURL, ValueError, ImportError) as error:  # its words may hold the proxy's password
            raise SetupFailure(
                "Cannot use the proxy. Check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY."
            ) from error

    def build_request(self, method: str, url: httpx2.URL | str, **options: Any) -> httpx2.Request:
        if splice := CURRENT.get():
            body = options.pop("content", None) or httpx2.Request(method, url, json=options.pop("json")).content
            options["content"] = splice.apply(body)
        request = super().build_request(method, url, **options)
        request.extensions["timeout"]["connect"] = CONNECT_SECONDS
        return request

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        await CLEARED.get().wait()
        return await super().send(request, **options)
