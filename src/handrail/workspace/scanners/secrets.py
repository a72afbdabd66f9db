"""detect-secrets' detectors, called directly: its filters would obey comments in the scanned file."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from detect_secrets.filters.heuristic import is_potential_uuid, is_sequential_string
from detect_secrets.plugins import (
    aws,
    azure_storage_key,
    basic_auth,
    discord,
    github_token,
    gitlab_token,
    jwt,
    keyword,
    mailchimp,
    npm,
    openai,
    pypi_token,
    sendgrid,
    slack,
    square_oauth,
    stripe,
    telegram_token,
)
from detect_secrets.plugins.high_entropy_strings import Base64HighEntropyString
from detect_secrets.util.filetype import determine_file_type

from handrail.rules.paths import is_lock_file, is_test
from handrail.rules.results import Severity
from handrail.workspace.scanners.hit import Hit

_DETECTORS = (
    aws.AWSKeyDetector(),
    azure_storage_key.AzureStorageKeyDetector(),
    discord.DiscordBotTokenDetector(),
    github_token.GitHubTokenDetector(),
    gitlab_token.GitLabTokenDetector(),
    mailchimp.MailchimpDetector(),
    npm.NpmDetector(),
    openai.OpenAIDetector(),
    pypi_token.PypiTokenDetector(),
    sendgrid.SendGridDetector(),
    slack.SlackDetector(),
    square_oauth.SquareOAuthDetector(),
    stripe.StripeDetector(),
    telegram_token.TelegramBotTokenDetector(),
)
_NEWER_FORMATS = {
    "Anthropic Key": r"sk-ant-[a-z]+\d\d-[\w-]{32,}",
    "OpenAI Token": r"sk-(?:(?:proj|svcacct|admin)-[\w-]{40,}|[A-Za-z0-9]{48}\b)",
    "OpenRouter Key": r"sk-or-v1-[0-9a-f]{64}",
    "Google API Key": r"AIza[\w-]{35}(?![\w-])",
    "GitHub Token": r"github_pat_\w{60,}",
    "Hugging Face Token": r"hf_[A-Za-z0-9]{34}\b",
    "Groq Key": r"gsk_[A-Za-z0-9]{52}\b",
    "NPM tokens": r"npm_[A-Za-z0-9]{36}\b",
}
_FORMATS = [
    *((str(detector.secret_type), pattern) for detector in _DETECTORS for pattern in detector.denylist),
    *((kind, re.compile(pattern)) for kind, pattern in _NEWER_FORMATS.items()),
]
# A heading with no key below it is code that handles keys.
_PRIVATE_KEY = re.compile(
    r"(?:BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY|PuTTY-User-Key-File-\d)(?s:.{0,300}?)((?:[A-Za-z0-9+/]{40,}=*\s*)+)"
)
_KEYWORDS, _URLS, _JWTS = keyword.KeywordDetector(), basic_auth.BasicAuthDetector(), jwt.JwtTokenDetector()
_ENTROPY = Base64HighEntropyString()
_WORTH_A_LOOK = re.compile(r"key|pass|pwd|secret|contrase|token|bearer|://|eyj")
_TOKEN = re.compile(r"""(?i)(?:(?:token|access_?key|api-key)["']?\s*[:=]+\s*["']?|bearer )([\w+/=-]{20,})(?![\w(.])""")
_PLACEHOLDER = re.compile(r"[xX]{10}|0{16}")
_DUMMY = re.compile(
    r"(?i)example|sample|dummy|fake|test|change.?(me|this|it)|placeholder|your|xxx|redacted|insecure|not.?(a.?)?real"
    r"|[{}<>()\[\]\s]|^[$%/.~\\*!]|://|^sha\d+[-:]|^(my|super|top)?[_-]?(pass(word)?|secret|admin|postgres|root)\d*$"
)
_DOCUMENT = re.compile(r"(?i)(^|/)(docs?|examples?|fixtures?)/|\.(md|rst|adoc|example|sample|template|dist)$")
# Some detectors take quadratic time, so a long line is read in overlapping windows.
_WINDOW, _OVERLAP = 1000, 300


def scan_secrets(path: str, text: str, added: set[int]) -> Iterator[Hit]:
    yield from _private_keys(path, text)
    windows = [
        (number, line[start : start + _WINDOW])
        for number, line in enumerate(text.split("\n"), 1)
        if number in added
        for start in range(0, max(len(line) - _OVERLAP, 1), _WINDOW - _OVERLAP)
    ]
    known = {(line, value): kind for line, kind, value in _known_formats(windows)}
    reported = set()
    for (line, value), kind in known.items():
        if (line, kind) not in reported:
            reported.add((line, kind))
            yield _hit(path, range(line, line + 1), kind, "secret", value)
    if is_lock_file(path):
        windows = [(line, window) for line, window in windows if "@" in window and "://" in window]
    flagged = {line for line, _ in reported}
    for line, window in windows:
        if line not in flagged and _WORTH_A_LOOK.search(window.lower()):
            for kind, value in _candidates(path, window):
                if line not in flagged and (severity := _judge(path, kind, value, window)):
                    flagged.add(line)
                    yield _hit(path, range(line, line + 1), kind, severity, value)


def _hit(path: str, lines: range, kind: str, severity: Severity, value: str) -> Hit:
    message = f"This looks like a credential ({kind}). Remove it, and read it from the environment instead."
    return Hit("detect-secrets", kind, path, lines, message, severity, value)


def _private_keys(path: str, text: str) -> Iterator[Hit]:
    line, position = 1, 0
    for match in _PRIVATE_KEY.finditer(text):
        line, position = line + text.count("\n", position, match.start()), match.start()
        if not _PLACEHOLDER.match(match[1]):
            lines = range(line, line + match[0].rstrip().count("\n") + 1)
            yield _hit(path, lines, "Private Key", "secret", match[1])


def _known_formats(windows: list[tuple[int, str]]) -> Iterator[tuple[int, str, str]]:
    text = "\n".join(window for _, window in windows)
    ends = list(accumulate(len(window) + 1 for _, window in windows))
    for kind, pattern in _FORMATS:
        for match in pattern.finditer(text):
            before, after = text[max(match.start() - 2, 0) : match.start()], text[match.end() : match.end() + 1]
            # Encoded data and long names contain short prefixes by chance.
            embedded = before[-1:].isalnum() and before[0] != "\\" and after.isalnum()
            if not embedded and not _PLACEHOLDER.search(match[0]):
                yield windows[bisect_right(ends, match.start())][0], kind, match[0]


def _candidates(path: str, line: str) -> Iterator[tuple[str, str]]:
    """Values that only their surroundings mark as credentials."""
    filetype = determine_file_type("settings.ini" if path.rpartition("/")[2].startswith(".env") else path)
    yield from (("JSON Web Token", value) for value in _JWTS.analyze_string(line))
    yield from (("Basic Auth Credentials", value) for value in _URLS.analyze_string(line))
    for value in _KEYWORDS.analyze_string(line, keyword.REGEX_BY_FILETYPE.get(filetype)):
        yield "Secret Keyword", value.strip()
    yield from (("Secret Keyword", value) for value in _TOKEN.findall(line) if _looks_random(value))


def _judge(path: str, kind: str, value: str, line: str) -> Severity | None:
    if _DUMMY.search(value) or is_sequential_string(value) or is_potential_uuid(value):
        return None
    if is_test(path) or _DOCUMENT.search(path):
        return "note" if _looks_random(value) and kind != "JSON Web Token" else None
    if _looks_random(value):
        return "secret"
    if not (kind == "Basic Auth Credentials" or re.search(r"(?i)(pass(word|wd)?|pwd|secret|key)\W*[:=]", line)):
        return None
    # A value with no digit is nearly always a label, a field's name or a version.
    if not (re.search(r"\d", value) and re.search(r"[A-Za-z]{2}", value)):
        return None
    mixed = len(value) >= 10 and value not in (value.lower(), value.upper())
    return "secret" if mixed and "localhost" not in line else "note"


def _looks_random(value: str) -> bool:
    changes = len(re.findall(r"[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z][a-z]?[A-Z]", value))
    return len(value) >= 16 and changes >= max(4, len(value) // 10) and _ENTROPY.calculate_shannon_entropy(value) > 3
