"""Tiny packages, as the files that a registry serves. `Bench.serve` takes them."""

import io
import json
import shutil
import tarfile
import zipfile

import pytest


def need(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content.encode()))
    return buffer.getvalue()


def python_index():
    """Below /simple. Its package `tiny` has a `WORD`."""
    name, about = "tiny-1.0-py3-none-any.whl", "tiny-1.0.dist-info"
    wheel = {
        "tiny.py": "WORD = 'hello'\n",
        f"{about}/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{about}/RECORD": "",
    }
    return {"/simple/tiny/": f'<a href="/{name}">{name}</a>'.encode(), f"/{name}": zipped(wheel)}


def npm_registry(url, name):
    """Its one package exports a `WORD`."""
    package = {"name": name, "version": "1.0.0"}
    listing = {"name": name, "versions": {"1.0.0": package | {"dist": {"tarball": f"{url}tiny.tgz"}}}}
    content = {"package/package.json": json.dumps(package), "package/index.js": "exports.WORD = 'hello'"}
    return {f"/{name.replace('/', '%2f')}": json.dumps(listing).encode(), "/tiny.tgz": tarred(content)}
