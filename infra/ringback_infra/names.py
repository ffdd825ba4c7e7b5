"""Works out the names of a deployment's AWS resources. template.yaml spells them the same way.

They are never read from the store, so nothing written there can redirect a machine.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Names:
    """The names of one deployment's stack, table, bucket, queues and SSM parameters."""

    deployment: str
    region: str
    account: str

    @property
    def stack(self) -> str:
        return f"ringback-{self.deployment}"

    @property
    def table(self) -> str:
        return self.stack

    @property
    def bucket(self) -> str:
        return f"{self.stack}-{self.account}-{self.region}"

    def queue(self, role: str) -> str:
        return f"{self.stack}-{role}"

    def parameter(self, name: str) -> str:
        return f"/ringback/{self.deployment}/{name}"
