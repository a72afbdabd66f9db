"""Which forge a repository's or an issue's address belongs to."""

import os
import re
from collections.abc import Iterator
from urllib.parse import SplitResult, urlsplit

from handrail.forges.forge import Forge
from handrail.forges.gitea import Gitea
from handrail.forges.github import GitHub
from handrail.forges.gitlab import GitLab
from handrail.forges.values import IssueRef
from handrail.rules.errors import Refusal, SetupFailure
from handrail.rules.stop import Stop

_KINDS: tuple[type[Forge], ...] = (GitHub, GitLab, Gitea)
_ALIASES = {
    "www.github.com": "github.com",
    "ssh.github.com": "github.com",
    "www.gitlab.com": "gitlab.com",
    "altssh.gitlab.com": "gitlab.com",
}
_WEB_PORTS = {"http": 80, "https": 443}
_SCP = re.compile(r"(?:[^/@]+@)?(?P<host>[^/:@\[\]]+|\[[\da-fA-F:]+\]):(?!//)/?(?P<path>.+)")
_ISSUE = re.compile(r"(?P<repository>(?:/[^/]+){2,}?)(?P<gitlab>/-)?/(?:issues|work_items)/(?P<number>[0-9]{1,12})/?")
_SEGMENT = re.compile(r"(?!(?:\.\.?|-)$)[\w.+-]+", re.ASCII)


def find(repository_url: str, stop: Stop | None = None) -> Forge | None:
    """The forge that hosts this remote, if it is a known one. `stop` cuts its waits short."""
    if scp := _SCP.fullmatch(repository_url):
        repository_url = f"ssh://{scp['host']}/{scp['path']}"
    if not (remote := _split(repository_url)):
        return None
    for kind, site, owns_token in _sites():
        parts = _path_on(site, remote).strip("/").removesuffix(".git").split("/")
        if (len(parts) == 2 or (len(parts) > 2 and kind is GitLab)) and all(map(_SEGMENT.fullmatch, parts)):
            return kind(site.geturl(), "/".join(parts), owns_token, stop or Stop())
    return None


def parse_issue(text: str) -> IssueRef | None:
    """The issue that `text` names, if it is nothing but an issue's URL."""
    url = _split(text.strip()) if len(text.split(maxsplit=1)) == 1 else None
    if not url or url.scheme not in _WEB_PORTS or not (issue := _ISSUE.fullmatch(url.path)):
        return None
    origin = f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
    if not (forge := find(origin + issue["repository"])):
        variable = "GITLAB_URL" if issue["gitlab"] else "GITHUB_URL, GITLAB_URL or GITEA_URL"
        raise Refusal(
            "invalid",
            f"{origin}{url.path} looks like an issue, but not on a known forge. "
            f"Set {variable} to the forge's address, such as {origin}, or give the request as text.",
        )
    number = int(issue["number"])
    return IssueRef(forge.clone_url, number, f"{forge.issues_url}/{number}")


def _split(text: str) -> SplitResult | None:
    try:
        url = urlsplit(text)
        return url if url.hostname and url.port != 0 else None
    except ValueError:
        return None


def _sites() -> Iterator[tuple[type[Forge], SplitResult, bool]]:
    """Each known site, and whether its kind's token is meant for it. A named site takes the token for itself."""
    named = {kind: os.environ.get(f"{kind.name.upper()}_URL", "").strip().rstrip("/") for kind in _KINDS}
    for kind, address in named.items():
        if not address:
            continue
        site = _split(address)
        if not site or site.scheme not in _WEB_PORTS or "@" in site.netloc or site.query or site.fragment:
            raise SetupFailure(
                f"Set {kind.name.upper()}_URL to an address like https://git.example.com, without credentials."
            )
        yield kind, site, True
    for kind, address in named.items():
        if kind.public_site:
            yield kind, urlsplit(kind.public_site), not address


def _path_on(site: SplitResult, remote: SplitResult) -> str:
    """The remote's path below the site, or nothing if it lies elsewhere."""
    if _ALIASES.get(remote.hostname or "", remote.hostname) != site.hostname:
        return ""
    if remote.scheme in ("ssh", "git+ssh", "ssh+git"):
        return remote.path
    if remote.scheme in _WEB_PORTS and _port(remote) == _port(site) and remote.path.startswith(f"{site.path}/"):
        return remote.path.removeprefix(site.path)
    return ""


def _port(url: SplitResult) -> int | None:
    return None if url.port == _WEB_PORTS[url.scheme] else url.port
