import os
import resource
from contextlib import ExitStack, closing

from ringback_local.machine.wakeups import Wakeups
from ringback_local.server.sockets import LocalHost
from ringback_runtime.store.records import Topic
from tests.support.page import Browser


def test_a_process_with_over_a_thousand_open_files_is_still_woken(relay):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    wakeups = Wakeups(relay.installation.data_dir)
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        for _ in range(1024):
            stack.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        waiter = stack.enter_context(closing(wakeups.listen(Topic.CALLS)))
        assert not waiter.wait(0)
        wakeups.wake(Topic.CALLS)
        assert waiter.wait(5)


def test_a_long_poll_is_woken_by_a_line_a_task_or_a_request(relay):
    browser, run = Browser(relay).sign_in(), relay.installation.wakeups.directory
    with LocalHost(relay.installation).watch() as sleep:
        assert not sleep(0)
        browser.say("fix the plums")
        assert (sleep(0), sleep(0)) == (True, False)
        relay.sleep(5)
        sleep(0)
        claim = relay.claim("1")
        assert (sleep(0), sleep(0)) == (True, False)
        relay.ask(claim)
        assert sleep(0)
    assert not list(run.glob("news.*"))
