"""A refusal's audit entry says which task it was about."""

from tests.support.bare import Bare

NEEDS_A_MANAGER = {"pay": {"skills": {"run": {"approval": "manager", "effect": "write"}}}}


async def test_each_route_that_names_a_task_or_its_approval_records_that_task(each_lab):
    lab = await each_lab.start(Bare("pay"), agents=dict(NEEDS_A_MANAGER))
    task = await lab.client().send("pay", skill="pay.run")
    approval, bob = f"/api/approvals/{task.approval['id']}", lab.client("bob")
    answer = {"messageId": "1", "role": "ROLE_USER", "taskId": task.id, "parts": [{"text": "yes"}]}
    requests = [
        *(("GET", f"/api/tasks/{task.id}/{it}", None) for it in ("trace", "steps")),
        ("POST", f"/api/tasks/{task.id}/stop", None),
        ("POST", f"/api/queues/{task.id}", {"text": "hello"}),
        ("GET", approval, None),
        ("POST", approval, {"decision": "approve"}),
        ("POST", f"{approval}/commit", None),
        ("GET", f"/tasks/{task.id}", None),
        *(("POST", f"/tasks/{task.id}:{it}", {}) for it in ("cancel", "subscribe")),
        ("POST", "/message:send", {"message": answer}),
    ]
    for method, path, body in requests:
        before = len(await lab.audit(who="bob"))
        await bob.api(method, path, json=body, headers={"A2A-Version": "1.0"})
        added = (await lab.audit(who="bob"))[before:]
        assert [(each["allowed"], each["task"]) for each in added] == [(False, task.id)], path

    for path in "tasks/my-secret/stop", "tasks/%00/stop", "approvals/%00/commit":
        assert (await lab.client("cy").api("POST", f"/api/{path}")).is_client_error
    assert {each["task"] for each in await lab.audit(who="cy")} == {""}
