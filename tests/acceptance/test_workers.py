"""Workers that share a database, what they tell an operator, and how they clean up."""

import json
import os
import signal
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import httpx
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from handrail.delivery import cleanup
from handrail.store import db, tables
from support import replies, repos
from support.crashes import Developer, Site
from support.model import KEY, call, script
from support.product import free_port, wait_for


def test_one_of_several_workers_takes_over_from_the_dead(launcher, tmp_path, new_database):
    developer = Developer()
    with Site(launcher, tmp_path, developer.answer, new_database()) as site:
        workers = [site.start("worker") for _ in range(3)]
        first = site.fix("--yes")
        assert developer.reached.wait(60)
        wait_for(lambda: all("ready" in worker.said() for worker in workers), "the workers")
        first.signal(signal.SIGKILL)
        wait_for(site.has_delivered, "the delivery")
        developer.release.set()
        for worker in workers:
            worker.signal(signal.SIGTERM)
        assert [worker.wait() for worker in workers] == [0, 0, 0]
        assert site.positions() == [0, 1, 1]
        lines = [json.loads(line) for worker in workers for line in worker.said().splitlines()]
        assert {line["level"] for line in lines} == {"info"}
        assert any("Taking over" in line["message"] for line in lines)
        site.assert_tidy()


def test_events_reach_a_stream_that_another_process_serves(launcher, tmp_path, postgres):
    developer, port = Developer(), free_port()
    with Site(launcher, tmp_path, developer.answer, postgres.new_database()) as site:
        headers = {"Authorization": f"Bearer {site.run('token').strip()}"}
        server, _follower = site.start("serve", "--port", port), site.fix("--yes")
        assert developer.reached.wait(60)
        wait_for(lambda: "Sign in" in server.said(), "the server")
        [session] = site.rows(tables.sessions, kind="execution")
        url = f"http://127.0.0.1:{port}/api/sessions/{session.id}/stream"
        with httpx.stream("GET", url, headers=headers, trust_env=False, timeout=60) as stream:
            developer.release.set()
            assert any("round.delivered" in line for line in stream.iter_lines())


def test_spans_go_to_the_configured_collector_without_any_text(launcher, tmp_path):
    bodies = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    answer = script(dev=[replies.build("hello"), replies.report("hello")])
    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as collector, Site(launcher, tmp_path, answer) as site:
        threading.Thread(target=collector.serve_forever, args=[0.01], daemon=True).start()
        site.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}", "no_proxy": "*"}
        site.env["OTEL_BSP_SCHEDULE_DELAY"] = "50"
        assert site.fix("--yes").wait() == 0
        collector.shutdown()
    sent = [part for body in bodies for part in ExportTraceServiceRequest.FromString(body).resource_spans]
    spans = {span.span_id: span for part in sent for scope in part.scope_spans for span in scope.spans}
    nested = {(spans[span.parent_span_id].name, span.name) for span in spans.values() if span.parent_span_id}
    assert nested == {("turn", "model call"), *(("gates", f"gate {name}") for name in ("tests", "proof", "secops"))}
    everything = b"".join(bodies)
    assert b"gen_ai.usage.output_tokens" in everything
    assert b"hello" not in everything and KEY.encode() not in everything


def test_cleaning_up_frees_a_rested_project_and_keeps_unmerged_work(launcher, tmp_path):
    answer = script(dev=[replies.build("hello"), call("report_blocked", reason="No idea.")])
    with Site(launcher, tmp_path, answer) as site, mock.patch.dict(os.environ, site.env):
        assert site.fix("--yes").wait() == 1
        [project], [round] = site.home.glob("projects/*"), site.rows(tables.rounds)
        [task] = project.glob("work/task-*/")
        left = [f"work/gate-{round.id}-1.commit", f"work/gate-{round.id}-1/file", "cache/wheel"]
        repos.write(project, dict.fromkeys(left, "x"))
        try:
            cleanup.sweep()
            assert all((project / name).exists() for name in left)
            cleanup.sweep(timedelta(0))
        finally:
            db.close()
        assert sorted(path.name for path in project.iterdir()) == ["clone.git", "work"]
        assert not any(project.glob("work/gate-*")) and (task / "hello.py").exists()
