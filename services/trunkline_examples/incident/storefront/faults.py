"""For each cause: how a drill brings it about, and how to test the live shop for it."""

import sqlite3
from contextlib import suppress

import httpx

from trunkline_examples.incident.records import Cause, Change, Finding
from trunkline_examples.incident.storefront.shop import (
    CONNECTIONS_PER_CHECKOUT,
    HISTORY,
    RECEIPT_BYTES,
    Shop,
    price,
)
from trunkline_examples.incident.storefront.store import PAGES_IN_A_MEGABYTE, Store

RETIRED_HOST = "payments-old"
_BREAKING: dict[Cause, tuple[str, str]] = {
    "bad_release": ("release", "1.5.0"),
    "missing_index": ("orders_index", "off"),
    "small_pool": ("db_pool", "1"),
    "wrong_host": ("payments_host", RETIRED_HOST),
}


def inject(store: Store, cause: Cause, key: str) -> None:
    """A harmless change follows each fault, so that the latest change is never the one to blame."""

    def change(setting: str, new: str) -> None:
        if (old := store.settings()[setting]) != new:
            store.apply(f"{key}/{setting}", Change(setting=setting, old=old, new=new))

    if cause in _BREAKING:
        change(*_BREAKING[cause])
    else:
        _fill_the_disk(store)
    settings = store.settings()
    if settings["release"].startswith("1.4"):
        change("release", "1.4.2" if settings["release"] == "1.4.1" else "1.4.1")
    elif settings["db_pool"] != "1":
        change("db_pool", "10" if settings["db_pool"] == "8" else "8")


def _fill_the_disk(store: Store) -> None:
    for size in 256_000, 4000:
        with suppress(sqlite3.OperationalError), store.connection(quota=True) as db:
            while True:
                db.execute("INSERT INTO exports VALUES (zeroblob(?))", (size,))
                db.commit()


async def check(shop: Shop, cause: Cause) -> Finding:
    settings = shop.store.settings()
    if cause == "bad_release":
        try:
            price(release := settings["release"])
        except KeyError as error:
            return Finding(confirmed=True, detail=f"pricing in {release} raises {error!r}")
        return Finding(confirmed=False, detail=f"pricing works in release {release}")
    if cause == "wrong_host":
        try:
            await shop.pay(0)
        except httpx.TransportError:
            return Finding(confirmed=True, detail=f"{settings['payments_host']} does not answer")
        return Finding(confirmed=False, detail=f"{settings['payments_host']} answers")
    if cause == "small_pool":
        size, needed = int(settings["db_pool"]), CONNECTIONS_PER_CHECKOUT
        detail = f"a checkout needs {needed} connections, and the pool has {size}"
        return Finding(confirmed=size < needed, detail=detail)
    with shop.store.connection() as db:
        if cause == "missing_index":
            plan = db.execute(f"EXPLAIN QUERY PLAN {HISTORY}", ("",)).fetchone()[-1]
            return Finding(confirmed=plan.startswith("SCAN"), detail=f"the query's plan is {plan}")
        used = "SELECT page_count - freelist_count, page_size"
        pages, size = db.execute(
            f"{used} FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        ).fetchone()
    free = max(int(settings["disk_mb"]) * PAGES_IN_A_MEGABYTE - pages, 0) * size
    return Finding(confirmed=free < RECEIPT_BYTES, detail=f"the disk has {free // 1024} KB free")
