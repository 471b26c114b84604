"""The router's own model, which is admitted, charged and audited like any agent's."""

import json
from dataclasses import dataclass

from trunkline.models import Completion, Model, Prompt
from trunkline.models.base import NoAnswer, OnText
from trunkline.models.endpoint import Endpoint
from trunkline.models.prices import Tokens, pricing
from trunkline_gateway.admission.metering import Settlement, WantedCall
from trunkline_gateway.admission.reservations import Need
from trunkline_gateway.admission.targets import ROUTING_MODEL
from trunkline_gateway.callers import Caller
from trunkline_gateway.guardrails.check import WITHHELD
from trunkline_gateway.models.meter import Meter
from trunkline_gateway.models.sizes import size_of

_NOT_KEPT = json.dumps({"content": WITHHELD}).encode()


@dataclass
class RoutingModel(Model):
    """The routing model, as it is asked about one caller's message."""

    _meter: Meter
    _endpoint: Endpoint
    _served: Model
    _caller: Caller
    _message_id: str

    def __post_init__(self) -> None:
        self.name = self._endpoint.name

    async def complete(self, prompt: Prompt, on_text: OnText | None = None) -> Completion:
        """With no span of its own, since the meter reports one."""
        return await self.reply(prompt, on_text)

    async def reply(self, prompt: Prompt, on_text: OnText | None) -> Completion:
        size = size_of(body := prompt.model_dump_json().encode())
        need = Need(
            least_input=size.least,
            most_input=size.most,
            output=prompt.max_tokens,
            is_own_limit=True,
            price=pricing(self._endpoint),
        )
        wanted = WantedCall(
            model=ROUTING_MODEL,
            name=self.name,
            format="messages" if self._endpoint.provider == "anthropic" else "chat",
            need=need,
            body=lambda limit: self._kept(body),
            message_id=self._message_id,
        )
        async with self._meter.calling(self._caller, wanted, patience=0) as made:
            try:
                completion = await self._served.reply(prompt, on_text)
            except NoAnswer as error:
                unbilled = Settlement("unavailable", "unbilled", Tokens(0, 0))
                made.end = Settlement("unavailable") if error.may_be_billed else unbilled
                raise
            counted = completion if completion.tokens else completion.guessed(prompt)
            reply = self._kept(completion.model_dump_json().encode())
            made.end = Settlement(
                "ok", "estimate" if counted.estimated else "provider", counted.used, reply
            )
        return counted

    def _kept(self, content: bytes) -> bytes:
        """The message may prove to be for an agent whose own guardrails have yet to see it."""
        config = self._caller.config
        own = (each for agent in config.agents for each in config.guardrails_of(agent))
        return _NOT_KEPT if any("request" in each.checks for each in own) else content
