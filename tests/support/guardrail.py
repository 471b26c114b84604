"""A guardrail that speaks LiteLLM's generic format, for tests to script."""

import re
from itertools import count

from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.support.lab import Server

CARD = "4111-1111-1111-1111"
MASK = "<CARD>"
FORBIDDEN = "xyzzy-plugh"
REASON = "that is not allowed here"
_CARD = re.compile(r"4111-?1111-?1111-?1111")


class Guardrail:
    """It masks `CARD` and blocks `FORBIDDEN`, unless `instead` gives a response."""

    def __init__(self):
        self.server = Server()
        self.url = f"{self.server.url}/check"
        self.heard = []
        self.instead = None
        self.numbered = False
        """Whether each mask is different."""
        self._numbers = count()

    async def __aenter__(self):
        await self.server.start(Starlette(routes=[Route("/check", self._check, methods=["POST"])]))
        return self

    async def __aexit__(self, *error):
        await self.server.stop()

    def texts(self, input_type):
        return [t for each in self.heard if each["input_type"] == input_type for t in each["texts"]]

    async def _check(self, request):
        self.heard.append(body := await request.json())
        self.headers = request.headers
        if self.instead and (response := await self.instead(body)):
            return response
        if any(FORBIDDEN in text for text in body["texts"]):
            return JSONResponse({"action": "BLOCKED", "blocked_reason": REASON})
        texts = [_CARD.sub(self._mask, text) for text in body["texts"]]
        if texts == body["texts"]:
            return JSONResponse({"action": "NONE"})
        return JSONResponse({"action": "GUARDRAIL_INTERVENED", "texts": texts})

    def _mask(self, _):
        return f"<CARD {next(self._numbers)}>" if self.numbered else MASK
