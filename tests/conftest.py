import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from harness.build.adapters import AdapterBuild
from harness.build.toolchains import BuildError
from harness.drivers.catalogue import drivers
from harness.engines.install import set_up
from harness.workspace import Workspace
from tests.support import ROOT, Place

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--real", action="store_true", help="also run the tests on real engines and drivers")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("real") and not config.getoption("--real"):
            item.add_marker(pytest.mark.skip(reason="needs real engines: pass --real"))


@pytest.fixture
def place():
    # Not tmp_path, which is too long to hold Chrome's sockets.
    root = Path(tempfile.mkdtemp(prefix="hb é "))
    yield Place(root.resolve())
    shutil.rmtree(root)


@pytest.fixture(scope="session")
def checkout():
    """The checkout as a workspace, with Chrome and Lightpanda set up. Real tests share what it has built."""
    workspace = Workspace(ROOT)
    assert {"chrome", "chromedriver", "lightpanda"} <= set_up(workspace, "default").engines.keys()
    return workspace


@pytest.fixture
def real(place, checkout):
    (place.root / "build_artifacts").symlink_to(checkout.artifacts)
    return place


@pytest.fixture(params=sorted(drivers()))
def driver(request, checkout):
    build = AdapterBuild(checkout, drivers()[request.param])
    try:
        build.obtain(retry=True)
    except BuildError as error:
        if build.skipped or request.param == "ferrum":
            pytest.skip(f"{request.param} cannot be installed here: {error}")
        raise
    return build.driver
