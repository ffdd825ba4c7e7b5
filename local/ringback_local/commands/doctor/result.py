"""The type that each of `doctor`'s checks returns: a status, and a line of detail."""

from typing import Literal

Status = Literal["ok", "warn", "fail"]
CheckResult = tuple[Status, str]
