"""Telling a remote from a path, and keeping its credentials out of sight."""

import re

_SCHEME = re.compile(r"(https?|ssh|git|file|git\+ssh|ssh\+git)://", re.IGNORECASE)
_SCP_LIKE = re.compile(r"([^\s/:@-][^\s/:@]*@)?(\w[\w.-]+|\[[0-9a-fA-F:]+\]):(?!:|//)\S")
_USER = re.compile(r"\b([a-z][a-z+]*://)([^/\s]*)@", re.IGNORECASE)


def is_url(text: str) -> bool:
    return bool(_SCHEME.match(text) or _SCP_LIKE.match(text))


def without_credentials(url: str) -> str:
    """Also cleans the URLs inside a longer text. An ssh login name is no secret, and the URL needs it."""

    def clean(found: re.Match[str]) -> str:
        scheme, user = found.groups()
        return f"{scheme}{user.partition(':')[0]}@" if "ssh" in scheme.lower() else scheme

    return _USER.sub(clean, url)
