"""The messages between the hook and Ringback. Nothing that the hook can send is a verdict."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from ringback_local.desk.programs import CLAUDE, PROGRAMS, PROMPT, Program

QUESTIONS, PLAN = "AskUserQuestion", "ExitPlanMode"
PERMISSION_DIALOG = "permission_prompt"

_DIALOGS = (PERMISSION_DIALOG, "elicitation_dialog", "elicitation_url_dialog", "agent_needs_input")


class Event(BaseModel):
    """What the hook sends: a prompt, or news of a tool call, a turn or a wait."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    program: Literal["claude", "codex"]
    environment: dict[str, Annotated[str, Field(pattern=r"^[^\x00]*$")]]
    hook_event_name: Literal[
        "PermissionRequest",
        "PostToolUse",
        "PostToolUseFailure",
        "UserPromptSubmit",
        "Stop",
        "StopFailure",
        "Notification",
    ]
    session_id: str
    agent_id: str | None = None
    """The id of the subagent that the event comes from, if it comes from one."""
    cwd: str = Field(pattern=r"^/[^\x00]*$")
    tool_name: str = ""
    tool_input: dict[str, Any] = {}
    prompt_id: str = ""
    turn_id: str = ""
    """Codex's name for `prompt_id`."""
    transcript_path: str = ""
    last_assistant_message: str = ""
    has_background: bool = False
    """Whether a turn has left commands or subagents running."""
    notification_type: str = ""
    message: str = ""
    """A notification's text."""

    @property
    def source(self) -> Program:
        """The program that sent the event."""
        return PROGRAMS[self.program]

    @property
    def is_prompt(self) -> bool:
        return self.hook_event_name == PROMPT

    @property
    def ends_turn(self) -> bool:
        return self.hook_event_name in ("Stop", "StopFailure")

    @property
    def awaits_input(self) -> bool:
        """Whether it tells of a dialog on the screen. Being idle is no news after a turn's end."""
        return self.notification_type in _DIALOGS

    @property
    def is_scripted(self) -> bool:
        """Whether it comes from `claude -p` or an SDK, which have no screen and expect no wait."""
        entry = self.environment.get("CLAUDE_CODE_ENTRYPOINT", "")
        return self.source is CLAUDE and entry.startswith("sdk")

    @property
    def has_dialog(self) -> bool:
        """Whether the program shows the prompt on its screen while the hook waits.

        Codex, and Claude Code's background agents, do not.
        """
        return self.source is CLAUDE and not self.agent_id

    def shows_answered(self, prompt: Self) -> bool:
        """Returns whether this event shows that an earlier prompt was dealt with on the screen."""
        if (self.session_id, self.agent_id) != (prompt.session_id, prompt.agent_id):
            return False
        if self.ends_turn:
            return True
        # A prompt has no id. Answering questions or a plan changes the input.
        is_same_call = self.tool_input == prompt.tool_input or self.tool_name in (QUESTIONS, PLAN)
        return self.tool_name == prompt.tool_name and is_same_call


class Update(BaseModel):
    """What Ringback sends the hook of a session whose work has moved on to a task."""

    screen: str
    model: str


class Answer(BaseModel):
    """The owner's answer to a prompt, as Ringback sends it to the hook."""

    allow: bool
    message: str = ""
    """What the agent's model is told when the answer is a refusal."""
    answers: dict[str, str] = {}
    """The owner's answer to each question, keyed by the question's text."""
    is_bare: bool = False
    """Whether to allow without returning the tool's input, so that no rule asks again."""
