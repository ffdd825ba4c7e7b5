"""A real repository, and its owner running `ringback workspace.*` in it."""

import json
from textwrap import dedent

KEY = "sk-" + "ant-api03-Zr4Qv9Lk2Wm7Xp5Tn8Yb"


class Repo:
    def __init__(self, orchard, in_process):
        self.path, self.git, self._in_process = orchard.path, orchard.git, in_process

    def write(self, files):
        for name, text in files.items():
            (file := self.path / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text if isinstance(text, bytes) else dedent(text).encode())

    def read(self, name):
        return (self.path / name).read_text()

    def configure(self, **config):
        self.write({".metaproject/config.json": json.dumps(config)})

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--message=More")

    def run(self, name, *arguments, inside="", **how):
        return self._in_process(f"workspace.{name}", *arguments, folder=self.path / inside, **how)

    def output(self, *arguments, **how):
        done = self.run(*arguments, **how)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def json(self, *arguments, **how):
        return json.loads(self.run(*arguments, "--json", **how).stdout)

    def refusal(self, *arguments, **how):
        before, done = self.state(), self.run(*arguments, **how)
        assert (done.returncode, done.stderr.count("\n"), self.state()) == (1, 1, before), done
        return done.stderr

    def state(self):
        """Every file that would be committed, and when it was written."""
        files = (each for each in self.path.rglob("*") if each.is_file())
        kept = (each for each in files if not {".git", "data", "__pycache__"} & set(each.parts))
        return {each: (each.read_bytes(), each.stat().st_mtime_ns) for each in kept}
