"""Several branches at once, of which enough must answer. Fan-outs and flows both run on this."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from trunkline.kit.steps import HandedOff, Pause
from trunkline_protocols.errors import Invalid, TrunklineError

T = TypeVar("T")
Need = Literal["all", "best-effort"] | int
"""Every branch, whichever answer, or a quorum of at least so many."""


@dataclass(frozen=True)
class Joined(Generic[T]):
    """The ends of branches that ran at once, each under its name and in the order given."""

    results: dict[str, T]
    """The results of the branches that succeeded."""
    missing: dict[str, TrunklineError]
    """The error of each branch that did not."""


def least_of(need: Need, branches: int) -> int:
    least = {"all": branches, "best-effort": 0}.get(str(need), need)
    if not (isinstance(least, int) and 0 <= least <= branches):
        raise Invalid(f'need must be "all", "best-effort" or at most {branches}, not {need!r}')
    return least


async def join(
    run: Callable[[str, asyncio.Future[None]], Awaitable[T]],
    names: Collection[str],
    least: int,
    limit: int,
    *,
    always_ask: bool = False,
) -> Joined[T]:
    """Run each name, `limit` at a time, with a future that is done once the quorum is lost.

    A branch's question is put to our caller once the others have gone as far as they can. With
    the quorum lost it is dropped, unless `always_ask`.
    """
    if limit < 1:
        raise Invalid(f"the limit on branches at once must be at least 1, not {limit}")
    results: dict[str, T] = {}
    missing: dict[str, TrunklineError] = {}
    paused: dict[str, Pause] = {}
    escaped: list[BaseException] = []
    lost: asyncio.Future[None] = asyncio.get_running_loop().create_future()
    waiting = iter(names)

    async def worker() -> None:
        for name in waiting:
            try:
                results[name] = await run(name, lost)
            except TrunklineError as error:
                missing[name] = error
            except Pause as pause:
                paused[name] = pause
                return  # it keeps its place, so that a limit of 1 stays in order
            except (Exception, HandedOff) as ending:
                escaped.append(ending)
            if (escaped or len(names) - len(missing) < least) and not lost.done():
                lost.set_result(None)

    await asyncio.gather(*(worker() for _ in range(min(limit, len(names)))))
    if escaped:
        raise escaped[0]
    if paused and (always_ask or not lost.done()):
        raise next(paused[name] for name in names if name in paused)
    return Joined(
        {name: results[name] for name in names if name in results},
        {name: missing[name] for name in names if name in missing},
    )
