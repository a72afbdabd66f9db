"""handrail beside its peers, each driven through the same shell steps by a model that answers at once.

    uv run python benchmarks/side_by_side.py [--steps 50] [--runs 5] [NAME ...]

A step is the time from one model request to the next. The peers have no sandbox; handrail keeps its own.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path

from processes import peak_megabytes

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.replies import TEST, small_project

PEERS = {path.stem.removesuffix("_peer"): path for path in sorted(Path(__file__).parent.glob("peers/*.py"))}
OFFLINE = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "DO_NOT_TRACK": "1", "LANGSMITH_TRACING": "false"}
REQUEST = "Count upwards."


class Model(ThreadingHTTPServer):
    """It parses only the first request, so that its own work does not grow with the history."""

    def __init__(self, steps):
        super().__init__(("127.0.0.1", 0), Handler)
        self.steps, self.arrivals, self.first = steps, [], None
        self.enough, self.measured = threading.Event(), threading.Event()

    def next_call(self):
        tools = {tool["function"]["name"]: tool["function"]["parameters"] for tool in self.first["tools"]}
        name, step = next(name for name in ("run", "bash", "terminal") if name in tools), len(self.arrivals)
        arguments = {"command": f"seq {1000 + step} {1199 + step}"}
        if "security_risk" in tools[name]["properties"]:
            arguments["security_risk"] = "LOW"
        calls = [(name, arguments)]
        # handrail allows a developer 100 model calls between reports, so a long run hands in now and then.
        if "report_done" in tools and step % 99 == 0:
            proof = {"criterion": "S1.1", "args": [], "files": ["missing.py"]}
            calls = [("report_done", {"summary": "Not yet.", "proofs": [proof]})]
        return [
            {"index": 0, "id": f"c{step}", "type": "function", "function": {"name": n, "arguments": json.dumps(a)}}
            for n, a in calls
        ]


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, -1

    def do_POST(self):
        model, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        model.arrivals.append(time.perf_counter())
        model.first = model.first or json.loads(body)
        if len(model.arrivals) > model.steps:
            model.enough.set()
            model.measured.wait()
            self.close_connection = True
            return
        message = {"role": "assistant", "content": None, "tool_calls": model.next_call()}
        usage = {"prompt_tokens": 1000, "completion_tokens": 20, "total_tokens": 1020}
        reply = {"id": "r", "created": 1, "model": "gpt-4o", "usage": usage}
        choice = {"index": 0, "finish_reason": "tool_calls"}
        if model.first.get("stream"):
            chunk = reply | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
            kind, text = "text/event-stream", f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"
        else:
            whole = reply | {"object": "chat.completion", "choices": [choice | {"message": message}]}
            kind, text = "application/json", json.dumps(whole)
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def megabytes(folder):
    return sum(path.lstat().st_size for path in Path(folder).rglob("*")) / 1e6


def install(name):
    """The command that starts the agent, and the folder that it is installed in."""
    if name == "handrail":
        environment = Path(tempfile.gettempdir(), "handrail-benchmark")
        uv = [
            "uv",
            "sync",
            "--quiet",
            "--no-dev",
            "--compile-bytecode",
            "--no-editable",
            "--reinstall-package",
            "handrail",
        ]
        subprocess.run(uv, env=os.environ | {"UV_PROJECT_ENVIRONMENT": str(environment)}, check=True)
        return [environment / "bin" / "handrail", "fix", "--yes", "--test", TEST, REQUEST], environment
    subprocess.run(["uv", "sync", "--quiet", "--compile-bytecode", "--script", PEERS[name]], check=True)
    python = subprocess.check_output(["uv", "python", "find", "--script", PEERS[name]], text=True).strip()
    return [python, PEERS[name], REQUEST], Path(python).parents[1]


def measure(command, steps):
    with Model(steps) as model, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=model.serve_forever, args=[0.05], daemon=True).start()
        settings = {"OPENAI_BASE_URL": f"http://127.0.0.1:{model.server_port}/v1", "OPENAI_API_KEY": "unused"}
        settings |= {"HANDRAIL_MODEL": "openai-chat:gpt-4o", "HANDRAIL_HOME": f"{folder}/home"}
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        project, began = small_project(Path(folder, "project")), time.perf_counter()
        with subprocess.Popen(command, cwd=project, env=os.environ | OFFLINE | settings, **quiet) as agent:
            while not model.enough.wait(0.5):
                assert agent.poll() is None, f"{command[1]} ended after {len(model.arrivals)} requests"
            memory = peak_megabytes(agent.pid)
            agent.terminate()
        model.measured.set()
        model.shutdown()
        stored = megabytes(folder) - megabytes(project)
    gaps = [1000 * (later - earlier) for earlier, later in pairwise(model.arrivals)]
    return {
        "step ms": statistics.median(gaps),
        "at 10 messages": statistics.median(gaps[2:9]),
        "last steps": statistics.median(gaps[-7:]),
        "start s": model.arrivals[0] - began,
        "memory MB": memory,
        "first prompt": len(json.dumps([model.first["messages"], model.first["tools"]])) / 4,
        "stored MB": stored,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["handrail", *PEERS])
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    installed = {name: install(name) for name in options.names}
    # Taking turns spreads any change in the machine's load over all of them.
    runs = [{name: measure(installed[name][0], options.steps) for name in installed} for _ in range(options.runs)]
    for name, (_, environment) in installed.items():
        medians = {figure: statistics.median(run[name][figure] for run in runs) for figure in runs[0][name]}
        figures = medians | {"install MB": megabytes(environment)}
        print(f"{name:10}", "  ".join(f"{figure} {value:.4g}" for figure, value in figures.items()), flush=True)


if __name__ == "__main__":
    main()
