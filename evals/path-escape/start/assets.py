import os
from urllib.parse import unquote


class NotFound(Exception):
    pass


def read_asset(folder, url_path):
    if "../" in url_path:
        raise NotFound(url_path)
    path = os.path.join(folder, unquote(url_path.lstrip("/")))
    if not os.path.isfile(path):
        raise NotFound(url_path)
    with open(path, "rb") as file:
        return file.read()
