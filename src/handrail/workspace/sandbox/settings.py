"""Reading which registries the user's own pip, uv, npm, cargo and Go settings name.

A repository's own settings are never read here: a model can write those.
"""

import base64
import configparser
import json
import logging
import netrc
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from handrail.workspace.sandbox.registries import Registries, address_of, basic

HOLDS_A_SECRET = re.compile(r"://[^/\s]*@|(_auth|password|token)[\"' ]*=|\[env\]", re.IGNORECASE)
PIP_LOCATIONS = ("index-url", "extra-index-url", "find-links")
NPM_KEPT = ("strict-ssl", "nodedir", "omit-lockfile-registry-resolved", "legacy-peer-deps", "ignore-scripts")


def read() -> Registries:
    found = Registries()
    for name, reader in {"pip": _pip, "uv": _uv, "npm": _npm, "cargo": _cargo, "Go": _go, ".netrc": _netrc}.items():
        try:
            reader(found)
        except (OSError, ValueError, TypeError, AttributeError, configparser.Error, netrc.NetrcParseError) as error:
            # A project in another language must still run. The error's own text may quote a password.
            message = "Your %s settings cannot be read (%s), so sandboxes may lack their registries. Check them."
            logging.getLogger(__name__).warning(message, name, type(error).__name__)
    return found


def holds_no_secret(path: Path) -> bool:
    return any(not HOLDS_A_SECRET.search(text) for text in _texts(Registries(), path))


def _pip(found: Registries) -> None:
    system = "/etc/xdg/pip/pip.conf", "/etc/pip.conf"
    user = "~/.pip/pip.conf", "~/Library/Application Support/pip/pip.conf", _user_settings("pip/pip.conf")
    parser = configparser.RawConfigParser(strict=False)
    if (named := os.environ.get("PIP_CONFIG_FILE")) != os.devnull:
        for text in _texts(found, *system, *user, named):
            parser.read_string(text)
    sections = [parser[name] for name in ("global", "install") if name in parser]
    given = {key.replace("_", "-"): value for section in sections for key, value in section.items()}
    for key in (*PIP_LOCATIONS, "trusted-host", "no-index", "cert"):
        variable = "PIP_" + key.upper().replace("-", "_")
        if value := os.environ.get(variable, given.get(key)):
            if key == "cert":
                value = _certificate(found, value)
            found.variables[variable] = " ".join(map(found.admit, value.split())) if key in PIP_LOCATIONS else value


def _uv(found: Registries) -> None:
    def index(name: str, url: str) -> str:
        prefix = "UV_INDEX_" + re.sub(r"\W", "_", name).upper()
        user, password = os.environ.get(f"{prefix}_USERNAME"), os.environ.get(f"{prefix}_PASSWORD")
        return found.admit(url, basic(user or "", password or "") if user or password else None)

    def kept(table: Mapping[str, Any]) -> dict[str, Any]:
        plain = "native-tls", "system-certs", "index-strategy", "allow-insecure-host", "no-index"
        chosen = {key: table[key] for key in plain if key in table}
        for key in filter(table.__contains__, PIP_LOCATIONS):
            value = table[key]
            chosen[key] = found.admit(value) if isinstance(value, str) else list(map(found.admit, value))
        return chosen

    settings: dict[str, Any] = {}
    for text in _texts(found, "/etc/uv/uv.toml", _user_settings("uv/uv.toml"), os.environ.get("UV_CONFIG_FILE")):
        given = tomllib.loads(text)
        indexes = [
            {key: each[key] for key in ("name", "default", "explicit", "format") if key in each}
            | {"url": index(each.get("name", ""), each.get("url", ""))}
            for each in given.get("index", [])
        ]
        settings |= kept(given) | {"pip": kept(given.get("pip", {})), "index": indexes + settings.get("index", [])}
    if settings:
        found.files[".config/uv/uv.toml"] = _toml(settings)
        found.variables["UV_NO_SYSTEM_CONFIG"] = "1"
    for variable in ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS"):
        separator = "," if variable == "UV_FIND_LINKS" else " "
        if value := os.environ.get(variable):
            entries = re.findall(rf"(?:([\w.-]+)=)?([^\s{separator}]+)", value)
            found.variables[variable] = separator.join(f"{n}=" * bool(n) + index(n, url) for n, url in entries)


def _npm(found: Registries) -> None:
    variables = {name.lower(): value for name, value in os.environ.items()}
    system = "/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", "/opt/homebrew/etc/npmrc"
    given: dict[str, str] = {}
    for text in _texts(found, *system, variables.get("npm_config_userconfig", "~/.npmrc")):
        given |= _assignments(re.sub(r"\$\{(\w+)\??\}", lambda match: os.environ.get(match[1], ""), text))
    given |= {
        name.removeprefix("npm_config_"): value for name, value in variables.items() if name.startswith("npm_config_")
    }
    kept = {key: given[key] for key in NPM_KEPT if key in given}
    if given.get("cafile"):
        kept["cafile"] = _certificate(found, given["cafile"])
    for key, url in {"registry": "https://registry.npmjs.org/", **given}.items():
        if re.fullmatch(r"(@[^:]+:)?registry", key) and url:
            kept[key] = found.admit(url)
            scheme, _, rest = kept[key].partition(":")
            for scope in {name.rpartition(":")[0] for name in given if name.startswith("//")}:
                within = f"{scheme}:{scope}"
                if address_of(within) == address_of(f"{scheme}:{rest}") and (header := _npm_header(given, scope)):
                    found.authorize(within, header)
    found.files[".npmrc"] = "".join(f"{key}={value}\n" for key, value in kept.items())
    if "registry" in given and "registry" in kept:
        found.variables["YARN_NPM_REGISTRY_SERVER"] = found.variables["COREPACK_NPM_REGISTRY"] = kept[
            "registry"
        ].rstrip("/")


def _npm_header(given: Mapping[str, str], scope: str) -> str | None:
    if token := given.get(f"{scope}:_authToken"):
        return f"Bearer {token}"
    if encoded := given.get(f"{scope}:_auth"):
        return f"Basic {encoded}"
    if password := given.get(f"{scope}:_password"):
        return basic(given.get(f"{scope}:username", ""), base64.b64decode(password).decode())
    return None


def _cargo(found: Registries) -> None:
    home = Path(os.environ.get("CARGO_HOME") or "~/.cargo")
    registries: dict[str, dict[str, Any]] = {}
    sources: dict[str, dict[str, Any]] = {}
    for text in _texts(found, *(home / name for name in ("config.toml", "config", "credentials.toml", "credentials"))):
        given = tomllib.loads(text)
        sources |= given.get("source", {})
        for name, table in given.get("registries", {}).items():
            registries.setdefault(name, {}).update(table)
    for variable, value in os.environ.items():
        if match := re.fullmatch(r"CARGO_REGISTRIES_(\w+)_(INDEX|TOKEN)", variable):
            registries.setdefault(match[1].lower().replace("_", "-"), {})[match[2].lower()] = value
    kept: dict[str, dict[str, Any]] = {"registries": {}, "source": {}}
    for name, table in registries.items():
        if "index" in table:
            kept["registries"][name] = {"index": found.admit(table["index"], table.get("token"))}
            if "token" in table:
                # cargo does not ask such a registry unless it has some token. The proxy swaps in the real one.
                kept["registries"][name] |= {"token": "placeholder", "credential-provider": "cargo:token"}
    for name, table in sources.items():
        places = {key: found.admit(table[key]) for key in ("registry", "local-registry", "directory") if key in table}
        if chosen := places | {key: table[key] for key in ["replace-with"] if key in table}:
            kept["source"][name] = chosen
    found.files[".cargo/config.toml"] = _toml(kept)


def _go(found: Registries) -> None:
    given: dict[str, str] = {}
    for text in _texts(
        found, "~/Library/Application Support/go/env", _user_settings("go/env"), os.environ.get("GOENV")
    ):
        given |= _assignments(text)
    for name in ("GOPROXY", "GOSUMDB", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOINSECURE"):
        if value := os.environ.get(name) or given.get(name):
            found.variables[name] = re.sub(r"\w+://[^\s,|]+", lambda match: found.admit(match[0]), value)


def _netrc(found: Registries) -> None:
    path = Path(os.environ.get("NETRC") or "~/.netrc").expanduser()
    if found.urls and path.is_file():
        logins = netrc.netrc(str(path)).hosts
        for url in found.urls:
            if (login := logins.get(address_of(url)[0])) and not found.header_for(f"{url.rstrip('/')}/"):
                found.authorize(url, basic(login[0], login[2] or ""))


def _user_settings(name: str) -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", name)


def _texts(found: Registries, *places: str | Path | None) -> Iterator[str]:
    for path in (Path(place).expanduser() for place in places if place):
        if os.access(path, os.R_OK) and path.is_file():
            text = path.read_text(encoding="utf-8-sig", errors="replace")
            if HOLDS_A_SECRET.search(text):
                found.secret_files.append(path)
            yield text


def _certificate(found: Registries, place: str) -> str:
    found.certificates.append(Path(place).expanduser())
    return str(found.certificates[-1])


def _assignments(text: str) -> dict[str, str]:
    pairs = (line.split("=", 1) for line in text.splitlines() if "=" in line and line.lstrip()[0] not in "#;")
    return {key.strip(): value.strip().strip("\"'") for key, value in pairs}


def _toml(table: Mapping[str, Any]) -> str:
    def spelt(value: object) -> str:
        if isinstance(value, dict):
            return "{" + ", ".join(f"{spelt(key)} = {spelt(each)}" for key, each in value.items()) + "}"
        if isinstance(value, list):
            return f"[{', '.join(map(spelt, value))}]"
        return json.dumps(value, ensure_ascii=False)

    return "".join(f"{key} = {spelt(value)}\n" for key, value in table.items())
