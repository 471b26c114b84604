"""Skills to route among, and many different requests in words for them."""

import random
from itertools import islice, product

from tests.support.processes import ROOT
from trunkline.routing import Target
from trunkline.routing.corrections import OUT_OF_SCOPE
from trunkline.routing.fleet import read_inventory
from trunkline.routing.labelled import read_labelled, to_targets

_REQUESTS = {
    "orders.status": (
        "Where is the {} that I ordered last week?",
        "Has my {} shipped yet? It was due on Tuesday.",
        "When will the {} arrive?",
        "Hi, any news on the {} in order #W4821907?",
    ),
    "orders.cancel": ("Please cancel the {}, I ordered it by mistake.", "cancel my {}"),
    "orders.change_address": ("Could you deliver the {} to my office instead?",),
    "orders.change_payment": ("I'd like to pay for the {} with my other card",),
    "orders.change_items": ("Change the {} in my pending order to a bigger one",),
    "orders.return_items": ("I want to return the {}", "The {} arrived broken, I want a refund."),
    "orders.exchange_items": ("exchange the {} for a different size please",),
    "billing.dispute": ("I was charged twice for the {}",),
}
_KINDS = "red blue green black white grey brown yellow pink silver small large new cheap folding"
_THINGS = (
    "lamp kettle jacket backpack keyboard helmet camera tablet chair clock speaker bottle umbrella "
    "blender toaster pillow blanket monitor suitcase wallet scarf desk mirror rug tent bicycle "
    "printer heater fan mug"
)


def things():
    return [" ".join(each) for each in product(_KINDS.split(), _THINGS.split())]


def large(skills, examples):
    """Up to 390 skills, ten to an agent, each with up to 225 examples that no other has."""
    forms = [form for some in _REQUESTS.values() for form in some]
    kinds = [" ".join(each) for each in product(_KINDS.split(), repeat=2)][:examples]
    return [
        Target(
            f"desk{n // 10}.skill{n}", examples=tuple(form.format(f"{k} {thing}") for k in kinds)
        )
        for n, (thing, form) in enumerate(islice(product(_THINGS.split(), forms), skills))
    ]


def retail():
    """The retail fleet's skills, and 5,850 model-written requests, each with its skill."""
    skills = read_inventory(ROOT / "services/trunkline_retail/trunkline.yaml").skills
    asked = [
        (form.format(thing), skill)
        for skill, forms in _REQUESTS.items()
        for form, thing in product(forms, things())
    ]
    return skills, random.Random(0).sample(asked, len(asked))


def labelled(examples):
    """The skills of a NAME-examples.csv, among ten agents, and the requests of its NAME-dev.csv."""
    targets = to_targets(read_labelled(examples))
    names = {each.skill: f"desk{n % 10}.{each.skill}" for n, each in enumerate(targets)}
    dev = read_labelled(examples.with_name(examples.name.replace("-examples", "-dev")))
    asked = [(row.text, names[row.label]) for row in dev if row.label != OUT_OF_SCOPE]
    skills = [Target(names[each.skill], examples=each.examples) for each in targets]
    return skills, random.Random(0).sample(asked, len(asked))


def cards(skills):
    """Each agent's skills, as its card lists them."""
    listed = {}
    for each in skills:
        agent, _, name = each.skill.partition(".")
        skill = {"id": name, "name": name, "description": each.description, "tags": []}
        listed.setdefault(agent, []).append(skill | {"examples": list(each.examples)})
    return listed
