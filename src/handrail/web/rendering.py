"""The templates, what they may call, and the headers that every page carries."""

import hashlib
import json
from pathlib import Path
from typing import Any

import jinja2
from fastapi.responses import HTMLResponse

from handrail.rules import policy, text
from handrail.rules.actors import RANKS
from handrail.rules.offers import BIRTH_DOORS
from handrail.rules.roster import ADDRESSABLE, OBSERVERS, ROSTER
from handrail.team import projects
from handrail.web import drawings, markup, wording

STATIC_FOLDER = Path(__file__).with_name("static")
STATIC = "/static/" + hashlib.sha256(b"".join(map(Path.read_bytes, sorted(STATIC_FOLDER.iterdir())))).hexdigest()[:10]

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _parsed(arguments: str) -> object:
    try:
        return json.loads(arguments)
    except (ValueError, RecursionError):
        return None


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("handrail.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    "as_attribute": lambda value: value if isinstance(value, str) else json.dumps(value),
    "clip": text.clip,
    "code": markup.code,
    "counted": text.counted,
    "diff": markup.diff,
    "duration": wording.duration,
    "headline": text.headline,
    "markdown": markup.markdown,
    "parsed": _parsed,
    "pretty": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    "sentence": markup.sentence,
    "tokens": wording.tokens,
    "usd": wording.usd,
    "words": wording.words,
}
_templates.globals |= {
    "ACTIONS": policy.ACTIONS,
    "ADDRESSABLE": ADDRESSABLE,
    "BIRTH_DOORS": BIRTH_DOORS,
    "OBSERVERS": OBSERVERS,
    "BOX": (drawings.BOX_WIDTH, drawings.BOX_HEIGHT),
    "DEFAULTS": projects.DEFAULTS,
    "LANES": wording.LANES,
    "ORIGINS": wording.ORIGINS,
    "RANKS": RANKS,
    "ROSTER": ROSTER,
    "STATIC": STATIC,
    "lack": wording.lack,
    "lay_out": drawings.graph,
    "shares": drawings.spend,
    "stretches": drawings.timeline,
    "zip": zip,
}
_SIGNED_OUT = dict.fromkeys(("me", "project", "waiting", "url", "live", "path"))


def render(template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
    html = _templates.get_template(template).render(_SIGNED_OUT | context)
    # JSON from a model can spell half of a surrogate pair, which UTF-8 cannot.
    return HTMLResponse(html.encode(errors="replace"), status, HEADERS)
