import contextlib
import os
import pty
import select
import signal
import subprocess
import termios
import threading

import pytest

from support.cli import greeter, handrail, workplace
from support.model import call, position, results, script
from support.product import COMMAND
from support.replies import TEST, build, report, small_project

PATIENCE = 90


class Terminal:
    def __init__(self, *words):
        self._keys, self.screen = pty.openpty()
        termios.tcsetwinsize(self.screen, (40, 120))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.screen)
        env = os.environ | {"TERM": "xterm"}
        self.process = subprocess.Popen([COMMAND, *words], env=env, start_new_session=True, **streams)
        self.seen, self._matched = b"", 0

    def expect(self, *texts):
        for text in map(str.encode, texts):
            while (at := self.seen.find(text, self._matched)) < 0:
                assert select.select([self._keys], [], [], PATIENCE)[0], (text, self.seen[-3000:].decode())
                self.seen += os.read(self._keys, 65536)
            self._matched = at + len(text)

    def reply(self, line):
        self.expect("> ")
        self.type(line)

    def type(self, line):
        os.write(self._keys, f"{line}\n".encode())

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._keys)
        os.close(self.screen)


def test_a_round_is_decided_in_place(tmp_path):
    steps = greeter("\x1b]0;owned\x07[red]Greeter[/]")
    steps["creative"].insert(0, call("ask_user", question="For whom?", options=["Cats", "Dogs"]))
    with (
        workplace(tmp_path, script(**steps, T2=[build("bye"), report("bye")])) as model,
        contextlib.closing(Terminal("run", "A greeter", "--repo", "new")) as terminal,
    ):
        terminal.expect("For whom?")
        terminal.reply("2")
        terminal.expect("[red]Greeter[/]", "Speak Welsh.")
        terminal.reply("y")
        terminal.expect("T1 hello", "no story covers", "Speak Welsh.")
        terminal.reply("y")
        terminal.expect("show the diff")
        terminal.reply("")
        terminal.reply("a")
        terminal.reply("d")
        terminal.expect("+def hello")
        assert handrail("status", "--json").json["status"] == "delivered"
        terminal.reply("r")
        terminal.expect("Your reply")
        terminal.type("Also say goodbye")
        terminal.expect("T2 is merged", "show the diff")
        terminal.reply("y")
        terminal.expect("is merged: ")
        assert terminal.process.wait(PATIENCE) == 0 and (tmp_path / "new" / "bye.py").exists()
        assert b"\x1b]0;" not in terminal.seen and termios.tcgetattr(terminal.screen)[3] & termios.ECHO
        assert "Dogs" in results(model.asked("creative")[1])[0]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_loses_nothing_and_says_how_to_resume(tmp_path, number):
    asked, usual = threading.Event(), script(dev=[build("hello"), report("hello")])

    def answer(request):
        if position(request) == 1 and not asked.is_set():
            asked.set()
            return {"text": "Nearly there", "fault": "stalls"}
        return usual(request)

    words = "fix", "Add hello()", "--repo", small_project(tmp_path / "app"), "--test", TEST
    with workplace(tmp_path, answer) as model, contextlib.closing(Terminal(*words)) as terminal:
        terminal.expect("dev-main (T1)", "Nearly there")
        # Ctrl-Z hands the terminal to the shell as it is.
        assert terminal.seen.rfind(b"\x1b[?25h") >= terminal.seen.rfind(b"\x1b[?25l")
        said = handrail("say", "Be brief")
        assert said.status == 0 and "No worker" not in said.err
        terminal.process.send_signal(number)
        terminal.expect("handrail resume rnd_")
        assert terminal.process.wait(PATIENCE) == 128 + number
        assert termios.tcgetattr(terminal.screen)[3] & termios.ECHO
        assert handrail("resume", "--json").json["status"] == "delivered"
        assert [position(request) for request in model.asked("dev-main")] == [0, 1, 1]
        assert "Be brief" in str(model.asked("dev-main")[-1]["messages"])
