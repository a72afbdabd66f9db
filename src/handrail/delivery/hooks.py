"""The repository's pre-commit hooks, run in the sandbox on a commit's changed files.

They are the hooks of the starting commit, so that a task cannot choose how it is judged. Each runs from a config of
its own, because pre-commit runs none if one of their repositories is out of reach.
"""

import hashlib
import json
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from handrail.agents.bench import LONG_COMMAND
from handrail.delivery.suite import Suite
from handrail.rules.messages import Json
from handrail.rules.text import clip, code, fenced, some
from handrail.store.tx import Row
from handrail.workspace import sandbox
from handrail.workspace.git import Change

CONFIG = ".pre-commit-config.yaml"

_FOLDER = '"$XDG_CACHE_HOME"/handrail-hooks'
_PROGRAM = f"{_FOLDER}/pre-commit"
# Both the program and each config are built beside their place and renamed, since gates share the cache.
_INSTALL = f"""
mkdir -p {_FOLDER} && cd {_FOLDER} || exit
./pre-commit --version && exit
draft=$(mktemp -d "$PWD/tool.XXXXXX") && (
  cd "$OLDPWD"
  if found=$(command -v pre-commit) && "$found" --version && [[ $found != "$PWD"/* ]]; then
    ln -s "$found" "$draft/link"
  else
    python3 -m venv "$draft" && "$draft/bin/pip" install -q pre-commit && ln -s "$draft/bin/pre-commit" "$draft/link"
  fi
) && mv -f "$draft/link" pre-commit || {{ rm -rf "$draft"; exit 1; }}
"""
_FAILED = re.compile(r"^- hook id: ", re.MULTILINE)
_NO_PROGRAM = re.compile(r"^Executable `.*` not found$", re.MULTILINE)
_REWROTE = "rewritten by the hook: "


@dataclass
class Checked:
    objection: str | None = None
    passed: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Hook:
    name: str
    repo: str
    config: str
    takes_files: bool

    @property
    def place(self) -> str:
        return f"{_FOLDER}/{hashlib.sha256(self.config.encode()).hexdigest()[:12]}.yaml"

    def line(self, files: Sequence[str] | None) -> str:
        chosen = ["--all-files"] if files is None else ["--files", *(f"./{path}" for path in files)]
        return f"{_PROGRAM} run --config {self.place} {shlex.join(chosen)}"


def check(suite: Suite, submission: Row, changes: Sequence[Change]) -> Checked:
    files = [change.path for change in changes if change.status != "deleted"]
    text = suite.clone.read(submission.start, CONFIG)
    if text is None or not files:
        return Checked()
    try:
        hooks = list(_hooks(text))
    except ValueError:
        return _none_ran(f"{code(CONFIG)} is not valid")
    if sandbox.kind() == "none":
        return _none_ran("they run only in a sandbox, and none works here")
    bench, failed_setup = suite.prepared(submission.commit)
    if failed_setup or not hooks:
        return Checked()
    if (installed := bench.sandbox.run(_INSTALL, timeout=LONG_COMMAND, stop=suite.stop)).exit_code != 0:
        return _none_ran(f"pre-commit could not be installed ({code(_last_line(installed.output))})")
    return _run_all(suite, submission, hooks, files, [c.path for c in changes if c.status == "changed"])


def _none_ran(why: str) -> Checked:
    return Checked(notes=[f"The pre-commit hooks did not run: {why}."])


def _hooks(text: bytes) -> Iterator[_Hook]:
    import yaml

    try:
        config: Json = yaml.safe_load(text)
        for repo in (repo for repo in config["repos"] if repo["repo"] != "meta"):
            for hook in repo["hooks"]:
                alone = json.dumps(config | {"repos": [repo | {"hooks": [hook]}]}, default=str, ensure_ascii=False)
                yield _Hook(str(hook["id"]), str(repo["repo"]), alone, hook.get("pass_filenames") is not False)
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise ValueError(error) from error


def _run_all(suite: Suite, submission: Row, hooks: list[_Hook], files: list[str], old_files: list[str]) -> Checked:
    checked, failures = Checked(), []
    unreachable: dict[str, list[str]] = {}
    for hook in hooks:
        if hook.repo in unreachable:
            unreachable[hook.repo].append(hook.name)
            continue
        passed, output = _run(suite, submission.commit, hook, files)
        if passed:
            checked.passed.append(hook.name)
        elif _FAILED.search(output) and not _NO_PROGRAM.search(output):
            failures.append((hook, output))
        elif hook.repo != "local" and re.search(r"CalledProcessError: command: .*'fetch'", output):
            unreachable[hook.repo] = [hook.name]
        else:
            checked.notes.append(f"The hook {code(hook.name)} could not run: {code(_last_line(output))}.")
    checked.notes += [
        f"These hooks did not run: {some([code(name) for name in names])}. The sandbox cannot fetch {code(repo)}; "
        "add its host to the project's `hosts` in config.toml."
        for repo, names in unreachable.items()
    ]
    fresh = []
    for hook, output in failures:
        if _is_new(suite, submission.start, hook, output, files, old_files):
            fresh.append(f"{fenced(clip(output.strip(), 3000))}\nTo run it: {clip(hook.line(files), 2000)}")
        else:
            checked.notes.append(f"The hook {code(hook.name)} fails, as it did before this change.")
    if fresh:
        advice = "A hook that rewrites files counts as failing: run it yourself, and keep what it writes."
        checked.objection = "\n".join([f"The repository's pre-commit hooks object. {advice}", *fresh])
    return checked


def _run(suite: Suite, commit: str, hook: _Hook, files: Sequence[str] | None) -> tuple[bool, str]:
    bench, _ = suite.prepared(commit)
    place = f'draft=$(mktemp {_FOLDER}/config.XXXXXX) && printf %s {shlex.quote(hook.config)} > "$draft"'
    line = f'{place} && mv -f "$draft" {hook.place} && {hook.line(files)}'
    done = bench.sandbox.run(line, timeout=LONG_COMMAND, stop=suite.stop)
    rewritten = sorted(bench.checkout.strays().intersection(files or ())) if done.exit_code else []
    return done.exit_code == 0, done.output + "".join(f"\n{_REWROTE}{path}" for path in rewritten)


def _is_new(suite: Suite, start: str, hook: _Hook, output: str, files: list[str], old_files: list[str]) -> bool:
    """Whether the hook passed before, or now says more about the changed files."""
    if hook.takes_files and not old_files:
        return True
    passed, before = _run(suite, start, hook, old_files if hook.takes_files else None)
    return passed or bool(_remarks(output, files) - _remarks(before, files))


def _remarks(output: str, files: list[str]) -> Counter[tuple[str, str]]:
    """Without their numbers, since an edit moves the lines below it."""
    lines = output.splitlines()
    return Counter((path, re.sub(r"[\d\s]+", "", line)) for line in lines for path in files if path in line)


def _last_line(output: str) -> str:
    lines = [line.strip() for line in output.splitlines() if line.strip() and not line.startswith("Check the log at")]
    return lines[-1][:200] if lines else "it printed nothing"
