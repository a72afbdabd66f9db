import json
import re
import secrets
import sqlite3
from contextlib import closing
from http import HTTPStatus


def create_app(database_path):
    def app(environ, start_response):
        with closing(sqlite3.connect(database_path)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS links (code TEXT PRIMARY KEY, url TEXT, visits INTEGER)")
            status, body, *headers = route(db, environ)
        start_response(f"{status} {HTTPStatus(status).phrase}", [("Content-Type", "application/json"), *headers])
        return [json.dumps(body).encode()]

    return app


def route(db, environ):
    method, path = environ["REQUEST_METHOD"], environ["PATH_INFO"]
    if (method, path) == ("POST", "/links"):
        return create(db, environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0)))
    place, _, code = path.rpartition("/")
    link = db.execute("SELECT url, visits FROM links WHERE code = ?", [code]).fetchone()
    if method != "GET" or link is None or place not in ("/r", "/links"):
        return 404, {"error": "not found"}
    if place == "/links":
        return 200, {"url": link[0], "visits": link[1]}
    db.execute("UPDATE links SET visits = visits + 1 WHERE code = ?", [code])
    return 302, {}, ("Location", link[0])


def create(db, body):
    try:
        given = json.loads(body)
        url, code = given["url"], given.get("code", secrets.token_hex(6))
        valid = re.fullmatch(r"https?://[!-~]+", url) and re.fullmatch(r"[A-Za-z0-9-]{3,20}", code)
    except (ValueError, KeyError, TypeError):
        valid = False
    if not valid:
        return 400, {"error": "send a JSON object with an http or https url"}
    if not db.execute("INSERT OR IGNORE INTO links VALUES (?, ?, 0)", [code, url]).rowcount:
        return 409, {"error": "that code is taken"}
    return 201, {"code": code}
