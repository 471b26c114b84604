"""The running copies of agents: how each is faring, by its calls and by fetching its card."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from trunkline.api.agents import Health
from trunkline.concurrency import Backoff, stop
from trunkline.fleet.folder import START_SECONDS
from trunkline_protocols.a2a import AgentCard
from trunkline_protocols.a2a.client import Remote
from trunkline_protocols.a2a.discovery import Place
from trunkline_protocols.errors import Invalid, Limited, TrunklineError, Unavailable, Unreachable

FAILURES_TO_BREAK = 5
REST_SECONDS = 5


@dataclass(eq=False)
class Instance:
    """One address at which an agent runs. Its health changes with every call."""

    url: str
    card: AgentCard | None = None
    card_place: Place | None = None
    """Where its card was last found."""
    remote: Remote | None = None
    store: str = ""
    """What its card calls the database of its tasks, if it is a kit service."""
    health: Health = "starting"
    trouble: str = ""
    calls: int = 0
    """In flight from this replica."""
    doubted: asyncio.Event = field(default_factory=asyncio.Event)
    """Set to have its card fetched at once."""
    _failures: int = 0
    _resting_until: float = 0

    @property
    def place(self) -> str:
        """Where its tasks are kept. Only an instance with the same place knows them."""
        return self.store or self.url

    @property
    def broken(self) -> bool:
        """Its circuit is open. After each rest, one call is let through to try it."""
        return self._failures >= FAILURES_TO_BREAK and time.monotonic() < self._resting_until

    def found_up(self) -> None:
        if self.health != "up":  # it has been restarted, so its failures are history
            self._failures = 0
        self.health, self.trouble = "up", ""

    def answered(self) -> None:
        self._failures = 0

    @contextmanager
    def calling(self) -> Iterator[Remote]:
        assert self.remote
        with self.counting():
            yield self.remote

    @contextmanager
    def counting(self) -> Iterator[None]:
        """Around a call, whose failure says something of its health."""
        self.calls += 1
        self._resting_until = time.monotonic() + REST_SECONDS
        try:
            yield
        except TrunklineError as error:
            if isinstance(error, Unavailable):
                self._failures += 1
                self._resting_until = time.monotonic() + REST_SECONDS
            else:
                self.answered()
            if isinstance(error, Unreachable | Limited) and self.health == "up":
                self.health, self.trouble = "down", str(error)
                self.doubted.set()
            raise
        finally:
            self.calls -= 1


def best(instances: Iterable[Instance]) -> Instance | None:
    """The least busy of the soundest. One that is unsound is still better than none."""
    return min(
        (each for each in instances if each.remote),
        key=lambda each: (each.broken, each.health != "up", each.calls, random.random()),
        default=None,
    )


log = logging.getLogger(__name__)
_REFRESH_SECONDS = 10
_MOST_A_SECOND = 10
"""Of routine fetches. In a large fleet each card waits longer, and a failed call still asks."""

Fetch = Callable[[], Awaitable[None]]


class HealthPoller:
    """A loop for each instance, which looks again sooner while that is in trouble."""

    def __init__(self) -> None:
        self._tasks: dict[Instance, asyncio.Task[None]] = {}
        self._ending: set[asyncio.Task[None]] = set()
        self._expected: set[Instance] = set()

    def watch_only(self, wanted: Mapping[Instance, tuple[Fetch, bool]]) -> None:
        """For each, how to fetch its card, and whether it is ours and so is expected shortly."""
        self._expected = {instance for instance, (_, expected) in wanted.items() if expected}
        for instance in self._tasks.keys() - wanted.keys():
            self._ending.add(task := self._tasks.pop(instance))
            task.add_done_callback(self._ending.discard)
            task.cancel()
        for instance in wanted.keys() - self._tasks.keys():
            self._tasks[instance] = asyncio.create_task(self._watch(instance, wanted[instance][0]))

    async def close(self) -> None:
        await stop([*self._tasks.values(), *self._ending])

    async def _watch(self, instance: Instance, fetch: Fetch) -> None:
        due, pause = time.monotonic() + START_SECONDS, 0.1
        try:
            while True:
                instance.doubted.clear()
                expected = instance in self._expected and time.monotonic() < due
                await look(instance, fetch, expected=expected)
                pause = min(pause * 1.1, _REFRESH_SECONDS) if instance.trouble else 0.1
                await asyncio.sleep(0.1)
                routine = max(_REFRESH_SECONDS, len(self._tasks) / _MOST_A_SECOND)
                routine *= random.uniform(0.8, 1)
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause if instance.trouble else routine):
                        await instance.doubted.wait()
        finally:
            backoff = Backoff()
            while instance.calls:  # closing a gRPC channel would cut them off
                await backoff.wait()
            if instance.remote:
                await instance.remote.close()


async def look(instance: Instance, fetch: Fetch, *, expected: bool = False) -> None:
    try:
        await fetch()
        instance.found_up()
    except TrunklineError as error:
        if isinstance(error, Invalid) or not (expected and instance.health == "starting"):
            instance.health = "refused" if isinstance(error, Invalid) else "down"
            if str(error) != instance.trouble:
                log.warning("no usable card: %s", error)
        instance.trouble = str(error)
    except Exception as error:  # whatever a card holds, the next one must be looked at
        trouble = f"its card could not be taken up ({type(error).__name__}); see the gateway's log"
        if trouble != instance.trouble:
            log.exception("no usable card at %s", instance.url.partition("?")[0])
        instance.health, instance.trouble = "refused", trouble
