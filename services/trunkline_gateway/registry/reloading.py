"""Taking up edits of the fleet file, its teams' files and policy files, while the gateway runs."""

import asyncio
import logging
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from trunkline.config.files import looks
from trunkline.config.values import MODEL, QUEUE
from trunkline.fleet.file import files_of_fleet, load_without_team_files
from trunkline.fleet.folder import STARTED_FILE, read_started
from trunkline.fleet.model import Fleet, changed_keys, needing_restart, without_restart
from trunkline.fleet.policies import PolicyStore
from trunkline.fleet.team_files import with_team_files
from trunkline.storage import Database
from trunkline_gateway.audit import GATEWAY, audit
from trunkline_gateway.hops import IS_OPEN, column
from trunkline_gateway.registry.listings import listings_of, try_listing
from trunkline_gateway.registry.registry import Registry
from trunkline_gateway.registry.snapshot import Listing
from trunkline_protocols.errors import Invalid, TrunklineError, Unavailable

log = logging.getLogger(__name__)
_RETRY_SECONDS = 3
"""A fleet that was refused may come right with no edit, as when an agent's card changes."""


class Reloader:
    """A watcher of the gateway's files. A broken one leaves the last good one in force."""

    def __init__(self, registry: Registry, database: Database, path: Path) -> None:
        self._registry = registry
        self._database = database
        self._path = path
        self._fleet_files = {path}
        self._started: object = None
        self._logged: Mapping[str, str] = {}
        self._policies = PolicyStore(registry.current.fleet)

    async def run(self) -> None:
        retry_at = 0.0
        async for edited in looks(lambda: (*self._files(), *self._policies.listed_for)):
            config = self._registry.current
            is_refused = config.problem or config.fleet.reading.team_problems
            due = is_refused and (edited or time.monotonic() > retry_at)
            if due or edited & self._files():
                await self._reload_fleet()
                retry_at = time.monotonic() + _RETRY_SECONDS
            for each in self._registry.current.agents.values() if edited else ():
                if not each.draining and edited.intersection(self._policies.paths_of(each.entry)):
                    await self._reload_policy(self._registry.current.agents.get(each.name))
            if edited & self._policies.listed_for.keys():
                await self._reload_model_policies()

    def _files(self) -> set[Path]:
        teams = self._registry.current.fleet.teams.values()
        return self._fleet_files | {team.file for team in teams if team.file}

    async def _reload_fleet(self) -> None:
        registry, before = self._registry, self._registry.current
        files = await asyncio.to_thread(files_of_fleet, self._path)
        self._fleet_files = {*files, Path(os.environ.get(STARTED_FILE) or self._path)}
        try:
            edited = await asyncio.to_thread(load_without_team_files, self._path, gateway=True)
            await self._put_in_force(without_restart(before.fleet, edited))
            problem, waiting = None, needing_restart(before.fleet, edited)
        except Exception as error:  # whatever a file holds, the next edit must be seen
            problem, waiting = str(error), before.needs_restart
            if problem != before.problem:
                level = logging.INFO if isinstance(error, Unavailable) else logging.ERROR
                log.log(level, "keeping the last good fleet: %s", error)
            with suppress(TrunklineError):  # the teams need not wait for the fleet file
                await self._put_in_force(before.fleet)
        registry.current = replace(registry.current, problem=problem, needs_restart=waiting)
        if waiting and waiting != before.needs_restart:
            log.warning("restart the gateway to take up %s", ", ".join(waiting))
        fleet = registry.current.fleet
        for team, why in fleet.reading.team_problems.items() - self._logged.items():
            log.error("the file of the team %s is not in force: %s", team, why)
        self._logged = fleet.reading.team_problems
        registry.watch()
        if changes := ", ".join(changed_keys(before.fleet, fleet)):
            log.info("the fleet file has changed: %s", changes)
            with suppress(Unavailable):
                await self._database.run(audit, GATEWAY, "reload fleet", "valid")
                await registry.load()

    async def _put_in_force(self, own: Fleet) -> None:
        """A fleet file, with its teams' files as they are now. Or raise, and change nothing."""
        registry, before = self._registry, self._registry.current
        taken = {name: each.entry.team for name, each in before.agents.items() if each.registration}
        trial = partial(try_listing, before.agents)
        fleet = await asyncio.to_thread(
            with_team_files, own, before=before.fleet, taken=taken, trial=trial
        )
        if (fleet, started := read_started()) != (before.fleet, self._started):
            await self._database.run(_check_no_queue_is_lost, before.fleet, fleet)
            listed = await asyncio.to_thread(listings_of, fleet, started, before.agents)
            registry.adopt(fleet, listed)
            self._started, self._policies = started, PolicyStore(fleet)

    async def _reload_model_policies(self) -> None:
        before = self._registry.current.model_policies
        try:
            read = self._policies.read_models()
        except TrunklineError as error:
            log.error("keeping the last good policies of the models: %s", error)
            return
        self._registry.current = replace(self._registry.current, model_policies=read)
        for name, policy in read.items():
            if policy.revision != before[name].revision:
                with suppress(Unavailable):
                    await self._database.run(audit, GATEWAY, "reload policy", "valid", MODEL + name)

    async def _reload_policy(self, old: Listing | None) -> None:
        """One team's broken file holds back only the agents that it is listed for."""
        if old is None:
            return
        own = old.registration.policy if old.registration else ""
        try:
            skills = old.member.skills.values() if old.member else None
            files = self._policies.read_for(old.name, old.entry, skills, own)
        except TrunklineError as error:
            log.error("keeping the last good policy of %s: %s", old.name, error)
            self._registry.put(replace(old, policy_problem=str(error)))
            return
        if files != old.policies or old.policy_problem:
            new = replace(old, policies=files, policy_problem=None)
            self._registry.put(new.with_versions(*old.versions))
        if files != old.policies:
            log.info("the policy of %s has changed", old.name)
            with suppress(Unavailable):
                await self._database.run(audit, GATEWAY, "reload policy", "valid", old.name)


def _check_no_queue_is_lost(db: sa.Connection, old: Fleet, new: Fleet) -> None:
    for name in old.queues.keys() - new.queues.keys():
        if db.scalar(sa.select(sa.exists().where(IS_OPEN, column.agent == QUEUE + name))):
            raise Invalid(f"the queue {name} has open tasks; keep it until they are closed")
