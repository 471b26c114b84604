"""Making an agent's listing: from its entry in a file, or from how its team added it."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from trunkline.api.agents import Registration
from trunkline.config.environment import setting
from trunkline.fleet.allowances import check_allowed, narrowed, within_allowance
from trunkline.fleet.entry import Entry, TeamEntry
from trunkline.fleet.folder import Started
from trunkline.fleet.model import Fleet, variable
from trunkline.fleet.policies import PolicyFiles, PolicyStore
from trunkline_gateway.identity.credentials import digest_of
from trunkline_gateway.registry.members import Version
from trunkline_gateway.registry.snapshot import Listing
from trunkline_protocols.errors import Invalid, TrunklineError, Unavailable


def listings_of(
    fleet: Fleet, started: Mapping[str, Started] | None, before: Mapping[str, Listing]
) -> dict[str, Listing]:
    """The agents of a fleet file and of its teams' files, with their policy files read."""
    store = PolicyStore(fleet)
    return {
        name: _with_policies(store, _listed(name, entry, started), before.get(name))
        for name, entry in fleet.agents.items()
    }


def try_listing(before: Mapping[str, Listing], fleet: Fleet, name: str) -> None:
    """Raises if a new or changed entry does not fit its policy files or its card."""
    entry, old = fleet.agents[name], before.get(name)
    if not (old and old.entry == entry and not old.draining):
        replace(_listed(name, entry, None), policies=PolicyStore(fleet).read(name)).after(old)


def carried_over(fleet: Fleet, old: Listing) -> Listing:
    """Of an agent that is in no file of the fleet. It drains, unless it was added and may stay."""
    if (said := old.registration) and (entry := narrowed(fleet, said.entry)):
        return _added(fleet, old.name, said, entry, old.digest, old)
    kept = within_allowance(fleet, old.entry) if isinstance(old.entry, TeamEntry) else old.entry
    return replace(old, entry=kept, draining=True).with_versions(*old.versions)


def gives_way(listed: Listing | None, team: str) -> bool:
    """To an agent of its name that `team` added. Only the fleet file can take another's name."""
    if listed is None or listed.registration:
        return True
    return listed.is_teams_own and listed.entry.team != team


def enrolled(fleet: Fleet, row: sa.Row[Any], before: Listing | None) -> Listing:
    """Of an agent that its team added. Raises if the team may no longer have one at its URL."""
    said = Registration.model_validate(row.sent)
    if before and before.registration == said and not before.draining:
        return replace(before, digest=row.credential)
    if (entry := narrowed(fleet, said.entry)) is None:
        check_allowed(fleet, entry := said.entry)
    # The card that its team's change was checked against is stored, and is read next.
    uncarded = before and replace(before, versions=_uncarded(before))
    return _added(fleet, row.name, said, entry, row.credential, uncarded)


def _added(
    fleet: Fleet, name: str, said: Registration, entry: Entry, digest: str, old: Listing | None
) -> Listing:
    listing = Listing(name, entry, said.urls, digest, PolicyFiles(name, {}, ()), said)
    return _with_policies(PolicyStore(fleet), listing, old)


def _listed(name: str, entry: Entry, started: Mapping[str, Started] | None) -> Listing:
    urls, secret = _address(name, entry, started)
    failed = bool(started and name in started and started[name].failed)
    digest = secret and digest_of(name, secret)
    return Listing(name, entry, urls, digest, PolicyFiles(name, {}, ()), failed=failed)


def _with_policies(store: PolicyStore, new: Listing, old: Listing | None) -> Listing:
    """A policy file that has broken since it was read holds back no edit of anything else."""

    def read(last_good: PolicyFiles | None, problem: str | None) -> Listing:
        own = new.registration.policy if new.registration else ""
        files = store.read_for(new.name, new.entry, None, own, last_good)
        return replace(new, policies=files, policy_problem=problem).after(old)

    try:
        return read(None, None)
    except TrunklineError as error:
        if not (old and (new.is_teams_own or new.entry == old.entry)):
            raise
        return read(old.policies, str(error))


def _address(
    name: str, entry: Entry, started: Mapping[str, Started] | None
) -> tuple[tuple[str, ...], str]:
    own = entry.secret.get_secret_value() if entry.secret else ""
    if isinstance(entry, TeamEntry):  # which reads no variable that it does not name
        return entry.urls, own
    if entry.is_command:  # whose arguments may be secret
        return (f"stdio:{name}",), own
    if entry.run and started is not None:
        if name not in started:
            raise Unavailable(f"`trunkline up` has yet to start {name}")
        return (started[name].url,), started[name].secret
    urls = entry.urls or (*os.environ.get(variable(name, "URL"), "").replace(",", " ").split(),)
    secret = own or setting(variable(name, "SECRET"))
    if entry.run and not (urls and secret):
        wanted = f"{variable(name, 'URL')} and {variable(name, 'SECRET')}"
        raise Invalid(f"set {wanted}, or start {name} with `trunkline up`")
    return urls, secret


def _uncarded(listing: Listing) -> tuple[Version, ...]:
    return tuple(Version(each.key, each.instances, each.weight) for each in listing.versions)
