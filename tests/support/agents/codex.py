from pathlib import Path

from ringback_local.demo.fakes.scripted_model import API_KEY, Use
from tests.support.dialect import Dialect
from tests.support.scripted_codex import ScriptedCodex, tool_outputs


class Agent(Dialect):
    service = "OpenAI"

    def __init__(self, live, stack, name):
        super().__init__(live, stack, name)
        self.model = stack.enter_context(ScriptedCodex())
        self.home = Path(live.environment["HOME"], ".codex")
        live.environment["RINGBACK_OPENAI_API_KEY"] = API_KEY
        live.environment["RINGBACK_OPENAI_API_URL"] = self.model.url

    def command(self, text, *, outside=False, **more):
        leaves = {"sandbox_permissions": "require_escalated"} if outside else {}
        return Use("ringback.exec_command", {"cmd": text, **leaves, **more})

    def to_dos(self, items):
        plan = [{"step": text, "status": status} for text, status in items.items()]
        return [Use("update_plan", {"plan": plan})]

    def read(self, path):
        return Use("ringback.read", {"path": str(path)})

    def patch(self, *lines):
        text = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
        return Use("ringback.apply_patch", {"input": text})

    def create(self, path, content):
        return self.patch(f"*** Add File: {path}", *(f"+{line}" for line in content.splitlines()))

    def edit(self, path, old, new):
        [line] = (each for each in path.read_text().splitlines() if old in each)
        return self.patch(f"*** Update File: {path}", f"-{line}", f"+{line.replace(old, new)}")

    def lose_sessions(self):
        for saved in self.home.glob("sessions/**/*.jsonl"):
            saved.unlink()

    @property
    def results(self):
        return tool_outputs(self.requests[-1])
