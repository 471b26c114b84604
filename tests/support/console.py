"""What a person does in the console, by the names that they see."""

from trunkline import Agent, Call, Tools, ToolUse
from trunkline.models import Scripted
from trunkline.models.endpoint import Price

PHONE = {"viewport": {"width": 360, "height": 740}, "color_scheme": "dark"}


async def go(page, view):
    await page.evaluate("view => { location.hash = `#/${view}` }", view)


async def press(scope, label):
    await scope.get_by_role("button", name=label, exact=True).click()


async def say(page, text):
    await page.get_by_label("Message").fill(text)
    await page.keyboard.press("Enter")


def writer(words):
    """An agent that puts `words` everywhere that an agent can, and whose model has a price."""
    tools = Tools()
    model = Scripted(f"model {words}", price=Price(input=10**3, output=10**3))
    agent = Agent("writer", f"card {words}", tools=tools, models={"default": model})

    @tools.tool(effect="read")
    async def look(use: ToolUse) -> str:
        """Look it up."""
        return f"tool {words}"

    @agent.skill(effect="read", examples=[f"example {words}"])
    async def write(call: Call) -> str:
        """Write something."""
        await call.artifact("notes", f"artifact {words}", {words: words})
        return await call.model(await call.tool("look"))

    return agent


async def tab_to(page, control):
    """With the keyboard alone."""
    await control.wait_for()
    for _ in range(200):
        if await control.evaluate("control => control === document.activeElement"):
            return
        await page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {control}")


async def cut_off(page):
    """Whatever reaches past the screen's side, other than the map, which scrolls."""
    return await page.evaluate("""() => [...document.querySelectorAll("main *, nav a")]
      .filter((each) => !each.closest(".dotted-ground, .switcher") && each.checkVisibility())
      .filter((each) => each.getBoundingClientRect().right > innerWidth + 0.5
        || (each.matches(".tabular") && each.scrollWidth > each.clientWidth))
      .map((each) => `${each.tagName} ${each.textContent.slice(0, 40)}`).slice(0, 5)""")
