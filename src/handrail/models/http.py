"""The HTTP client that the providers' SDKs send through."""

import httpx2


def client(url: str) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(timeout=600, limits=httpx2.Limits(max_connections=None, keepalive_expiry=30))
