"""A scripted model on loopback, as strict about its requests as a real provider.

`answer(request)` returns a reply: a dict made by `say`, `call`, `raw_call`, `together` or `error`, to which `|` adds:

    thinking="…"      a reasoning block, in the formats that have one
    refusal="…"       the model declines, in chat completions
    cut_off=True      the reply ends at the length limit
    usage={…}         `input`, `output` and `cached` tokens; None reports no usage
    fault="…"         after the content the stream does not finish: it "stalls", "breaks", "ends" or "fails"
"""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.wire.base import Invalid, require
from support.wire.chat import Chat

KEY = "scripted-key-4f1c9a"


def say(text):
    return {"text": text}


def call(name, /, **arguments):
    return {"calls": [{"name": name, "arguments": arguments}]}


def raw_call(name, raw):
    """A call whose arguments are sent as written, JSON or not."""
    return {"calls": [{"name": name, "raw": raw}]}


def together(*replies):
    calls = [one for reply in replies for one in reply.get("calls", ())]
    return {"text": "".join(reply.get("text", "") for reply in replies), "calls": calls}


def error(status, text="Refused.", code=None, *, retry_after=None):
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return {"status": status, "text": text, "code": code, "headers": headers}


def position(request):
    """How many replies the agent has already had."""
    return sum(message["role"] == "assistant" for message in request["messages"])


def results(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


def script(**steps):
    """Replies listed by agent (`dev_lead`), by task key (`T1`) or for any developer (`dev`).

    The position in the conversation picks the step, so a repeated request gets the same one. A step may be a function
    of the request. Past its list, a reviewer approves and any other agent says "Done.".
    """

    def answer(request):
        agent = (request["agent"] or "").replace("-", "_")
        develops = agent.startswith("dev_") and agent != "dev_lead"
        keys = (request["task"], agent, "dev") if develops else (agent,)
        remaining = next((steps[key] for key in keys if key in steps), [])[position(request) :]
        if remaining:
            return remaining[0](request) if callable(remaining[0]) else remaining[0]
        if agent.startswith("qa_"):
            return call("give_verdict", verdict="approve", summary="The criteria are met.")
        return say("Done.")

    return answer


class ScriptedModel:
    """Leaving the block fails the test if a request was invalid or `answer` raised."""

    def __init__(self, answer, wire=None):
        self.answer, self.wire = answer, wire or Chat()
        self.requests, self.faults, self.connections = [], [], 0
        self.closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}{self.wire.url_path}"
        self.env = {"HANDRAIL_MODEL": self.wire.model, self.wire.url_variable: self.url, self.wire.key_variable: KEY}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, raised, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
        if self.faults and not raised:
            raise self.faults[0]

    def asked(self, agent_prefix):
        return [request for request in self.requests if (request["agent"] or "").startswith(agent_prefix)]


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.model.connections += 1
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        model, size = self.server.model, int(self.headers["Content-Length"])
        raw = self.rfile.read(size)
        if len(raw) < size or model.closing.is_set():
            self.close_connection = True
            return
        try:
            request = self._request(raw)
            model.requests.append(request)
            reply = model.answer(request)
        except Exception as fault:
            model.faults.append(fault)
            reply = error(400, str(fault) if isinstance(fault, Invalid) else f"The script raised {fault!r}")
        if "status" in reply:
            body = model.wire.error(reply["status"], reply.get("text", "Refused."), reply.get("code"))
            self._send(reply["status"], "application/json", json.dumps(body), reply.get("headers"))
        else:
            self._stream(request, reply, size)

    def _request(self, raw):
        wire, request = self.server.model.wire, json.loads(raw.decode())
        require(self.path.partition("?")[0].endswith(wire.path), f"{self.path} is not served")
        require(self.headers.get(wire.key_header, "").removeprefix(wire.key_prefix), "there is no key")
        if b"\\ud" in raw:
            json.dumps(request, ensure_ascii=False).encode()  # Raises for a lone surrogate.
        wire.check(request)
        named = {name: self.headers.get(f"X-Handrail-{name}") for name in ("agent", "session", "task")}
        return request | named

    def _stream(self, request, reply, size):
        model, usage = self.server.model, reply.get("usage", {})
        if usage is not None:
            usage = {"input": size // 4, "output": len(json.dumps(reply)) // 4, "cached": 0} | usage
        content, end = model.wire.events(request, reply, usage)
        fault = reply.get("fault")
        end = {None: end, "fails": [model.wire.failure()]}.get(fault, [])
        cut = fault in ("stalls", "breaks")
        self._send(200, "text/event-stream", "".join(content + end), missing=int(cut))
        if fault == "stalls":
            model.closing.wait()
        self.close_connection = cut

    def _send(self, status, kind, text, headers=None, missing=0):
        body = text.encode()
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": len(body) + missing, **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        """Quiet."""
