"""Requests to one host: its token, redirects, pages, rate limits and errors."""

from __future__ import annotations

import functools
import itertools
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from handrail.rules.errors import Failure, SetupFailure
from handrail.rules.stop import Stop

if TYPE_CHECKING:
    from ssl import SSLContext

    from httpx import URL, Response

_TIMEOUT = 60
_MOST_WAIT = 120
_MOST_REDIRECTS = 5
_MOST_PAGES = 200
_RETRY_PAUSES = (0.25, 1, 3)


@dataclass(frozen=True)
class Api:
    forge: str
    root: str
    token_variable: str
    headers: dict[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)
    stop: Stop

    def get(self, path: str, **query: str | int) -> Any:
        return self.read(self.send("GET", path, query=query))

    def items(self, path: str, under: str | None = None, **query: str | int) -> Iterator[Any]:
        """Every item of a paged list. Of a link only the query is used, so no link can lead to another host."""
        import httpx

        seen = 0
        for page in range(1, _MOST_PAGES + 1):
            reply = self.send("GET", path, query=query)
            data = None if reply.status_code == 204 else self.read(reply)
            items = (data[under] if data and under else data) or []
            yield from items
            seen += len(items)
            if link := reply.links.get("next"):
                query = {**query, **httpx.URL(link["url"]).params}
            elif reply.headers.get("x-next-page") or (items and seen < int(reply.headers.get("x-total-count", 0))):
                query = {**query, "page": page + 1}
            else:
                return
        raise Failure("infra", f"{self.root}{path} has more than {_MOST_PAGES} pages, which is too many to read.")

    def send(
        self,
        method: str,
        path: str,
        body: dict[str, Any] | None = None,
        query: dict[str, str | int] | None = None,
        allow: Collection[int] = (),
    ) -> Response:
        """A reply that succeeded, or whose status is in `allow`."""
        import httpx

        url = httpx.URL(self.root + path, params=query or None)
        for _ in range(_MOST_REDIRECTS):
            reply = self._patiently(method, url, body)
            if reply.is_success or reply.status_code in allow:
                return reply
            if not reply.has_redirect_location:
                raise self.failure(reply)
            target = url.join(reply.headers["location"])
            if (target.scheme, target.netloc) != (url.scheme, url.netloc):
                raise SetupFailure(
                    f"{self.root} redirects to {target.scheme}://{self._hide(target.netloc.decode())}, where "
                    f"{self.token_variable} is not sent. Use the forge's present address in {self.forge.upper()}_URL."
                )
            url = target
        raise Failure("infra", f"{self.root}{path} redirects in a circle. Check the forge's address.")

    def read(self, reply: Response) -> Any:
        try:
            return reply.json()
        except ValueError:
            raise Failure(
                "infra",
                f"{self.root} did not answer with JSON. Check that {self.forge} runs at that address, then try again.",
            ) from None

    def words(self, reply: Response) -> str:
        """The forge's own explanation, on one line."""
        try:
            data = reply.json()
        except ValueError:
            data = reply.text if reply.headers.get("content-type", "").startswith("text/plain") else None
        return self._hide(" ".join(_explanation(data).split()))[:1000] or reply.reason_phrase

    def failure(self, reply: Response) -> Failure:
        request = f"{reply.request.method} {self._hide(reply.url.path)}"
        said = f'{self.forge} answered {reply.status_code} to {request}: "{self.words(reply)}".'
        if reply.status_code in (401, 403):
            return SetupFailure(f"{said} Set {self.token_variable} to a valid token that may do this.")
        if reply.status_code == 404:
            return Failure("infra", f"{said} Check the address, and that {self.token_variable} may see it.")
        return Failure("infra", f"{said} Try again {'later' if _passing(reply) else 'once that is mended'}.")

    def _patiently(self, method: str, url: URL, body: dict[str, Any] | None) -> Response:
        """Waits out rate limits, and repeats after a passing fault unless that could create something twice."""
        import httpx

        pauses, waited = iter(() if method == "POST" else _RETRY_PAUSES), 0.0
        for attempt in itertools.count():
            self.stop.check()
            try:
                reply = httpx.request(method, url, json=body, headers=self.headers, timeout=_TIMEOUT, verify=_tls())
            except httpx.RequestError as error:
                if (pause := next(pauses, None)) is None:
                    cause = self._hide(str(error)) or type(error).__name__
                    raise Failure(
                        "infra", f"No answer from {self.root}: {cause}. Check the address and the network."
                    ) from None
            else:
                if (pause := _rate_limit(reply, attempt)) is not None:
                    waited += pause
                    if waited > _MOST_WAIT or attempt > 5:
                        raise Failure(
                            "infra",
                            f'{self.forge}\'s rate limit is reached: "{self.words(reply)}". '
                            f"Try again in {pause:.0f} seconds.",
                        )
                elif not _passing(reply) or (pause := next(pauses, None)) is None:
                    break
            self.stop.sleep(pause)
        return reply

    def _hide(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "***")
        return text


@functools.cache
def _tls() -> SSLContext:
    import httpx

    return httpx.create_ssl_context()


def _passing(reply: Response) -> bool:
    """GitLab answers 408 when its database is slow, and 409 to a read while the resource is locked."""
    locked = reply.status_code == 409 and reply.request.method == "GET"
    return reply.is_server_error or reply.status_code == 408 or locked


def _rate_limit(reply: Response, attempt: int) -> float | None:
    """The seconds to wait, if this reply is a rate limit."""
    if reply.status_code not in (403, 429):
        return None
    if (after := reply.headers.get("retry-after", "")).isdecimal():
        return int(after)
    for prefix in ("x-ratelimit", "ratelimit"):
        reset = reply.headers.get(f"{prefix}-reset", "")
        if reply.headers.get(f"{prefix}-remaining") == "0" and reset.isdecimal():
            return max(int(reset) - time.time(), 0) + 1
    # GitHub asks for a minute's pause at a secondary limit that names no time.
    if "secondary rate limit" in reply.text:
        return 60
    return 2.0**attempt if reply.status_code == 429 else None


def _explanation(data: Any) -> str:
    """Forges explain with a string, a list of them, or messages by field, under one of a few keys."""
    if isinstance(data, list):
        return "; ".join(filter(None, map(_explanation, data)))
    if isinstance(data, dict):
        known = [data[key] for key in ("message", "errors", "error", "error_description") if key in data]
        return _explanation(known or [f"{key}: {_explanation(value)}" for key, value in data.items()])
    return "" if data is None else str(data)
