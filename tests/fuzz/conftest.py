import pytest

from tests.fuzz.rig import Rig


@pytest.fixture(scope="package")
def rig(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("fuzz")) as made:
        yield made
