"""Puts the way that Claude Code stopped short into one plain sentence."""

from claude_agent_sdk import ClaudeSDKError, CLINotFoundError, ResultMessage

from ringback_local.agents import endings
from ringback_local.agents.protocol import TOO_LARGE, Ended


def of_result(result: ResultMessage, resets_at: int | None) -> Ended | None:
    said = result.result or "; ".join(result.errors or [])
    if result.subtype == "error_max_budget_usd":
        return endings.OVER_BUDGET
    if not result.is_error:
        return None
    status = result.api_error_status or 0
    _, _, reset = said.partition("reset")
    if status == 429 and reset and not resets_at:
        when = reset.splitlines()[0].rstrip(".")
        return Ended(how="limit", account=f"It reached Claude's usage limit, which reset{when}.")
    if "/login" in said:  # With no sign-in at all, no request is made, so there is no status.
        return endings.signed_out("Claude")
    return endings.of_status("Claude", status, resets_at) or of_problem(said or result.subtype)


def of_error(error: Exception, stderr: list[str]) -> Ended:
    if isinstance(error, CLINotFoundError):
        return of_problem("the program was not found; check the claude_path setting")
    if "maximum buffer size" in str(error):
        return of_problem(TOO_LARGE)
    detail = " ".join(stderr) if stderr and isinstance(error, ClaudeSDKError) else str(error)
    return of_problem(detail)


def of_problem(problem: str) -> Ended:
    if "No conversation found with session ID" in problem:
        return endings.SESSION_MISSING
    return endings.error("Claude Code", problem)
