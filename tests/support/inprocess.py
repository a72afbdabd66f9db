"""Whole rounds through the command line, inside the test's own process. The fixture `shop` gives a `Shop`."""

from support.cli import handrail
from support.model import results, script
from support.replies import TEST


class Shop:
    def __init__(self, folder, model):
        self.folder, self.model, self.home = folder, model, folder / "home"

    def play(self, **steps):
        """From now on the model answers as `script` does."""
        self.model.answer = script(**steps)

    def json(self, *words):
        """The command's JSON object, with its exit status under `exit` and its standard error under `err`."""
        done = handrail(*words, "--json")
        return (done.json if done.out else {}) | {"exit": done.status, "err": done.err}

    def fix(self, repo, *options, request="Add it", test=TEST, yes=True, **steps):
        self.play(**steps)
        return self.json("fix", request, "--repo", repo, *["--test", test] * bool(test), *["--yes"] * yes, *options)

    def run(self, repo, *options, yes=True, **steps):
        self.play(**steps)
        return self.json("run", "Build it", "--repo", repo, *["--yes"] * yes, *options)

    def decide(self, verb, round, kind, *options):
        """Approves or denies the waiting action of that type, and follows the round."""
        [waiting] = [item for item in round["waiting"] if item["type"] == kind]
        return self.json(verb, waiting["id"], *options)

    def report(self):
        return handrail("report").out

    def told(self, task="T1"):
        """The tool results that the task's developer has read."""
        return results([request for request in self.model.asked("dev-") if request["task"] == task][-1])

    def shown(self, agent_prefix):
        """All the text in that agent's newest request."""
        return "\n".join(str(message.get("content")) for message in self.model.asked(agent_prefix)[-1]["messages"])
