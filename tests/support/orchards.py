"""Copies of one sample project, since making each afresh would start a dozen processes."""

import shutil

from ringback_local.demo.sample_project import Orchard


class CopiedOrchard(Orchard):
    """A copy of `original` in `folder`, with a remote of its own."""

    def __init__(self, folder, environment, original):
        self.path, self.remote = folder / original.path.name, folder / original.remote.name
        self._environment = dict(environment)
        for source, copy in ((original.path, self.path), (original.remote, self.remote)):
            unused = shutil.ignore_patterns("*.sample")
            shutil.copytree(source, copy, ignore=unused, copy_function=shutil.copy)
        config = self.path / ".git/config"
        config.write_text(config.read_text().replace(str(original.remote), str(self.remote)))
        self.git("update-index", "--refresh")  # The index holds each file's inode and times.
