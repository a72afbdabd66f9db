"""Every server here is the test's own, on loopback."""

import base64
import hashlib
import json
import os
import shlex
import socket
import ssl
import sys

import pytest
import trustme

from support.packages import need, npm_registry, python_index, tarred, zipped
from support.sandboxes import CONFINING, bench, put, run, running, sleeper

__all__ = ["bench"]
LOGIN = "Basic " + base64.b64encode(b"me:secret-word").decode()


def python(code):
    return f"{os.path.realpath(sys.executable)} -S -c {shlex.quote(code)}"


def curl(url, options=""):
    need("curl")
    return f"curl -sS -m 10 {options} {url}"


@pytest.fixture
def tls(bench, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(context)
    monkeypatch.setenv("SSL_CERT_FILE", str(put(bench.user / "company.pem", authority.cert_pem.bytes())))
    monkeypatch.setenv("CURL_CA_BUNDLE", os.environ["SSL_CERT_FILE"])
    return context


@CONFINING
def test_a_server_that_no_setting_names_cannot_be_reached(bench):
    server, sandbox = bench.serve({"/": b"reached"}), bench.open()
    url = f"http://127.0.0.1:{server.server_port}/"
    assert run(sandbox, curl(url)).exit_code != 0
    assert "config.toml" in run(sandbox, curl(url, "--noproxy ''")).output
    assert "403" in run(sandbox, curl(url, "--noproxy '' --proxytunnel")).output
    assert server.seen == []


@CONFINING
def test_datagrams_and_socket_files_lead_nowhere(bench, monkeypatch):
    monkeypatch.chdir(bench.user)
    with socket.socket(type=socket.SOCK_DGRAM) as udp, socket.socket(socket.AF_UNIX) as unix:
        udp.bind(("127.0.0.1", 0))
        unix.bind("socket")
        unix.listen()
        sandbox = bench.open()
        run(sandbox, f"echo x > /dev/udp/127.0.0.1/{udp.getsockname()[1]}")
        run(sandbox, f"cd {bench.user}; " + python("import socket as s; s.socket(s.AF_UNIX).connect('socket')"))
        for listener, take in ((udp, lambda: udp.recv(1)), (unix, unix.accept)):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                take()


@CONFINING
def test_tests_can_talk_to_servers_that_they_start(bench):
    code = """
import socket
for host in ("127.0.0.1", "localhost", ""):
    with socket.create_server((host, 0)) as server:
        client = socket.create_connection(("localhost", server.getsockname()[1]))
        server.accept()[0].sendall(b"hello")
        print(client.recv(5).decode())
"""
    assert run(bench.open(), python(code)).output == "hello\n" * 3


@CONFINING
def test_a_configured_local_server_is_reachable_at_its_own_address(bench, tls):
    server = bench.serve({"/": b"reached"}, tls=tls)
    sandbox, url = bench.open(hosts=(f"localhost:{server.server_port}",)), f"https://localhost:{server.server_port}/"
    assert run(sandbox, curl(url)).output == "reached"
    assert run(sandbox, curl(url, "--noproxy ''")).output == "reached"


@CONFINING
def test_the_whole_network_is_for_one_command(bench):
    server, sandbox, child = bench.serve({"/": b"reached"}), bench.open(), sleeper()
    fetch = curl(f"http://127.0.0.1:{server.server_port}/")
    assert run(sandbox, f"{child} & {fetch}", network=True).output == "reached"
    assert not running(child)
    assert run(sandbox, fetch).exit_code != 0


@CONFINING
@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("route", ["", "--noproxy ''"])
def test_credentials_are_added_outside_and_only_to_the_registrys_downloads(bench, tls, scheme, route):
    server = bench.serve({"/team/files/a": b"package"}, wants=LOGIN, tls=tls if scheme == "https" else None)
    host = f"localhost:{server.server_port}"
    conf = f"[global]\nindex-url = {scheme}://me:secret-word@{host}/team/simple\n"
    put(bench.user / ".config/pip/pip.conf", conf)
    sandbox, url = bench.open(), f"{scheme}://{host}"
    assert run(sandbox, curl(f"{url}/team/files/a", route)).output == "package"
    for path, options in (("/admin", ""), ("/team/../admin", "--path-as-is"), ("/team/files/a", "-X PUT")):
        run(sandbox, curl(url + path, f"{route} {options}"))
    assert [login for _, _, login in server.seen] == [LOGIN, None, None, None]
    seen = run(sandbox, f"env; grep -r secret- ~ {bench.user}/.config").output
    assert f"PIP_INDEX_URL={url}/team/simple\n" in seen and "secret-word" not in seen


@CONFINING
def test_uv_installs_from_a_private_index_once_and_locks_its_true_url(bench, tls):
    need("uv")
    server = bench.serve(python_index(), wants=LOGIN, tls=tls)
    index = f"https://localhost:{server.server_port}/simple"
    put(bench.user / ".config/uv/uv.toml", f'[[index]]\nurl = "{index}"\ndefault = true\n')
    put(bench.user / ".netrc", "machine localhost login me password secret-word\n", 0o600)
    for root in (bench.root, bench.home / "second"):
        server.seen.clear()
        put(root / "pyproject.toml", '[project]\nname = "a"\nversion = "1"\ndependencies = ["tiny"]\n')
        result = run(bench.open(root=root), f"uv sync -p {os.path.realpath(sys.executable)} && python -c 'import tiny'")
        assert result.exit_code == 0, result.output
        assert f'registry = "{index}"' in (root / "uv.lock").read_text()
    assert server.seen == []


def test_npm_installs_from_a_scoped_registry_with_its_token(bench, tls, monkeypatch):
    need("npm")
    files = {}
    server = bench.serve(files, wants="Bearer secret-word", tls=tls)
    host = f"//localhost:{server.server_port}/"
    files |= npm_registry(f"https:{host}", "@team/tiny")
    monkeypatch.setenv("TEAM_TOKEN", "secret-word")
    put(bench.user / ".npmrc", f"@team:registry=https:{host}\n{host}:_authToken=${{TEAM_TOKEN}}\n")
    result = run(bench.open(), "echo {} > package.json; npm install @team/tiny && cat ~/.npmrc && env")
    assert result.exit_code == 0 and "secret-word" not in result.output, result.output
    assert (bench.root / "node_modules/@team/tiny/package.json").exists()


@CONFINING
def test_cargo_fetches_from_a_private_registry_once(bench, tls):
    need("cargo")
    crate = tarred({"tiny-1.0.0/Cargo.toml": '[package]\nname="tiny"\nversion="1.0.0"', "tiny-1.0.0/src/lib.rs": ""})
    entry = {"name": "tiny", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
    files = {"/index/ti/ny/tiny": json.dumps(entry).encode(), "/dl/tiny/1.0.0/download": crate}
    server = bench.serve(files, wants="secret-word", tls=tls)
    url = f"https://localhost:{server.server_port}"
    files["/index/config.json"] = json.dumps({"dl": f"{url}/dl", "auth-required": True}).encode()
    put(bench.user / ".cargo/config.toml", f'[registries.team]\nindex = "sparse+{url}/index/"\n')
    put(bench.user / ".cargo/credentials.toml", '[registries.team]\ntoken = "secret-word"\n')
    for root in (bench.root, bench.home / "second"):
        put(root / "src/lib.rs", "")
        put(
            root / "Cargo.toml",
            '[package]\nname="a"\nversion="1.0.0"\n[dependencies]\ntiny={version="1",registry="team"}',
        )
        result = run(bench.open(root=root), "cargo fetch")
        assert result.exit_code == 0, result.output
    assert sum(path.endswith("download") for _, path, _ in server.seen) == 1


@CONFINING
def test_go_downloads_from_the_users_module_proxy_once(bench, tls):
    need("go")
    module = "module example.com/tiny\n"
    parts = {"info": b'{"Version":"v1.0.0"}', "mod": module.encode()}
    parts["zip"] = zipped({"example.com/tiny@v1.0.0/go.mod": module})
    files = {f"/example.com/tiny/@v/v1.0.0.{end}": content for end, content in parts.items()}
    server = bench.serve(files, wants=LOGIN, tls=tls)
    put(bench.user / ".config/go/env", f"GOPROXY=https://me:secret-word@localhost:{server.server_port}\nGOSUMDB=off\n")
    for root in (bench.root, bench.home / "second"):
        server.seen.clear()
        result = run(bench.open(root=root), "go mod download example.com/tiny@v1.0.0")
        assert result.exit_code == 0, result.output
    assert server.seen == []


def test_broken_settings_of_one_tool_are_reported_and_stop_nothing(bench, caplog):
    put(bench.user / ".config/pip/pip.conf", "index-url = secret-word")
    assert run(bench.open(), "true").exit_code == 0
    assert "pip settings" in caplog.text and "secret-word" not in caplog.text


def test_the_users_own_proxy_carries_what_is_allowed(bench, monkeypatch):
    company = bench.serve({"http://registry.invalid/a": b"package"})
    for name in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{company.server_port}")
    sandbox = bench.open(hosts=("registry.invalid",))
    assert run(sandbox, curl("http://registry.invalid/a")).output == "package"
    run(sandbox, curl("https://registry.invalid/a"))
    assert [request[:2] for request in company.seen] == [
        ("GET", "http://registry.invalid/a"),
        ("CONNECT", "registry.invalid:443"),
    ]
