"""`call.model`: each request is a step, is charged to the tree's budget, and is recorded."""

import logging
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any, TypedDict, TypeVar, Unpack, overload

from pydantic import BaseModel

from trunkline.client.gateway import GatewayClient
from trunkline.kit.context import RunContext, as_json
from trunkline.kit.gateway_models import GatewayModel
from trunkline.kit.reporting import StepNote
from trunkline.models import Completion, Message, Model, Prompt
from trunkline.models.base import DEFAULT, NoAnswer, OnText
from trunkline.models.prices import Tokens
from trunkline.models.replies import UnusableReply, choose, fault_of, structured
from trunkline_protocols.a2a.parts import artifact, new_id
from trunkline_protocols.a2a.tasks import artifact_event
from trunkline_protocols.errors import Breach, Invalid, Unavailable

log = logging.getLogger(__name__)
M = TypeVar("M", bound=BaseModel)
SCRIPTED = "a scripted model took part in this, and not a real one"
WITHDRAWN = "(This reply was withdrawn, as the model did not finish it.)"


@dataclass
class Usage:
    """Tokens and money, as reserved or as spent."""

    tokens: int
    """The number of tokens."""
    cost: Decimal | None
    """The money, or None if the price is not known."""


@asynccontextmanager
async def spending(client: GatewayClient, key: str, usage: Usage) -> AsyncIterator[Usage]:
    """A block that raises keeps its whole reservation, as nobody knows what it spent."""
    await client.spend(key, usage.tokens, usage.cost)
    yield usage
    await client.spend(key, usage.tokens, usage.cost, used=True)


class Wording(TypedDict, total=False):
    """The options of a prompt, other than its text."""

    instructions: str
    max_tokens: int
    temperature: float


class _Streamed:
    """The artifact in which a reply goes out as it is written."""

    def __init__(self, ctx: RunContext, name: str) -> None:
        self._ctx, self._name = ctx, name
        self._id = ctx.scope.key("stream", name)
        self.begun = False

    def anew(self) -> OnText:
        """A fallback's first piece replaces whatever the model before it had written."""
        continuing = False

        def show(text: str) -> None:
            nonlocal continuing
            piece, append = artifact(self._id, self._name, text, None), continuing
            continuing = self.begun = True
            self._ctx.publish(lambda task: artifact_event(task, piece, append=append, last=False))

        return show

    def end(self, text: str) -> None:
        """Put this in place of the pieces."""
        self._ctx.send(artifact(self._id, self._name, text, None), more=False)


class Prompter:
    """An agent's models. `using` names one, and a name that is not set means the default."""

    def __init__(self, ctx: RunContext) -> None:
        self._ctx = ctx

    def __bool__(self) -> bool:
        return bool(self._ctx.models)

    @overload
    async def __call__(
        self, text: str, *, using: str = DEFAULT, stream: str = "", **wording: Unpack[Wording]
    ) -> str: ...

    @overload
    async def __call__(
        self,
        text: str,
        *,
        output: type[M],
        repairs: int = 2,
        check: Callable[[M], str | None] | None = None,
        using: str = DEFAULT,
        **wording: Unpack[Wording],
    ) -> M: ...

    async def __call__(
        self,
        text: str,
        *,
        output: Any = None,
        repairs: int = 2,
        check: Any = None,
        using: str = DEFAULT,
        stream: str = "",
        **wording: Unpack[Wording],
    ) -> Any:
        """The reply's text, which goes out as it is written if `stream` names an artifact.

        With `output` it is an instance of that. A reply that does not fit, or in which `check`
        names a problem, is sent back up to `repairs` times, and then this raises `Breach`.
        So does a reply that was cut off, refused, filtered or empty.
        The other keywords are `instructions`, `max_tokens` and `temperature`.
        """
        messages = [Message(role="user", text=text)]
        prompt = Prompt.model_validate({"messages": messages, **wording}, extra="forbid")
        if output is None:
            return (await self.complete(prompt, using=using, stream=stream)).text
        ask = partial(exchange, self._ctx, using=using)
        return await structured(ask, prompt, output, repairs, check)

    async def choose(
        self, question: str, text: str, options: Mapping[str, str], *, using: str = DEFAULT
    ) -> str | None:
        """The key of one option, or None. Whatever the text says, it gives nothing else."""
        try:
            return await choose(partial(exchange, self._ctx, using=using), question, text, options)
        except UnusableReply:
            raise
        except Breach:
            return None

    async def complete(
        self, prompt: Prompt, *, using: str = DEFAULT, stream: str = ""
    ) -> Completion:
        """One exchange. A reply that was cut off, refused, filtered or empty raises `Breach`."""
        live = _Streamed(self._ctx, stream) if stream else None
        completion = None
        try:
            completion = await exchange(self._ctx, prompt, using, live)
            if fault := fault_of(completion, prompt):
                raise fault
        except BaseException:
            if live and (live.begun or (completion and completion.text)):  # the latter, in a replay
                live.end(WITHDRAWN)
            raise
        if live:
            live.end(completion.text)
        return completion


async def exchange(
    ctx: RunContext, prompt: Prompt, using: str, live: _Streamed | None = None
) -> Completion:
    """The reply as it came, with each fallback in turn if a model gives no answer."""
    if ctx.scope.decider not in (None, "model"):
        why = f'declares that {ctx.scope.decider} decides; ask in a `@step("model")`'
        raise Invalid(f"{ctx.scope.name} cannot ask a model, as it {why}")
    name = using if using in ctx.models else DEFAULT
    if name not in ctx.models:
        ways = "list the agent under the fleet file's `models:`, or set TRUNKLINE_MODELS"
        why = f"no model named {using}; {ways}"
        raise Unavailable(f"{ctx.turn.hop.skill} has {why}")
    untried = dict(ctx.models)
    while True:
        model = untried.pop(name)
        try:
            return await _request(ctx, name, prompt, live.anew() if live else None)
        except Unavailable as error:
            if (name := model.fallback or "") not in untried:
                raise
            log.warning("%s, so task %s asks %s", error, ctx.turn.task_id, name)


async def _request(
    ctx: RunContext, name: str, prompt: Prompt, on_text: OnText | None
) -> Completion:
    asked, model = as_json(prompt), ctx.models[name]
    key, metered = ctx.scope.key("model", name, asked), isinstance(model, GatewayModel)

    async def ask() -> Any:
        if isinstance(model, GatewayModel):
            return as_json(await model.ask(ctx.turn, key, prompt, on_text))
        return await _paid_for(ctx, model, prompt, on_text)

    done = await ctx.run(
        f"model {name}",
        key,
        ask,
        StepNote("model", name, None if metered else asked, "model", metered=metered),
        whole=False,
        keep=True,  # or after a wait it might answer otherwise, and ask something else
    )
    await ctx.reporter.send()
    completion = Completion.model_validate(done)
    if completion.scripted:
        ctx.scope.found.doubts.append(SCRIPTED)
    return completion


async def _paid_for(ctx: RunContext, model: Model, prompt: Prompt, on_text: OnText | None) -> Any:
    """Under a new key each time: a request that a crash made us repeat is paid for twice."""
    price = model.cost_of(Tokens(prompt.tokens, prompt.max_tokens))
    most = Usage(prompt.tokens + prompt.max_tokens, price)
    async with spending(ctx.session.client(ctx.turn), new_id(), most) as used:
        try:
            completion = await model.complete(prompt, on_text)
        except NoAnswer as error:
            failure = error
            if not error.may_be_billed:
                used.tokens, used.cost = 0, Decimal(0)
        else:
            used.tokens, used.cost = completion.tokens, completion.cost
            return as_json(completion)
    raise failure
