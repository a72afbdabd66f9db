"""The variables that commands get: an allowlist, the caches, and what config.toml adds."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from handrail.rules.errors import SetupFailure
from handrail.workspace.sandbox.toolchains import Toolchains

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS"),
    *("GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "NIX_SSL_CERT_FILE"),
)
PASSED = (
    *("LANG", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME", "DEVELOPER_DIR", "SDKROOT", "GOTOOLCHAIN"),
    *("PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS"),
    *("PIP_DEFAULT_TIMEOUT", "UV_HTTP_TIMEOUT", *CERTIFICATES),
)
SECRET = re.compile(
    r"HANDRAIL_DATABASE_URL|GOOGLE_APPLICATION_CREDENTIALS|(ALIBABA|ANTHROPIC|AWS|AZURE|CEREBRAS|CLAUDE|CO|COHERE"
    r"|DASHSCOPE|DEEPSEEK|FIREWORKS|GEMINI|GH|GITEA|GITHUB|GITLAB|GOOGLE|GROK|GROQ|HEROKU|HF|LITELLM|MISTRAL|MOONSHOTAI"
    r"|NEBIUS|OLLAMA|OPENAI|OPENROUTER|OVHCLOUD|PYDANTIC_AI|SAMBANOVA|TOGETHER|VERCEL|XAI)_\w*(KEY|TOKEN|SECRET)\w*"
)
FIXED = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "false",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    # Python takes a .pyc for fresh after an edit of the same size in the same second.
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_INPUT": "1",
    # pyenv's pip fails after a good install unless it can rewrite its shims, which are read-only here.
    "BASH_FUNC_pyenv-rehash%%": "() { :; }",
    "PIP_ROOT_USER_ACTION": "ignore",
    # With hard links, an edit within one .venv would change the cache and every other .venv.
    "UV_LINK_MODE": "copy",
    "POETRY_VIRTUALENVS_IN_PROJECT": "true",
    "POETRY_KEYRING_ENABLED": "false",
    "npm_config_update_notifier": "false",
    "npm_config_fund": "false",
    "npm_config_audit": "false",
    "npm_config_prefer_offline": "true",
    "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0",
    "COREPACK_ENABLE_AUTO_PIN": "0",
    "GOFLAGS": "-modcacherw",
}
CACHES = {
    "XDG_CACHE_HOME": "xdg",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "POETRY_CACHE_DIR": "poetry",
    "npm_config_cache": "npm",
    "PNPM_HOME": "pnpm",
    "YARN_CACHE_FOLDER": "yarn",
    "YARN_GLOBAL_FOLDER": "yarn-global",
    "COREPACK_HOME": "corepack",
    "GOMODCACHE": "go/modules",
    "GOCACHE": "go/build",
    "GOPATH": "go/path",
}


def build(root: Path, cache: Path, home: Path, temp: Path, tools: Toolchains) -> dict[str, str]:
    path = [root / ".venv/bin", root / "node_modules/.bin", home / ".local/bin", *tools.path]
    return (
        {"LANG": "C.UTF-8"}
        | {name: os.environ[name] for name in PASSED if name in os.environ}
        | FIXED
        | {name: str(cache / folder) for name, folder in CACHES.items()}
        | tools.variables
        | {"PATH": os.pathsep.join(map(str, path)), "HOME": str(home), "TMPDIR": str(temp)}
    )


def configured(variables: Sequence[str]) -> dict[str, str]:
    chosen = {}
    for name, given, value in (variable.partition("=") for variable in variables):
        if not NAME.fullmatch(name) or "\0" in value:
            raise SetupFailure(f"config.toml: the variable {name!r} is not valid. Write NAME or NAME=value.")
        if given:
            chosen[name] = value
        elif name in os.environ and not SECRET.fullmatch(name):
            chosen[name] = os.environ[name]
    return chosen


def without_secrets(variables: Mapping[str, str]) -> dict[str, str]:
    """Drops a model key or forge token under any name. Very short ones are placeholders, as for a local model."""
    secrets = [value for name in os.environ if SECRET.fullmatch(name) and len(value := os.environ[name]) >= 8]
    return {name: value for name, value in variables.items() if not any(secret in value for secret in secrets)}


def furnish(home: Path, cache: Path, tools: Toolchains, settings: Mapping[str, str]) -> None:
    """What the private home folder needs where no variable does the job."""
    cache.mkdir(parents=True, exist_ok=True)
    sites = {f"{site.relative_to(site.parents[3])}/user.pth": f"{site}\n" for site in tools.user_sites}
    for name, content in {**settings, **sites}.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(content, encoding="utf-8")
    # cargo has one folder for both downloads and settings, and only the downloads and their locks are shared.
    (home / ".cargo").mkdir(exist_ok=True)
    for name in ("registry", "git"):
        with suppress(FileExistsError):
            (cache / f"cargo-{name}").mkdir()
    for name in ("registry", "git", ".package-cache", ".package-cache-mutate"):
        (home / ".cargo" / name).symlink_to(cache / f"cargo-{name.lstrip('.')}")
