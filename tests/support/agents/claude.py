from pathlib import Path

from ringback_local.demo.fakes.scripted_model import Use, bash
from tests.support.dialect import Dialect


class Agent(Dialect):
    service = "Claude"
    gives_price = True

    def command(self, text, *, outside=False):
        return bash(text, outside_sandbox=outside)

    def to_dos(self, items):
        made = [Use("TaskCreate", {"subject": text, "description": text}) for text in items]
        changes = ({"taskId": str(n), "status": each} for n, each in enumerate(items.values(), 1))
        return [*made, *(Use("TaskUpdate", change) for change in changes)]

    def read(self, path):
        return Use("Read", {"file_path": str(path)})

    def create(self, path, content):
        return Use("Write", {"file_path": str(path), "content": content})

    def edit(self, path, old, new):
        return Use("Edit", {"file_path": str(path), "old_string": old, "new_string": new})

    def lose_sessions(self):
        for saved in Path(self.live.environment["HOME"]).glob(".claude/projects/*/*.jsonl"):
            saved.unlink()
