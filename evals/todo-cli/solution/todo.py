import argparse
import json
import os
import sys
from pathlib import Path


def main():
    parser = argparse.ArgumentParser()
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("add").add_argument("text")
    commands.add_parser("list").add_argument("--all", action="store_true")
    for name in ("done", "remove"):
        commands.add_parser(name).add_argument("number")
    given, path = parser.parse_args(), Path(os.environ["TODO_FILE"])
    try:
        state = json.loads(path.read_bytes()) if path.exists() else {"last": 0, "items": {}}
        items = state["items"]
    except (ValueError, KeyError, TypeError):
        sys.exit(f"{path} is damaged")
    if given.command == "list":
        for number, item in items.items():
            if given.all or not item["done"]:
                print(f"{number} [{'x' if item['done'] else ' '}] {item['text']}")
        return
    if given.command == "add":
        if not given.text.strip():
            sys.exit("the text is blank")
        state["last"] += 1
        items[state["last"]] = {"text": given.text, "done": False}
        print(state["last"])
    elif given.number not in items:
        sys.exit(f"there is no item {given.number}")
    elif given.command == "done":
        items[given.number]["done"] = True
    else:
        del items[given.number]
    path.write_text(json.dumps(state))


if __name__ == "__main__":
    main()
