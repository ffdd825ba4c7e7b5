"""One bot of a `World` or a `Live`, seen from the phones of the people who write to it."""

import re

from ringback_local.commands.access import admit
from ringback_runtime.access.senders import Group, access_of
from ringback_runtime.channels.bot_state import Health
from tests.support.chat_service import Writing
from tests.support.waiting import eventually


class Chat:
    def __init__(self, installation, service, instance=None):
        self.installation, self.service = installation, service
        self.name = f"{service.provider}:{instance}" if instance else service.provider
        self.messages, self.wait_for = service.messages, service.wait_for
        self.owner, self.stranger, self.group = service.owner, service.stranger, service.group
        for name, value in service.settings.items():
            installation.home.set(f"instances.{instance}.{name}" if instance else name, value)

    def say(self, text, sender=None, **details):
        return self.cause(
            lambda: self.service.write(Writing(text, sender or self.owner, **details))
        )

    def edit(self, message, text, sender=None, **details):
        self.cause(
            lambda: self.service.edit(message, Writing(text, sender or self.owner, **details))
        )

    def tap(self, message, label, sender=None):
        self.cause(lambda: self.service.tap(message, label, sender or self.owner))

    def redeliver(self):
        self.cause(self.service.redeliver)

    def cause(self, event):
        return event()

    def ask_for_code(self, sender=None):
        self.say("hello", sender)
        return re.search(r"ringback pair (\w+)", self.wait_for("ringback pair").text)[1]

    def pair(self, sender=None):
        admit(self.installation, self.ask_for_code(sender), self.name)
        self.wait_for("Paired")
        return self

    def add_group(self, project="orchard", **options):
        now = self.installation.context().clock.time()
        self.edit_access(groups={self.group: Group(project=project, added_at=now, **options)})

    def edit_access(self, **changes):
        def edit(tx):
            tx.put(access_of(tx, self.name).model_copy(update=changes))

        self.installation.context().transact(edit)

    @property
    def access(self):
        return access_of(self.installation.context().read(), self.name)

    @property
    def texts(self):
        return [message.text for message in self.messages]

    def health_once(self, state, detail=""):
        def look():
            health = self.installation.context().read().get(Health, self.name)
            return health and health.state == state and detail in health.detail and health

        return eventually(look)


def code_of(message):
    return re.search(r"\bno ([a-z]{5})\b", message.text)[1]
