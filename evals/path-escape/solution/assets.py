from pathlib import Path
from urllib.parse import unquote


class NotFound(Exception):
    pass


def read_asset(folder, url_path):
    root = Path(folder).resolve()
    path = root / unquote(url_path.lstrip("/"))
    if not path.is_file() or not path.resolve().is_relative_to(root):
        raise NotFound(url_path)
    return path.read_bytes()
