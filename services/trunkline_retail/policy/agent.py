"""The `policy` agent."""

from typing import Any, get_args

from shop_rules.checks import judge
from shop_rules.rulebook import BOOK
from shop_rules.terms import Status
from shop_rules.verdicts import Answer, Change, Check, Question, Verdict
from trunkline import Agent, Call
from trunkline.words import readable
from trunkline_retail.policy.questions import TOPICS, about, action_named, answer_to, status_named

agent = Agent("policy", "The shop's rules on cancellations, changes, returns and exchanges")


async def _topic(call: Call, question: str) -> Change:
    labels = {label: action for action, label in TOPICS.items()}
    return labels[await call.ask(question, list(labels))]


async def _facts(call: Call, given: dict[str, Any]) -> dict[str, Any]:
    if "order" in given:
        return given
    text = readable(call.text)
    action = given.get("action") or action_named(text) or await _topic(call, "Which change?")
    if action == "change_default_address":
        return given | {"action": action}
    status = status_named(text) or await call.ask("What is its status?", get_args(Status))
    return given | {"action": action, "order": {"status": status}}


async def _question(call: Call, given: dict[str, Any]) -> dict[str, Any]:
    return {"question": call.text} | given if call.text.strip() else given


@agent.skill(effect="read", understand=_facts, examples=BOOK.skills["check"].examples)
async def check(call: Call, facts: Check) -> Verdict:
    """Give a verdict on one action, from the facts handed in, with the rule that it rests on."""
    return judge(facts)


@agent.skill(effect="read", understand=_question, examples=BOOK.skills["answer"].examples)
async def answer(call: Call, asked: Question) -> Answer:
    """Answer a general question about the shop's rules and policies, citing the rule."""
    which = "I know of no rule on that. Which of these is it about?"
    return answer_to(readable(asked.question)) or about(await _topic(call, which))
