import shutil
from pathlib import Path

import acp
import tomlkit

from ringback_local.demo.fakes.scripted_model import API_KEY, Use
from tests.support.dialect import Dialect

PROGRAM = Path(__file__).parents[1] / "acp_program.py"
# In the guards' copy, the tests' own Python borrows packages that no sandbox shows.
PYTHON = Path(acp.__file__).parents[4] / "bin/python"


class Agent(Dialect):
    service = "Acp"

    def __init__(self, live, stack, name):
        super().__init__(live, stack, name)
        live.environment["ANTHROPIC_API_KEY"] = API_KEY
        self.configure()

    def configure(self, *options, **settings):
        file = self.live.installation.home.config_file
        usual = {
            "command": [str(PYTHON), "-P", str(PROGRAM), *options],
            "keys": "ANTHROPIC_API_KEY",
            "environment": {"ANTHROPIC_BASE_URL": self.model.url},
        }
        document = tomlkit.parse(file.read_text()).unwrap()
        file.write_text(tomlkit.dumps(document | {"acp_agents": {self.name: usual | settings}}))

    def command(self, text, *, outside=False):
        return Use("execute", {"command": f"{text} # outside-sandbox" if outside else text})

    def to_dos(self, items):
        entries = [{"content": text, "status": status} for text, status in items.items()]
        return [Use("plan", {"entries": entries})]

    def read(self, path):
        return Use("read", {"path": str(path)})

    def create(self, path, content):
        return Use("edit", {"path": str(path), "new": content})

    def edit(self, path, old, new):
        return Use("edit", {"path": str(path), "old": old, "new": new})

    def lose_sessions(self):
        shutil.rmtree(self.live.installation.data_dir / "agents" / self.name)
