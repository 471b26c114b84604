"""A hop's clock. It runs while the hop works, and stands while a person or a change is awaited."""

import math
import time
from dataclasses import dataclass

from trunkline.fleet.limits import Limit
from trunkline.frozen import replace
from trunkline_gateway.approvals.underway import awaited, underway_beneath
from trunkline_gateway.hops import Hop, Hops
from trunkline_protocols.errors import Failed, TimedOut, TrunklineError

MOST_TAKEOVERS = 3
"""A task that was at work each time that its gateway was lost may be the cause of it."""
_READINGS = 10
"""How often in a deadline the time left is stored, which bounds what a crash can give back."""
_SHORTEST_SECONDS = 0.5


@dataclass(frozen=True)
class Reading:
    """What one look at a hop's clock has found."""

    stands: bool
    over: TrunklineError | None = None
    """Why the hop must end now."""
    expires_ns: int | None = None
    """Of the approval that it stands for."""
    committed: bool = False
    due_ns: int | None = None
    """When a question that a child has asked is to be shown."""


class Clock:
    """The time that is left to a hop, while a worker is following it."""

    def __init__(self, followed: Hop, limit: Limit) -> None:
        self._limit = limit
        self._left = followed.delivery.seconds_left
        self._interval = max(self._left / _READINGS, _SHORTEST_SECONDS)
        self._since = time.monotonic()
        self._last: Reading | None = None

    @property
    def seconds_left(self) -> float:
        """Time in which it stood at all is not counted."""
        stood = self._last and self._last.stands
        return self._left - (0 if stood else time.monotonic() - self._since)

    def next_reading(self, hop: Hop) -> float | None:
        """In seconds from now, or None if nothing can end the hop any more."""
        last = self._last
        if last and last.due_ns:
            return max(0, last.due_ns - time.time_ns()) / 1e9
        if hop.consent.committed:
            return None
        if last is None and (hop.consent.approval_id or hop.takeovers or hop.beneath.resumed_ns):
            return min(_SHORTEST_SECONDS, self._left)
        if last and last.expires_ns and last.expires_ns > time.time_ns():
            return min(self._interval, (last.expires_ns - time.time_ns()) / 1e9)
        return self._interval if last and last.stands else min(self._interval, self._left)

    def read(
        self, hops: Hops, stored: Hop, followed: Hop, *, stalled: bool, due_ns: int | None
    ) -> Reading:
        """Store the time that is left, and how far it has got. It may be tried again."""
        if stored.beneath.showing or due_ns:
            hops.save(_as_delivered(replace(stored, takeovers=0), followed), moved=False)
            return Reading(stands=True, committed=stored.consent.committed, due_ns=due_ns)
        if stored.consent.committed or underway_beneath(hops, stored):
            return Reading(stands=True, committed=stored.consent.committed)
        if approval := awaited(hops, followed, stalled=stalled):
            if not approval.overdue:
                if stored.takeovers:  # it only waits, so it is not what stopped those gateways
                    hops.save(replace(stored, takeovers=0), moved=False)
                return Reading(stands=True, expires_ns=approval.expires_ns)
            if approval.hop_id == stored.id:
                why = f"The approval expired before {stored.agent} could carry it out"
                return Reading(False, TimedOut(why, rule="approvals.expire_seconds"))
        if (left := self.seconds_left) <= 0:
            return Reading(False, _late(stored, self._limit))
        if stored.takeovers > MOST_TAKEOVERS:
            why = f"given up, as the gateway stopped {stored.takeovers} times while working on it"
            return Reading(False, Failed(why, rule="takeovers"))
        delivery = replace(stored.delivery, seconds_left=left)
        hops.save(replace(stored, delivery=delivery), moved=False)
        return Reading(stands=False)

    def advance(self, followed: Hop, reading: Reading) -> Hop:
        """Go on from a reading, and give the worker's hop as that leaves it."""
        if not reading.stands:
            self._left = self.seconds_left
        self._since, self._last = time.monotonic(), reading
        return replace(
            followed,
            delivery=replace(followed.delivery, seconds_left=self._left),
            consent=replace(followed.consent, committed=reading.committed),
        )


def _as_delivered(stored: Hop, followed: Hop) -> Hop:
    """Whoever takes it over then follows the agent's task, and does not have it all asked again."""
    if followed.content.outbox or not followed.delivery.upstream_id:
        return stored
    return replace(stored, delivery=followed.delivery).with_outbox(None)


def _late(hop: Hop, limit: Limit) -> TimedOut:
    own = (hop.content.contract.seconds or math.inf) <= limit.value
    setting = "its contract's seconds" if own else limit.setting
    return TimedOut(f"deadline passed ({hop.call_path()}); raise {setting}", rule="deadline")
