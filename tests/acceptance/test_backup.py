"""Backups, from the command line."""

import json
import shutil
import zipfile

import pytest

from handrail.store import tables
from support import replies, repos
from support.crashes import Developer, Site
from support.model import script
from support.product import wait_for


@pytest.fixture(scope="module")
def saved(launcher, tmp_path_factory):
    """Taken while the developer's unfinished files lie in its worktree, in a repository born inside the home."""
    developer, folder = Developer(), tmp_path_factory.mktemp("saved")
    team = script(**replies.team("hello"))

    def answer(request):
        return developer.answer(request) if request["task"] else team(request)

    with Site(launcher, folder, answer) as site:
        repos.write(site.home, {"config.toml": "# mine\n"})
        child = site.start("run", "A greeting", "--repo", site.home / "born", "--yes")
        assert developer.reached.wait(60), child.said()
        wait_for(lambda: len(site.rows(tables.jobs)) == 1, "the other agents to rest")
        site.run("backup", "saved.zip")
        events = site.rows(tables.events)
        developer.release.set()
        assert child.wait() == 0, child.said()
    shutil.rmtree(site.home)
    return folder / "saved.zip", events


@pytest.fixture
def site(launcher, tmp_path):
    with Site(launcher, tmp_path, script(**replies.team("hello"))) as site:
        yield site


def test_a_backup_taken_during_a_round_carries_it_on_elsewhere(saved, site, new_database):
    file, events = saved
    site.move_to("elsewhere", new_database())
    site.run("restore", file)
    assert site.rows(tables.events) == events
    assert [(job.worker, job.claim, job.workflow) for job in site.rows(tables.jobs)] == [(None, None, None)]
    assert (site.home / "config.toml").read_text() == "# mine\n"
    site.run("resume")
    assert site.positions("dev-core") == [1]
    site.run("approve", site.rows(tables.actions, status="pending")[0].id)
    assert (site.home / "born/hello.py").read_text() == replies.function("hello")
    assert not file.stat().st_mode & 0o077
    site.assert_tidy()


def test_a_backup_moves_from_postgresql_to_sqlite_row_for_row(saved, site, postgres):
    def everything():
        return {name: site.rows(table) for name, table in tables.metadata.tables.items()}

    site.move_to("home", postgres.new_database())
    site.run("restore", saved[0])
    before = everything()
    site.run("backup", "again.zip")
    shutil.rmtree(site.home)
    site.move_to("home")
    site.run("restore", "again.zip")
    assert everything() == before


def test_a_repository_that_is_yet_to_be_born_moves_with_the_home(site):
    site.run("run", "A greeting", "--repo", site.home / "born", status=3)
    site.run("backup", "early.zip")
    site.move_to("elsewhere")
    site.run("restore", "early.zip")
    assert [project.location for project in site.rows(tables.projects)] == [str(site.home / "born")]


def rewritten(file, change):
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["handrail-backup.json"])
    change(manifest, members)
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in (members | {"handrail-backup.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes(byte ^ 0xFF for byte in content[middle : middle + 99]) + content[middle + 99 :]


def leading_out(manifest, _members):
    next(iter(manifest["projects"].values()))["repository"] = ["..", "outside"]


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda file: file.write_text("notes"), "no handrail backup"),
        (lambda file: file.write_bytes(file.read_bytes()[:-2000]), "damaged"),
        (lambda file: file.write_bytes(flipped(file.read_bytes())), "damaged"),
        (lambda file: rewritten(file, lambda _, members: members.pop("tables/events.jsonl")), "damaged"),
        (lambda file: rewritten(file, leading_out), "damaged"),
        (lambda file: rewritten(file, lambda manifest, _: manifest.update(revision="9999", rows=0)), "newer"),
        (lambda file: file.unlink(), "no file"),
    ],
)
def test_a_bad_or_newer_file_is_refused_with_nothing_written(saved, site, spoil, complaint):
    spoil(shutil.copyfile(saved[0], site.folder / "copy.zip"))
    assert complaint in site.run("restore", "copy.zip", status=2)
    assert not site.home.exists() and not (site.folder / "outside").exists()


def test_restore_overwrites_nothing(saved, site):
    repos.write(site.home, {"config.toml": "# newer\n"})
    assert "config.restored.toml" in site.run("restore", saved[0])
    assert (site.home / "config.toml").read_text() == "# newer\n"
    assert "not empty" in site.run("restore", saved[0], status=2)
    assert site.rows(tables.events) == saved[1] and (site.home / "born/.git").is_dir()
    site.move_to("with a token")
    site.run("token")
    assert "not empty" in site.run("restore", saved[0], status=2)


def test_backup_replaces_only_a_backup(saved, site):
    assert "nothing to back up" in site.run("backup", "new.zip", status=2)
    site.run("restore", saved[0])
    repos.write(site.folder, {"notes": "mine"})
    assert "no handrail backup" in site.run("backup", "notes", status=2)
    assert "no folder" in site.run("backup", "missing/new.zip", status=2)
    site.run("backup", "new.zip")
    site.run("backup", "new.zip")
    assert (site.folder / "notes").read_text() == "mine" and not any(site.folder.glob(".*"))


def test_verify_names_the_changed_event(saved, site):
    site.run("restore", saved[0])
    event = saved[1][7]
    with site.engine.begin() as connection:
        connection.execute(tables.events.update().filter_by(n=event.n).values(type="other"))
    assert f"Event {event.seq} of session {event.session_id} was changed" in site.run("verify", status=1)
    assert json.loads(site.run("verify", "--json", status=1))["breaks"][0]["seq"] == event.seq
