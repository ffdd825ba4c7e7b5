"""A real sshd on loopback, which admits only one key."""

import getpass
import os
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ringback_local.demo.fakes.loopback import free_port
from tests.support.waiting import eventually

SSHD = Path("/usr/sbin/sshd")


@contextmanager
def serving_ssh():
    """Gives its folder and port. Programs put in the folder are on a session's PATH."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sshd-")))
        for key in ("host", "owner"):
            subprocess.run(
                ["ssh-keygen", "-qN", "", "-t", "ed25519", "-f", folder / key], check=True
            )
        port = free_port()
        settings = {
            "ListenAddress": f"127.0.0.1:{port}",
            "HostKey": folder / "host",
            "AuthorizedKeysFile": folder / "owner.pub",
            "PidFile": folder / "pid",
            "SetEnv": f'HOME={folder} "PATH={folder}:{os.environ["PATH"]}"',
            "AuthenticationMethods": "publickey",
            "LogLevel": "VERBOSE",
            **dict.fromkeys(("StrictModes", "UsePAM", "PermitUserRC"), "no"),
        }
        (folder / "config").write_text("".join(f"{k} {v}\n" for k, v in settings.items()))
        if os.getuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        stack.enter_context(running(SSHD, "-Df", folder / "config", "-E", folder / "log"))
        eventually((folder / "pid").exists)  # It is written once sshd listens.
        (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
        # ssh finds its files by the account, not by HOME, so each is named.
        own = f"UserKnownHostsFile {folder}/known\nIdentityFile {folder}/owner\nBatchMode yes\n"
        (folder / "client").write_text(own)
        yield folder, port


@contextmanager
def serving_remote_of(orchard):
    """Points origin at it. The key is only in an SSH agent, whose variable this gives."""
    with serving_ssh() as (folder, port), running("ssh-agent", "-Da", folder / "agent"):
        agent = {"SSH_AUTH_SOCK": str(folder / "agent")}
        adding = ["ssh-add", "-q", folder / "owner"]  # Its socket exists before it listens.
        eventually(lambda: not subprocess.call(adding, env=os.environ | agent))
        (folder / "owner").unlink()
        orchard.git("config", "--global", "core.sshCommand", f"ssh -F {folder}/client")
        url = f"ssh://{getpass.getuser()}@127.0.0.1:{port}{orchard.remote}"
        orchard.git("remote", "set-url", "origin", url)
        yield agent


@contextmanager
def running(*command):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()
