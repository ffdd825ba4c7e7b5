"""One folder of all that a release stored, as that release wrote it."""

import base64
import json
import tarfile
from dataclasses import dataclass
from pathlib import Path

from ringback_local.path_names import name_for

HERE = Path(__file__).parent
CONFIG, DATA, PROJECT = "home/ringback-config", "home/ringback-data", "orchard"
AUTHENTICATOR = "JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP"


@dataclass(frozen=True)
class Fixture:
    format: int

    @classmethod
    def all(cls):
        return sorted((cls(int(each.name[7:])) for each in HERE.glob("format-*")), key=str)

    def __str__(self):
        return f"format-{self.format}"

    @property
    def folder(self):
        return HERE / str(self)

    @property
    def machine(self):
        """The configuration, data and project folders."""
        return self.folder / "machine.tar.xz"

    @property
    def export(self):
        return self.folder / "export.zip"

    @property
    def deployment(self):
        """DynamoDB's items, and the bucket's objects."""
        return self.folder / "deployment.json"

    @property
    def seen(self):
        """When and where it was written, and what that release's commands said of it."""
        return self.folder / "seen.json"

    @property
    def shapes(self):
        return self.folder / "shapes.txt"

    def read_seen(self):
        return json.loads(self.seen.read_text())

    def unpack(self, root):
        """All that names the folder in which it was written is made to name `root`."""
        with tarfile.open(self.machine) as archive:
            archive.extractall(root, filter="data")
        before = Path(self.read_seen()["root"])
        old_name, new_name = name_for(before / PROJECT), name_for(root.resolve() / PROJECT)
        for path in sorted(root.rglob(f"*{old_name}*"), reverse=True):
            path.rename(path.with_name(path.name.replace(old_name, new_name)))
        ledgers = (root / DATA).glob("tasks/*/ledger.json")
        for file in (root / CONFIG / "config.toml", root / PROJECT / ".git/config", *ledgers):
            file.write_text(file.read_text().replace(str(before), str(root)))

    def upload(self, deployment):
        """Past Ringback's own code, which is what is being tested."""
        saved, names = json.loads(self.deployment.read_text()), deployment.names
        for item in saved["items"]:
            deployment.aws.call("dynamodb", "PutItem", TableName=names.table, Item=item)
        for key, content in saved["objects"].items():
            body = base64.b64decode(content)
            deployment.aws.call("s3", "PutObject", Bucket=names.bucket, Key=key, Body=body)
        return saved["items"]
