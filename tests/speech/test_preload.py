"""What loading the models does to the process that they are loaded in."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import speech_models

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="the libraries are those of Linux's wheels"),
]

LOAD_AS_THE_SERVER_DOES = """
import ctypes, json, os, sys
import ringback_local.server.web
from ringback_local.speech.preload import Preloader
from ringback_runtime.settings.schema import Settings

print([name for name in os.environ if name.startswith(("OPENBLAS", "GOMP"))])
Preloader().warm(Settings(**json.loads(sys.argv[1]))).join()
from numpy._core import _multiarray_umath
print(ctypes.CDLL(_multiarray_umath.__file__).scipy_openblas_get_num_threads64_())
"""


def test_the_native_libraries_load_with_less_spinning_which_a_mere_import_does_not_set(tmp_path):
    settings = json.dumps(speech_models.SETTINGS | {"data_dir": str(tmp_path)})
    ran = subprocess.run(
        [sys.executable, "-c", LOAD_AS_THE_SERVER_DOES, settings],
        env={"HOME": str(tmp_path), "PATH": os.environ["PATH"], "OMP_DISPLAY_ENV": "verbose"},
        capture_output=True,
        text=True,
        check=True,
    )
    set_by_imports, numpys_threads = ran.stdout.splitlines()
    assert (set_by_imports, numpys_threads) == ("[]", "1")
    assert "GOMP_SPINCOUNT = '3000'" in ran.stderr
