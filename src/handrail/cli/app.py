"""The list of commands, and how the process ends."""

import atexit
import os
import re
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from handrail.cli import deciding, doctor, evaluation, learning, looking, serving, starting, steering, storage
from handrail.cli.output import complain
from handrail.rules.errors import Failure, Refusal, SetupFailure

_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_LINGER = 0.5
_TAKE_PROSE = ("--reason", "--request", "--guidance", "--repo", "--test", "--setup")

COMMANDS: list[Callable[..., object]] = [
    starting.run,
    starting.fix,
    starting.demo,
    steering.resume,
    steering.cancel,
    deciding.inbox,
    deciding.approve,
    deciding.deny,
    deciding.answer,
    steering.say,
    steering.revise,
    steering.retry,
    steering.skip,
    steering.waive,
    steering.parallelize,
    looking.status,
    looking.log,
    looking.report,
    looking.diff,
    learning.retro,
    learning.instructions,
    evaluation.eval,
    serving.serve,
    serving.token,
    storage.worker,
    doctor.doctor,
    storage.verify,
    storage.backup,
    storage.restore,
]
"""In the order of `--help`. A command raises `Refusal` or `Failure`, or returns its exit status (None is 0)."""


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"handrail {version('handrail')}")
        raise typer.Exit


def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """A team of AI agents takes a request to tested code on a branch. You keep the decisions.

    Try `handrail demo`, which needs no key.
    """
    if context.invoked_subcommand is None:
        print(context.get_help())


def build() -> typer.Typer:
    settings = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
    app = typer.Typer(
        add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False, context_settings=settings
    )
    app.callback(invoke_without_command=True)(_root)
    for command in COMMANDS:
        app.command()(command)
    return app


def _with_prose_last(words: list[str]) -> list[str]:
    """A sentence that starts with a dash, such as "--help crashes", is an argument unless an option takes it."""
    for index, word in enumerate(words):
        is_value = words[index - 1] in _TAKE_PROSE
        if re.match(r"-[^\s=]*\s", word) and not is_value and "--" not in words:
            return [*words[:index], *words[index + 1 :], "--", word]
    return words


def invoke(words: list[str]) -> int:
    """Runs one command and returns its exit status."""
    try:
        return build()(_with_prose_last(words), prog_name="handrail", standalone_mode=False) or 0
    except typer.TyperException as error:
        complain(f"{error.format_message()} See --help.")
    except (Refusal, SetupFailure) as error:
        complain(str(error))
    except Failure as failure:
        complain(failure.message)
        return 1
    except Exception as error:
        from sqlalchemy.exc import DBAPIError

        if not isinstance(error, DBAPIError | OSError):
            raise
        cause = f"The database failed: {error.orig}" if isinstance(error, DBAPIError) else error
        complain(f"{cause}. Mend that, then try again.")
        return 1
    return 2


def main() -> NoReturn:
    received: list[int] = []
    status = 1

    def interrupt(number: int, _frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def leave() -> NoReturn:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):  # the reader has gone
                stream.flush()
        os._exit(128 + received[0] if status == 130 and received else status)

    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # the caller closed it
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    # Registered first, it runs after every other clean-up, and saves the interpreter's slow teardown.
    atexit.register(leave)
    for number in _STOPPING:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)
    try:
        status = invoke(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else 1
    finally:
        for number in _STOPPING:
            signal.signal(number, signal.SIG_IGN)
        # All state is committed by now, so a thread that lingers is not waited for.
        deadline = threading.Timer(_LINGER, leave)
        deadline.daemon = True
        deadline.start()
    sys.exit(status)
