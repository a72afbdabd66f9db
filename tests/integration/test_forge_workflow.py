"""The workflow that the manual offers."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs/github-actions.md"


@pytest.fixture
def workflow():
    [text] = re.findall(r"```yaml\n(.*?)```", PAGE.read_text(), re.DOTALL)
    return text


def test_actionlint_accepts_the_workflow(workflow):
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not on PATH")
    result = subprocess.run(["actionlint", "-"], input=workflow, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_no_expression_is_expanded_inside_a_script(workflow):
    lines = [line for line in workflow.splitlines() if "${{" in line]
    assert lines and all(re.fullmatch(r" +([A-Z_]+|group): [\w-]*\$\{\{ [\w.]+ \}\}", line) for line in lines)
