"""Sets up and runs a separate Ringback in a scratch folder, connected only to fake services."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

import requests

from ringback_local.demo.fakes import scripted_model, twilio_api
from ringback_local.demo.fakes.loopback import free_port
from ringback_local.demo.fakes.wire import PUBLIC_URL, LoopbackWire
from ringback_local.processes.children import Child, module_command
from ringback_local.speech.preload import READY
from ringback_runtime.errors import RingbackError

PIN = "047729"

_START_SECONDS = 60


def demo_environment(
    folder: Path, search_path: str, *, twilio_url: str, model_url: str
) -> dict[str, str]:
    """Returns the environment variables for a Ringback that uses the fake Twilio and model.

    It creates a home directory in `folder`, where all settings and data go. `search_path` is the
    PATH on which to find other programs.
    """
    (home := folder / "home").mkdir(exist_ok=True)
    return {
        "HOME": str(home),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), search_path]),
        "LANG": "C.UTF-8",
        "AWS_EC2_METADATA_DISABLED": "true",
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "RINGBACK_HOME": str(home / "ringback-config"),
        "RINGBACK_DATA_DIR": str(home / "ringback-data"),
        "RINGBACK_PIN": PIN,
        "RINGBACK_PUBLIC_URL": PUBLIC_URL,
        "RINGBACK_ALLOWED_CALLERS": twilio_api.OWNER_NUMBER,
        "RINGBACK_TWILIO_ACCOUNT_SID": twilio_api.ACCOUNT_SID,
        "RINGBACK_TWILIO_AUTH_TOKEN": twilio_api.AUTH_TOKEN,
        "RINGBACK_TWILIO_NUMBER": twilio_api.TWILIO_NUMBER,
        "RINGBACK_TWILIO_API_URL": twilio_url,
        "RINGBACK_ANTHROPIC_API_KEY": scripted_model.API_KEY,
        "RINGBACK_ANTHROPIC_API_URL": model_url,
    }


class Server:
    """Runs the real `ringback serve` as a child process, on a free port."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.port = free_port()
        self.environment = {**environment, "RINGBACK_PORT": str(self.port)}
        self.log = Path(environment["HOME"]) / "serve.log"
        self.wire = LoopbackWire(self.port)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Starts the server and waits until it answers. Raises, with its log, if it does not."""
        with self.log.open("ab") as log:
            self.process = self.launch(log)
        give_up_at = time.monotonic() + _START_SECONDS
        while not self._is_up():
            if self.process.poll() is not None or time.monotonic() > give_up_at:
                self.stop()
                raise RingbackError(f"serve did not start: {self.log.read_text()[-2000:]}")
            time.sleep(0.05)

    def launch(self, log: IO[bytes]) -> Child:
        """Starts the process, without waiting for it to answer."""
        return subprocess.Popen(
            [*module_command("ringback_local"), "serve"],
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
        )

    def await_speech(self) -> None:
        """Waits until the server has loaded its speech models, and raises if that fails.

        A call made before then might be limited to the keypad.
        """
        give_up_at = time.monotonic() + _START_SECONDS
        while READY not in (said := self.log.read_text()):
            if " ERROR " in said or time.monotonic() > give_up_at:
                raise RingbackError(f"local speech did not start: {said[-2000:]}")
            time.sleep(0.05)

    def stop(self) -> int:
        """Terminates the server, waits for it, and returns its exit status."""
        self.process.terminate()
        self.process.communicate()
        return self.process.returncode

    def _is_up(self) -> bool:
        """Returns whether the server answers its health check."""
        with suppress(requests.RequestException), requests.Session() as session:
            session.trust_env = False
            return session.get(f"http://{self.wire.address}/health", timeout=5).ok
        return False
