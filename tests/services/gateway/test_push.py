import asyncio

import pytest
from a2a import types
from starlette.requests import Request
from starlette.responses import Response

from tests.support.bare import Bare
from tests.support.client import INTERFACES, Client
from tests.support.lab import served
from tests.support.processes import free_port
from tests.support.waiting import PATIENCE
from trunkline import Agent, Call, Principal
from trunkline.auth.claims import HopClaims

PROOF = {
    "token": "mine",
    "authentication": {"scheme": "Bearer", "credentials": "the-receivers-own"},
}


class Receiver:
    def __init__(self):
        self.status, self.posts = 200, asyncio.Queue()

    async def __call__(self, scope, receive, send):
        request, status = Request(scope, receive), self.status
        self.posts.put_nowait((request.url.path, request.headers, await request.json(), status))
        await Response(None, status, {"Location": "/elsewhere"})(scope, receive, send)

    async def hears(self, state, status=200):
        """The headers and the body of the next notification that has this state."""
        async with asyncio.timeout(PATIENCE):
            while True:
                path, headers, body, answered = await self.posts.get()
                assert path == "/hooks/1"
                if (body.get("task", body)["status"]["state"], answered) == (state, status):
                    return headers, body


@pytest.fixture
async def receiver():
    async with served(app := Receiver()) as server:
        app.allowed, app.url = [f"{server.url}/hooks"], f"{server.url}/hooks/1"
        yield app


async def asks(turn):
    await (turn.answer("done") if turn.text == "yes" else turn.ask("Sure?"))


@pytest.mark.parametrize("interface", INTERFACES, ids=" ".join)
async def test_a_receiver_hears_of_a_task_in_the_version_that_asked(lab, receiver, interface):
    grpc = {"listen": f"127.0.0.1:{free_port()}"}
    await lab.start(a := Bare("a", asks), push_urls=receiver.allowed, grpc=grpc)
    alice, legacy = lab.client().over(*interface), interface[1] == "0.3"
    task = await alice.send(skill="a.run", push={"url": receiver.url} | PROOF)
    await receiver.hears("input-required" if legacy else "TASK_STATE_INPUT_REQUIRED")
    await alice.send("yes", task=task)
    headers, body = await receiver.hears("completed" if legacy else "TASK_STATE_COMPLETED")
    assert headers["authorization"] == "Bearer the-receivers-own"
    assert headers["x-a2a-notification-token"] == "mine"
    assert body.get("task", body)["artifacts"][0]["parts"][0]["text"] == "done"
    assert b"the-receivers-own" not in a.received


@pytest.mark.parametrize("interface", INTERFACES[:4], ids=" ".join)
async def test_only_its_owner_sets_gets_lists_and_deletes_a_config(lab, receiver, interface):
    grpc = {"listen": f"127.0.0.1:{free_port()}"}
    await lab.start(Bare("a", asks), push_urls=receiver.allowed, grpc=grpc)
    task = await lab.client().send(skill="a.run")
    one = {"task_id": task.id, "id": "one"}
    config = types.TaskPushNotificationConfig(url=receiver.url, **one, **PROOF)
    operations = {
        "create_task_push_notification_config": config,
        "get_task_push_notification_config": types.GetTaskPushNotificationConfigRequest(**one),
        "list_task_push_notification_configs": types.ListTaskPushNotificationConfigsRequest(
            task_id=task.id
        ),
        "delete_task_push_notification_config": types.DeleteTaskPushNotificationConfigRequest(
            **one
        ),
    }
    async with (
        lab.client().over(*interface).sdk() as alice,
        lab.client("bob").over(*interface).sdk() as bob,
    ):
        replies = []
        for name, request in operations.items():
            with pytest.raises(types.TaskNotFoundError):
                await getattr(bob, name)(request)
            replies.append(await getattr(alice, name)(request))
        made, got, listed, _ = replies
        assert [made, made] == [got, *listed.configs]
        assert (made.url, made.authentication.credentials) == (receiver.url, "")
        with pytest.raises(types.TaskNotFoundError):
            await alice.get_task_push_notification_config(
                types.GetTaskPushNotificationConfigRequest(**one)
            )


@pytest.mark.parametrize("status", [503, 307])
async def test_it_is_tried_again_across_a_restart_and_follows_no_redirect(
    each_lab, receiver, status
):
    await each_lab.start(Bare("a"), push_urls=receiver.allowed)
    receiver.status = status
    await each_lab.client().send("hello", skill="a.run", push={"url": receiver.url})
    await receiver.hears("TASK_STATE_COMPLETED", status)
    await each_lab.down("gateway")
    receiver.status = 200
    await each_lab.up("gateway")
    await receiver.hears("TASK_STATE_COMPLETED")


async def test_a_url_off_the_list_or_a_bad_token_is_refused_before_anything_runs(lab, receiver):
    await lab.start(a := Bare("a"), push_urls=receiver.allowed)
    for push, cause in [
        ({"url": lab.servers["a"].url}, "push_urls"),
        ({"url": f"{receiver.url}/../../other"}, "push_urls"),
        ({"url": receiver.url, "token": "a\r\nX-Other: b"}, "printable"),
    ]:
        with pytest.raises(types.InvalidParamsError, match=cause):
            await lab.client().send(skill="a.run", push=push)
    assert not a.turns


async def test_a_task_has_at_most_ten_configs(lab, receiver):
    await lab.start(Bare("a", asks), push_urls=receiver.allowed)
    task = await lab.client().send(skill="a.run")
    async with lab.client().sdk() as alice:

        def create(id):
            config = types.TaskPushNotificationConfig(task_id=task.id, id=id, url=receiver.url)
            return alice.create_task_push_notification_config(config)

        for id in "01234567899":
            await create(id)
        with pytest.raises(types.InvalidParamsError, match="limit of 10"):
            await create("one more")


async def test_a_kit_service_pushes_too(lab, receiver):
    agent = Agent("a", "Answers")

    @agent.skill(effect="read")
    async def run(call: Call) -> str:
        return "done"

    lab.settings = {"push_urls": receiver.allowed}
    await lab.start(agent)
    hop = HopClaims(principal=Principal(subject="alice"), skill="a.run", root="root")
    client = Client(lab.servers["a"].url, lab.issuer.sign("a", hop.to_claims(), 600))
    task = await client.send(push={"url": receiver.url})
    assert (await receiver.hears("TASK_STATE_COMPLETED"))[1]["task"]["id"] == task.id
