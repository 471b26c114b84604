"""The ways in which a person works the console: a mouse, a phone, or only a keyboard."""

import pytest

from tests.support.console import PHONE, tab_to


class Mouse:
    profile = {}

    async def press(self, control):
        await control.click()

    async def write(self, box, text):
        await box.fill(text)


class Finger(Mouse):
    profile = PHONE | {"has_touch": True}

    async def press(self, control):
        await control.tap()


class Keys:
    profile = {}

    async def press(self, control):
        await tab_to(control.page, control)
        await control.page.keyboard.press("Enter")

    async def write(self, box, text):
        await tab_to(box.page, box)
        await box.page.keyboard.insert_text(text)


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


each_device = pytest.mark.parametrize(
    "device",
    [
        pytest.param(Keys(), id="keys"),
        pytest.param(Mouse(), id="mouse", marks=pytest.mark.slow),
        pytest.param(Finger(), id="phone", marks=pytest.mark.slow),
    ],
)
