"""The script for the examples. It understands nothing: it plays the same part for any request."""

import json

from trunkline.models import Prompt, ToolCall
from trunkline_examples.patterns import branch, chain, chat, loop, parallel, plan, refine, workers
from trunkline_examples.patterns.handbook import PAGES

_POINTS = ["The office is closed on Friday.", "Work from home.", "It opens again on Monday."]


def reply(prompt: Prompt) -> object:
    lines = prompt.text.splitlines() or [""]
    again = len(lines) > 1
    match prompt.instructions.partition("\n")[0]:
        case loop.INSTRUCTIONS:
            tool = "book" if len(prompt.messages) > 1 else "seats"
            return ToolCall(name=tool, arguments={"room": "birch"})
        case chain.OUTLINE:
            return {"points": _POINTS if again else _POINTS[:2]}
        case chain.WRITE:
            return " ".join(lines)
        case branch.HELP:
            return "Ask at the front desk."
        case parallel.JUDGE:
            return {"allowed": "leave" not in lines[0]}
        case workers.SPLIT:
            return {"parts": [{"goal": f"Explain {each}", "covers": [each]} for each in PAGES]}
        case workers.BRIEF:
            return lines[-1]
        case refine.SLOGAN:
            return "Take the stairs." if again else "Why not take the stairs and feel better today?"
        case plan.PLAN:
            return [
                {"reason": "try the smallest room first", "steps": ["atlas", "cedar"]},
                {"reason": "atlas is far too small, so try the largest", "steps": ["birch"]},
                {"reason": "birch is big enough", "steps": []},
            ][min(sum(" seats " in line for line in lines), 2)]
        case chat.PROPOSE:
            return "A picnic in the park, then." if again else "Let us hire a boat."
        case chat.REVIEW:
            return "AGREED" if "picnic" in lines[-1] else "That costs too much."
        case question if question.endswith("?"):  # one of the choices of `branch`
            if "- easy" in prompt.instructions:
                return {"choice": "easy" if len(prompt.text) < 80 else "hard"}
            return {"choice": "rooms" if "room" in prompt.text else "other"}
    return " ".join(json.loads(prompt.text)["sources"]) or "The handbook does not say."
