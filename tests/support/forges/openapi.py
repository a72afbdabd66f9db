"""GitHub's OpenAPI description, fetched once from npm into the user's cache folder."""

import fcntl
import functools
import json
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import jsonschema_rs
import pytest
from platformdirs import user_cache_path

_VERSION = "24.0.0"
_SAMPLES = {"string": "text", "integer": 1, "number": 1, "boolean": False, "array": []}
_FORMATS = {"date-time": "2026-01-01T00:00:00Z", "uri": "https://github.example/", "email": "a@github.example"}


@functools.cache
def description():
    folder = user_cache_path("handrail-tests", ensure_exists=True)
    path = folder / f"github-openapi-{_VERSION}.json"
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            _fetch(path)
    return json.loads(path.read_bytes())


def _fetch(path):
    if not shutil.which("npm"):
        pytest.skip("npm is not on PATH")
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        subprocess.run(["npm", "pack", "--silent", f"@octokit/openapi@{_VERSION}"], cwd=scratch, check=True)
        # The package unpacks to 400 MB, so only the one file is read out of it.
        with tarfile.open(next(Path(scratch).glob("*.tgz")), "r|gz") as package:
            member = next(member for member in package if member.name.endswith("/api.github.com.json"))
            Path(scratch, "part").write_bytes(package.extractfile(member).read())
        Path(scratch, "part").replace(path)


def _resolve(node):
    while "$ref" in node:
        node = functools.reduce(dict.__getitem__, node["$ref"].split("/")[1:], description())
    return node


def _strict(node):
    """As JSON Schema, in which a field that the description does not name is an error."""
    node = dict(_resolve(node))
    if "properties" in node:
        node["properties"] = {name: _strict(value) for name, value in node["properties"].items()}
        node.setdefault("additionalProperties", False)
    if "items" in node:
        node["items"] = _strict(node["items"])
    for key in node.keys() & {"anyOf", "oneOf", "allOf"}:
        node[key] = [_strict(part) for part in node[key]]
    if isinstance(node.get("additionalProperties"), dict):
        node["additionalProperties"] = _strict(node["additionalProperties"])
    return {"anyOf": [{"type": "null"}, node]} if node.pop("nullable", False) else node


def _complete(node, value):
    """`value` with filler for each required field that it leaves out."""
    node = _resolve(node)
    if value is ... and node.get("nullable"):
        return None
    if choices := node.get("anyOf") or node.get("oneOf"):
        return _complete(choices[0], value)
    if isinstance(value, list):
        return [_complete(node["items"], item) for item in value]
    if "properties" in node and value is not None:
        fields = dict.fromkeys(node.get("required", []), ...) | ({} if value is ... else value)
        return {name: _complete(node["properties"][name], field) for name, field in fields.items()}
    if value is not ...:
        return value
    return node["enum"][0] if "enum" in node else _FORMATS.get(node.get("format"), _SAMPLES.get(node.get("type"), {}))


def _operation(method, template):
    return description()["paths"][template][method.lower()]


def _schema(method, template, part):
    operation = _operation(method, template)
    holder = operation["requestBody"] if part == "request" else operation["responses"][str(part)]
    return _resolve(holder)["content"]["application/json"]["schema"]


@functools.cache
def _validator(method, template, part):
    return jsonschema_rs.Draft4Validator(_strict(_schema(method, template, part)))


def conform(template, request, reply):
    """Checks a request and its reply against the description, after filling in the reply's required fields."""
    parameters = [_resolve(parameter) for parameter in _operation(request.method, template)["parameters"]]
    known = {parameter["name"]: parameter["schema"] for parameter in parameters if parameter["in"] == "query"}
    for name, value in request.query.items():
        jsonschema_rs.validate(_strict(known[name]), int(value) if known[name]["type"] == "integer" else value)
    if request.method != "GET":
        _validator(request.method, template, "request").validate(request.body)
    reply.body = _complete(_schema(request.method, template, reply.status), reply.body)
    _validator(request.method, template, reply.status).validate(reply.body)
