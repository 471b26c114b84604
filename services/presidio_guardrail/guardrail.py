"""A guardrail that masks personal data with Presidio's pattern recognizers.

It needs no language model and no network. Copy it, and change `RECOGNIZERS` to suit your data.

    uvicorn guardrail:app --port 8100
"""

from collections.abc import Iterator

from fastapi import FastAPI
from presidio_analyzer import EntityRecognizer, RecognizerResult
from presidio_analyzer import predefined_recognizers as presidio
from pydantic import BaseModel


class OfflineEmailRecognizer(presidio.EmailRecognizer):
    """Presidio's own downloads the public suffixes, and passes an address such as a@hr.internal."""

    def validate_result(self, pattern_text: str) -> bool:
        return pattern_text.rpartition(".")[2][:1].isalpha()  # and not a version, as in tool@1.2


RECOGNIZERS: list[EntityRecognizer] = [
    OfflineEmailRecognizer(),
    presidio.CreditCardRecognizer(),
    presidio.IbanRecognizer(),
    presidio.UsSsnRecognizer(),
    presidio.PhoneRecognizer(supported_regions=("US",)),  # and any that is written with its +
]
LEAST_SCORE = 0.4
"""Beneath this are guesses, such as that any nine digits are a social security number."""

app = FastAPI(
    openapi_url=None,
    telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
)


class Texts(BaseModel):
    """As much of the gateway's request as this guardrail reads."""

    texts: list[str] | None = None


@app.post("/check")
def check(sent: Texts) -> dict[str, object]:
    texts = sent.texts or []
    if (masked := [mask(text) for text in texts]) == texts:
        return {"action": "NONE"}
    return {"action": "GUARDRAIL_INTERVENED", "texts": masked}


def mask(text: str) -> str:
    """With each finding replaced by its kind, such as `<EMAIL_ADDRESS>`."""
    pieces, done = [], 0
    for found in sorted(_findings(text), key=lambda each: (each.start, -each.end)):
        if found.start >= done:  # or it overlaps the last, whose mask takes it in
            pieces += [text[done : found.start], f"<{found.entity_type}>"]
        done = max(done, found.end)
    return "".join([*pieces, text[done:]])


def _findings(text: str) -> Iterator[RecognizerResult]:
    for recognizer in RECOGNIZERS:
        found = recognizer.analyze(text, recognizer.supported_entities, None)
        yield from (each for each in found if each.score >= LEAST_SCORE)
