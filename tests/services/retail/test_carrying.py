"""The order that a conversation is about goes on to its next request."""


async def test_it_means_the_order_that_was_just_asked_about(alice):
    context = (await alice.send(f"Where is {alice.small}?")).context
    task = await alice.send("cancel it", context=context)
    assert f"Why are you cancelling {alice.small}?" in task.text
    task = await alice.send("ordered by mistake", task=task)
    assert f"I assumed the order id is {alice.small}" in task.text
    assert (await alice.send("yes", task=task)).data["status"] == "cancelled"


async def test_what_the_customer_says_now_beats_what_was_carried(alice):
    for text, expected in [
        ("cancel the laptop order", f"Why are you cancelling {alice.large}?"),
        ("cancel my other order", "Which order do you mean?"),
    ]:
        context = (await alice.send(f"Where is {alice.small}?")).context
        assert expected in (await alice.send(text, skill="orders.cancel", context=context)).text


async def test_an_order_outlasts_a_refusal(alice):
    refused = await alice.send(f"cancel {alice.delivered}", skill="orders.cancel")
    task = await alice.send("return it, then", skill="orders.return_items", context=refused.context)
    assert f"Which items of order {alice.delivered}" in task.text


async def test_an_order_is_carried_from_beneath_the_supervisor_unless_there_were_two(alice):
    for also, expected in [
        ("what is my gift card balance", f"Why are you cancelling {alice.small}?"),
        (f"where is {alice.large}", "Which order do you mean?"),
    ]:
        asked = await alice.send(f"where is {alice.small}? And {also}?", skill="supervisor.assist")
        task = await alice.send("cancel it", skill="orders.cancel", context=asked.context)
        assert expected in task.text
