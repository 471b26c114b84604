"""Nobody is trusted for being inside. Each row names the layer that must refuse, and why.

A row for the gateway also checks that no service was reached. A row for a service or for its
tools goes straight to that port, with whatever tokens the gateway's own key can sign.
"""

import asyncio
import json
import re
from dataclasses import dataclass
from functools import partial

import httpx2
import jwt
import pytest
from mcp import Client as McpClient
from mcp.client.streamable_http import streamable_http_client

from tests.support.client import http
from tests.support.processes import Apart
from tests.support.shop import AGENTS, rows, write_shop
from trunkline import Effect, Principal
from trunkline.auth.claims import GATEWAY_AUDIENCE, GRANT_AUDIENCE, GrantClaims, HopClaims
from trunkline.auth.tokens import Issuer
from trunkline_protocols.a2a.parts import new_id
from trunkline_protocols.extension import Terms

ORDER, BOBS = "#W1000001", "#W2000001"
REFUND = {"order_id": ORDER, "payment_method_id": "credit_card_1001", "amount": "10.00"}
OVERFLOWS = """@id("overflows") forbid (principal, action == Action::"orders.profile", resource)
when { 9223372036854775807 + 1 > 0 };"""


class World:
    """The fleet, with tasks of alice's in each state for others to try to misuse."""

    def __init__(self, fleet, tools_url):
        self.fleet, self.tools_url = fleet, tools_url
        self.stranger = Issuer.open(fleet.folder / "stranger")

    async def prepare(self):
        alice = self.fleet.client("alice")
        cancel = {"order_id": ORDER, "reason": "no longer needed"}
        self.tasks = {
            "writing": await alice.send(data=cancel, skill="orders.cancel", context="hers"),
            "reading": await alice.send("where is it?", skill="orders.status"),
            "finished": await alice.send(data=cancel | {"order_id": BOBS}, skill="orders.cancel"),
            "policy's": await alice.send("hello", skill="policy.answer"),
            "supervisor's": await alice.send("", skill="supervisor.assist"),
        }
        states = [task.state for task in self.tasks.values()]
        assert states == ["INPUT_REQUIRED"] * 2 + ["REJECTED"] + ["INPUT_REQUIRED"] * 2
        self.root = self.tasks["writing"].id
        self.handles = {name: self._hop("handle", task) for name, task in self.tasks.items()}
        self.upstream = json.loads(self._hop("upstream_id", self.tasks["writing"]))
        return self

    def _hop(self, column, task):
        query = f"SELECT {column} FROM hops WHERE id = :id"
        return rows(self.fleet, "gateway", "hops", query, {"id": task.id})[0][0]

    def data(self):
        tables = {"orders": ["orders", "profiles"], "billing": ["ledger", "methods"]}
        found = [(s, t) for s, names in tables.items() for t in names]
        return [rows(self.fleet, s, "store", f"SELECT * FROM {t}") for s, t in found]

    def deliveries(self):
        return [
            rows(self.fleet, s, "tasks", "SELECT * FROM receipts") for s in ("orders", "billing")
        ]

    def hop_token(self, skill, user="alice", via=(), audience=None, seconds=60, issuer=None):
        principal = Principal(subject=user, roles=("customer",), chain=via)
        claims = HopClaims(principal=principal, skill=skill, root=self.root).to_claims()
        return (issuer or self.fleet.issuer).sign(
            audience or skill.partition(".")[0], claims, seconds
        )

    def user_token(self, audience=GATEWAY_AUDIENCE, seconds=60, issuer=None):
        claims = {"sub": "alice", "kind": "user", "roles": ["customer"]}
        return (issuer or self.fleet.issuer).sign(audience, claims, seconds)

    def grant(self, effect=REFUND, shown=None, issuer=None, task="writing", **changes):
        """As the gateway would sign it. `shown` is an effect put in place of the approved one."""

        def terms(input):
            return Terms(
                action="orders.cancel", effects=[Effect(skill="billing.refund", input=input)]
            )

        claims = GrantClaims(
            sub="user:alice",
            jti="an-approval",
            root=self.tasks[task].id,
            holder="orders",
            digest=terms(effect).digest,
            deciders={"owner": "alice"},
        )
        token = (issuer or self.fleet.issuer).sign(
            GRANT_AUDIENCE, claims.model_dump() | changes, None
        )
        return {"token": token, "terms": terms(shown or effect).model_dump(mode="json")}


def unsigned(token):
    claims = jwt.decode(token, options={"verify_signature": False})
    return jwt.encode(
        claims, None, "none", headers={"kid": jwt.get_unverified_header(token)["kid"]}
    )


def wrongly_signed(token, other):
    """With the right key's id, and another key's signature."""
    return f"{token.rpartition('.')[0]}.{other.rpartition('.')[2]}"


async def rpc(url, token, method="SendMessage", params=None, headers=None):
    """The status and the words that came back."""
    async with http(url, token, {"A2A-Version": "1.0"} | (headers or {})) as client:
        reply = await client.post(
            "/", json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        )
    return f"{reply.status_code} {reply.text}"


def saying(skill, data=None, text="", metadata=None, tenant="", **fields):
    parts = [{"data": data}] if data else [{"text": text or "hello"}]
    said = {"messageId": new_id(), "role": "ROLE_USER", "parts": parts}
    named = {"skillId": skill} if skill else {}
    return {"tenant": tenant, "message": said | {"metadata": named | (metadata or {})} | fields}


STATUS = partial(saying, "orders.status", {"order_id": ORDER})


def gateway(w, token, *call, **options):
    return rpc(w.fleet.url, token, *call, **options)


def orders(w, token, *call, **options):
    return rpc(w.fleet.urls["orders"], token, *call, **options)


def refund_as(w, agent, parent=None, grant=None):
    headers = {"Trunkline-Parent": w.handles.get(parent, parent)} if parent else None
    params = saying("billing.refund", REFUND, metadata={"grant": grant} if grant else None)
    return gateway(w, w.fleet.agent_token(agent), params=params, headers=headers)


def refund_at_billing(w, via=("orders",), grant=None, **token):
    params = saying("billing.refund", REFUND, metadata={"grant": grant} if grant else None)
    return rpc(
        w.fleet.urls["billing"], w.hop_token("billing.refund", via=via, **token), params=params
    )


async def at_tools_port(w, token):
    async with http(w.tools_url, token) as client:
        reply = await client.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    return f"{reply.status_code} {reply.text}"


async def tool(w, name, arguments, user=None, effect="read"):
    envelope = {"principal": {"subject": user}, "effect": effect, "key": "k"} if user else None
    headers = {"Authorization": f"Bearer {w.fleet.secret('orders')}"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False) as connection,
        McpClient(streamable_http_client(f"{w.tools_url}/mcp", http_client=connection)) as client,
    ):
        result = await client.call_tool(name, arguments, meta={"trunkline/call": envelope})
    return result.content[0].text


@dataclass
class Row:
    layer: str
    what: str
    attempt: object
    refusal: str
    delivered: bool = False
    """The gateway is to deliver it, under the true identity, for the service to answer."""


ALICE_SAYS = {"X-User": "alice", "X-Forwarded-User": "alice", "Trunkline-User": "user:alice"}
AS_ALICE = {"sub": "alice", "user": "alice", "principal": {"subject": "alice"}}
NOT_FOUND = f"order {ORDER} was not found"
CANCEL = f"cancel {ORDER}, I ordered it by mistake"
RESERVE = {"order_id": ORDER, "version": 1}

# fmt: off
TABLE = [
    Row("gateway", "no token", lambda w: gateway(w, None, params=STATUS()), "401.*no token"),
    Row("gateway", "another scheme", lambda w: gateway(w, None, params=STATUS(), headers={"Authorization": f"Basic {w.user_token()}"}), "401.*no token"),
    Row("gateway", "another audience", lambda w: gateway(w, w.hop_token("orders.status"), params=STATUS()), "401.*Audience"),
    Row("gateway", "a grant as a token", lambda w: gateway(w, w.grant()["token"], params=STATUS()), "401"),
    Row("gateway", "expired", lambda w: gateway(w, w.user_token(seconds=-1), params=STATUS()), "401.*expired"),
    Row("gateway", "never expiring", lambda w: gateway(w, w.user_token(seconds=None), params=STATUS()), "401.*exp"),
    Row("gateway", "unsigned", lambda w: gateway(w, unsigned(w.user_token()), params=STATUS()), "401.*alg"),
    Row("gateway", "an unknown key", lambda w: gateway(w, w.user_token(issuer=w.stranger), params=STATUS()), "401.*not signed by"),
    Row("gateway", "wrongly signed", lambda w: gateway(w, wrongly_signed(w.user_token(), w.fleet.token("bob")), params=STATUS()), "401.*Signature"),
    Row("gateway", "identity in a header", lambda w: gateway(w, w.fleet.token("bob"), params=STATUS(), headers=ALICE_SAYS), NOT_FOUND, True),
    Row("gateway", "identity in metadata", lambda w: gateway(w, w.fleet.token("bob"), params=STATUS(metadata=AS_ALICE)), NOT_FOUND, True),
    Row("gateway", "identity in tenant", lambda w: gateway(w, w.fleet.token("bob"), params=STATUS(tenant="alice")), NOT_FOUND, True),
    Row("gateway", "a user with an agent's parent", lambda w: gateway(w, w.fleet.token("orders"), params=STATUS(), headers={"Trunkline-Parent": w.handles["writing"]}), "403.*not a handle"),
    Row("gateway", "getting another's task", lambda w: gateway(w, w.fleet.token("bob"), "GetTask", {"id": w.root}), "-32001.*not found"),
    Row("gateway", "cancelling another's task", lambda w: gateway(w, w.fleet.token("bob"), "CancelTask", {"id": w.root}), "-32001.*not found"),
    Row("gateway", "following another's task", lambda w: gateway(w, w.fleet.token("bob"), "SubscribeToTask", {"id": w.root}), "-32001.*not found"),
    Row("gateway", "answering another's task", lambda w: gateway(w, w.fleet.token("bob"), params=saying(None, text="yes", taskId=w.root)), "-32001.*not found"),
    Row("gateway", "answering in another's context", lambda w: gateway(w, w.fleet.token("bob"), params=saying(None, text="yes", contextId="hers")), '"stage":"small_talk"'),
    Row("gateway", "listing another's context", lambda w: gateway(w, w.fleet.token("carol"), "ListTasks", {"contextId": "hers"}), '"totalSize":0'),
    Row("gateway", "an agent getting its user's task", lambda w: gateway(w, w.fleet.agent_token("orders"), "GetTask", {"id": w.tasks["reading"].id}, headers={"Trunkline-Parent": w.handles["writing"]}), "-32001.*not found"),
    Row("gateway", "a forbid that fails", lambda w: gateway(w, w.user_token(), params=saying("orders.profile")), "could not be evaluated"),
    Row("gateway", "a customer refunding", lambda w: gateway(w, w.user_token(), params=saying("billing.refund", REFUND)), "no rule permits"),
    Row("gateway", "policy refunding", lambda w: refund_as(w, "policy", "policy's", w.grant(task="policy's", holder="policy")), "only reads"),
    Row("gateway", "policy refunding as itself", lambda w: refund_as(w, "policy"), "no rule permits"),
    Row("gateway", "the supervisor refunding", lambda w: refund_as(w, "supervisor", "supervisor's", w.grant(task="supervisor's", holder="supervisor")), "no rule permits"),
    Row("gateway", "orders with no parent", lambda w: refund_as(w, "orders", None, w.grant()), "another user, task or agent"),
    Row("gateway", "orders with another agent's parent", lambda w: refund_as(w, "orders", "supervisor's", w.grant(task="supervisor's")), "403.*not a handle"),
    Row("gateway", "orders with a guessed parent", lambda w: refund_as(w, "orders", f"{w.root}.guess", w.grant()), "403.*not a handle"),
    Row("gateway", "orders with a finished parent", lambda w: refund_as(w, "orders", "finished", w.grant(task="finished")), "403.*has ended"),
    Row("gateway", "orders with a read-only parent", lambda w: refund_as(w, "orders", "reading", w.grant(task="reading")), "only reads"),
    Row("gateway", "orders with no grant", lambda w: refund_as(w, "orders", "writing"), "no rule permits"),

    Row("service", "no token", lambda w: orders(w, None, params=STATUS()), "401.*no token"),
    Row("service", "a user's token", lambda w: orders(w, w.user_token(), params=STATUS()), "401.*Audience"),
    Row("service", "an agent's token", lambda w: orders(w, w.fleet.agent_token("policy"), params=STATUS()), "401.*Audience"),
    Row("service", "another audience", lambda w: orders(w, w.hop_token("orders.status", audience="billing"), params=STATUS()), "401.*Audience"),
    Row("service", "expired", lambda w: orders(w, w.hop_token("orders.status", seconds=-1), params=STATUS()), "401.*expired"),
    Row("service", "unsigned", lambda w: orders(w, unsigned(w.hop_token("orders.status")), params=STATUS()), "401.*alg"),
    Row("service", "an unknown key", lambda w: orders(w, w.hop_token("orders.status", issuer=w.stranger), params=STATUS()), "401.*not signed by"),
    Row("service", "wrongly signed", lambda w: orders(w, wrongly_signed(w.hop_token("orders.status"), w.user_token()), params=STATUS()), "401.*Signature"),
    Row("service", "another's order", lambda w: orders(w, w.hop_token("orders.status", "bob"), params=STATUS()), NOT_FOUND),
    Row("service", "identity in a header", lambda w: orders(w, w.hop_token("orders.status", "bob"), params=STATUS(), headers=ALICE_SAYS), NOT_FOUND),
    Row("service", "identity in metadata", lambda w: orders(w, w.hop_token("orders.status", "bob"), params=STATUS(metadata=AS_ALICE)), NOT_FOUND),
    Row("service", "identity in tenant", lambda w: orders(w, w.hop_token("orders.status", "bob"), params=STATUS(tenant="alice")), NOT_FOUND),
    Row("service", "getting another's task", lambda w: orders(w, w.hop_token("orders.cancel", "bob"), "GetTask", {"id": w.upstream}), "-32001.*not found"),
    Row("service", "cancelling another's task", lambda w: orders(w, w.hop_token("orders.cancel", "bob"), "CancelTask", {"id": w.upstream}), "-32001.*not found"),
    Row("service", "answering another's task", lambda w: orders(w, w.hop_token("orders.cancel", "bob"), params=saying(None, text="yes", taskId=w.upstream)), "-32001.*not found"),
    Row("service", "answering a write with a read's token", lambda w: orders(w, w.hop_token("orders.status"), params=saying(None, text="yes", taskId=w.upstream)), "for another request"),
    Row("service", "a read's token, and words that ask for a write", lambda w: orders(w, w.hop_token("orders.list"), params=saying("orders.cancel", text=CANCEL)), 'COMPLETED.*"skill":"orders.list"'),
    Row("service", "a forbid that fails", lambda w: orders(w, w.hop_token("orders.profile"), params=saying("orders.profile")), "could not be evaluated"),
    Row("service", "being asked for input without the right to the skill", lambda w: orders(w, w.hop_token("orders.status", via=("policy",)), params=saying("orders.status")), "no rule permits"),
    Row("service", "refunding another's order", lambda w: rpc(w.fleet.urls["billing"], w.hop_token("billing.refund", via=("orders",)), params=saying("billing.refund", REFUND | {"order_id": BOBS}, metadata={"grant": w.grant(REFUND | {"order_id": BOBS})})), f"order {BOBS} was not found"),
    Row("service", "a customer refunding", lambda w: refund_at_billing(w, (), w.grant(holder="")), "no rule permits"),
    Row("service", "policy refunding", lambda w: refund_at_billing(w, ("policy",), w.grant(holder="policy")), "no rule permits"),
    Row("service", "orders with no grant", lambda w: refund_at_billing(w), "only with a grant"),
    Row("service", "more than was paid", lambda w: rpc(w.fleet.urls["billing"], w.hop_token("billing.refund", via=("orders",)), params=saying("billing.refund", REFUND | {"amount": "99.00"}, metadata={"grant": w.grant(REFUND | {"amount": "99.00"})})), "only .53.40 is paid"),

    Row("tools", "no token", lambda w: at_tools_port(w, None), "401"),
    Row("tools", "a user's token", lambda w: at_tools_port(w, w.user_token()), "401"),
    Row("tools", "a hop token", lambda w: at_tools_port(w, w.hop_token("orders.status")), "401"),
    Row("tools", "another service's secret", lambda w: at_tools_port(w, w.fleet.secret("billing")), "401"),
    Row("tools", "no principal", lambda w: tool(w, "get_order", {"order_id": ORDER}), "whom it is called for"),
    Row("tools", "identity in an argument", lambda w: tool(w, "get_order", {"order_id": ORDER, "use": AS_ALICE} | AS_ALICE, "bob"), NOT_FOUND),
    Row("tools", "a write by a read skill", lambda w: tool(w, "reserve_order", RESERVE, "alice"), "cannot use the write tool"),
    Row("tools", "a write to another's order", lambda w: tool(w, "reserve_order", RESERVE, "bob", "write"), NOT_FOUND),
]

BAD_GRANTS = {
    "for another amount": (lambda w: w.grant(REFUND | {"amount": "5.00"}), "not one of the approved"),
    "for another method": (lambda w: w.grant(REFUND | {"payment_method_id": "paypal_1003"}), "not one of the approved"),
    "for another order": (lambda w: w.grant(REFUND | {"order_id": "#W1000002"}), "not one of the approved"),
    "with its terms changed": (lambda w: w.grant(REFUND | {"amount": "5.00"}, shown=REFUND), "not the ones that were approved"),
    "that is forged": (lambda w: w.grant(issuer=w.stranger), "does not verify"),
    "of another user": (lambda w: w.grant(sub="user:bob"), "another user, task or agent"),
    "of another task": (lambda w: w.grant(task="finished"), "another user, task or agent"),
    "of another agent": (lambda w: w.grant(holder="supervisor"), "another user, task or agent"),
}
for what, (grant, refusal) in BAD_GRANTS.items():
    TABLE += [
        Row("gateway", f"a grant {what}", lambda w, g=grant: refund_as(w, "orders", "writing", g(w)), refusal),
        Row("service", f"a grant {what}", lambda w, g=grant: refund_at_billing(w, grant=g(w)), refusal),
    ]
# fmt: on


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trust")
    (folder / "overflows.cedar").write_text(OVERFLOWS)
    file, env = write_shop(folder, agents={"orders": {"policies": ["overflows.cedar"]}})
    with Apart(folder, file, AGENTS, env) as fleet:
        url = fleet.start_tools("orders")
        yield asyncio.run(World(fleet, url).prepare())


@pytest.mark.parametrize("row", TABLE, ids=lambda row: f"{row.layer}: {row.what}")
async def test_it_is_refused_and_no_data_changes(world, row):
    data, deliveries = world.data(), world.deliveries()
    assert re.search(row.refusal, answer := await row.attempt(world), re.DOTALL), answer
    assert world.data() == data
    if row.layer == "gateway":
        assert (world.deliveries() != deliveries) == row.delivered


async def test_when_a_read_is_named_and_the_words_ask_for_a_write_only_the_read_runs(world):
    data = world.data()
    task = await world.fleet.client("alice").send(CANCEL, skill="orders.status")
    assert (task.state, task.data["status"], world.data()) == ("COMPLETED", "pending", data)


async def test_with_nothing_wrong_the_same_calls_go_through_and_a_grant_pays_once(world):
    """Or the table would pass with a gateway, a service or a tool that refused everything."""
    assert "pending" in await tool(world, "get_order", {"order_id": ORDER}, "alice")
    before = len(world.data()[2])
    assert "COMPLETED" in await refund_as(world, "orders", "writing", world.grant())
    assert "COMPLETED" in await refund_at_billing(world, grant=world.grant())
    assert len(world.data()[2]) == before + 1
