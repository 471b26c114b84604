"""What a kit service's read skill costs, against the same agent on the bare SDK:

python -m tests.benchmarks.kit
"""

import asyncio

import httpx

from tests.benchmarks.rig import Rig, Series, interleave, verdict, wait_for_agents
from tests.support.processes import TRUNKLINE, free_port
from trunkline.auth.claims import HopClaims
from trunkline.auth.principal import Principal
from trunkline.auth.tokens import Issuer


def kit_service(rig):
    """It is called directly, with a hop token such as the gateway would give it."""
    port, secret = free_port(), "the-echo-agents-secret"
    gateway = rig.gateway(f"http://127.0.0.1:{port}", secret=secret)
    env = {"TRUNKLINE_GATEWAY": gateway.url.rstrip("/"), "TRUNKLINE_SECRET": secret}
    command = [*TRUNKLINE, "serve", "tests.benchmarks.echo:agent", "--port", port]
    service = rig.start(command, port, env | {"TRUNKLINE_DATA": rig.folder / "echo"})
    wait_for_agents(gateway)
    with httpx.Client(base_url=gateway.url, trust_env=False, timeout=60) as http:
        form = {"grant_type": "client_credentials"}
        own = http.post("oauth/token", auth=("echo", secret), data=form).json()["access_token"]
        policy = http.get("api/policy", headers={"Authorization": f"Bearer {own}"}).json()
    user = Principal(subject="alice", roles=("customer",))
    claims = HopClaims(principal=user, skill="echo.say", root="root").to_claims()
    token = Issuer.open(gateway.folder).sign("echo", claims | {"policy": policy["revision"]}, 3600)
    service.headers = {"Authorization": f"Bearer {token}"}
    return service


async def main(rig):
    agents = {"kit": kit_service(rig), "bare SDK": rig.server("sdk", rig.folder / "tasks.db")}
    series = {
        (name, at_once): Series(server, server.probe(stream=True), 96, at_once)
        for at_once in (1, 16)
        for name, server in agents.items()
    }
    await interleave(series.values(), rounds=5)
    for at_once in 1, 16:
        kit, bare = (series[name, at_once].cpu_ms for name in agents)
        verdict(f"{at_once} at once, kit {kit:.2f} ms against SDK {bare:.2f} ms", kit / bare, 0.5)


if __name__ == "__main__":
    with Rig() as rig:
        asyncio.run(main(rig))
