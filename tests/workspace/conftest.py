import os
import sys
from pathlib import Path

import pytest

from tests.support.repo import Repo


@pytest.fixture
def bare(orchard, in_process):
    return Repo(orchard, in_process)


@pytest.fixture
def repo(bare):
    bare.output("init")
    return bare


@pytest.fixture
def python_tools(environment):
    """The project has pytest, coverage, ruff and mypy."""
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
