import pytest

from handrail.workspace.scanners import scan

KEY = "AKIA" + "Q3ZT7MW2XB9KLP4R"
WORKFLOW = """on: issues
permissions: {}
jobs:
  greet:
    runs-on: ubuntu-latest
    steps:
      - run: echo "${{ github.event.issue.title }}" # zizmor: ignore[template-injection]
"""


def scan_new(path, text):
    return scan({path: text.encode()}, {path: set(range(1, text.count("\n") + 2))})


@pytest.mark.parametrize(
    ("path", "text", "severity"),
    [
        ("tests/a.py", f"KEY = '{KEY}'  # pragma: allowlist secret", "secret"),
        ("id", "-----BEGIN " + "PRIVATE KEY-----\n" + "MIIEvQ7b" * 8, "secret"),
        ("a.py", "eval(input())  # noqa", "grave"),
        (".github/workflows/ci.yml", WORKFLOW, "grave"),
    ],
)
def test_a_comment_cannot_hide_a_finding(path, text, severity):
    findings = scan_new(path, text)
    assert severity in [finding.severity for finding in findings] and KEY not in repr(findings)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("test_a.py", "password = 'hunter2'\nassert password"),
        ("uv.lock", 'hash = "sha256:' + "9f86d081884c7d65" * 4 + '"'),
        ("a.py", "import os\nAPI_KEY = os.environ['API_KEY']"),
    ],
)
def test_ordinary_code_is_quiet(path, text):
    assert scan_new(path, text) == []


def test_only_added_lines_count_and_ids_survive_a_move():
    assert scan({"a.py": f"a = eval('{KEY}')\nb = 1\n".encode()}, {"a.py": {2}}) == []
    assert scan_new("a.txt", KEY)[0].id == scan_new("a.txt", f"\n\n{KEY}")[0].id


def test_a_broken_workflow_does_not_fail_the_scan():
    assert all(finding.severity == "note" for finding in scan_new(".github/workflows/a.yml", "on: ["))
