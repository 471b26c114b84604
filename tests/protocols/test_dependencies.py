"""All that we import is declared, and each dependency whose internals we use is pinned.

Each use of an internal has a test. Those that are not here are `test_serving.py`, for uvicorn's
parser, `test_mounts.py`, for the errors that the MCP SDK makes up, and `tests/shared/models`.
"""

import ast
import json
import sys
import tomllib
from importlib.metadata import packages_distributions, version

import pytest
import sqlalchemy as sa
import uvicorn
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support.processes import ROOT
from trunkline.storage.prepared import Prepared
from trunkline_protocols.a2a.client import Remote, http_client
from trunkline_protocols.a2a.parts import user_message
from trunkline_protocols.errors import NotFound

FILE = tomllib.loads((ROOT / "pyproject.toml").read_text())
EXTRAS = FILE["project"]["optional-dependencies"]
DECLARED = [
    Requirement(line)
    for lines in (FILE["project"]["dependencies"], *(EXTRAS[e] for e in EXTRAS if e != "dev"))
    for line in lines
]
PACKAGES = FILE["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
INTERNALS_USED = [
    "a2a-sdk",
    "genai-prices",
    "httpx-aiohttp",
    "mcp",
    "pydantic-ai-slim",
    "sqlalchemy",
    "uvicorn",
]


def imported():
    for package in PACKAGES:
        for path in (ROOT / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Import):
                    yield from (alias.name for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    yield node.module


def test_everything_that_is_imported_is_declared():
    declared = {canonicalize_name(each.name) for each in DECLARED}
    providers = packages_distributions()
    undeclared = {
        package
        for package in {name.partition(".")[0] for name in imported()} - sys.stdlib_module_names
        if package not in {path.rpartition("/")[2] for path in PACKAGES}
        and declared.isdisjoint(map(canonicalize_name, providers.get(package, [package])))
    }
    assert undeclared == {"pytest", "fasta2a"}  # only their own users load our modules for them


@pytest.mark.parametrize("name", INTERNALS_USED)
def test_a_dependency_whose_internals_we_use_is_held_to_the_minor_version_tested(name):
    allowed = next(each.specifier for each in DECLARED if each.name == name)
    tested = Version(version(name))
    assert tested in allowed
    assert f"{tested.major}.{tested.minor + 1}" not in allowed
    assert f"{tested.major}.{tested.minor - 1}.99" not in allowed


async def test_the_fast_transport_shares_httpxs_pool_and_reads_with_the_sdks_parsers():
    ports = []

    async def agent(request):
        await request.read()
        ports.append(request.transport.get_extra_info("peername")[1])
        reply = {"jsonrpc": "2.0", "id": "1", "error": {"code": -32001, "message": "no such task"}}
        return web.Response(text=f"data: {json.dumps(reply)}\n\n", content_type="text/event-stream")

    async with RawTestServer(agent, host="127.0.0.1") as server, http_client() as http:
        url, session = str(server.make_url("/")), http.session
        await http.get(url)
        with pytest.raises(NotFound, match="no such task"):
            await Remote.gateway(http, url).settle(user_message("hello"), {})
    assert ports[0] == ports[1]
    assert session.closed


def test_uvicorn_takes_signals_in_the_method_that_we_override():
    assert "capture_signals" in vars(uvicorn.Server)


def test_a_prepared_statement_fails_as_sqlalchemys_own_would():
    table = sa.Table("things", sa.MetaData(), sa.Column("id", sa.Integer, primary_key=True))
    insert, engine = Prepared(table.insert()), sa.create_engine("sqlite://")
    with engine.connect() as db:
        table.create(db)
        insert(db, id=1)
        assert Prepared(table.select())(db) == [(1,)]
        with pytest.raises(sa.exc.IntegrityError):
            insert(db, id=1)
        db.connection.driver_connection.close()
        with pytest.raises(sa.exc.DBAPIError) as lost:
            insert(db, id=2)
        assert lost.value.connection_invalidated and db.invalidated
    engine.dispose()
