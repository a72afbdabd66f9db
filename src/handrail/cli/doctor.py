"""The command that checks the set-up."""

from handrail.cli.options import AsJson
from handrail.cli.output import one_line, show, write


def doctor(as_json: AsJson = False) -> int:
    """Check the set-up. Makes one small request to each model."""
    from handrail.team import checkup

    found = []
    for name, status, detail in checkup.setup():
        found.append({"name": name, "status": status, "detail": one_line(detail)})
        if not as_json:
            write(f"{status:<5} {name:<9} {one_line(detail)}")
    ready = all(each["status"] != "fail" for each in found)
    show({"ok": ready, "checks": found}, "\nReady." if ready else "\nMend what failed, then run this again.", as_json)
    return 0 if ready else 2
