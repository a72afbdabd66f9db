"""Real Chromium, signed in to a running server. Importing `chromium` and `visit` gives a test those fixtures."""

import fcntl
import functools
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest
from platformdirs import user_cache_path
from playwright.sync_api import expect, sync_playwright

_AXE = "4.14.1"

expect.set_options(timeout=30_000)


# Playwright's event loop stays on the thread while it runs, so it must not outlive the module.
@pytest.fixture(scope="module", name="chromium")
def launched_chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@pytest.fixture(name="visit")
def visiting(chromium):
    """`visit(client, path)` opens a tab as that user. A script error or a breach of the CSP fails the test."""
    contexts, faults = {}, []

    def note(message):
        if "Content Security Policy" in message.text and "/prototypes/" not in message.location["url"]:
            faults.append(message.text)

    def visit(client, path, *, signed_in=True):
        if client not in contexts:
            url = client.server.url
            context = contexts[client] = chromium.new_context(base_url=url, reduced_motion="reduce")
            context.on("weberror", lambda failure: faults.append(failure.error))
            context.on("console", note)
            if signed_in:
                context.request.post("/login", form={"token": client.token}, headers={"Origin": url}, max_redirects=0)
        page = contexts[client].new_page()
        page.goto(path)
        return page

    yield visit
    for context in contexts.values():
        context.close()
    assert not faults


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def link(scope, name):
    return scope.get_by_role("link", name=name, exact=True)


def send(page, text):
    page.get_by_label("Message", exact=True).fill(text)
    button(page, "Send").click()


def press(scope, *names):
    for name in names:
        button(scope, name).click()


def card(page, text):
    return page.get_by_role("article").filter(has_text=text)


def assert_usable(page):
    """With no serious finding, in light on a desk and in dark on a phone, where nothing may stick out."""
    expect(page.get_by_text("Loading…").locator("visible=true")).to_have_count(0)
    assert _accessibility_faults(page) == []
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 360, "height": 740})
    assert _accessibility_faults(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator(".top nav").evaluate_all("bars => bars.every(bar => bar.scrollWidth <= bar.clientWidth)")
    page.emulate_media(color_scheme="light")
    page.set_viewport_size({"width": 1280, "height": 720})


def _accessibility_faults(page):
    """What axe-core finds serious or critical."""
    page.evaluate(_axe())
    violations = page.evaluate("axe.run({iframes: false, resultTypes: ['violations']}).then(r => r.violations)")
    return [
        (violation["id"], [node["html"] for node in violation["nodes"]])
        for violation in violations
        if violation["impact"] in ("serious", "critical")
    ]


@functools.cache
def _axe():
    folder = user_cache_path("handrail-tests", ensure_exists=True)
    path = folder / f"axe-{_AXE}.min.js"
    with (folder / "axe-lock").open("w") as lock, tempfile.TemporaryDirectory(dir=folder) as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            if not shutil.which("npm"):
                pytest.skip("npm is not on PATH")
            subprocess.run(["npm", "pack", "--silent", f"axe-core@{_AXE}"], cwd=scratch, check=True)
            with tarfile.open(next(Path(scratch).glob("*.tgz"))) as package:
                Path(scratch, "part").write_bytes(package.extractfile("package/axe.min.js").read())
            Path(scratch, "part").replace(path)
    return f"() => {{ {path.read_text()} }}"
