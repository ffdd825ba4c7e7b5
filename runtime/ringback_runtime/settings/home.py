"""Reads and edits config.toml and secrets.toml, in the configuration directory."""

import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import tomlkit
from platformdirs import user_config_path

from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.pin import Pin, PinFile
from ringback_runtime.settings.private_files import locking, make_directory, replace_file
from ringback_runtime.settings.schema import Project, Settings, is_secret
from ringback_runtime.settings.toml_files import read_toml
from ringback_runtime.settings.validation import require_setting, typed_setting, validated
from ringback_runtime.settings.values import to_absolute_path

_INSTANCE_VARIABLE = re.compile(r"RINGBACK_INSTANCES_([A-Z0-9]+)_(\w+)")
_MADE_KEY = re.compile(r"[A-Za-z0-9_-]{43}")


class Home:
    """The owner's configuration directory, with any environment variables that override it."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.environment = environment
        moved = environment.get("RINGBACK_HOME")
        try:
            self.path = to_absolute_path(Path(moved)) if moved else user_config_path("ringback")
        except ValueError as error:
            raise RingbackError(f"RINGBACK_HOME {error}") from None
        self.config_file = self.path / "config.toml"
        self.secrets_file = self.path / "secrets.toml"
        self.policy_file = self.path / "policy.toml"
        self.pin_file = PinFile(self.path / "pin")
        self.push_key_file = self.path / "push.key"

    @property
    def files(self) -> tuple[Path, ...]:
        """The paths of the files that hold the settings, secrets, policy, PIN and push key."""
        edited = self.config_file, self.secrets_file, self.policy_file
        return *edited, self.pin_file.path, self.push_key_file

    def settings(self) -> Settings:
        """Reads and validates the settings.

        Environment variables override secrets.toml, which overrides config.toml.
        """
        given = self._given()
        # An empty value means "not set", and still hides one of lower precedence.
        values = {name: value for name, (value, _) in given.items() if not _is_blank(value)}
        return validated(values, {name: source for name, (_, source) in given.items()})

    def sources(self) -> dict[str, str]:
        """Returns, for each setting that is given, the file or variable that it comes from."""
        return {name: source for name, (_, source) in self._given().items()}

    def pin(self) -> Pin:
        """Reads the PIN from RINGBACK_PIN, or else from its file."""
        return self.pin_file.read(self.environment.get("RINGBACK_PIN", ""))

    def set(self, name: str, typed: str) -> object:
        """Saves one setting, and returns its canonical form.

        An empty value restores the default.
        """
        require_setting(name)
        value = None
        if not _is_blank(typed):
            checked = typed_setting(name, typed)
            if is_secret(name):
                [value] = checked.secrets
            else:
                value = flattened(checked.model_dump(mode="json"))[name]
        destination = self.secrets_file if is_secret(name) else self.config_file
        for file in (self.secrets_file, self.config_file):
            with self._editing(file) as document:
                _place(document, name, value if file == destination else None)
        return value

    def make_push_key(self) -> None:
        """Saves a new `push_key` if there is none.

        It has a file of its own, since an earlier release refuses a setting that it does not know,
        and the owner may go back to one.
        """
        with locking(make_directory(self.path)):
            if self.settings().push_key is None:
                replace_file(self.push_key_file, secrets.token_urlsafe(32))

    def set_lock(self, name: str, *, is_locked: bool) -> None:
        """Locks or unlocks a setting against changes that are asked for by phone or chat."""
        settings = self.settings()
        lists = {"locked_settings": is_locked, "unlocked_settings": not is_locked}
        self.require_no_override(*lists)
        for each, belongs in lists.items():
            others = [other for other in getattr(settings, each) if other != name]
            self.set(each, ",".join([*others, name] if belongs else others))

    def require_no_override(self, *names: str) -> None:
        """Raises if an environment variable would override any of these settings."""
        for name in names:
            if (variable := variable_for(name)) in self.environment:
                raise RingbackError(f"{variable} is set, and would override that; nothing changed")

    @contextmanager
    def restored_on_failure(self, *names: str) -> Iterator[None]:
        """Puts the named settings back as they were if the block raises.

        This keeps a mistyped token from replacing one that works.
        """
        before = {
            file: flattened(read_toml(file).unwrap())
            for file in (self.secrets_file, self.config_file)
        }
        try:
            yield
        except BaseException:
            for file, values in before.items():
                with self._editing(file) as document:
                    for name in names:
                        _place(document, name, values.get(name))
            raise

    def set_project(self, name: str, project: Project | None) -> None:
        """Saves a project in config.toml, or removes it if `project` is None."""
        with self._editing(self.config_file) as document:
            projects = document.setdefault("projects", tomlkit.table(is_super_table=True))
            if project is None:
                projects.pop(name, None)
            else:
                entry = project.model_dump(mode="json", exclude_defaults=True)
                validated({"projects": {name: entry}})
                projects[name] = entry

    def _given(self) -> dict[str, tuple[Any, str]]:
        """Returns each given setting's raw value, with the file or variable that it comes from."""
        given: dict[str, tuple[Any, str]] = {}
        with suppress(OSError):  # A key that is missing or damaged must not stop Ringback.
            if _MADE_KEY.fullmatch(key := self.push_key_file.read_text("latin-1").strip()):
                given["push_key"] = (key, str(self.push_key_file))
        for file in (self.config_file, self.secrets_file):
            values = flattened(read_toml(file).unwrap())
            given |= {name: (value, str(file)) for name, value in values.items()}
        of_instances = filter(None, map(_INSTANCE_VARIABLE.fullmatch, self.environment))
        dotted = [f"instances.{each[1]}.{each[2]}".lower() for each in of_instances]
        for name in (*Settings.model_fields, *dotted):
            if (variable := variable_for(name)) in self.environment:
                given[name] = (self.environment[variable], variable)
        return given

    @contextmanager
    def _editing(self, file: Path) -> Iterator[tomlkit.TOMLDocument]:
        """Yields a TOML file's document under a lock, and saves it afterwards if it was changed."""
        with locking(make_directory(self.path)):
            document = read_toml(file)
            before = document.as_string()
            yield document
            if document.as_string() != before:
                replace_file(file, document.as_string())


def variable_for(name: str) -> str:
    """Returns the name of the environment variable that overrides a setting."""
    return f"RINGBACK_{name.upper().replace('.', '_')}"


def flattened(values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the settings with each instance's under dotted names, as `instances.work.NAME`.

    That lets each of them have a source of its own.
    """
    flat = dict(values)
    instances = flat.get("instances")
    if isinstance(instances, dict) and all(isinstance(each, dict) for each in instances.values()):
        for instance, own in flat.pop("instances").items():
            flat |= {f"instances.{instance}.{name}": value for name, value in own.items()}
    return flat


def _place(document: tomlkit.TOMLDocument, name: str, value: object) -> None:
    """Sets a setting in a TOML document by its dotted name. A value of None removes it."""
    *headings, key = name.split(".")
    table: Any = document
    for heading in headings:
        if heading not in table and value is None:
            return
        table = table.setdefault(heading, tomlkit.table(is_super_table=table is document))
    if value is None:
        table.pop(key, None)
    else:
        table[key] = value


def _is_blank(value: object) -> bool:
    return isinstance(value, str) and not value.strip()
