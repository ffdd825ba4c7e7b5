"""A real Dovecot 2.3 on loopback, with one account and a certificate of its own."""

import grp
import os
import pwd
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from ringback_local.demo.fakes.loopback import free_port
from tests.support.sshd import running
from tests.support.waiting import eventually

DOVECOT = Path("/usr/sbin/dovecot")
USER, PASSWORD = "fern@example.test", 'ripe "plüms" \\ twice'

_CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
ssl = required
ssl_cert = <{folder}/cert.pem
ssl_key = <{folder}/key.pem
auth_failure_delay = 0
default_login_user = {user}
default_internal_user = {user}
default_internal_group = {group}
first_valid_uid = 1
mail_location = maildir:{folder}/mail:UTF-8
passdb {{
  driver = passwd-file
  args = {folder}/passwords
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}
}}
service anvil {{
  chroot =
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {starttls}
  }}
  inet_listener imaps {{
    port = {tls}
  }}
}}
"""


class Dovecot:
    def __init__(self, folder):
        self.folder, self._numbers = folder, count(1)
        self._account = pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody")
        self.ports = {"tls": free_port(), "starttls": free_port()}
        names = {"user": self._account.pw_name, "group": grp.getgrgid(self._account.pw_gid).gr_name}
        (folder / "config").write_text(_CONFIG.format(folder=folder, **names, **self.ports))
        (folder / "passwords").write_text(f"{USER}:{{PLAIN}}{PASSWORD}\n")
        making = "openssl req -x509 -nodes -newkey ed25519 -keyout key.pem -out cert.pem"
        naming = "-subj /CN=dovecot -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(f"{making} {naming}".split(), cwd=folder, check=True, capture_output=True)
        self._hand_over()

    @property
    def settings(self):
        trusting = {"port": self.ports["tls"], "ca_file": str(self.folder / "cert.pem")}
        return {"host": "127.0.0.1", "username": USER, "password": PASSWORD, **trusting}

    def deliver(self, message, *, flags="", mailbox=None):
        box = self.folder / "mail" / (f".{mailbox}" if mailbox else "")
        for part in ("cur", "new", "tmp"):
            (box / part).mkdir(parents=True, exist_ok=True)
        (box / "cur" / f"{next(self._numbers)}.test:2,{flags}").write_bytes(bytes(message))
        self._hand_over()

    def messages(self):
        """A message's flags are in its file's name."""
        return sorted(path.name for path in self.folder.glob("mail/cur/*"))

    def _hand_over(self):
        for path in (self.folder, self.folder / "passwords", *self.folder.glob("mail/**/")):
            shutil.chown(path, self._account.pw_uid, self._account.pw_gid)


@contextmanager
def serving_imap():
    with tempfile.TemporaryDirectory(prefix="imap-", ignore_cleanup_errors=True) as folder:
        server = Dovecot(Path(folder))
        with running(DOVECOT, "-Fc", server.folder / "config"):
            eventually((server.folder / "run/master.pid").exists)
            yield server
