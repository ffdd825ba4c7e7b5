"""Defines every setting, with its type, default and meaning, from which the reference is made."""

from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, Field, SecretStr, ValidationInfo, field_validator

from ringback_runtime.settings.agents import KNOWN_ACP_AGENTS, NATIVE_AGENTS, AcpAgent
from ringback_runtime.settings.bots import CREDENTIALS, SMS, WEB, Bot, ChatSettings, InstanceName
from ringback_runtime.settings.hours import Span, TimeZone
from ringback_runtime.settings.speech import (
    Language,
    PiperVoice,
    TwilioVoice,
    WhisperModel,
    piper_voice_for,
)
from ringback_runtime.settings.values import (
    STRICT,
    AbsolutePath,
    AgentName,
    AnyCase,
    AsPasted,
    BaseUrl,
    CommaSeparated,
    DeploymentName,
    Domain,
    MachineName,
    PhoneNumber,
    Port,
    ProjectName,
    ReadablePath,
    Region,
    Repository,
    Secret,
    Source,
    Token,
    Words,
)
from ringback_runtime.text.languages import ENGLISH, has_calls

MACHINES_OWN = {
    *("host", "port", "data_dir", "web_workers", "public_url", "relay_url", "tunnel"),
    *("deployment", "aws_region", "aws_profile", "machine_name"),
    *("projects", "ask_commands", "claude_path", "claude_sign_in", "agent_environment"),
    *("agent", "acp_agents", "builtin_model", "codex_path", "openai_api_key", "openai_api_url"),
    *("task_timeout_seconds", "task_budget_usd", "task_budget_tokens", "check_timeout_seconds"),
    *("task_memory_gb", "task_process_limit", "mount_copies", "copies_limit_gb"),
    *("keep_awake", "keep_ready_minutes", "projects_folder"),
    *("whisper_model", "piper_voice", "turn_pause_seconds"),
    *("locked_settings", "unlocked_settings", "upgrade_source", "push_key"),
}
"""The settings that belong to one machine, and are never sent to a deployment."""

LOCATION_SETTINGS = (
    *("host", "port", "data_dir"),
    *("deployment", "aws_region", "aws_profile", "machine_name"),
)
"""The settings that say where Ringback is found, and where it finds its data."""
NEEDS_RESTART = (*LOCATION_SETTINGS, "log_level", "web_workers", "max_phone_sessions", "tunnel")


def _default_data_dir() -> Path:
    from platformdirs import user_data_path  # Imported late, to keep cold starts short.

    return user_data_path("ringback")


class Project(BaseModel):
    """The settings of one project, which is a folder that tasks may work in."""

    model_config = STRICT

    path: AbsolutePath
    check: str | None = None
    ask_commands: Words = ()
    agent: AgentName | None = None
    domains: Annotated[tuple[Domain, ...], CommaSeparated] = ()
    ports: Annotated[tuple[Port, ...], CommaSeparated] = ()
    readable: Annotated[tuple[ReadablePath, ...], CommaSeparated] = ()
    setup: str | None = None
    worktrees: bool = False
    trusted: bool = False
    shared_with_groups: bool = False


class Settings(ChatSettings):
    """All of Ringback's settings, validated and frozen."""

    host: str = Field("127.0.0.1", min_length=1)
    """Address that the server listens on."""
    port: int = Field(7464, ge=1, le=65535)
    """Port that the server listens on."""
    public_url: BaseUrl | None = None
    """Address at which webhooks reach the server. Twilio's signatures are checked against it."""
    tunnel: Annotated[Literal["cloudflared", "ngrok", "tailscale"] | None, AnyCase] = None
    """The tunnel that `serve` runs, which then keeps `public_url` for you."""
    relay_url: BaseUrl | None = None
    """Address of the socket for `relay` calls, as https. Default: under `public_url`."""
    data_dir: AbsolutePath = Field(default_factory=_default_data_dir)
    """Where the store lives."""
    log_level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"
    """How much `serve` logs."""
    web_workers: int = Field(1, ge=1, le=16)
    """Number of web server processes. `media` uses one."""

    deployment: DeploymentName | None = None
    """The deployment on AWS whose store this machine uses. `deploy` and `worker` set it."""
    aws_region: Region | None = None
    """The deployment's region. Default: that of your AWS configuration."""
    aws_profile: str | None = None
    """The AWS profile whose credentials are used. Default: the usual search."""
    machine_name: MachineName | None = None
    """What a deployment calls this machine. Default: its host name."""

    twilio_account_sid: Annotated[str | None, AsPasted] = None
    """Twilio account SID."""
    twilio_auth_token: Secret = None
    """Twilio auth token. An API key's secret cannot check signatures."""
    twilio_number: PhoneNumber | None = None
    """The Twilio number that you ring."""
    twilio_api_url: BaseUrl = "https://api.twilio.com"
    """Twilio's API."""

    allowed_callers: Annotated[tuple[PhoneNumber, ...], CommaSeparated] = ()
    """Your numbers. Calls from any other are rejected unanswered."""
    owner_number: PhoneNumber | None = None
    """Number rung about work that did not come from a call. Default: the first allowed caller."""
    voice_mode: Annotated[Literal["relay", "gather", "media"], AnyCase] = "relay"
    """`relay` is ConversationRelay; `gather` works on trial accounts; `media` listens here."""
    max_phone_sessions: int = Field(2, ge=1)
    """Incoming calls at once."""
    briefing_before_pin: Annotated[Literal["always", "verified", "never"], AnyCase] = "never"
    """Whether results and project names are told before the PIN."""
    silence_seconds: float = Field(12, ge=3, le=120)
    """Silence before Ringback prompts, and again before it hangs up."""
    key_pause_seconds: float = Field(2, ge=0.5, le=10)
    """Pause that shows a menu key was pressed alone. Twice this ends a PIN."""
    speaking_rate: float = Field(15, ge=5, le=200)
    """Characters that the voice says in a second, used to judge what has been heard."""
    callback_attempts: int = Field(3, ge=1, le=10)
    """Calls placed about one notice before it waits for you to ring."""
    sms_enabled: bool = False
    """Whether notices and requests are also texted to `owner_number`."""

    language: Language = "en"
    """Your language, such as `de` or `pt-BR`, in which you are heard and answered."""
    twilio_voice: TwilioVoice | None = None
    """Twilio's voice for your language, such as `Polly.Amy-Neural`. Default: one that speaks it."""
    whisper_model: WhisperModel = "base"
    """What hears `media` calls and voice notes: `tiny`, `base`, `small` or a folder."""
    piper_voice: PiperVoice | None = None
    """Piper's voice on `media` calls and in chat, by name or folder. Default: your language's."""
    turn_pause_seconds: float = Field(0.7, ge=0.3, le=3)
    """Pause that ends your turn on a `media` call. Twice this, if you sound unfinished."""

    desk_delay_seconds: float = Field(30, ge=0, le=86400)
    """How long a prompt at your desk waits before it goes to your chats."""
    other_chats_delay_seconds: float = Field(60, ge=0, le=86400)
    """How long a request waits in its own chat, or on a call, before it goes to the others."""
    sms_delay_seconds: float = Field(120, ge=0, le=86400)
    """How long it waits, in all, before it is texted."""
    call_delay_seconds: float = Field(300, ge=0, le=86400)
    """How long it waits, in all, before you are rung."""
    callback_delay_seconds: float = Field(0, ge=0, le=86400)
    """The same for a task that you started by phone, and for its result."""
    max_calls_per_hour: int = Field(4, ge=1, le=60)
    """Calls that Ringback places in any hour."""
    detect_voicemail: bool = True
    """Whether Twilio is asked who answered, so that Ringback can hang up on voicemail."""
    quiet_hours: Span = None
    """When Ringback holds back what you did not just ask for, such as `10pm-7am`, or `off`."""
    time_zone: TimeZone | None = None
    """The zone of `quiet_hours` and schedules, such as `Europe/London`. Default: this machine's."""

    authenticator_secret: Secret = None
    """The key that your authenticator app shares. `setup` makes it."""
    pin_failure_limit: int = Field(10, ge=1, le=100)
    """Wrong PINs that lock entry. Wrong authenticator codes have a count of their own."""
    pin_failure_window_hours: float = Field(24, gt=0)
    """How long a wrong PIN counts."""
    pin_lockout_minutes: float = Field(60, gt=0)
    """How long a lock lasts."""

    anthropic_api_key: Secret = None
    """Key for the voice model, Claude and the built-in agent. Without it, calls get a menu."""
    anthropic_api_url: BaseUrl = "https://api.anthropic.com"
    """Anthropic's API."""
    voice_model: str = "claude-haiku-5-5"
    """Model that holds the conversation."""
    agent: AgentName = "claude"
    """Agent that does the work, unless the project or the request names another."""
    claude_path: AbsolutePath | None = None
    """A Claude Code program to run instead of the bundled one."""
    claude_sign_in: Literal["key", "desk"] = "key"
    """`key`: Claude Code uses `anthropic_api_key`, if set. `desk`: it signs in as yours does."""
    codex_path: AbsolutePath | None = None
    """A Codex program to run. Default: the one in the `codex` extra, or else on `PATH`."""
    openai_api_key: Secret = None
    """Key for Codex. Without it, Codex uses its own sign-in."""
    openai_api_url: BaseUrl = "https://api.openai.com"
    """OpenAI's API, used with that key."""
    builtin_model: str = "claude-opus-5-6"
    """Model of the built-in agent."""
    acp_agents: dict[AgentName, AcpAgent] = {}
    """Further agents, which speak the Agent Client Protocol."""
    agent_environment: Words = ()
    """Names of further environment variables that agents may see."""

    max_concurrent_tasks: int = Field(3, ge=1)
    """Tasks running at once, and as many questions. One that waits for you does not count."""
    daily_task_cap: int = Field(50, ge=1, le=1000)
    """Tasks started or resumed in any 24 hours."""
    task_timeout_seconds: float = Field(10800, gt=0)
    """Working time for one run of a task. Waiting for you does not count."""
    task_budget_usd: float = Field(10, gt=0)
    """Model spend for one run of a task."""
    task_budget_tokens: int = Field(20_000_000, gt=0)
    """The same in tokens, cached ones included, for an agent that gives no price."""
    task_memory_gb: float | None = Field(None, gt=0)
    """Memory that a task's commands may hold together. Default: half of this machine's."""
    task_process_limit: int = Field(4096, ge=64)
    """Processes and threads that a task's commands may have together."""
    keep_awake: bool = True
    """Whether running work, and half an hour of waiting, keeps the machine from going to sleep."""
    keep_ready_minutes: float = Field(5, ge=0, le=240)
    """How long after a run agents stay open for your next message. They hold about 270 MB."""
    mount_copies: bool = True
    """Whether a task sees its copy at the project's own path. On macOS it never does."""
    copies_limit_gb: float = Field(10, gt=0)
    """Disk for idle copies and finished tasks' changes. Work that exists nowhere else is kept."""
    check_timeout_seconds: float = Field(900, gt=0)
    """Time for a project's check command."""
    approval_timeout_hours: float = Field(12, gt=0)
    """Wait before an unanswered approval is denied."""
    ask_commands: Words = ()
    """Exact commands that one key may approve outside the sandbox, in any project."""

    learns_from_conversations: bool = True
    """Whether a model adds to the memory after a call with the PIN, or a paired chat."""
    transcript_retention_days: float | None = Field(None, ge=1)
    """How long what was said on a call is kept. Default: for ever."""
    task_retention_days: float | None = Field(None, ge=1)
    """How long a task's request, report and conversation are kept. Default: for ever."""
    report_link_hours: float = Field(72, gt=0, le=24 * 90)
    """How long a link to a report works."""
    tool_timeout_seconds: float = Field(20, ge=1, le=50)
    """Time for one of your own tools, or a plugin."""
    notify_per_hour: int = Field(10, ge=1, le=120)
    """Messages that `notify` takes in any hour."""

    locked_settings: Words = ()
    """What Ringback may not change when asked, although it could at first. See `config.lock`."""
    unlocked_settings: Words = ()
    """What it may, although it could not at first. See `config.unlock`."""
    upgrade_source: Source | None = None
    """The git repository or wheel that `upgrade` installs. Without it, there are no upgrades."""
    issue_repository: Repository | None = None
    """Where issues about Ringback are filed, as `owner/name`. Without it, none is."""

    api_token: Token = None
    """What a script must send to use the HTTP API, which is off without it."""

    push_key: Token = None
    """What signs the page's notifications. `serve` makes it, and a deployment has its own."""
    push_services: Annotated[tuple[BaseUrl, ...], CommaSeparated] = ()
    """Push services that browsers may use, besides those of Chrome, Firefox, Safari and Edge."""

    projects: dict[ProjectName, Project] = {}
    """Where work may happen. Edited with `project.add` and `project.remove`."""
    projects_folder: AbsolutePath | None = None
    """The folder in which calls and chats may add, make and clone projects. Default: none."""

    chat_batch_seconds: float = Field(2, ge=0, le=30)
    """How long a split paste, an album, or a forward or file with no words waits for the rest."""
    instances: dict[InstanceName, ChatSettings] = {}
    """Further bots. Each takes the settings below, as in `instances.work.telegram_token`."""

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_booleans(cls, value: object, info: ValidationInfo) -> object:
        is_switch = cls.model_fields[info.field_name or ""].annotation is bool
        if isinstance(value, bool) and not is_switch:  # Otherwise `port = true` would mean 1.
            raise ValueError("cannot be true or false")
        return value

    @property
    def secrets(self) -> list[str]:
        """The values of all the secret settings that are set, including those of instances."""
        values = (value for each in (self, *self.instances.values()) for _, value in each)
        return [value.get_secret_value() for value in values if isinstance(value, SecretStr)]

    @property
    def bots(self) -> dict[str, Bot]:
        """The chat channels that are on, by name."""
        bots = [
            Bot(provider, instance, settings, self.public_url)
            for instance, settings in ((None, self), *self.instances.items())
            for provider, credential in CREDENTIALS.items()
            if getattr(settings, credential)
        ]
        if self.sms_enabled and self.can_ring:
            bots.append(Bot(SMS, None, self, self.public_url))
        return {bot.name: bot for bot in bots}

    @property
    def chats(self) -> dict[str, Bot]:
        """Every chat channel by name: the bots, then the owner's page, which is always on."""
        return self.bots | {WEB: Bot(WEB, None, self, self.public_url)}

    @property
    def agent_names(self) -> list[str]:
        return list(dict.fromkeys([*NATIVE_AGENTS, *KNOWN_ACP_AGENTS, *self.acp_agents]))

    @property
    def call_language(self) -> str:
        """The language of calls: the owner's, or English if no voice can speak that."""
        if self.voice_mode == "media":
            has_voice = piper_voice_for(self.language, self.piper_voice, self.language)
            return self.language if has_voice else ENGLISH
        return self.language if has_calls(self.language) else ENGLISH

    @property
    def can_ring(self) -> bool:
        """Whether the phone is fully set up, and there is a number at which to ring the owner."""
        return bool(self.owner_numbers) and not self.missing_for_phone

    @property
    def awaits_tunnel(self) -> bool:
        """Whether the phone lacks only `public_url`, which the tunnel will give once it is up."""
        return self.tunnel is not None and self.missing_for_phone == ["public_url"]

    @property
    def wants_phone(self) -> bool:
        """Whether any Twilio account setting is given, which shows that the owner wants calls."""
        return bool(self.twilio_account_sid or self.twilio_auth_token or self.twilio_number)

    @property
    def missing_for_phone(self) -> list[str]:
        """The names of the settings that calls need and that are not set."""
        needed = ("twilio_account_sid", "twilio_auth_token", "twilio_number", "public_url")
        return [name for name in needed if not getattr(self, name)]

    def ask_commands_for(self, project: str) -> tuple[str, ...]:
        """Returns the exact commands that one key may approve in a project: global and its own."""
        own = self.projects[project].ask_commands if project in self.projects else ()
        return self.ask_commands + own

    @property
    def owner_numbers(self) -> tuple[str, ...]:
        """The owner's numbers, with the one to ring by default first."""
        return ((self.owner_number,) if self.owner_number else ()) + self.allowed_callers


def is_secret(name: str) -> bool:
    """Returns whether the named setting holds a secret, and so belongs in secrets.toml."""
    field = Settings.model_fields.get(name.rpartition(".")[2])
    return field is not None and SecretStr in get_args(field.annotation)
