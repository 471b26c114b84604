"""PostgreSQL as a company provides it: behind PgBouncer, with a role that can make no schema."""

import asyncio
import uuid
from contextlib import ExitStack

import psycopg
import pytest
import sqlalchemy as sa

from tests.conftest import new_postgres
from tests.support.processes import SEALING_KEY, Apart, command
from tests.support.servers import pgbouncer, program
from tests.support.shop import AGENTS, customer, rows, write_shop
from tests.support.waiting import PATIENCE
from trunkline import Invalid
from trunkline.concurrency import in_background
from trunkline.kit.journal import migrate_journal
from trunkline.kit.runs import MIGRATIONS
from trunkline.storage import Database, Location, notices
from trunkline.storage.move import move

SERVICES = {name: AGENTS[name] for name in ("orders", "policy", "billing")}
SCHEMAS = ["gateway_hops", "orders_store", "billing_store"]
SCHEMAS += [f"{name}_{kind}" for name in SERVICES for kind in ("tasks", "journal")]
REFUNDS = "SELECT cents FROM ledger WHERE approval_id IS NOT NULL"
POOLERS = {"default": {}, "ignoring options": {"ignore_startup_parameters": "options"}}
another_postgres = pytest.fixture(new_postgres, name="another_postgres")


@pytest.fixture
def provide(postgres, another_postgres):
    """Makes these schemas in a database, and gives the URL of their owner through PgBouncer."""
    role = f"role_{uuid.uuid4().hex}"

    def provide(url, schemas, **settings):
        with psycopg.connect(url) as admin:
            for schema in schemas:
                admin.execute(f'CREATE SCHEMA "{schema}" AUTHORIZATION {role}')
        own = sa.make_url(url).set(username=role, password="secret")
        return stack.enter_context(pgbouncer(own, **settings))

    def drop_role():
        for url in postgres, another_postgres:
            with psycopg.connect(url) as admin:
                admin.execute(f"DROP OWNED BY {role} CASCADE")
        with psycopg.connect(postgres) as admin:
            admin.execute(f"DROP ROLE {role}")

    with psycopg.connect(postgres) as admin:
        admin.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'secret'")
    with ExitStack() as stack:
        stack.callback(drop_role)
        yield provide


def schemas_with_tables(url):
    with psycopg.connect(url) as db:
        return {name for (name,) in db.execute("SELECT schemaname FROM pg_stat_user_tables")}


async def succeeds(*arguments, env):
    done = await command(*arguments, env=env)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize(
    "pooler", ["default", pytest.param("ignoring options", marks=pytest.mark.slow)]
)
async def test_a_fleet_refunds_and_is_looked_after(
    provide, postgres, another_postgres, pooler, tmp_path
):
    program("pg_dump")
    settings = POOLERS[pooler] | {"default_pool_size": 60}  # here one role serves four processes
    file, env = write_shop(tmp_path, [30])
    env["TRUNKLINE_DATABASE"] = provide(postgres, SCHEMAS, **settings)
    await succeeds("migrate", "gateway", env=env | {"TRUNKLINE_DATA": tmp_path / "job"})
    await succeeds("migrate", AGENTS["orders"], env=env | {"TRUNKLINE_DATA": tmp_path / "job"})
    agents = SERVICES | {"supervisor": AGENTS["supervisor"]}
    with Apart(tmp_path, file, agents, env, only=["gateway", *SERVICES]) as fleet:
        alice = customer(fleet, 30)
        task = await alice.send(f"cancel {alice.small}, no longer needed", skill="orders.cancel")
        assert (await alice.send("yes", task=task)).state == "COMPLETED"
        data = "--data", fleet.data
        assert "unbroken" in await succeeds("audit", "verify", *data, env=env)
        keys = {"TRUNKLINE_SEALING_KEY": SEALING_KEY}
        assert "needs no other" in await succeeds("reseal", "gateway", *data, env=env | keys)
        await succeeds("backup", tmp_path / "b.zip", *data, env=env)
    assert schemas_with_tables(postgres) == {*SCHEMAS} - {"policy_journal"}

    fleet.env["TRUNKLINE_DATABASE"] = provide(another_postgres, SCHEMAS, **settings)
    await succeeds("restore", tmp_path / "b.zip", "--data", tmp_path / "new", env=fleet.env)
    assert rows(fleet, "billing", "store", REFUNDS) == [(5340,)]


@pytest.mark.parametrize("pooler", POOLERS)
async def test_tables_go_in_their_schema_and_replicas_hear_each_other(
    provide, postgres, pooler, tmp_path
):
    url = provide(postgres, ["my-shop_tasks"], **POOLERS[pooler])
    heard, listening = asyncio.Queue(), asyncio.Event()
    async with (
        Database.open(Location("my-shop", tmp_path, url), "tasks", MIGRATIONS) as database,
        in_background(notices.listen(database.engine, "news", heard.put_nowait, listening.set)),
        asyncio.timeout(PATIENCE),
    ):
        await listening.wait()
        await database.run(notices.notify, "news", "hello")
        assert await heard.get() == "hello"
    assert schemas_with_tables(postgres) == {"my-shop_tasks"}


async def prepare(location):
    async with Database.open(location, "tasks", MIGRATIONS):
        migrate_journal(location)


async def test_a_move_names_the_schema_that_it_lacks_and_then_fills_them(
    provide, postgres, tmp_path
):
    await prepare(Location("shop", tmp_path))
    to = Location("shop", tmp_path, provide(postgres, ["shop_tasks"]))
    with pytest.raises(Invalid, match="run: CREATE SCHEMA shop_journal AUTHORIZATION role_"):
        await move(to, prepare)
    assert schemas_with_tables(postgres) == set()
    provide(postgres, ["shop_journal"])
    assert list(await move(to, prepare)) == ["journal", "tasks"]


async def test_a_pooler_in_transaction_mode_is_refused(provide, postgres, tmp_path):
    url = provide(postgres, ["shop_tasks"], mode="transaction")
    with pytest.raises(Invalid, match="pool_mode=session"):
        await prepare(Location("shop", tmp_path, url))
    assert schemas_with_tables(postgres) == set()
