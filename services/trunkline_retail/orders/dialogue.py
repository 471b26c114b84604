"""From a customer's words to each skill's input."""

import re
from typing import Any

from trunkline import Call


async def status(call: Call, given: dict[str, Any]) -> dict[str, Any]:
    typed = re.search(r"(?i)w\d{7}", call.text)
    return ({"order_id": typed[0]} if typed else {}) | given


async def cancel(call: Call, given: dict[str, Any]) -> dict[str, Any]:
    fields = await status(call, given)
    if "reason" not in fields:
        fields["reason"] = await call.ask("Why?", ["no longer needed", "ordered by mistake"])
    return fields


change_address = change_payment = change_items = return_items = exchange_items = status
change_default_address = None
