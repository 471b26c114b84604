"""The `patterns` agent. With no model set, a scripted one stands in."""

from trunkline import Agent
from trunkline.models import Scripted
from trunkline_examples.patterns import (
    baseline,
    branch,
    chain,
    chat,
    loop,
    parallel,
    plan,
    refine,
    workers,
)
from trunkline_examples.patterns.handbook import tools
from trunkline_examples.patterns.stand_in import reply

agent = Agent(
    "patterns",
    "An office helpdesk, built nine ways",
    tools=tools,
    models={"default": Scripted(reply)},
)

agent.skill(effect="read")(baseline.baseline)
agent.skill(effect="write")(loop.loop)
agent.skill(effect="read")(chain.chain)
agent.skill(effect="read", name="branch")(branch.helpdesk)
agent.skill(effect="read", name="parallel")(parallel.decide)
agent.skill(effect="read")(workers.workers)
agent.skill(effect="read", name="refine")(refine.slogan)
agent.skill(effect="read")(plan.plan)
agent.skill(effect="read")(chat.chat)
