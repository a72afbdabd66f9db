import subprocess
import sys

from support.repos import git


def test_the_demo_builds_a_working_program_with_no_model(shop, monkeypatch):
    for name in shop.model.env:
        monkeypatch.delenv(name)

    round = shop.json("demo")

    assert (round["exit"], round["usage"]["cost_usd"]) == (0, 0) and "model-played" in round["err"]
    first, second, third = round["tasks"]
    assert max(first["began"], second["began"]) < min(first["ended"], second["ended"]) < third["began"]
    assert sum(task["corrections"] for task in round["tasks"]) == 1
    assert {criterion["status"] for criterion in round["criteria"]} == {"proven"} and not shop.model.requests
    git(round["repository"], "switch", "--quiet", round["branch"])
    (shop.folder / "mine.csv").write_text("date,category,amount\n2026-01-05,tea,1.50\n2026-02-01,tea,2.25\n")
    command = [sys.executable, "-m", "spend", shop.folder / "mine.csv"]
    assert subprocess.check_output(command, cwd=round["repository"], text=True).split()[:2] == ["tea", "3.75"]
