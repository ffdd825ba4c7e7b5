"""Makes the requests that the page's scripts do, on a clock that the test moves."""

import secrets

from werkzeug.test import Client

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_runtime.access.browsers import invite

IPHONE = "Mozilla/5.0 (iPhone; CPU iPhone OS 26_0 like Mac OS X) Version/26.0 Safari/604.1"


class Browser:
    def __init__(self, world, address=PUBLIC_URL):
        self.world, self.client = world, Client(world.client.application, use_cookies=False)
        self.headers = {"host": address.split("/")[2], "origin": address, "user-agent": IPHONE}

    def request(self, operation, body=None, **headers):
        given = {name: value for name, value in (self.headers | headers).items() if value}
        return self.client.post(f"/page/{operation}", json=body or {}, headers=given)

    def ask(self, operation, **body):
        reply = self.request(operation, body)
        assert reply.status_code == 200, reply.text
        return reply.json

    def sign_in(self):
        reply = self.request("sign-in", {"token": self.world.context.transact(invite)})
        self.set_cookie = reply.headers["set-cookie"]
        cookie = self.set_cookie.partition(";")[0]
        self.headers |= {"cookie": f'junk="; {cookie}', "x-ringback-key": reply.json["key"]}
        return self

    @property
    def id(self):
        return next(each["id"] for each in self.ask("browsers")["browsers"] if each["is_this"])

    def say(self, text, **more):
        self.ask("say", id=secrets.token_hex(8), text=text, **more)

    def tap(self, line, label):
        [says] = [each["says"] for each in line["buttons"] if each["label"] == label]
        self.say(says, line=line["key"], is_tap=True)

    def lines(self, *, is_watching=True):
        self.ask("pulse", is_watching=is_watching)
        self.world.sleep(0)
        lines = sorted(self.ask("pulse")["lines"], key=lambda line: line["key"])
        for line in lines:
            line["text"] = "".join(span["text"] for span in line["body"] + line["footer"])
        return lines

    def line(self, words, **options):
        return [each for each in self.lines(**options) if words in each["text"]][-1]

    def dial(self):
        return PracticeCall(self)

    def call_with_pin(self):
        call = self.dial()
        assert "PIN accepted" in call.answer(keys=f"{PIN}#")
        return call


class PracticeCall:
    def __init__(self, browser):
        self.browser, self.last = browser, browser.ask("dial")
        self.key, self.said = self.last["call"], self.last["said"]

    def answer(self, **given):
        self.said = ""
        while True:
            self.last = self.browser.ask("answer", call=self.key, next=self.last["next"], **given)
            self.said, given = self.said + self.last["said"], {}
            if "listening" in self.last or not self.last["next"]:
                return self.said
