"""An agent that calls the gateway's models with the official SDKs, and what that cost."""

from decimal import Decimal

from playwright.async_api import expect

from tests.support.bare import Bare
from tests.support.console import go
from trunkline_caller import Fleet, serving

SECRET = "the-secret-of-the-writer"
PRICE = {"input": 300, "output": 1500, "cached": 30}


def models_at(url):
    """The same server, in OpenAI's format and in Anthropic's."""
    entry = {"url": f"{url}/v1", "name": "m", "seconds": 300, "price": PRICE, "agents": ["writer"]}
    return {"chat": entry, "messages": entry | {"provider": "anthropic"}}


def writer(gateway_url):
    """It makes four calls, in each format whole and streamed, and reports no spending itself."""

    async def write(turn):
        fleet = Fleet(gateway_url(), "writer", SECRET)
        asked = {"messages": [{"role": "user", "content": turn.text}], "max_tokens": 12}
        async with fleet.openai() as openai, fleet.anthropic() as anthropic:
            with serving(turn.parent):
                await openai.chat.completions.create(model="chat", **asked)
                chunks = await openai.chat.completions.create(model="chat", stream=True, **asked)
                async for _ in chunks:  # it does not ask for usage, so the gateway must
                    pass
                await anthropic.messages.create(model="messages", **asked)
                async with anthropic.messages.stream(model="messages", **asked) as events:
                    await events.until_done()
        await turn.finish("written")

    return Bare("writer", write)


async def expect_costs(operator, page, **counts):
    """The API and the console's Costs page have these counts of tokens, at `PRICE`."""
    tokens = sum(counts.values())
    cost = Decimal(sum(PRICE[kind] * count for kind, count in counts.items())) / 10**6
    activity = (await operator.api("GET", "/api/activity")).json()
    (row,) = (each for each in activity["agents"] if each["name"] == "writer")
    assert (row["tokens"], Decimal(row["cost"])) == (tokens, cost)
    await go(page, "costs")
    shown = page.get_by_role("row").filter(has=page.get_by_text("writer.run", exact=True)).first
    await expect(shown.get_by_role("cell", name=str(tokens), exact=True)).to_be_visible()
    await expect(shown).to_contain_text(f"{cost.normalize():f}")
