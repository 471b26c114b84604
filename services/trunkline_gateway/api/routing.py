"""Searching for skills, asking where words would go, and correcting the router."""

from typing import Annotated

from fastapi import Query

from trunkline.api.agents import (
    Corrected,
    Correction,
    Explanation,
    Match,
    Move,
    RoutedPart,
    Search,
    Words,
)
from trunkline_gateway.api.dependencies import (
    Calling,
    Guarding,
    Operator,
    Trainer,
    new_router,
    part,
)
from trunkline_gateway.guardrails.notes import checked_text
from trunkline_gateway.hop_parts import Route
from trunkline_gateway.routing.clarify import usable
from trunkline_gateway.routing.router import Router, Situation
from trunkline_gateway.routing.trainer import READ, search
from trunkline_protocols.extension import Json

router = new_router()


@router.get("/api/search")
async def search_skills(
    asked: Annotated[Search, Query()], caller: Calling, trainer: Trainer
) -> list[Match]:
    """Find the skills that are nearest in meaning to some words, of those that the caller may use.

    Who may call: anyone with a token.
    """
    if asked.all:
        caller.require("operator")
    return await search(trainer, caller, asked.text, among_all=asked.all)


@router.post("/api/route")
async def explain_route(
    words: Words,
    caller: Calling,
    trainer: Trainer,
    routing: Annotated[Router, part(Router)],
    guardrails: Guarding,
) -> Explanation:
    """Say where some words would be routed, without running anything.

    Who may call: anyone with a token.
    """

    def shown(route: Route) -> Json:
        allowed = usable(route, caller.principal, caller.config)
        others = route.runners_up if caller.has("operator") else allowed
        return route.summary() | {"runners_up": others}

    masked = await checked_text(guardrails.of(caller), "request", words.text)
    at, read = Situation(caller, callers=caller.principal.chain), masked[:READ]
    whole, each = await routing.place(read, at), await routing.place_each(read, at)
    return Explanation(
        **shown(whole),
        method=trainer.classifier.method if trainer.classifier else None,
        parts=[
            RoutedPart(**shown(route), text=text) for text, route in _with_the_unread(each, masked)
        ],
    )


@router.get("/api/route/corrections")
async def list_corrections(_: Operator, trainer: Trainer) -> list[Correction]:
    """List the routing corrections."""
    stored = await trainer.corrections()
    return [Correction(text=text, label=label) for text, label in stored.items()]


@router.post("/api/route/corrections")
async def correct_route(
    given: Correction, operator: Operator, caller: Calling, trainer: Trainer, guardrails: Guarding
) -> list[Corrected]:
    """Send some words to the right skill from now on, or take a correction back.

    Gives every correction, and with this one the skills' own examples that it moved.
    """
    if given.label is not None:  # one that is being removed is named as it is stored
        text = await checked_text(guardrails.of(caller), "request", given.text)
        given = given.model_copy(update={"text": text})
    moved = await trainer.correct(given.text, given.label, operator)
    return [
        Corrected(text=text, label=label, moves=moved if text == given.text else [])
        for text, label in (await trainer.corrections()).items()
    ]


@router.post("/api/route/corrections/preview")
async def preview_correction(given: Correction, _: Operator, trainer: Trainer) -> list[Move]:
    """List the skills' own examples that a correction would move. Nothing is stored."""
    return await trainer.preview(given.text, given.label)


def _with_the_unread(parts: list[tuple[str, Route]], text: str) -> list[tuple[str, Route]]:
    """What routing did not read stays with the last request, and is never dropped.

    After several it may hold more, so that part gets no skill, and is routed when it is sent.
    """
    if len(text) <= READ:
        return parts
    *earlier, (last, route) = parts
    if not earlier:
        return [(text, route)]
    return [*earlier, (text[text.rindex(last, 0, READ) :], Route(skill=None, stage=route.stage))]
