"""Where one run happens: its folders, its sandbox and its environment."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from glob import escape
from pathlib import Path
from tempfile import TemporaryDirectory

from ringback_local.agents.attachments import folder_in
from ringback_local.agents.environment import (
    MODEL_KEYS,
    ROUTES_TO_CREDENTIALS,
    bare_environment,
    writing_to,
)
from ringback_local.agents.strays import marking
from ringback_local.copies.view import View
from ringback_local.installation import Installation
from ringback_local.path_names import name_for
from ringback_local.sandbox.availability import sandbox_problem
from ringback_local.sandbox.ignoring import git_ignoring
from ringback_local.sandbox.walls import Sandbox, walls_around
from ringback_runtime.policy.places import Copy, Places
from ringback_runtime.settings.private_files import make_directory
from ringback_runtime.settings.schema import Project


@dataclass(frozen=True)
class Site:
    places: Places
    run_folder: Path
    sandbox: Sandbox | None
    environment: dict[str, str] = field(repr=False)
    view: View


@contextmanager
def site_in(installation: Installation, view: View, project: Project) -> Iterator[Site]:
    with ExitStack() as stack:
        folder = TemporaryDirectory(prefix="ringback-", ignore_cleanup_errors=True)
        run_folder = Path(stack.enter_context(folder)).resolve()
        (scratch := run_folder / "scratch").mkdir()
        attachments = f"{escape(str(folder_in(run_folder)))}/*"
        root = view.reach(Path("/")) if view.holder else None
        places = replace(
            installation.places(project.path),
            project=view.project,
            scratch=(scratch,),
            readable=(attachments,),
            copy=Copy(view.top, view.original, root, tuple(view.withheld)),
        )
        settings = installation.context().settings
        environment = bare_environment(installation.environment, settings, places)
        sandbox = None
        if sandbox_problem(environment["PATH"]) is None:
            hidden_variables = [*MODEL_KEYS, *ROUTES_TO_CREDENTIALS]
            sandbox = stack.enter_context(walls_around(places, scratch, hidden_variables))
            hidden = sandbox.hidden_in(places.project)
            environment |= git_ignoring(hidden, places.project, run_folder / "ignore", environment)
        environment |= stack.enter_context(marking(installation.data_dir))
        yield Site(places, run_folder, sandbox, writing_to(scratch) | environment, view)


def in_place(installation: Installation, folder: Path) -> View:
    """A folder as it is, for work that has no copy."""
    caches = make_directory(installation.data_dir / "caches" / name_for(folder))
    return View(project=folder, top=folder, original=folder, caches=caches)
