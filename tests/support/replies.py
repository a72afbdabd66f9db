"""Scripted replies for a team whose every task adds one function that returns its own name."""

from support.model import call, together
from support.repos import repository

TEST = "python3 -m unittest"
MODULE_MAP = {"modules": [{"name": "core", "purpose": "All of it", "paths": ["."]}], "test_command": TEST}


def function(name, returns=None):
    return f"def {name}():\n    return {returns or name!r}\n"


def case(name, check=None, mark=""):
    check = check or f"assert {name}() == {name!r}"
    head = f"import unittest\nfrom {name} import {name}\n\nclass Case(unittest.TestCase):\n"
    return f"{head}    {mark}\n    def test_name(self):\n        {check}\n"


def file(path, content):
    return call("write_file", path=path, content=content)


def write(**files):
    """One reply that writes each `name` as `name.py`."""
    return together(*(file(f"{name}.py", text) for name, text in files.items()))


def build(name, returns=None):
    return write(**{name: function(name, returns), f"test_{name}": case(name)})


def report(name, criterion="S1.1"):
    proof = {"criterion": criterion, "args": [f"test_{name}"], "files": [f"test_{name}.py"]}
    return call("report_done", summary=f"Adds {name}().", proofs=[proof])


def brief(title="Names"):
    return call("write_brief", title=title, summary="Functions that know their names.", rules=["Each says its name."])


def stories(*names, **marks):
    written = [
        {"key": f"S{n}", "title": name, "criteria": [f"{name}() says {name}"], "rules": [1], **marks}
        for n, name in enumerate(names, 1)
    ]
    return call("write_stories", stories=written)


def plan(*names, after=None):
    """`after` maps a task's key to the keys that it waits for."""
    tasks = [
        {"key": f"T{n}", "title": name, "module": "core", "criteria": [f"S{n}.1"]}
        | {"after": (after or {}).get(f"T{n}", [])}
        for n, name in enumerate(names, 1)
    ]
    staffing = [{"name": "core", "agents": len(names)}]
    return call("propose_execution_plan", summary="A task for each function.", modules=staffing, tasks=tasks)


def team(*names, after=None):
    """Keyword arguments for `script`. Task Tn builds the nth name."""
    return {
        "creative": [together(brief(), call("offer_handoff", to_agent="po"))],
        "po": [together(stories(*names), call("offer_handoff", to_agent="architect"))],
        "architect": [call("write_module_map", **MODULE_MAP)],
        "dev_lead": [plan(*names, after=after)],
    } | {f"T{n}": [build(name), report(name, f"S{n}.1")] for n, name in enumerate(names, 1)}


def small_project(path, files=None):
    return repository(path, {"kept.py": function("kept"), "test_kept.py": case("kept")} | (files or {}))
