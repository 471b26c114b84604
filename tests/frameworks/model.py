"""A scripted chat model, which answers from the conversation that it is sent."""

import itertools
import json
import re

from starlette.responses import JSONResponse

from tests.support.providers import Provider, Says

ANSWER = "Unquestionably: refunds take 10 days, déjà vu or not.\n\n- Keep the receipt.\n- Ha ha ha."
REFUSAL = "the scripted model is out of order"


class InTokens(Says):
    """Streams three characters at a time, so that words are split and tokens repeat."""

    @property
    def pieces(self):
        return re.findall(r".{1,3}", self.text, re.DOTALL)


def scripted_model():
    """An OpenAI-compatible provider. The user's last message chooses the reply:

    | My name is Ada.    | Hello, Ada.                                                  |
    | What is my name?   | Your name is Ada. (or: I do not know.)                       |
    | Use TOOL {"a": 1}  | calls the tool with that in its name, then: It says: RESULT  |
    | Look up and use …  | the same, with some words before the call                    |
    | Break down.        | HTTP 400                                                     |
    | anything else      | `ANSWER`                                                     |
    """
    numbers = itertools.count(1)

    async def reply(body):
        if _text(body["messages"][-1]) == "Break down.":
            return JSONResponse({"error": {"message": REFUSAL}}, 400)
        return InTokens(**_reply(body), number=next(numbers))

    return Provider(reply)


def _reply(body):
    last = body["messages"][-1]
    said = _text(last)
    if last["role"] == "tool":
        return {"text": f"It says: {said}"}
    if use := re.fullmatch(r"(Use|Look up and use) (\S+) (.*)", said):
        offered = [tool["function"]["name"] for tool in body.get("tools", [])]
        if not (tool := next((name for name in offered if use[2] in name), None)):
            return {"text": f"I have only {json.dumps(offered)}."}
        return {
            "text": "" if use[1] == "Use" else "Let me look.",
            "tool": tool,
            "arguments": use[3],
        }
    heard = " ".join(_text(each) for each in body["messages"] if each["role"] == "user")
    names = re.findall(r"My name is (\w+)", heard)
    if said.startswith("My name is"):
        return {"text": f"Hello, {names[-1]}."}
    if said == "What is my name?":
        return {"text": f"Your name is {names[-1]}." if names else "I do not know."}
    return {"text": ANSWER}


def _text(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
