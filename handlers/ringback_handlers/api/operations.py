"""Lists the API's operations, for both routing and description. None can answer an approval."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus

from ringback_handlers.api import task_events, tasks
from ringback_handlers.api.exchange import Exchange
from ringback_handlers.api.models import Event, NewFollowup, NewTask, Paging, Resuming, TaskPage
from ringback_handlers.events import HttpReply
from ringback_runtime.actions.action import Arguments
from ringback_runtime.tasks.public_json import Published, TaskDetail


@dataclass(frozen=True)
class Operation:
    """One API route, with its function and the models that it takes and gives.

    The function's name and docstring are the operation's name and summary in OpenAPI.
    """

    method: str
    path: str
    run: Callable[[Exchange], HttpReply]
    gives: type[Published] = TaskDetail
    status: HTTPStatus = HTTPStatus.OK
    body: type[Arguments] | None = None
    query: type[Arguments] | None = None

    def match(self, path: str) -> re.Match[str] | None:
        """Matches a request's path against this route, capturing any task number as `id`."""
        return re.fullmatch(self.path.format(id="(?P<id>[0-9]{1,12})") + "/?", path)


OPERATIONS = (
    Operation("POST", "/v1/tasks", tasks.start_task, body=NewTask, status=HTTPStatus.CREATED),
    Operation("GET", "/v1/tasks", tasks.list_tasks, TaskPage, query=Paging),
    Operation("GET", "/v1/tasks/{id}", tasks.get_task),
    Operation("POST", "/v1/tasks/{id}/followups", tasks.follow_up, body=NewFollowup),
    Operation("POST", "/v1/tasks/{id}/cancel", tasks.cancel_task),
    Operation("GET", "/v1/tasks/{id}/events", task_events.read_events, Event, query=Resuming),
)
