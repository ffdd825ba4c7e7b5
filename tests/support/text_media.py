"""A `media` call with text in place of sound, so that the phone's rules run on the moved clock."""

from collections import deque

from ringback_local.demo.fakes.phone import Phone, SimulatedCall


class MarkingCall(SimulatedCall):
    """Returns each mark when the speech before it has had time to play, unless it is cleared."""

    def hear(self, *arguments, **options):
        return " ".join(super().hear(*arguments, **options).split())

    def _set_up(self, parameters):
        self._marks = deque()
        super()._set_up(parameters)

    def _receive(self, socket, seconds):
        self._return_marks()
        until_next = self._marks[0][0] - self._clock.time() if self._marks else seconds
        super()._receive(socket, min(seconds, until_next))
        self._return_marks()

    def _take(self, frame):
        if frame.get("type") == "mark":
            self._speak("")
            self._marks.append((self._speaking_until, frame["name"]))
        elif frame.get("type") == "clear":
            self._marks.clear()
        else:
            super()._take(frame)

    def _return_marks(self):
        while self.socket and self._marks and self._marks[0][0] <= self._clock.time():
            self.send(type="played", name=self._marks.popleft()[1])

    def _is_speaking(self):
        return super()._is_speaking() or bool(self.socket and self._marks)

    def _cut_in(self):
        super()._cut_in()
        self._marks.clear()


class MarkingPhone(Phone):
    def _new_call(self, form, status_url):
        return MarkingCall(self, form, status_url)
