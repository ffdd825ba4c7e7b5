"""Imports Ringback once, and forks a copy of itself for each command that a test runs.

`forks.py` starts it, and sends it each command's arguments, environment, folder and streams.
A forked `serve` or `worker` gets a fork server of its own, as a child, for its agents' drivers.
"""

import atexit
import gc
import json
import os
import runpy
import signal
import socket
import sys
import threading
import traceback
import warnings
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path

# What is imported only once it is needed. A name that is missing here costs only time.
_FOR_LAMBDA = (
    "anthropic",
    "ringback_infra.functions.courier",
    "ringback_infra.functions.turns",
    "ringback_infra.functions.web",
    "twilio.rest.api",
)
_FOR_RINGBACK = (
    "anthropic",
    "boto3",
    "ringback_local.commands.doctor.checks",
    "ringback_local.commands.aws_deploy",
    "ringback_local.server.supervisor",
    "ringback_local.server.web",
    "ringback_local.server.aws_worker",
    "twilio.rest.api",
)
_AWS_SERVICES = ("apigatewaymanagementapi", "cloudformation", "dynamodb", "s3", "sqs", "ssm", "sts")
_CONSTANTS = "TESTS_CONSTANTS"  # See `Live.shorten`.
_DRIVERS = ("acp", "builtin", "claude", "codex")


def _load(kind):
    for name in {"lambda": _FOR_LAMBDA, "ringback": _FOR_RINGBACK}[kind]:
        import_module(name)
    if kind == "ringback":
        import_module("ringback_local.commands.command_line").collection()
        for agent in _DRIVERS:
            import_module(f"ringback_local.agents.{agent}.driver")
        sys.path.append(str(Path(__file__).parents[2]))
        import_module("tests.support.forks")
        sys.path.pop()
    import_module("ringback_handlers.routes").import_handlers()
    _build_models(import_module("pydantic").BaseModel)
    _read_aws_descriptions()
    import_module("phonenumbers").parse("+12025550100")
    gc.freeze()  # Or each fork's first collection would copy all of memory.


def _build_models(base):
    """Builds the validators of Ringback's models, which are otherwise built at their first use."""
    for model in base.__subclasses__():
        if model.__module__.startswith("ringback_"):
            model.model_rebuild(raise_errors=False)
        _build_models(model)


def _read_aws_descriptions():
    """Has botocore read each service's description now, and not again in each fork."""
    sessions = import_module("botocore.session")
    sessions.create_loader = cache(sessions.create_loader)
    session = sessions.Session()
    for name in set(_AWS_SERVICES).intersection(session.get_available_services()):
        session.create_client(name, "us-east-1", aws_access_key_id="x", aws_secret_access_key="x")


def _take_requests(line):
    """Forks for each request, until the tests end. A request is a socket of its own."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel reaps them.
    while descriptors := socket.recv_fds(line, 1, 4)[1]:
        if os.fork() == 0:
            try:
                line.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                _run_and_report(*descriptors)
            finally:
                os._exit(0)
        for each in descriptors:
            os.close(each)


def _run_and_report(channel, *streams):
    """Runs one command in a child, and writes the child's id and then its exit status."""
    with open(channel, closefd=False) as reading:
        request = json.loads(reading.readline())
    if (child := os.fork()) == 0:
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        os.chdir(request["folder"])
        if request["has_own_session"]:
            os.setsid()
        _become(request["command"], request["environment"])
    for stream in streams:
        os.close(stream)
    os.write(channel, b"%d\n" % child)
    os.write(channel, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def _become(command, environment):
    """Does in a forked process what `python -m` would in a new one, and never returns."""
    status = 1
    try:
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))
        environment = dict(environment)  # It may be `os.environ`.
        os.environ.clear()
        os.environ.update(environment)
        sys.argv = list(command)
        sys.stdin, sys.stdout = open(0, closefd=False), open(1, "w", closefd=False)  # noqa: SIM115
        for name, value in json.loads(os.environ.pop(_CONSTANTS, "{}")).items():
            module, _, constant = name.rpartition(".")
            setattr(import_module(module), constant, value)
        if command[1:] in (["serve"], ["worker"]):
            _fork_drivers_from_now_on()
        gc.enable()
        warnings.filterwarnings("ignore", ".* found in sys.modules", RuntimeWarning, "runpy")
        status = _status_of(command[0])
        for thread in threading.enumerate():
            if not thread.daemon and thread is not threading.current_thread():
                thread.join()
        atexit._run_exitfuncs()
        with suppress(OSError):
            sys.stdout.flush()
    finally:
        os._exit(status)


def _fork_drivers_from_now_on():
    """Starts a fork server below this process, which will soon have too many threads to fork."""
    forks = sys.modules["tests.support.forks"]
    if os.environ.pop(forks.NEW_DRIVERS, None):
        return
    ours, theirs = socket.socketpair()
    if os.fork() == 0:
        try:
            os.setsid()
            ours.close()
            _take_requests(theirs)
        finally:
            os._exit(0)
    theirs.close()
    import_module("ringback_local.agents.process").start_module = partial(forks.fork_module, ours)


def _status_of(module):
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    except SystemExit as ending:
        if isinstance(ending.code, int | None):
            return ending.code or 0
        print(ending.code, file=sys.stderr)
        return 1
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


if __name__ == "__main__":
    _load(sys.argv[1])
    _take_requests(socket.socket(fileno=int(sys.argv[2])))
