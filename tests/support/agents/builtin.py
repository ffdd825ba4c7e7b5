from ringback_local.demo.fakes.scripted_model import Use
from tests.support.dialect import Dialect


class Agent(Dialect):
    service = "Claude"
    gives_price = True

    def command(self, text, *, outside=False):
        return Use("run", {"command": text, "outside_sandbox": outside})

    def to_dos(self, items):
        listed = [{"text": text, "status": status} for text, status in items.items()]
        return [Use("to_do", {"items": listed})]

    def read(self, path):
        return Use("read", {"path": str(path)})

    def create(self, path, content):
        return Use("edit", {"path": str(path), "new": content})

    def edit(self, path, old, new):
        return Use("edit", {"path": str(path), "old": old, "new": new})

    @property
    def histories(self):
        return list((self.live.installation.data_dir / "agents" / self.name).glob("*.jsonl"))

    def lose_sessions(self):
        for saved in self.histories:
            saved.unlink()
