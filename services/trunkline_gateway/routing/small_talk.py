"""What the gateway itself says to small talk, and which queue a wish for a person goes to."""

from collections import defaultdict
from functools import lru_cache
from itertools import islice, zip_longest
from textwrap import shorten

from trunkline.auth.principal import Principal
from trunkline.config.values import QUEUE
from trunkline.dialogue.refusals.spelling import plain
from trunkline.dialogue.small_talk import Talk, small_talk
from trunkline_gateway.registry import Member, Snapshot
from trunkline_protocols.extension import SkillSpec

_LISTED = {Talk.GREETING: 4, Talk.HELP: 15, Talk.PERSON: 4}
"""How many skills each reply names, at most."""
_LINE = 110
_ANY_QUEUE = frozenset("agent customer help human it manager person service supervisor".split())
"""A wish for any person may have these words, so they point to no queue of that name."""
_PLAIN = {
    Talk.THANKS: "You are welcome. Ask if you need anything else.",
    Talk.GOODBYE: "Goodbye.",
    Talk.ASSENT: "Is there anything else that I can do for you?",
    Talk.DECLINE: "All right. Ask if you need anything else.",
    Talk.NEWS: "Nothing is waiting in this conversation.",
    Talk.BACK: "Nothing is waiting in this conversation. What can I do for you?",
}
_OPENINGS = {
    Talk.GREETING: "Hello.",
    Talk.HELP: "I am an automated assistant.",
    Talk.PERSON: "I am sorry, but I cannot put you through to a person here.",
}


def reply_to(talk: Talk, principal: Principal, config: Snapshot, door: str = "") -> str:
    """It names only skills that this caller may use. PERSON's is for when there is no queue."""
    if talk in _PLAIN:
        return _PLAIN[talk]
    most = _LISTED[talk]
    skills = _usable(principal, config, door, most + 1)
    lines = [f"{_OPENINGS[talk]} There is nothing here that your account may use."]
    if skills:
        lines = [f"{_OPENINGS[talk]} Here is what I can help with:"]
        lines += dict.fromkeys(f"- {_in_a_line(skill, config)}" for skill in skills[:most])
        more = "There is more, so just" if skills[most:] else "Just"
        lines += ["", f"{more} say what you need."]
    if talk is Talk.HELP and queue_for("", principal, config):
        lines[-1] += " You can also ask for a person."
    return "\n".join(lines)


def claimed_by_a_skill(
    talk: Talk, principal: Principal, config: Snapshot, door: str = ""
) -> str | None:
    """The skill whose examples are such talk. Of these, only PERSON may begin a kit write."""
    for member in _members(config, door):
        for skill in member.routable:
            harmless = skill.effect == "read" or not member.kit or talk is Talk.PERSON
            if (
                harmless
                and talk in _talk_in(skill.examples)
                and member.is_open_to(principal, skill.name)
            ):
                return skill.name
    return None


def queue_for(
    text: str, principal: Principal, config: Snapshot, agent_in_hand: str = ""
) -> str | None:
    """The queue for this user's wish for a person, such as "queue:disputes", if any takes it."""
    queues, said = config.fleet.queues, _stems(text)
    open_to_them = [name for name, queue in queues.items() if queue.is_open_to(principal.roles)]
    if not (principal.in_person and open_to_them):
        return None
    senders: dict[str, list[Member]] = defaultdict(list)
    for member in config.members.values():
        for rule in member.entry.handoffs:
            senders[rule.to].append(member)

    def fit(name: str) -> tuple[bool, ...]:
        """The reasons to choose it, strongest first. Among equals, the first listed is chosen."""
        agents = senders[QUEUE + name]
        names = [name, *(agent.name for agent in agents)]
        return (
            any(_stems(each) <= said and not _stems(each) <= _ANY_QUEUE for each in names),
            agent_in_hand in names[1:],
            queues[name].default,
            not agents,  # so it is there for this alone
            any(_open_to(principal, agent, 1) for agent in agents),
        )

    return QUEUE + max(open_to_them, key=fit)


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s") for word in plain(text)}


@lru_cache(maxsize=16_384)
def _talk_in(examples: tuple[str, ...]) -> frozenset[Talk]:
    return frozenset(filter(None, map(small_talk, examples)))


def _members(config: Snapshot, door: str) -> list[Member]:
    return [member for member in config.members.values() if door in ("", member.name)]


def _usable(principal: Principal, config: Snapshot, door: str, most: int) -> list[SkillSpec]:
    """One from each agent in turn, so that a short list shows the breadth of the fleet."""
    several = None if door else config.fleet.routing.several  # it offers nothing of its own
    each = (_open_to(principal, member, most, several) for member in _members(config, door))
    rounds = zip_longest(*islice(filter(None, each), most))
    skills = [skill for one_each in rounds for skill in one_each if skill]
    return sorted(skills, key=lambda skill: not skill.examples)[:most]


def _open_to(
    principal: Principal, member: Member, most: int, but: str | None = None
) -> list[SkillSpec]:
    """Those with the most examples come first, as the likeliest to be asked for in words."""
    skills = sorted(member.routable, key=lambda skill: -len(skill.examples))
    usable = (s for s in skills if s.name != but and member.is_open_to(principal, s.name))
    return list(islice(usable, most))


def _in_a_line(skill: SkillSpec, config: Snapshot) -> str:
    """A skill whose description is only its id is described by its agent's."""
    is_described = plain(skill.description[:_LINE]) not in ([], plain(skill.name.partition(".")[2]))
    about = skill.description if is_described else config.owner_of(skill.name).card.description
    sentence = about.strip()[: 4 * _LINE].partition("\n\n")[0].partition(". ")[0]
    return shorten(sentence.rstrip("."), _LINE, placeholder="…") or skill.name
