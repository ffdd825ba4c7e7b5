"""What one of `doctor`'s checks comes to."""

from typing import Literal

Status = Literal["ok", "warn", "fail"]
CheckResult = tuple[Status, str]
