"""Feeds a task's transcript as a driver would, and follows it as the page's script does."""

from ringback_local.agents.protocol import CallBegan, CallEnded
from ringback_local.worker.transcriber import Transcriber
from ringback_runtime.tasks.transcript import Transcript, page_of


def call(key, subject, output="", state="done", tool="Run", **more):
    began = CallBegan(id=key, tool=tool, subject=subject, **more)
    return began, CallEnded(id=key, state=state, output=output)


class Driver:
    """Each batch of reports is stored before the next is sent."""

    def __init__(self, installation, claim):
        self.transcriber = Transcriber(installation, claim)

    def report(self, *reports):
        for each in reports:
            self.transcriber.note(each)
        self.await_stored()

    def end(self):
        self.transcriber.note_end()
        self.await_stored()

    def await_stored(self):
        while self.transcriber.is_storing:
            self.transcriber.await_stored()


def stored_entries(installation, key=1):
    """The latest form of each, in order."""
    view = installation.context().read()
    if not (latest := view.get(Transcript, str(key))):
        return []
    pages = (page_of(view, latest, n) for n in range(latest.first_kept, latest.number + 1))
    entries = {each.id: each for page in pages for each in page.entries}
    return sorted(entries.values(), key=lambda each: each.at)


class Reader:
    def __init__(self, browser, task=1):
        self.browser, self.task, self.last = browser, task, {"seen": None}
        self.look()

    def look(self):
        self.last = self.browser.ask("transcript", task=self.task, seen=self.last["seen"])
        if self.last.get("is_afresh"):
            self.entries, self.messages = {}, []
        self.messages += self.last["messages"]
        return self._take(self.last)

    def earlier(self):
        before = self.start["before"]
        return self._take(self.browser.ask("transcript-earlier", task=self.task, before=before))

    def _take(self, reply):
        self.start = reply.get("start") or self.start
        for each in reply["entries"]:
            if each["revision"] >= self.entries.get(each["id"], each)["revision"]:
                self.entries[each["id"]] = each
        return self

    def output(self, subject):
        [entry] = (each for each in self.entries.values() if each["subject"] == subject)
        wanted = {"task": self.task, "page": entry["page"], "id": entry["id"]}
        return self.browser.ask("transcript-output", **wanted)["text"]

    @property
    def lines(self):
        shown = (e for e in self.entries.values() if e["at"] > self.start["follows"])
        return [_line(e) for e in sorted([*self.messages, *shown], key=lambda each: each["at"])]


def _line(shown):
    match shown.get("kind"):
        case None:
            return f"{shown['sender']}> {shown['text']}"
        case "words" | "remark":
            return "".join(each["text"] for each in shown["spans"])
        case "call" | "step":
            return f"{shown['tool']} {shown['subject']}: {shown['state']}"
    return "(gap)"
