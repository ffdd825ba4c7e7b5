"""Lambda, when its processes die: the event fails, and the next gets a new process."""

import json
import threading
from types import SimpleNamespace

from tests.chaos.clock import STARTUP
from tests.support.aws.functions import Functions, Instance
from tests.support.aws.gateway import Gateway


class FunctionDied(ConnectionError):
    pass


class MortalFunctions(Functions):
    def __init__(self, account, code, log, clock):
        self.clock = clock
        self.waiting = {}
        """For each topic, the wake-up that waits for a process."""
        shifted = SimpleNamespace(task=code.task, runtime=f"{code.runtime}:{STARTUP}")
        super().__init__(account, shifted, log)

    def invoke(self, name, event):
        """Lambda would add processes. With so few, wake-ups that wait together count as one."""
        topic = self._topic_due(event)
        if topic and self.waiting.setdefault(topic, event) is not event:
            return {"batchItemFailures": []}
        return super().invoke(name, event)

    def note_begun(self, event):
        for topic, waiting in list(self.waiting.items()):
            if waiting is event:
                del self.waiting[topic]

    def _topic_due(self, event):
        if "Records" not in event:
            return event.get("source")  # The sweep.
        message = json.loads(event["Records"][0]["body"])
        return message.get("topic") if message.get("at", 0) <= self.clock.time() + 1 else None

    def _start(self, name):
        self.instances.append((name, _Slot(self, name)))
        return self.instances[-1][1]


class _Slot:
    def __init__(self, functions, name):
        self.functions, self.name = functions, name
        self.instance = None
        self.is_busy = self._is_closed = False
        self._starting = threading.Lock()

    def invoke(self, event):
        self.functions.note_begun(event)
        with self._starting:
            if self._is_closed:
                raise FunctionDied(self.name)
            if self.instance is None:
                self.instance = self._new_instance()
        self.is_busy = True
        try:
            return self.instance.invoke(event)
        except AssertionError:
            self.instance.close()
            self.instance = None
            raise FunctionDied(self.name) from None
        finally:
            self.is_busy = False

    def close(self):
        with self._starting:
            self._is_closed = True
            if instance := self.instance:
                instance.process.kill()

    def _new_instance(self):
        functions = self.functions
        properties = functions.account.template.resources[self.name]["Properties"]
        environment = functions.account.environment_for(properties["Role"])
        environment |= functions.clock.variables | {"CHAOS_HANDLER": properties["Handler"]}
        shifted = properties | {"Handler": "shifted_function.handle"}
        with functions.log.open("ab") as log:
            instance = Instance(functions.code, shifted, environment, log)

        def report_death():
            instance.process.wait()
            instance.results.put(("killed", None))

        threading.Thread(target=report_death, daemon=True).start()
        return instance


class ShiftedGateway(Gateway):
    def __init__(self, account, functions, moments):
        super().__init__(account, functions)
        self._moments = moments

    def manage(self, exchange):
        if b"Task " in exchange.body and self._moments.hold("a result on a call"):
            raise ConnectionResetError  # As if the request had never left.
        super().manage(exchange)

    def invoke(self, event):
        if "requestTimeEpoch" in (about := event["requestContext"]):
            about["requestTimeEpoch"] += int(self.functions.clock.offset * 1000)
        return super().invoke(event)
