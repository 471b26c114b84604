import gc
import os
import uuid

os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")

import psycopg
import pytest
import sqlalchemy as sa

from tests.support.lab import Lab
from tests.support.processes import Up, ports
from tests.support.slow import SLOW, THOROUGH
from trunkline.server.serving import set_log_level
from trunkline.storage import Location

gc.set_threshold(100_000)  # as the `trunkline` command has it


def pytest_addoption(parser):
    parser.addoption("--long-faults", action="store_true", help="1,000 changes and 100 kills")
    parser.addoption("--record-public", action="store_true", help="add to tests/public's records")
    parser.addoption("--fault-seed", default="1", help="for the fault run")


def pytest_itemcollected(item):
    in_a_hurry = not os.environ.get("TRUNKLINE_TEST_EVERYTHING")
    if SLOW.search(item.nodeid) or (in_a_hurry and THOROUGH.search(item.nodeid)):
        item.add_marker("slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything that the tests need, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("TRUNKLINE_TEST_EVERYTHING"):
        report.outcome, report.longrepr = "failed", f"may not be skipped here: {report.longrepr}"
    return report


@pytest.fixture(scope="module", autouse=True)
def _free_the_ports():
    """Each takes a file descriptor, and many systems allow 1,024."""
    yield
    ports.close()


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


def new_postgres():
    """The URL of a new, empty PostgreSQL database."""
    server = os.environ.get("TRUNKLINE_TEST_POSTGRES")
    if not server:
        pytest.skip("needs PostgreSQL: set TRUNKLINE_TEST_POSTGRES to a server's URL")
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        yield sa.make_url(server).set(database=name).render_as_string(hide_password=False)
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


postgres = pytest.fixture(new_postgres, name="postgres")
module_postgres = pytest.fixture(new_postgres, name="module_postgres", scope="module")


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """Somewhere for a service's databases, once on each kind."""
    url = request.getfixturevalue("postgres") if request.param == "postgres" else ""
    return Location("service", tmp_path, url)


@pytest.fixture
def debug_log(caplog):
    """All that TRUNKLINE_LOG=debug would show."""
    set_log_level("DEBUG")
    yield caplog
    set_log_level("WARNING")


@pytest.fixture(scope="session")
async def one_loop():
    """Keeps the event loop open: gRPC's thread can report to it after a test has ended."""
    yield


@pytest.fixture
async def lab(tmp_path, one_loop):
    lab = Lab(tmp_path)
    yield lab
    await lab.down()


@pytest.fixture
async def each_lab(lab, location):
    """The lab, once on each kind of database."""
    lab.database = location.url
    yield lab
    await lab.down()


@pytest.fixture(scope="session")
def retail(tmp_path_factory):
    """The retail fleet on its sample shop, for tests that change nothing in it."""
    with Up(tmp_path_factory.mktemp("retail")) as fleet:
        yield fleet
