"""The sessions that this replica keeps: one for each server, and one for each user's own token."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from trunkline.concurrency import stop
from trunkline.fleet.tools import Listed, digest_of
from trunkline_protocols.a2a.replies import BadReply
from trunkline_protocols.a2a.transport import Http
from trunkline_protocols.errors import Breach, Invalid, TrunklineError, Unreachable
from trunkline_protocols.mcp import Command
from trunkline_protocols.mcp.outbound.session import Session
from trunkline_protocols.mcp.outbound.wire import Headers, Unauthorized

FRESH_SECONDS = 15
"""For how long a read trusts a list. The health check takes a new one sooner."""
_OPEN_SECONDS, _LIST_SECONDS = 60, 30
_IDLE_SECONDS, _MOST_SESSIONS = 600, 2000
_LONGEST_PAUSE = 10
Aside = Callable[[Coroutine[Any, Any, None]], None]


@dataclass(frozen=True)
class Ready:
    """An open session, and what it has listed."""

    session: Session
    listed: Listed
    digests: dict[str, str]
    """Of each tool's definition."""
    written: tuple[str, list[Any]]
    asked_at: float
    changes: int


class KeptSession:
    """A session that is opened again whenever it is found to be lost."""

    def __init__(self, http: Http, name: str, address: str | Command, aside: Aside) -> None:
        self.address, self.used_at = address, time.monotonic()
        self.taken_up: Listed | None = None
        """The last of its lists that was compared with what is pinned."""
        self._http, self._name, self._aside = http, name, aside
        self._session: Session | None = None
        self._ready: Ready | None = None
        self._credential: Headers = {}
        self._looking: asyncio.Task[Ready | TrunklineError] | None = None
        self._trouble: TrunklineError | None = None
        self._failures, self._resting_until, self._is_doubted = 0, 0.0, False

    @property
    def is_idle(self) -> bool:
        looking = self._looking and not self._looking.done()
        return not (looking or (self._session and self._session.calls.open))

    def has_listed(self, digest: str) -> bool:
        """Whether its last list had that definition."""
        return self._ready is not None and digest in self._ready.digests.values()

    async def ready(self, credential: Headers, *, max_age: float) -> Ready:
        """With a list that is no older. Callers who come together share one request for it.

        Raises `Breach` if the list is unusable, and otherwise `Unauthorized` or `Unreachable`.
        """
        self.used_at, self._credential = time.monotonic(), credential
        since = self.used_at - max_age
        if self._session:
            self._session.present(credential)
        ready = None if self._is_doubted else self._ready
        if ready and (ready.session.closed or ready.changes != ready.session.changes):
            ready = None
        while not (ready and ready.asked_at >= since):
            if self._looking is None or self._looking.done():
                self._looking = asyncio.create_task(self._look())
            await asyncio.wait([looking := self._looking])
            if looking.cancelled():
                raise Unreachable(f"{self._name} is unavailable: its session was closed")
            if isinstance(found := looking.result(), TrunklineError):
                raise found.with_traceback(None)
            ready = found
        return ready

    async def has_replaced(self, session: Session) -> bool:
        """Whether that one turns out to be lost, and another is open."""
        with suppress(TrunklineError):
            return (await self.ready(self._credential, max_age=0)).session is not session
        return False

    def doubt(self) -> None:
        """Have the next caller make sure of the session first."""
        self._is_doubted = True

    async def close(self) -> None:
        await stop([self._looking] if self._looking else [])
        if self._session:
            await self._session.close()

    async def _look(self) -> Ready | TrunklineError:
        asked_at, last = time.monotonic(), self._ready
        if self._trouble and asked_at < self._resting_until:
            return self._trouble
        try:
            session, changes, written = await self._list()
        except TrunklineError as error:
            return self._failed(error, time.monotonic() - asked_at)
        if last and last.written == written:
            listed, digests = last.listed, last.digests
        else:
            listed = await asyncio.to_thread(Listed.read, *written, last.listed if last else None)
            digests = {name: digest_of(tool) for name, tool in listed.tools.items()}
        self._ready = Ready(session, listed, digests, written, asked_at, changes)
        self._trouble, self._failures, self._is_doubted = None, 0, False
        return self._ready

    def _failed(self, error: TrunklineError, seconds: float) -> TrunklineError:
        """What costs much to try again is tried less and less often: a start, or a bad list."""
        is_unusable = isinstance(error, Invalid | BadReply)
        self._is_doubted, self._failures = True, self._failures + 1
        pause = self._failures if is_unusable or isinstance(self.address, Command) else 0
        self._resting_until = time.monotonic() + min(pause * max(seconds, 0.2), _LONGEST_PAUSE)
        if is_unusable:
            self._trouble = Breach(str(error))
        else:
            self._trouble = error if isinstance(error, Unauthorized) else Unreachable(str(error))
        return self._trouble

    async def _list(self) -> tuple[Session, int, tuple[str, list[Any]]]:
        """Servers say in many ways that a session is gone, so any failure gets a new one."""
        if (session := self._session) and not session.closed:
            try:
                return session, session.changes, await self._list_in(session)
            except (Unauthorized, Invalid, BadReply):
                raise
            except TrunklineError:
                is_busy = session.calls.at_work and not session.closed
                if is_busy and isinstance(self.address, Command):  # a new start would kill them
                    raise
        if session:
            self._session = None
            self._aside(_close_when_idle(session, at_once=isinstance(self.address, Command)))
        session = self._session = await self._open()
        return session, session.changes, await self._list_in(session)

    async def _list_in(self, session: Session) -> tuple[str, list[Any]]:
        try:
            return await asyncio.wait_for(session.list_tools(), _LIST_SECONDS)
        except TimeoutError:
            why = f"it did not list its tools in {_LIST_SECONDS} s"
            raise Unreachable(f"{self._name} is unavailable: {why}") from None

    async def _open(self) -> Session:
        session = Session(self._http, self._name, self.address)
        try:
            await asyncio.wait_for(session.open(self._credential), _OPEN_SECONDS)
        except TimeoutError:
            why = f"it did not answer in {_OPEN_SECONDS} s"
            raise Unreachable(f"{self._name} is unavailable: {why}") from None
        return session


async def _close_when_idle(session: Session, *, at_once: bool) -> None:
    try:
        while session.calls.open and not at_once:  # noqa: ASYNC110
            await asyncio.sleep(1)
    finally:
        await session.close()


class Sessions:
    """Every kept session, by its server and its user. The user "" has the entry's credential."""

    def __init__(self, http: Http) -> None:
        self._http = http
        self._kept: dict[tuple[str, str], KeptSession] = {}
        self._closing: set[asyncio.Task[None]] = set()

    def of(self, agent: str, address: str | Command, user: str = "") -> KeptSession:
        kept = self._kept.get((agent, user))
        if kept is None or kept.address != address:
            self._retire(agent, user)
            if user and len(self._kept) >= _MOST_SESSIONS:
                self._retire(
                    *min(self._kept, key=lambda key: (not key[1], self._kept[key].used_at))
                )
            kept = self._kept[agent, user] = KeptSession(self._http, agent, address, self._aside)
        return kept

    def retire(self, is_unwanted: Callable[[str, str], bool]) -> None:
        """Close those, and users' that are long unused, each once its calls have ended."""
        stale = time.monotonic() - _IDLE_SECONDS
        for (agent, user), kept in [*self._kept.items()]:
            if is_unwanted(agent, user) or (user and kept.used_at < stale and kept.is_idle):
                self._retire(agent, user)

    async def close(self) -> None:
        kept, self._kept = self._kept, {}
        await asyncio.sleep(0)  # a task that is cancelled before it begins would close nothing
        await asyncio.gather(stop(self._closing), *(each.close() for each in kept.values()))

    def _retire(self, agent: str, user: str) -> None:
        async def close(kept: KeptSession) -> None:
            try:
                while not kept.is_idle:  # noqa: ASYNC110
                    await asyncio.sleep(0.2)
            finally:
                await kept.close()

        if (agent, user) in self._kept:
            self._aside(close(self._kept.pop((agent, user))))

    def _aside(self, closing: Coroutine[Any, Any, None]) -> None:
        self._closing.add(task := asyncio.create_task(closing))
        task.add_done_callback(self._closing.discard)
