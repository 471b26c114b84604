"""A customer who sees a request through, and the state that it leaves."""


async def see_through(fleet, customer, task):
    """Say yes to the confirmation, and have a manager approve if one is needed."""
    if task.approval and task.approval["approver"] == "owner":
        task = await customer.send("yes", task=task)
    if task.approval and task.approval["approver"] == "manager":
        (await fleet.client("morgan", "manager").decide(task.approval)).raise_for_status()
        task = await customer.ended(task)
    return task


async def order_state(customer, order_id):
    order = (await customer.send(data={"order_id": order_id}, skill="orders.status")).data
    item_ids = sorted(item["item_id"] for item in order["items"])
    return {field: order[field] for field in ("status", "address", "net_paid")} | {
        "item_ids": item_ids
    }


async def gift_cards(customer):
    methods = (await customer.send(skill="billing.methods")).data["methods"]
    return {method["id"]: method["balance"] for method in methods if "balance" in method}


async def default_address(customer):
    return (await customer.send(skill="orders.profile")).data["default_address"]
