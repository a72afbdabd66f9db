"""The HTTP proxy through which a sandbox reaches its registries, and nothing else."""

import hmac
import socket
import threading
from contextlib import ExitStack, suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from handrail.workspace.sandbox.registries import LOOPBACK, Address, Pass, address_of, basic

CHUNK, LARGEST_BODY = 1 << 16, 32 << 20
CONNECT_SECONDS, IDLE_SECONDS = 30, 300
PER_HOP = {"connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "transfer-encoding", "upgrade"}


def serve(client: socket.socket, allowed: Pass, door: Address | None) -> None:
    """`door` is the local server that the client believes it has reached; None if it is speaking to the proxy."""
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if door is None:
        Exchange(client, allowed, None)
    elif scheme := allowed.registries.scheme_with_credentials(door):
        _stand_in(client, allowed, scheme, door)
    else:
        with _dial(door) as server:
            _relay(client, server)


class Exchange(BaseHTTPRequestHandler):
    """The requests of one connection. With an `origin`, it answers as that server."""

    protocol_version = "HTTP/1.1"
    timeout = IDLE_SECONDS
    # A client may send its first tunnelled bytes right behind CONNECT, and a buffer would swallow them.
    rbufsize = 0

    def __init__(self, client: socket.socket, allowed: Pass, origin: str | None) -> None:
        self._allowed, self._origin = allowed, origin
        self._upstreams: dict[str | None, Any] = {}
        with ExitStack() as self._closing:
            super().__init__(client, ("", 0), None)  # type: ignore[arg-type]

    def do_CONNECT(self) -> None:
        self.close_connection = True
        if self._origin:
            self._refuse(405, "This is a registry, not a proxy.")
        elif address := self._admit(f"https://{self.path}"):
            if scheme := self._allowed.registries.scheme_with_credentials(address):
                self._confirm()
                _stand_in(self.connection, self._allowed, scheme, address)
                return
            try:
                server = _dial(address)
            except (OSError, HTTPException) as error:
                self._refuse(502, f"handrail could not reach {address[0]}: {error}")
                return
            with server:
                self._confirm()
                _relay(self.connection, server)

    def do_GET(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if "Transfer-Encoding" in self.headers or not length.isdecimal() or int(length) > LARGEST_BODY:
            self._refuse(411, f"A request needs a Content-Length of at most {LARGEST_BODY}.")
        elif self._origin and not self.path.startswith("/"):
            self._refuse(400, "This is a registry, not a proxy.")
        elif self._admit(url := (self._origin or "") + self.path):
            body = bytearray()
            while len(body) < int(length) and (chunk := self.rfile.read(int(length) - len(body))):
                body += chunk
            self._forward(url, bytes(body))

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_GET

    def log_message(self, format: str, *args: object) -> None:
        """The command sees every answer itself, and handrail's terminal is for the person."""

    def _admit(self, url: str) -> Address | None:
        try:
            address = address_of(url)
        except ValueError:
            self._refuse(400, "The request names no HTTP address.")
            return None
        registries = self._allowed.registries
        listed = address in registries.addresses
        if not listed and not self._allowed.anywhere:
            advice = "Run the command with network=true, or have it added to `hosts` in config.toml."
            self._refuse(403, f"handrail's sandbox does not allow {address[0]}:{address[1]}. {advice}")
            return None
        given, wanted = self.headers.get("Proxy-Authorization", ""), basic("handrail", self._allowed.password)
        privileged = not self._origin and (not listed or registries.scheme_with_credentials(address))
        if privileged and not hmac.compare_digest(given.encode(), wanted.encode()):
            self._refuse(407, "Use the proxy as HTTPS_PROXY names it, with its password.")
            return None
        return address

    def _forward(self, url: str, body: bytes) -> None:
        import httpx

        from handrail.workspace.sandbox import trust

        registries, via = self._allowed.registries, _users_proxy(urlsplit(url).scheme, address_of(url))
        if via not in self._upstreams:
            context = trust.as_client(tuple(registries.certificates))
            client = httpx.Client(proxy=via, verify=context, trust_env=False, timeout=IDLE_SECONDS)
            self._upstreams[via] = self._closing.enter_context(client)
        headers = {name.lower(): value for name, value in self.headers.items() if name.lower() not in PER_HOP}
        headers.pop("host", None)
        # The credentials are for downloading, never for publishing.
        if self.command in ("GET", "HEAD") and (credential := registries.header_for(url)):
            headers["authorization"] = credential
        try:
            reply = self._upstreams[via].send(
                httpx.Request(self.command, url, headers=headers, content=body), stream=True
            )
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            why = error if isinstance(error, httpx.ConnectError) else type(error).__name__
            self._refuse(502, f"handrail could not reach {address_of(url)[0]}: {why}")
            return
        try:
            self._pass_on(reply)
        except httpx.HTTPError:
            self.close_connection = True
        finally:
            reply.close()

    def _pass_on(self, reply: Any) -> None:
        self.send_response_only(reply.status_code)
        for name, value in ((name.decode("latin-1"), value.decode("latin-1")) for name, value in reply.headers.raw):
            # A session cookie would be a credential of its own.
            if name.lower() not in (*PER_HOP, "set-cookie"):
                self.send_header(name, value)
        empty = self.command == "HEAD" or reply.status_code in (204, 304)
        if chunked := not empty and "content-length" not in reply.headers:
            self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in filter(None, reply.iter_raw()):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk) if chunked else chunk)
        if chunked:
            self.wfile.write(b"0\r\n\r\n")

    def _confirm(self) -> None:
        self.send_response_only(200)
        self.end_headers()

    def _refuse(self, status: int, why: str) -> None:
        """Most clients show only the status line of a refused tunnel, so the reason stands there too."""
        line = " ".join(why.split()).encode("ascii", "replace")
        self.send_response_only(status, line.decode())
        if status == 407:
            self.send_header("Proxy-Authenticate", 'Basic realm="handrail"')
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", str(len(line) + 1))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(line + b"\n")


def _stand_in(client: socket.socket, allowed: Pass, scheme: str, address: Address) -> None:
    from handrail.workspace.sandbox import trust

    host, port = address
    origin = f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"
    client.settimeout(CONNECT_SECONDS)
    with trust.as_registry(host).wrap_socket(client, server_side=True) if scheme == "https" else client as connection:
        Exchange(connection, allowed, origin)


def _users_proxy(scheme: str, address: Address) -> str | None:
    named = getproxies().get(scheme)
    if not named or address[0] in LOOPBACK or proxy_bypass(f"{address[0]}:{address[1]}"):
        return None
    return named if "://" in named else f"http://{named}"


def _dial(address: Address) -> socket.socket:
    if not (via := _users_proxy("https", address)):
        server = socket.create_connection(address, CONNECT_SECONDS)
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return server
    url = urlsplit(via)
    login = {"Proxy-Authorization": basic(unquote(url.username), unquote(url.password or ""))} if url.username else {}
    connection = HTTPConnection(url.hostname or "", url.port or 80, timeout=CONNECT_SECONDS)
    connection.set_tunnel(*address, login)
    connection.connect()
    assert isinstance(connection.sock, socket.socket)
    return connection.sock


def _relay(client: socket.socket, server: socket.socket) -> None:
    def pump(source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while chunk := source.recv(CHUNK):
                sink.sendall(chunk)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    client.settimeout(None)
    server.settimeout(None)
    replies = threading.Thread(target=pump, args=[server, client], daemon=True)
    replies.start()
    pump(client, server)
    # A server that never hangs up must not hold the thread for good.
    replies.join(IDLE_SECONDS)
    with suppress(OSError):
        server.shutdown(socket.SHUT_RDWR)
    replies.join()
