"""A fault ends in progress or in a clear stop: never in a hang, and never in a second effect."""

import contextlib
import signal
import sqlite3

import pytest

from handrail.store import tables
from support import postgres as postgres_server
from support import replies, repos
from support.crashes import Developer, Site
from support.model import call, results, say, script
from support.product import wait_for


@contextlib.contextmanager
def halfway(launcher, folder, developer, url="", **fault):
    """A fix round whose developer has written its code and waits for the model."""
    with Site(launcher, folder, developer.answer, url) as site:
        child = site.fix("--yes", **fault)
        assert developer.reached.wait(60), child.said()
        yield site, child
        developer.release.set()


@contextlib.contextmanager
def locked(site):
    with contextlib.closing(sqlite3.connect(site.home / "handrail.db", timeout=20)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def assert_delivered_once(site):
    [round] = site.rows(tables.rounds, state="delivered")
    assert repos.git(site.folder / "app", "rev-list", "--count", f"main..{round.branch}") == "1"
    assert len(site.rows(tables.submissions)) == 1
    site.assert_tidy()


def test_a_full_disk_stops_the_round_with_its_cause(launcher, tmp_path):
    developer = Developer()
    with halfway(launcher, tmp_path, developer, patience=0.3) as (site, child):
        child.limit_files(20_000)
        developer.release.set()
        assert child.wait() == 1
        assert "The database keeps failing: disk I/O error" in child.said()
        site.run("resume")
        assert_delivered_once(site)


def test_a_write_too_large_for_the_disk_stops_its_job_though_heartbeats_fit(launcher, tmp_path):
    with Site(launcher, tmp_path, lambda request: answer(request)) as site:

        def answer(_request):
            site.children[0].limit_files(3_000_000)
            return say("word " * 800_000)

        child = site.fix("--yes", patience=0.3)
        assert child.wait() == 3, child.said()
        [stop] = site.rows(tables.questions, status="open")
        assert stop.origin == "infra" and "The database keeps failing" in stop.text
        site.assert_tidy()


def test_a_locked_database_is_waited_for(launcher, tmp_path):
    developer = Developer()
    with halfway(launcher, tmp_path, developer) as (site, child):
        with locked(site):
            developer.release.set()
            assert child.wait(1) is None
        assert child.wait() == 0
        assert site.positions() == [0, 1]
        assert_delivered_once(site)


def test_sigterm_does_not_wait_for_a_locked_database(launcher, tmp_path):
    with halfway(launcher, tmp_path, Developer(), farewell=1) as (site, child):
        with locked(site):
            child.signal(signal.SIGTERM)
            assert child.wait() == 128 + signal.SIGTERM
        site.run("resume")
        assert_delivered_once(site)


def test_sigterm_ends_a_running_command_and_leaves_the_job_to_the_next_worker(launcher, tmp_path):
    steps = [call("run", command="mkdir __pycache__; sleep 600"), replies.build("hello"), replies.report("hello")]
    with Site(launcher, tmp_path, script(dev=steps)) as site:
        child = site.fix("--yes")
        wait_for(lambda: any(site.home.glob("projects/*/work/task-*/__pycache__")), "the command")
        child.signal(signal.SIGTERM)
        assert child.wait() == 128 + signal.SIGTERM
        assert [job.worker for job in site.rows(tables.jobs)] == [None]
        assert not site.rows(tables.workers) and not any(site.home.glob("workers/*"))
        site.run("resume")
        assert "unknown" in results(site.model.asked("dev-main")[-1])[0]
        assert_delivered_once(site)


@pytest.mark.parametrize("fault", ["stalls", "breaks"])
def test_a_stream_that_fails_halfway_is_asked_for_again(launcher, tmp_path, fault):
    developer = Developer(replies.report("hello") | {"text": "All done.", "fault": fault})
    developer.release.set()
    with Site(launcher, tmp_path, developer.answer) as site:
        site.env["HANDRAIL_MODEL_TIMEOUT"] = "2"
        assert site.fix("--yes").wait() == 0
        assert site.positions().count(1) >= 2
        assert_delivered_once(site)


def test_a_worker_that_wakes_after_its_work_was_taken_over_writes_nothing(launcher, tmp_path, new_database):
    developer = Developer(replies.write(late="late = True\n"))
    with halfway(launcher, tmp_path, developer, new_database()) as (site, paused):
        # Paused in the middle of a write, it would keep SQLite's lock.
        with contextlib.nullcontext() if site.env["HANDRAIL_DATABASE_URL"] else locked(site):
            paused.signal(signal.SIGSTOP)
        developer.release.set()
        assert site.start("resume", silent_for=3).wait() == 0
        before = site.rows(tables.events), site.rows(tables.messages)
        paused.signal(signal.SIGCONT)
        assert paused.wait() == 0
        assert (site.rows(tables.events), site.rows(tables.messages)) == before
        assert not any(site.folder.glob("**/late.py"))
        assert_delivered_once(site)


def test_a_restarted_database_is_waited_for_and_a_lost_one_is_a_clear_stop(launcher, tmp_path, postgres):
    developer = Developer()
    with postgres_server.running() as server, halfway(launcher, tmp_path, developer, server.url()) as (site, child):
        server.stop()
        developer.release.set()
        wait_for(lambda: "will be tried again" in child.said(), "the worker to notice")
        server.start()
        assert child.wait() == 0, child.said()
        assert_delivered_once(site)

        worker = site.start("worker", patience=0.5)
        wait_for(lambda: "ready" in worker.said(), "the worker")
        server.stop()
        assert worker.wait() == 1
        assert "The database keeps failing" in worker.said()
