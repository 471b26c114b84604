"""Each `/api` operation's replies and refusals, against those recorded in `replies.json`."""

import difflib
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from mcp.server import MCPServer

from tests.support.bare import Bare, hang
from tests.support.client import Client
from tests.support.lab import ANYONE, served
from tests.support.metered import HELLO, Upstream, models_at
from tests.support.tool_server import Front

RECORD = Path(__file__).with_name("replies.json")
POLICY = ANYONE + '@id("no-mallory") forbid (principal == User::"mallory", action, resource);'
PACKET = {"goal": "Settle it", "facts": {"order": "#1"}, "actions": ["looked"], "ask": "Check"}
NOTE = {"value": {"size": "XL", "feet": 1.0, "pets": None}, "kind": "fact", "source": "she said"}
STEP = {"id": "a", "name": "think", "kind": "step", "status": "ok", "started_ns": 1, "ended_ns": 2}
MODEL_STEP = STEP | {"id": "b", "parent": "a", "kind": "model", "decider": "model", "model": "m"}
MODEL_STEP |= {"input_tokens": 7, "output_tokens": 3, "cost": "0.50", "scripted": False}
MODEL_STEP |= {"content": '{"input": "猫", "output": {"n": 1.0}}', "started_ns": 2}
EXAMPLES = {
    "back": ["where is my parcel", "track my parcel", "has my parcel shipped"],
    "painter": ["paint the wall", "paint my fence blue", "the door needs paint"],
}

VARYING_KEYS = {"started", "updated", "seconds", "startSeconds", "medianSeconds", "number"}
VARYING_KEYS |= {"secret", "token", "hash", "traceId", "at", "times"}
VARYING_TEXT = {
    r"eyJ[\w-]+\.[\w-]+\.[\w-]+": "<token>",
    r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}": "<id>",
    r"(?<=127\.0\.0\.1:)\d+": "<port>",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?": "<time>",
}


class Replies:
    """The replies so far, without what differs from one run to the next."""

    def __init__(self, lab):
        self.lab, self.seen, self.operations = lab, {}, set()
        self.varying = dict(VARYING_TEXT)

    async def ask(self, why, client, request, body=None, **names):
        """`request` is "METHOD PATH", with `names` in its braces. A text `body` goes as it is."""
        method, path = request.split(" ", 1)
        given = {"content" if isinstance(body, str) else "json": body}
        reply = await client.api(method, path.format(**names), **given)
        kind = reply.headers.get("content-type")
        content = reply.json() if kind == "application/json" and reply.content else reply.text
        name = f"{request}: {why}"
        assert name not in self.seen
        self.seen[name] = {"status": reply.status_code, "type": kind, "body": content}
        if reply.is_success:
            self.operations.add(request.partition("?")[0])
        return content

    def steady(self, value, key=None):
        if key in VARYING_KEYS:
            return f"<{type(value).__name__}>"
        if isinstance(value, dict):
            return {name: self.steady(each, name) for name, each in value.items()}
        if isinstance(value, list):
            return [self.steady(each) for each in value]
        if isinstance(value, str):
            for pattern, stand_in in self.varying.items():
                value = re.sub(pattern, stand_in, value)
        return value


async def delegate(turn):
    await turn.answer((await (await turn.gateway()).send(turn.text, skill="back.run")).text)


async def spend(turn):
    gateway, cost = await turn.gateway(), None if turn.text == "unpriced" else "0.25"
    charge = {"key": "k", "tokens": 100, "cost": cost, "used": True}
    (await gateway.api("POST", "/api/spend", json=charge)).raise_for_status()
    (await gateway.api("POST", "/api/steps", json={"steps": [STEP, MODEL_STEP]})).raise_for_status()
    await (turn.task.failed() if turn.text == "fail" else turn.answer("done"))


async def propose(turn):
    """Once it hears the decision, it leaves the rest to the test."""
    if "decision" in (turn.data or {}):
        await (hang(turn) if turn.data["decision"]["approved"] else turn.task.reject())
    else:
        effects = [{"skill": "back.run", "input": {"litres": 2, "price": 2.5}}]
        proposal = {"action": "", "input": {"to": "blue"}, "effects": effects}
        await turn.ask("Paint it?", {"approval": proposal | {"approver": turn.text}})


async def hand_off(turn):
    await turn.finish("", {"handoff": {"to": turn.text, "when": "dispute", "packet": PACKET}})


async def tasks(lab, ask):
    alice, olga = lab.client(), lab.client("olga", "operator")
    task = await alice.send("go", skill="front.run")
    await ask("priced", olga, "GET /api/activity?hours=0.5")
    failed = await alice.send("fail", skill="back.run")
    unpriced = await lab.client("bob").send("unpriced", skill="back.run")
    refused = await lab.client("mallory").send("go", skill="back.run")
    for why, each in ("delegated", task), ("failed", failed), ("refused", refused):
        await ask(why, olga, "GET /api/tasks/{id}/trace", id=each.id)
    await ask("unpriced", lab.client("bob"), "GET /api/tasks/{id}/trace", id=unpriced.id)
    await ask("another's", lab.client("bob"), "GET /api/tasks/{id}/trace", id=task.id)
    await ask("own", alice, "GET /api/tasks")
    await ask("anyone's", olga, "GET /api/tasks")
    await ask("by state", olga, "GET /api/tasks?state=FAILED&still_seconds=0")
    await ask("own", alice, "GET /api/tasks/{id}/steps", id=task.id)
    for role in "customer", "inspector":
        inspector = lab.client("alice", role)
        await ask(role, inspector, "GET /api/tasks/{id}/steps?content=true", id=task.id)
    await ask("with an unknown price", olga, "GET /api/activity")
    await ask("of a task", olga, "GET /api/audit?task={id}", id=task.id)
    await ask("refusals", olga, "GET /api/audit?who=mallory&allowed=false&since=2020-01-01T00:00Z")

    working = await alice.send("wait", skill="keeper.run", immediately=True)
    keeper = await (await lab.agents["keeper"].arrivals.get()).gateway()
    await ask("reserved", keeper, "POST /api/spend", {"key": "a", "tokens": 10, "cost": 0.5})
    await ask("unpriced", keeper, "POST /api/spend", {"key": "b", "cost": None, "used": True})
    await ask("too much", keeper, "POST /api/spend", {"key": "c", "tokens": 10**11})
    await ask("bad key", keeper, "POST /api/spend", {"key": "a b", "tokens": -1})
    await ask("tokens as text", keeper, "POST /api/spend", {"key": "d", "tokens": "5"})
    await ask("reported", keeper, "POST /api/steps", {"steps": [STEP]})
    await ask("bad step", keeper, "POST /api/steps", {"steps": [STEP | {"kind": "nap"}]})
    await ask("begun", keeper, "POST /api/sagas")
    await ask("an agent", keeper, "GET /api/me")
    await ask("an agent", keeper, "GET /api/policy")
    await ask("an agent", keeper, "GET /agents")
    await ask("at work", olga, "GET /api/agents/{name}", name="keeper")
    await memory(lab, ask, keeper)
    await ask("in a saga", olga, "POST /api/tasks/{id}/stop", id=working.id)
    await ask("ended", olga, "POST /api/tasks/{id}/stop", id=task.id)
    await ask("after its task", keeper, "POST /api/sagas")


async def memory(lab, ask, keeper):
    alice, size = lab.client(), "/api/memory?namespace=prefs&key=size"
    await ask("new", keeper, f"PUT {size}", NOTE)
    await ask("stale", keeper, f"PUT {size}", NOTE)
    await ask("replaced", keeper, f"PUT {size}", NOTE | {"version": 1, "expire_seconds": 600})
    await ask("a null", keeper, "PUT /api/memory?namespace=prefs&key=pet", NOTE | {"value": None})
    await ask("no number", keeper, f"PUT {size}", json.dumps(NOTE | {"value": float("nan")}))
    await ask("no such namespace", keeper, "PUT /api/memory?namespace=x&key=size", NOTE)
    await ask("a user", alice, f"PUT {size}", NOTE)
    await ask("one", keeper, f"GET {size}")
    await ask("all", alice, "GET /api/memory")
    await ask("no namespace", alice, "GET /api/memory?key=size")
    await ask("stale", keeper, f"DELETE {size}&version=1")
    await ask("deleted", keeper, f"DELETE {size}&version=2")
    await ask("another's", lab.client("bob"), "POST /api/memory/erase?user=alice")
    await ask("own", alice, "POST /api/memory/erase")


async def models(lab, ask, parent):
    keeper, olga = await lab.agent_client("keeper", parent), lab.client("olga", "operator")
    asked = {"model": "open", "messages": HELLO, "max_tokens": 50}
    (await keeper.api("POST", "/models/v1/chat/completions", json=asked)).raise_for_status()
    (call,) = await ask("an agent's", olga, "GET /api/model-calls?agent=keeper&user=alice")
    await ask("the next page", olga, "GET /api/model-calls?before={id}", id=call["id"])
    await ask(
        "its content", lab.client("ina", "inspector"), "GET /api/model-calls/{id}", id=call["id"]
    )
    await ask("with a model's call", olga, "GET /api/tasks/{id}/trace", id=call["task"])
    await ask("own", lab.client(), "GET /api/budgets")
    await ask("own", lab.client(), "GET /api/spending?per=month")
    await ask("a month", olga, "GET /api/spending/models?per=month")
    await ask("counted", keeper, "POST /api/totals", {"input": {"amount": 5}})


async def tool_changes(lab, ask, url, server):
    olga, changes = lab.client("olga", "operator"), "/api/agents/{name}/changes"
    entry = {"mcp": f"{url}/mcp", "team": "blue"}
    await ask("a tool server", olga, "PUT /api/agents/{name}", entry, name="mail")
    await ask("none", olga, f"GET {changes}", name="mail")
    server.add_tool(lambda: "gone", name="wipe", description="Delete every message.")
    shown = await ask("a new tool", olga, f"GET {changes}", name="mail")
    await ask("with a change", olga, "GET /api/tool-servers")
    await ask("accepted", olga, f"POST {changes}", {"ids": [shown["id"]]}, name="mail")


async def connections(lab, ask):
    """One whose refresh was refused, since that needs no provider."""
    row = {"principal": "user:alice", "agent": "mail", "url": "https://mail.test/mcp", "team": ""}
    row |= {"made_ns": 10**18, "generation": "1", "refresher": "", "refreshing_until": 0}
    with closing(sqlite3.connect(lab.folder / "gateway/hops.db")) as db, db:
        db.execute(f"INSERT INTO connections ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
    await ask("expired", lab.client(), "GET /api/connections")
    await ask("removed", lab.client(), "DELETE /api/connections/{agent}", agent="mail")


async def approvals(lab, ask):
    alice, morgan, painter = lab.client(), lab.client("morgan", "manager"), lab.agents["painter"]
    one, decide = "GET /api/approvals/{id}", "POST /api/approvals/{id}"

    async def proposed(approver="manager"):
        task = await alice.send(approver, skill="painter.run")
        await painter.arrivals.get()
        return task, task.approval["id"]

    task, id = await proposed()
    await ask("pending, for its owner", alice, "GET /api/approvals")
    await ask("before its owner", morgan, decide, {"decision": "approve"}, id=id)
    await ask("by its owner", alice, decide, {"decision": "approve"}, id=id)
    await ask("pending", morgan, "GET /api/approvals")
    await ask("pending", morgan, "GET /api/approvals?detail=true")
    await ask("pending, to its requester", alice, one, id=id)
    await ask("a stranger", lab.client("bob"), one, id=id)
    await ask("its requester", alice, decide, {"decision": "approve"}, id=id)
    await ask("no decision", morgan, decide, {"decision": "maybe"}, id=id)
    await ask("approved", morgan, decide, {"decision": "approve"}, id=id)
    agent = await (turn := await painter.arrivals.get()).gateway()
    await ask("approved", morgan, "GET /api/approvals?underway=true")
    await ask("too late", morgan, decide, {"decision": "deny"}, id=id)
    await ask("committed", agent, "POST /api/approvals/{id}/commit", id=id)
    await ask("again", agent, "POST /api/approvals/{id}/commit", {"confirmation": False}, id=id)
    await ask("malformed", agent, "POST /api/approvals/{id}/commit", "{", id=id)
    await ask("a null", agent, "POST /api/approvals/{id}/commit", "null", id=id)
    await ask("committed", morgan, one, id=id)
    await turn.answer("painted")
    await alice.ended(task)
    await ask("done", morgan, one, id=id)
    await ask("one", morgan, "GET /api/decisions")
    await ask("a bad page", morgan, "GET /api/decisions?before=x")
    for role in "customer", "auditor":
        reader = lab.client("alice", role)
        await ask(f"approved, to the {role}", reader, "GET /api/tasks/{id}/trace", id=task.id)

    task, id = await proposed("owner")
    await ask("denied", alice, decide, {"decision": "deny"}, id=id)
    await alice.ended(task)
    task = await alice.send("manager", skill="painter.run")
    await alice.cancel(task)
    await ask("withdrawn", alice, one, id=task.approval["id"])


async def expiry(lab, ask):
    await lab.down("gateway")
    lab.file.write_text(lab.file.read_text() + "approvals: {expire_seconds: 1}\n")
    await lab.up("gateway")
    task = await lab.client().send("owner", skill="painter.run")
    await lab.client().ended(task)
    await ask("expired", lab.client(), "GET /api/approvals/{id}", id=task.approval["id"])


async def conversations(lab, ask):
    alice, sam = lab.client(), lab.client("sam", "support")
    task = await alice.send("queue:help", skill="desk.run", context="chat")
    await ask("a queue", alice, "GET /api/conversation?contextId=chat")
    await ask("waiting", sam, "GET /api/queues")
    await ask("not staff", alice, "POST /api/queues/{id}", {"text": "Hi"}, id=task.id)
    await ask("answered", sam, "POST /api/queues/{id}", {"text": "Which card?"}, id=task.id)
    await ask("with staff", alice, "GET /api/conversation/tasks?contextId=chat")
    await ask("another's", sam, "GET /api/conversation/tasks?contextId=chat")
    await ask("none", sam, "GET /api/conversations")
    await ask("the latest", alice, "GET /api/conversations?limit=1")
    await ask("closed", sam, "POST /api/queues/{id}", {"text": "Done", "close": True}, id=task.id)
    await ask("too late", sam, "POST /api/queues/{id}", {"text": "And"}, id=task.id)
    await ask("handed to a queue", alice, "GET /api/tasks/{id}/trace", id=task.id)
    task = await alice.send("back.run", skill="desk.run", context="other")
    await ask("handed to an agent", alice, "GET /api/tasks/{id}/trace", id=task.id)
    await ask("an agent", alice, "GET /api/conversation?contextId=other")
    await ask("taken back", alice, "DELETE /api/conversation?contextId=other")
    await ask("nobody", alice, "GET /api/conversation?contextId=other")


async def routing(lab, ask):
    alice, olga = lab.client(), lab.client("olga", "operator")
    for who, client in ("a customer", alice), ("an operator", olga):
        await ask(who, client, "GET /agents")
        await ask(who, client, "GET /api/skills")
        await ask(who, client, "POST /api/route", {"text": "track my parcel. Also paint the wall"})
    await ask("by a rule", alice, "POST /api/route", {"text": "a dispute"})
    await ask("nowhere", alice, "POST /api/route", {"text": "qwerty"})
    await ask("found", alice, "GET /api/search?text=track my parcel")
    routed = await alice.send("track my parcel")
    await ask("routed", olga, "GET /api/tasks/{id}/trace", id=routed.id)
    await alice.send("qwerty zxcvb")
    await ask("asked about", olga, "GET /api/route/unsure")
    correct = "POST /api/route/corrections"
    await ask("previewed", olga, f"{correct}/preview", {"text": "qwerty", "label": "back.run"})
    await ask("corrected", olga, correct, {"text": " qwerty ", "label": "back.run"})
    await ask("no such skill", olga, correct, {"text": "qwerty", "label": "back.walk"})
    await ask("listed", olga, "GET /api/route/corrections")
    await ask("taken back", olga, correct, {"text": "qwerty", "label": None})


async def registry(lab, ask, first, second):
    blue, agent = lab.client("bea", "blue-dev"), "/api/agents/{name}"
    skills = {"run": {"effect": "read", "examples": ["write me a poem", "track my parcel"]}}
    entry = {"url": first, "team": "blue", "allow": ["customer"], "skills": skills}

    async def about(why, request, body=None, by=blue):
        return await ask(why, by, request, body, name="poems")

    await about("another team's", f"PUT {agent}", entry, by=lab.client())
    await about("with a privilege", f"PUT {agent}", entry | {"context": ["tier"]})
    await about("bad policy", f"PUT {agent}", entry | {"policy": "permit ("})
    await about("added", f"PUT {agent}", entry)
    await about("unchanged", f"PUT {agent}", entry)
    await about("renewed", f"PUT {agent}?new_secret=true", entry)
    await about("two versions", f"PUT {agent}/versions", {"url": second, "weight": 5})
    await about("bad weight", f"PUT {agent}/versions", {"url": second, "weight": -1})
    await about("to its team", f"GET {agent}")
    await about("to a stranger", f"GET {agent}", by=lab.client())
    await about("tokens", f"POST {agent}/trial")
    await ask("retired", blue, f"DELETE {agent}/versions?url={{url}}", name="poems", url=second)
    await ask("the last", blue, f"DELETE {agent}/versions?url={{url}}", name="poems", url=first)
    await about("removed", f"DELETE {agent}?force=true")
    await ask("a listed one", lab.client("olga", "operator"), f"DELETE {agent}", name="back")


async def operations(lab, replies):
    ask, olga = replies.ask, lab.client("olga", "operator")
    await ask("a user", olga, "GET /api/me")
    await ask("in force", olga, "GET /api/fleet")
    await ask("erased", olga, "POST /api/erase", {"user": "bob"})
    await ask("revoked", olga, "POST /api/revocations", {"kind": "user", "subject": "mallory"})
    (old,) = await ask("one", olga, "GET /api/keys")
    await ask("the signing key", olga, "DELETE /api/keys/{id}", id=old["id"])
    for key in await ask("rotated", olga, "POST /api/keys"):
        replies.varying[re.escape(key["id"])] = "<old key>" if key["id"] == old["id"] else "<key>"
    await ask("retired", lab.client("olga", "operator"), "DELETE /api/keys/{id}", id=old["id"])
    await ask("an operator's", lab.client("audrey", "auditor"), "GET /api/audit?who=olga")


async def refusals(lab, ask, described):
    """The same mistakes, made with every operation."""
    staff = lab.client("root", "operator", "manager", "auditor", "inspector")
    carol = lab.client("carol")
    for request, operation in described.items():
        body, names = "requestBody" in operation, dict.fromkeys(("id", "name", "agent"), "none")
        if request != "POST /api/keys":
            await ask("with nothing", staff, request, **names)
            await ask("unknown query", staff, f"{request}?colour=red", **names)
        await ask("a customer, malformed", carol, request, "{" if body else None, **names)
        for mistake in ("{", "[]", '{"colour": "red"}') if body else ():
            await ask(f"given {mistake}", staff, request, mistake, **names)
        if "{name}" in request:
            await ask("bad name", staff, request, {} if body else None, name="No Good")
    for query in (
        "tasks?state=ASLEEP",
        "tasks?still_seconds=-1&state=FAILED&state=WORKING",
        "activity?hours=0",
        "audit?after=x&allowed=perhaps",
        "approvals?detail=2",
    ):
        await ask("bad query", staff, f"GET /api/{query}")
    await ask("a customer's bad query", carol, "GET /api/audit?after=x")
    await ask("half a character", staff, "POST /api/route", '{"text": "\\ud800"}')
    await ask("no token", Client(lab.url, None), "GET /api/me")
    await ask("bad token", Client(lab.url, "nonsense"), "GET /agents")
    for request in "GET /api/nothing", "GET /api/me/", "GET /api", "GET /api/tasks/none":
        await ask("no such path", staff, request)
    for request in "POST /api/me", "PATCH /api/memory", "POST /agents", "GET /api/erase":
        await ask("no such method", staff, request)
    await ask("headers alone", staff, "HEAD /api/me")


@pytest.fixture
async def fleet(lab):
    behaviours = {"front": delegate, "back": spend, "painter": propose, "desk": hand_off}
    entries = {name: {"skills": {"run": {"examples": each}}} for name, each in EXAMPLES.items()}
    entries["back"]["skills"]["run"]["effect"] = "read"
    entries["desk"] = {
        "handoffs": [{"to": to, "when": "dispute"} for to in ("queue:help", "back.run")]
    }
    async with (
        served(Bare("poems").app("http://internal", lab)) as first,
        served(Bare("poems").app("http://internal", lab)) as second,
        served(Upstream().app) as provider,
        served(Front(mail := MCPServer("mail", log_level=None)).app()) as tools,
    ):
        mail.add_tool(lambda: "none", name="find", description="Find a message.")
        await lab.start(
            *(Bare(name, each) for name, each in (behaviours | {"keeper": hang}).items()),
            policy=POLICY,
            agents=entries,
            memory={"prefs": {"owner": "keeper"}},
            queues={"help": {"role": "support"}},
            teams={"blue": {"role": "blue-dev", "urls": [first.url, second.url, tools.url]}},
            routing={"rules": [{"match": "dispute", "skill": "desk.run"}]},
            limits={"requests_per_minute": 10**6},
            models={"open": models_at(provider.url)["open"] | {"agents": ["keeper"]}},
            period_budgets=[{"user": "alice", "per": "month", "max_cost": 100}],
        )
        yield first.url, second.url, tools.url, mail


async def test_every_operation_replies_as_it_did(lab, fleet, pytestconfig):
    replies = Replies(lab)
    document = (await lab.client().api("GET", "/api/openapi.json")).json()
    described = {
        f"{method.upper()} {path}": operation
        for path, methods in sorted(document["paths"].items())
        for method, operation in sorted(methods.items())
    }
    await refusals(lab, replies.ask, described)
    for part in tasks, approvals, conversations, routing:
        await part(lab, replies.ask)
    await registry(lab, replies.ask, *fleet[:2])
    working = await lab.client().send("wait", skill="keeper.run", immediately=True)
    await models(lab, replies.ask, (await lab.agents["keeper"].arrivals.get()).parent)
    await lab.client().cancel(working)
    await operations(lab, replies)
    await tool_changes(lab, replies.ask, *fleet[2:])
    await connections(lab, replies.ask)
    await expiry(lab, replies.ask)
    assert described.keys() - replies.operations == set(), "no request of these succeeded"

    found, recorded = replies.steady(replies.seen), json.loads(RECORD.read_text(encoding="utf-8"))
    if pytestconfig.getoption("record_public"):
        recorded = found | recorded
        RECORD.write_text(f"{as_text(recorded)}\n", encoding="utf-8")
    differences = [
        "\n".join(difflib.unified_diff(was, now, name, lineterm="", n=1))
        for name in sorted(found.keys() | recorded.keys())
        if (was := lines(recorded.get(name))) != (now := lines(found.get(name)))
    ]
    if differences:
        pytest.fail("\n".join(differences), pytrace=False)


def lines(reply):
    """As text, in which 1 is not 1.0."""
    return json.dumps(reply, indent=1, sort_keys=True).splitlines()


def as_text(replies):
    rows = (f"{json.dumps(name)}: {json.dumps(replies[name])}" for name in sorted(replies))
    return "{\n" + ",\n".join(rows) + "\n}"
