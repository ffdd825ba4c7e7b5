"""Stores a task's diff without a repository, and reads one as the page's scripts do."""

from ringback_runtime.tasks.diffs import ChangedFile, Diff, DiffPart, keyed, save_diff


def store_diff(world, path, hunks, task=1):
    lines = keyed(str(task), DiffPart(key="", hunks={"f0": hunks}))
    file = ChangedFile(id="f0", path=path, status="edited", version="1", part=lines.key)
    page = keyed(str(task), DiffPart(key="", files=[file]))
    diff = Diff(key=str(task), run=world.task(task).run, files=1, pages=[page.key])
    save_diff(world.context, diff, [lines, page])


class Reviewer:
    def __init__(self, browser, task=1):
        self.ask, self.task = browser.ask, task

    @property
    def totals(self):
        return self.ask("review", task=self.task)

    @property
    def files(self):
        """Every file, by its path."""
        return {
            file["path"]: file | {"page": page}
            for page, key in enumerate(self.totals["pages"])
            for file in self.ask("review-files", task=self.task, page=page, version=key)["files"]
        }

    def opened(self, path, **more):
        file = self.files[path]
        which = {"page": file["page"], "file": file["id"], "version": file["version"]}
        return self.ask("review-file", task=self.task, **which, **more)

    def rows(self, path):
        """All of a file's rows, each as its kind, its two numbers and its text."""
        rows = []
        while True:
            got = self.opened(path, start=len(rows))
            for row in got["rows"]:
                text = "".join(text for _, text in row["tokens"])
                rows.append((row["kind"], row["old"], row["new"], text))
            if not got["left"]:
                return rows

    def added(self, path):
        return [text for kind, _, _, text in self.rows(path) if kind == "added"]
