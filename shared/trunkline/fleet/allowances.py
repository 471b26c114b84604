"""What a team may give its own agents. Its file and `agents add` are held to the same rules.

A new entry that asks for too much is refused. One that is in force loses what is no longer allowed.
"""

from collections.abc import Iterator
from itertools import islice
from typing import get_args

from trunkline.config.urls import is_allowed
from trunkline.fleet.entry import MemoryAccess, TeamEntry
from trunkline.fleet.limits import LimitKey, fleet_limit
from trunkline.fleet.model import Fleet
from trunkline.fleet.sign_in import UserSignIn
from trunkline.fleet.teams import Team, fits
from trunkline_protocols.a2a import AgentCard
from trunkline_protocols.a2a.parts import copy
from trunkline_protocols.errors import Denied, Invalid

_MOST_NAMED = 5


def check_allowed(fleet: Fleet, entry: TeamEntry) -> None:
    if found := [*islice(excesses(fleet, entry), _MOST_NAMED)]:
        raise Denied("; ".join(map(str, found)), rule=found[0].rule)


def excesses(fleet: Fleet, entry: TeamEntry) -> Iterator[Denied]:
    """Each thing that the entry has, and that the fleet file does not allow its team."""
    yield from _out_of_reach(fleet, entry)
    yield from _raised_limits(fleet, entry)
    kept, setting = within_allowance(fleet, entry), f"teams.{entry.team}.may_give"
    lost = {
        "context": {*entry.context} - {*kept.context},
        "headers": {*entry.headers} - {*kept.headers},
        "handoffs": {rule.to for rule in entry.handoffs} - {rule.to for rule in kept.handoffs},
        "memory.read": {*entry.memory.read} - {*kept.memory.read},
        "memory.write": {*entry.memory.write} - {*kept.memory.write},
    }
    for key, names in lost.items():
        for name in sorted(names):
            yield Denied(f"{name} is not in {setting}.{key}", rule="team.may_give")
    if entry.history > kept.history:
        why = f"history cannot be over {kept.history} ({setting}.history)"
        yield Denied(why, rule="team.may_give")


def narrowed(fleet: Fleet, entry: TeamEntry) -> TeamEntry | None:
    """With only what is allowed now. None if it needs a URL or a variable that is not."""
    return None if any(_out_of_reach(fleet, entry)) else within_allowance(fleet, entry)


def check_urls(fleet: Fleet, team: str, *urls: str) -> None:
    for refusal in _foreign_urls(fleet, team, *urls):
        raise refusal


def reachable(fleet: Fleet, entry: TeamEntry, card: AgentCard, url: str) -> AgentCard:
    """The card found at `url`, without the endpoints that are not its team's. Raises if all are.

    A card chooses its paths and its gRPC port, and other teams may be on the same host.
    """

    def is_teams(binding: str, endpoint: str) -> bool:
        if binding == "GRPC":
            if entry.file is None:  # one that was added may have any port on its own host
                return True
            endpoint = f"{url.partition(':')[0]}://{endpoint}"
        return not any(_foreign_urls(fleet, entry.team, endpoint))

    kept = [each for each in card.supported_interfaces if is_teams(each.protocol_binding, each.url)]
    if card.supported_interfaces and not kept:
        raise Invalid(f"its card names no endpoint in teams.{entry.team}.urls")
    (card := copy(card)).ClearField("supported_interfaces")
    card.supported_interfaces.extend(kept)
    return card


def _foreign_urls(fleet: Fleet, team: str, *urls: str) -> Iterator[Denied]:
    """Or a team could put a name and a policy of its own in front of another team's agent."""
    for url in urls:
        if not is_allowed(url, fleet.teams.get(team, Team()).urls):
            yield Denied(f"{url} is not in teams.{team}.urls", rule="team.urls")


def foreign_variables(fleet: Fleet, team: str, *names: str) -> Iterator[Denied]:
    for name in names:
        if not fits(name, fleet.teams.get(team, Team()).variables):
            yield Denied(f"${{{name}}} is not in teams.{team}.variables", rule="team.variables")


def _out_of_reach(fleet: Fleet, entry: TeamEntry) -> Iterator[Denied]:
    token_urls = [entry.oauth.token_url] if entry.oauth else []
    if isinstance(entry.sign_in, UserSignIn):
        token_urls += filter(None, [entry.sign_in.issuer, *entry.sign_in.urls])
    yield from _foreign_urls(fleet, entry.team, *entry.urls, *token_urls)
    yield from foreign_variables(fleet, entry.team, *entry.variables)
    if entry.api_key and entry.api_key.header.lower() == "host":
        yield Denied("api_key.header cannot be Host, which chooses a server", rule="team.urls")


def _raised_limits(fleet: Fleet, entry: TeamEntry) -> Iterator[Denied]:
    sections = [entry.limits, *(overlay.limits for overlay in entry.skills.values())]
    for key in get_args(LimitKey):
        most = fleet_limit(fleet, key, entry.team)
        if any((getattr(section, key) or 0) > most.value for section in sections):
            yield Denied(
                f"{key} cannot be over {most.value:.0f} ({most.setting}); "
                f"an operator can raise teams.{entry.team}.limits.{key}",
                rule="team.limits",
            )
    if (entry.concurrency or 0) > (at_once := fleet.limits.agent_concurrency):
        why = f"concurrency cannot be over {at_once} (limits.agent_concurrency in trunkline.yaml)"
        yield Denied(why, rule="team.limits")


def within_allowance(fleet: Fleet, entry: TeamEntry) -> TeamEntry:
    """Deadlines and sizes are left as they are, since `limit_of` gives the lower of two."""
    most = fleet.teams.get(entry.team, Team()).may_give
    allowed = {
        "context": tuple(key for key in entry.context if key in most.context),
        "headers": tuple(name for name in entry.headers if name in most.headers),
        "history": min(entry.history, most.history),
        "handoffs": tuple(rule for rule in entry.handoffs if fits(rule.to, most.handoffs)),
        "memory": MemoryAccess(
            read=tuple(name for name in entry.memory.read if name in most.memory.read),
            write=tuple(name for name in entry.memory.write if name in most.memory.write),
        ),
        "concurrency": entry.concurrency and min(entry.concurrency, fleet.limits.agent_concurrency),
    }
    return entry.model_copy(update=allowed)
