"""7. An optimizer and its evaluator. The judge here is a rule, and could be a model."""

from trunkline import Call
from trunkline.flows import Attempt, Score, refine, step

SLOGAN = "Write a slogan of at most 6 words."


@step("model")
async def draft(call: Call, best: Attempt[str] | None) -> str:
    advice = f'\nImprove on "{best.draft}". {best.score.feedback}' if best else ""
    return await call.model(call.text + advice, instructions=SLOGAN, max_tokens=60)


@step("rule")
async def judge(call: Call, text: str) -> Score:
    words = len(text.split())
    return Score(value=min(1, 6 / words) if words else 0, feedback=f"It has {words} words.")


@step("code")
async def slogan(call: Call) -> str:
    """Write a short slogan."""
    return (await refine(call, draft, judge, target=1, rounds=3, min_gain=0.05)).best.draft
