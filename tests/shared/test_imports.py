"""What a process does not use, it does not import."""

import asyncio
import subprocess
import sys

from tests.support.bare import Bare
from tests.support.processes import environment, free_port, is_ready
from tests.support.waiting import eventually

NEVER = "dbos fastapi mcp numpy onnxruntime openai psycopg trunkline_gateway"
NOT_FOR_A_CLIENT = f"{NEVER} alembic cedarpy filelock sqlalchemy trunkline.kit uvicorn"


def command(*arguments):
    return [sys.executable, "-X", "importtime", "-m", "trunkline", *map(str, arguments)]


def among(names, log):
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "trunkline.cli" in imported
    return imported & set(names.split())


def test_help_imports_no_sdk():
    ran = subprocess.run(command("--help"), capture_output=True, text=True, check=True)
    sdks = "a2a aiohttp cryptography google.protobuf httpx jwt opentelemetry starlette yaml"
    assert among(f"{NOT_FOR_A_CLIENT} {sdks}", ran.stderr) == set()


async def test_ask_imports_no_server(lab):
    await lab.start(Bare("echo"))
    given = "--gateway", lab.url, "--token", lab.client().token, "--to", "echo.run"
    ran = await asyncio.to_thread(
        subprocess.run, command("ask", *given, "hi"), capture_output=True, text=True, check=True
    )
    assert among(f"{NOT_FOR_A_CLIENT} a2a.server.routes.common rich", ran.stderr) == set()


async def test_a_service_with_one_read_skill_imports_only_what_serves_it(tmp_path):
    env = {"TRUNKLINE_GATEWAY": f"http://127.0.0.1:{free_port()}", "TRUNKLINE_SECRET": "s" * 32}
    serve = command("serve", "tests.benchmarks.echo:agent", "--port", port := free_port())
    with (
        (log := tmp_path / "log").open("w") as output,
        subprocess.Popen(serve, cwd=tmp_path, env=environment(env), stderr=output) as service,  # noqa: ASYNC220
    ):
        try:
            await eventually(lambda: is_ready(f"http://127.0.0.1:{port}", "healthz"))
        finally:
            service.terminate()
    unused = "a2a.client.client a2a.server.tasks babel grpc httpx2 pydantic_ai rich sqlalchemy.orm"
    assert among(f"{NEVER} {unused}", log.read_text()) == set()


def test_a_deferred_package_of_the_sdk_is_whole_for_other_code():
    program = """if True:
        import trunkline_protocols.a2a.server, a2a.client
        from a2a.server.request_handlers import DefaultRequestHandler
        from a2a.server.routes import *
        assert a2a.client.ClientFactory and add_a2a_routes_to_fastapi
        assert not hasattr(a2a.client, "no_such_name")
    """
    subprocess.run([sys.executable, "-c", program], check=True)
