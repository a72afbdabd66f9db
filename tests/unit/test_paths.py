from handrail.rules.paths import changes_runner_settings, is_ci, is_manifest, is_test


def test_paths_are_sorted_by_purpose():
    assert all(map(is_test, ["tests/data.json", "a/test_b.py", "a_test.go", "src/a.spec.ts"]))
    assert all(map(is_manifest, ["web/package.json", "uv.lock", "requirements/dev.txt"]))
    assert is_ci(".github/workflows/ci.yml")
    assert not any(kind("src/latest.py") for kind in (is_test, is_manifest, is_ci))


def test_only_the_runners_part_of_a_manifest_is_a_runner_setting():
    assert changes_runner_settings("pyproject.toml", b"", b"[tool.pytest.ini_options]\naddopts = '-k a'")
    assert changes_runner_settings("package.json", b"{}", b'{"scripts": {"test": "true"}}')
    assert not changes_runner_settings("package.json", b"{}", b'{"version": "2"}')
