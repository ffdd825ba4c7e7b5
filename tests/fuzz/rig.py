"""A Ringback in the middle of a busy day, which is put back as it was after each input."""

import os
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import PurePath
from urllib.parse import parse_qsl, urlsplit

from ringback_handlers.phone.twiml import stream_token
from ringback_handlers.probe import probe
from ringback_handlers.timers import fire_due
from ringback_local.demo.environment import demo_environment
from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER, TWILIO_NUMBER
from ringback_local.demo.fakes.wire import PUBLIC_URL, signed
from ringback_local.demo.sample_project import Orchard
from ringback_runtime.access.browsers import invite
from ringback_runtime.access.trust import api_caller
from ringback_runtime.actions.table import perform
from ringback_runtime.calls.call import Call
from ringback_runtime.chat.batches.dispatch import dispatch_due_batches
from ringback_runtime.page.courier import show_posts
from ringback_runtime.page.feed import Line, put_line
from ringback_runtime.settings.private_files import make_directory
from ringback_runtime.store.backups import copy_database
from ringback_runtime.store.files import file_key
from ringback_runtime.store.interface import Write
from ringback_runtime.store.sqlite import SqliteStore, database_in
from ringback_runtime.tasks.report_links import link_to
from ringback_runtime.tasks.runs import Claim
from ringback_runtime.tasks.task import Task
from ringback_runtime.tasks.transcript import Change, Entry, add_entries
from ringback_runtime.tasks.untrusted_text import framed
from tests.fuzz.fence import Fence
from tests.fuzz.hosts import Lambda, Wsgi
from tests.support.api import TOKEN
from tests.support.diffs import store_diff
from tests.support.discord_api import DiscordWithEndpoint
from tests.support.page import Browser
from tests.support.passkey import Device, open_passkey_link
from tests.support.push_service import PushService
from tests.support.scripted_model import ScriptedModel
from tests.support.slack_api import EventsApi
from tests.support.telegram_api import TelegramApi
from tests.support.twilio_api import TwilioApi
from tests.support.world import World

# DynamoDB's, for a key and for a place in a listing.
_LONGEST_KEY_BYTES = 1024


class Rig(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.fence = folder, Fence(folder)
        self.scratch = make_directory(folder / "scratch")
        twilio, model = self.enter_context(TwilioApi()), self.enter_context(ScriptedModel())
        environment = demo_environment(
            folder, os.environ["PATH"], twilio_url=twilio.url, model_url=model.url
        )
        self.project = Orchard(folder, environment).path
        environment |= {"RINGBACK_SMS_ENABLED": "true", "RINGBACK_MAX_PHONE_SESSIONS": "9"}
        environment |= {"RINGBACK_API_TOKEN": TOKEN, "RINGBACK_TIME_ZONE": "Europe/London"}
        self.push_service = self.enter_context(PushService())
        environment["RINGBACK_PUSH_SERVICES"] = self.push_service.url
        environment["RINGBACK_PUSH_KEY"] = "a-long-and-random-push-key"
        self.world = World(folder, environment, twilio, model)
        self.callback(self.world.close)
        self.installation = self.world.installation
        self.places = self.installation.places(self.project)
        self.names = {}
        """What stands in a seed for each value that differs from run to run."""
        self._use_every_channel()
        self._use_the_page()
        self._attachments = self._attached()

        self.now = self.world.now
        # A copy, so that no listener of the world's can be woken to send what is written.
        copy_database(database_in(self.installation.data_dir), copy := folder / "fuzzed.db")
        self.store = _Undoable(SqliteStore(copy))
        self.context = replace(
            self.world.context, store=self.store, clock=self, wake=lambda _: None
        )
        self.hosts = Wsgi(self.context), Lambda(self.context)

    def _use_every_channel(self):
        world, names = self.world, self.names
        self.telegram, self.slack, self.discord = services = [
            self.enter_context(each()) for each in (TelegramApi, EventsApi, DiscordWithEndpoint)
        ]
        chats = [world.add_chat(each).pair() for each in services]
        chats[0].add_group()
        self.code = names["CODE"] = world.ask(world.task_from(chats[0]))
        chats[0].wait_for("wants to run")
        world.finished_task()
        asked = {"project": "orchard", "description": "count the figs"}
        world.context.transact(lambda tx: perform(tx, api_caller(tx.now), "dispatch_task", asked))
        placed = world.next_ring(60)
        names["PLACED"] = dict(parse_qsl(urlsplit(placed.url).query))["call"]
        names["PLACED_SID"] = placed.sid

        self.browser = Browser(world).sign_in()
        practice = self.browser.call_with_pin()
        names |= {"PRACTICE": practice.key, "NEXT": practice.last["next"]}
        for mode, name in (("gather", "TRUSTED"), ("relay", "RELAY")):
            world.home.set("voice_mode", mode)
            self._name_call(name, world.record_of(world.call_with_pin()))
        self.socket = world.context.read().require(Call, names["RELAY"]).leg.connection
        for mode, name in (("relay", "WAITING"), ("gather", "CLAIMED")):
            world.home.set("voice_mode", mode)
            form = {"CallSid": f"CA{name}", "From": OWNER_NUMBER, "To": TWILIO_NUMBER}
            world.post(f"{PUBLIC_URL}/twilio/voice", form)
            self._name_call(name, world.context.read().require(Call, form["CallSid"]))
        link = world.context.transact(lambda tx: link_to(tx, tx.require(Task, "2")))
        names |= {"LINK": link.rpartition("/")[2], "INVITATION": world.context.transact(invite)}
        names |= {"PROBE": self.enter_context(probe(world.context)).key}
        names |= {"PROJECT": str(self.project), "FILE_LINE": "1"}
        world.context.files.put(key := file_key("fruit.txt"), b"fig")
        world.context.transact(lambda tx: put_line(tx, Line(key="1", at=tx.now, body=[], file=key)))
        for chat in chats:
            chat.runner.close()

    def _use_the_page(self):
        """Leaves a transcript, a diff, an upload, a passkey and a subscription."""
        world, names, browser = self.world, self.names, self.browser
        call = Entry(id="c1", run=1, at=world.now, kind="call", tool="Run", text="3 plums")
        change = Change([call], [], is_open=True)
        world.context.transact(lambda tx: add_entries(tx, Claim("1", 1), change))
        store_diff(world, "count.py", "@@ -1 +1 @@\n-plums = 2\n+plums = 3\n", task=2)
        browser.ask("upload", id="figs", name="figs.txt", size=3, index=0, base64="Zmln")
        names["EDITION"] = browser.ask("transcript", task=1)["seen"]["edition"]
        names["FILES_VERSION"] = browser.ask("review", task=2)["pages"][0]
        names["FINGERPRINT"] = world.approval(self.code).request.fingerprint

        knock = Device().enrol(browser).sign(browser.ask("sign-in-challenge"), PUBLIC_URL)
        made = Device().make(open_passkey_link(browser), PUBLIC_URL)
        for act, signed_for in (("KNOCK", knock), ("ENROL", made)):
            credential = signed_for["credential"]
            parts = {"challenge": signed_for["challenge"], "id": credential["id"]}
            names |= {f"{act}_{n}": value for n, value in (parts | credential["response"]).items()}
        given = self.push_service.subscribe(browser.ask("push-key")["key"])
        browser.ask("subscribe", **given)
        names |= {f"PUSH_{name}": value for name, value in given.items()}

    def _name_call(self, name, call):
        token = stream_token(call, self.world.context.settings)
        self.names |= {name: call.key, f"{name}_LEG": call.leg.nonce, f"{name}_TOKEN": token}

    def time(self):
        return self.now

    def sleep(self, seconds):
        self.now += max(seconds, 4)  # Nothing else is running, so there is no use in looking often.

    def filled(self, data):
        for name in sorted(self.names, key=len, reverse=True):
            data = data.replace(f"${name}".encode(), self.names[name].encode())
        return data

    def reset(self):
        self.now = self.world.now
        self.store.undo()
        attached = self._attached()
        for key in attached.keys() - self._attachments.keys():
            self.context.files.delete(key)
        for key, content in self._attachments.items() - attached.items():
            self.context.files.put(key, content)

    def _attached(self):
        folder = self.installation.data_dir / "files"
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    def credentials_for(self, request):
        """The headers that whoever owns its route would add."""
        family = request.path.split(b"/")[1].decode(errors="replace")
        if family == "twilio":
            form = dict(parse_qsl(request.body.decode(errors="replace"), keep_blank_values=True))
            return signed(PUBLIC_URL + request.target.decode(errors="replace"), form)
        if family in ("slack", "discord"):
            headers = getattr(self, family).signed(request.body)
            return {name: value for name, value in headers.items() if name != "Content-Type"}
        if family == "telegram":
            return {"X-Telegram-Bot-Api-Secret-Token": self.telegram.webhook["secret_token"]}
        if family == "page":
            return {name: self.browser.headers[name] for name in ("cookie", "x-ringback-key")}
        return {"Authorization": f"Bearer {TOKEN}"} if family == "v1" else {}

    def files(self):
        """All but the store, whose every write is seen."""
        folders = (self.installation.home.path, self.installation.data_dir / "files")
        every = [*(path for each in folders for path in each.glob("*"))]
        return {path: path.read_bytes() for path in every}, {*self.installation.data_dir.iterdir()}

    def carry_on(self):
        """What is committed must not stop a job later. None that sends or fetches is run."""
        self.now += 10
        for job in (fire_due, dispatch_due_batches, show_posts):
            job(self.context)
        view = self.context.read()
        for kind, key in self.store.changed:
            if kind == Task.kind:
                for origin in view.require(Task, key).origins:
                    framed("", origin, PurePath("attachments"))

    @cached_property
    def bot(self):
        return self.context.settings.bots["telegram"]


class _Undoable:
    """The real store, which notes what is written to it."""

    def __init__(self, store):
        self._store = store
        self._at_first = {(each.kind, each.key): each for each in store.everything()}
        self.changed = set()

    def __getattr__(self, name):
        return getattr(self._store, name)

    def commit(self, writes):
        for each in (each for each in writes if each.action == "put"):
            places = [f"{name} {order} {each.key}" for name, order in each.listings.items()]
            longest = max(len(text.encode()) for text in (f"#{each.key}", *places))
            assert longest <= _LONGEST_KEY_BYTES, f"DynamoDB would refuse this {each.kind}"
        self._store.commit(writes)
        self.changed |= {(each.kind, each.key) for each in writes if each.action != "check"}

    @property
    def kinds_changed(self):
        return {kind for kind, _ in self.changed}

    def undo_all(self):
        """For when another process has been writing."""
        now = {(each.kind, each.key): each.body for each in self._store.everything()}
        first = {address: each.body for address, each in self._at_first.items()}
        self.changed = {address for address, _ in now.items() ^ first.items()}
        self.undo()

    def undo(self):
        """The audit trail cannot be taken back, and nothing here reads it."""
        writes = []
        for address in (each for each in self.changed if each[0] != "audit"):
            write = self._at_first.get(address) or Write("delete", *address, None)
            item = self._store.get(*address)
            writes.append(replace(write, expected=item and item.version))
        for start in range(0, len(writes), 100):
            self._store.commit(writes[start : start + 100])
        self.changed.clear()
