"""Creates, updates and deletes the CloudFormation stack, reporting each step as it happens."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from ringback_infra.aws import Aws, AwsFailure, Json
from ringback_infra.names import Names
from ringback_runtime.errors import RingbackError

_POLL_SECONDS = 2


def template() -> str:
    """Returns the text of the CloudFormation template."""
    return (files(__package__) / "template.yaml").read_text("utf-8")


@dataclass(frozen=True)
class Stack:
    """A deployment's CloudFormation stack. Progress is reported, line by line, through `tell`."""

    aws: Aws
    names: Names
    tell: Callable[[str], None]

    def exists(self) -> bool:
        """Whether the stack exists, once any change in progress has ended.

        A stack whose creation failed is deleted, and counts as absent.
        """
        found = self._wait_until_idle(self._event_ids())
        if found and found["StackStatus"] == "ROLLBACK_COMPLETE":
            self.delete()
            return False
        return found is not None

    def apply(self, **parameters: str) -> dict[str, str]:
        """Creates or updates the stack with these parameters, waits, and returns its outputs."""
        operation, earlier = "UpdateStack" if self.exists() else "CreateStack", self._event_ids()
        given = {"Name": self.names.deployment, **parameters}
        try:
            self._call(
                operation,
                TemplateBody=template(),
                Parameters=[{"ParameterKey": k, "ParameterValue": v} for k, v in given.items()],
                Capabilities=["CAPABILITY_IAM"],
            )
        except AwsFailure as failure:
            if "No updates are to be performed" not in str(failure):
                raise
            found = self._describe()
        else:
            found = self._wait_until_idle(set(earlier))
            if not found or found["StackStatus"] not in ("CREATE_COMPLETE", "UPDATE_COMPLETE"):
                raise self._failure(earlier)
            self._require_removals(earlier)
        return {each["OutputKey"]: each["OutputValue"] for each in (found or {}).get("Outputs", ())}

    def delete(self) -> None:
        """Deletes the stack, and waits until it has gone."""
        earlier = self._event_ids()
        self._call("DeleteStack")
        if self._wait_until_idle(set(earlier)):
            raise self._failure(earlier)

    def _wait_until_idle(self, told: set[str]) -> Json | None:
        """Waits until no change is in progress, and returns the stack's description, if it exists.

        Meanwhile it reports each event whose id is not in `told`.
        """
        while True:
            found = self._describe()
            for event in self._events():
                if event["EventId"] not in told:
                    told.add(event["EventId"])
                    status = event["ResourceStatus"].lower().replace("_", " ")
                    self.tell(f"  {event['LogicalResourceId']}: {status}")
            if found is None or not found["StackStatus"].endswith("IN_PROGRESS"):
                return found
            time.sleep(_POLL_SECONDS)

    def _require_removals(self, earlier: set[str]) -> None:
        """Raises if the update since the events in `earlier` failed to delete a resource.

        CloudFormation drops such a resource from the stack, and still counts the update as
        complete.
        """
        latest = {e["LogicalResourceId"]: e for e in self._events() if e["EventId"] not in earlier}
        if left := [name for name, e in latest.items() if e["ResourceStatus"] == "DELETE_FAILED"]:
            reason = latest[left[0]].get("ResourceStatusReason", "no reason given")
            raise RingbackError(f"delete {', '.join(left)} by hand, since this could not: {reason}")

    def _failure(self, earlier: set[str]) -> RingbackError:
        """Returns an error that names the first resource to fail since the events in `earlier`.

        The first is the cause, and the rest were only cancelled.
        """
        for event in self._events():
            if event["EventId"] not in earlier and event["ResourceStatus"].endswith("FAILED"):
                reason = event.get("ResourceStatusReason", "no reason given")
                return RingbackError(f"{event['LogicalResourceId']} failed: {reason}")
        return RingbackError(
            f"the change failed; see the stack {self.names.stack} in AWS's console"
        )

    def _describe(self) -> Json | None:
        """Returns CloudFormation's description of the stack, or None if it does not exist."""
        return next(iter(self._listed("DescribeStacks", "Stacks")), None)

    def _events(self) -> list[Json]:
        """Returns the stack's recent events, oldest first."""
        return self._listed("DescribeStackEvents", "StackEvents")[::-1]

    def _event_ids(self) -> set[str]:
        return {event["EventId"] for event in self._events()}

    def _listed(self, operation: str, field: str) -> list[Json]:
        """Returns the list `field` from a CloudFormation call, or `[]` if there is no stack."""
        try:
            return list(self._call(operation)[field])
        except AwsFailure as failure:
            if failure.code == "ValidationError" and "does not exist" in str(failure):
                return []
            raise

    def _call(self, operation: str, **parameters: Any) -> Json:
        """Calls a CloudFormation operation on this stack."""
        return self.aws.call("cloudformation", operation, StackName=self.names.stack, **parameters)
