"""What the hook and Ringback say to each other. Nothing that the hook can say is a verdict."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from ringback_local.desk.programs import CLAUDE, PROGRAMS, PROMPT, Program

QUESTIONS, PLAN = "AskUserQuestion", "ExitPlanMode"


class Event(BaseModel):
    """A prompt, or news that a tool has run or a turn has ended."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    program: Literal["claude", "codex"]
    environment: dict[str, Annotated[str, Field(pattern=r"^[^\x00]*$")]]
    hook_event_name: Literal["PermissionRequest", "PostToolUse", "PostToolUseFailure", "Stop"]
    session_id: str
    agent_id: str | None = None
    """Set for a subagent."""
    cwd: str = Field(pattern=r"^/[^\x00]*$")
    tool_name: str = ""
    tool_input: dict[str, Any] = {}

    @property
    def source(self) -> Program:
        return PROGRAMS[self.program]

    @property
    def is_prompt(self) -> bool:
        return self.hook_event_name == PROMPT

    @property
    def is_scripted(self) -> bool:
        """`claude -p` and the SDKs have no screen, and expect no wait."""
        entry = self.environment.get("CLAUDE_CODE_ENTRYPOINT", "")
        return self.source is CLAUDE and entry.startswith("sdk")

    @property
    def has_dialog(self) -> bool:
        """Codex, and Claude Code's background agents, show none while a hook waits."""
        return self.source is CLAUDE and not self.agent_id

    def shows_answered(self, prompt: Self) -> bool:
        if (self.session_id, self.agent_id) != (prompt.session_id, prompt.agent_id):
            return False
        if self.hook_event_name == "Stop":
            return True
        # A prompt has no id. Answering questions or a plan changes the input.
        is_same_call = self.tool_input == prompt.tool_input or self.tool_name in (QUESTIONS, PLAN)
        return self.tool_name == prompt.tool_name and is_same_call


class Answer(BaseModel):
    allow: bool
    message: str = ""
    """For the model, with a refusal."""
    answers: dict[str, str] = {}
    """By each question's text."""
    is_bare: bool = False
