"""The gateway's record of each call to a model, and what was said in it."""

from dataclasses import dataclass
from typing import Annotated, Any

import sqlalchemy as sa

from trunkline.api.models import Basis, ModelCallSummary
from trunkline.models.prices import Tokens
from trunkline.storage.columns import AnyText, AsJson, Mapper, Nanoseconds, as_it_is
from trunkline.storage.prepared import Prepared
from trunkline.tasks.repeats import erased_id
from trunkline_gateway.hops import HOPS
from trunkline_gateway.spending import Spend, Tally, as_money

WAITING = "waiting"


@dataclass(frozen=True, kw_only=True)
class ModelCall:
    """One request to a provider. Until it is settled, its amounts are those of its reservation."""

    id: str
    hop_id: str
    root_id: str
    """Empty if the call is in no task's tree."""
    principal: str
    agent: str
    skill: str
    model: str
    """Its name in the fleet file."""
    name: AnyText
    """Its name at the provider."""
    format: str
    step: AnyText
    """The id of the step that its agent reports for it, if any."""
    replica: str
    """The one that is making the call. Empty once it is settled."""
    started_ns: Nanoseconds
    ended_ns: Nanoseconds = 0
    status: str = WAITING
    basis: Annotated[Basis, sa.Text()] = "reservation"
    used: Annotated[Tokens, AsJson(Tokens)]
    millionths: Annotated[int, sa.BigInteger()]
    """What it counts as against budgets of money."""
    priced: bool
    tallies: tuple[Tally, ...]
    """The running sums that it is in."""
    traceparent: AnyText
    """Of the span above its own."""
    blank: bool = False
    """Its content has been erased."""

    @property
    def spend(self) -> Spend:
        amounts = self.used.input + self.used.output, self.millionths
        return Spend(*amounts, *amounts) if self.replica else Spend(*amounts)

    def summary(self) -> ModelCallSummary:
        used = self.used
        return ModelCallSummary(
            id=self.id,
            task=self.hop_id if self.root_id else None,
            principal=self.principal,
            agent=self.agent,
            model=self.model,
            name=self.name,
            format=self.format,
            status=self.status,
            basis=self.basis,
            started=self.started_ns / 1e9,
            seconds=max(0, self.ended_ns - self.started_ns) / 1e9,
            tokens=used.input + used.output,
            input_tokens=used.input,
            output_tokens=used.output,
            cached_tokens=used.cached,
            cache_written_tokens=used.cache_written,
            reasoning_tokens=used.reasoning,
            cost=str(as_money(self.millionths)) if self.priced else None,
        )


_MAPPER = Mapper(ModelCall)
CALLS = sa.Table(
    "model_calls",
    HOPS.metadata,
    *_MAPPER.columns,
    sa.PrimaryKeyConstraint("id"),
    sa.Index("model_calls_by_hop", "hop_id"),
    sa.Index("model_calls_by_root", "root_id", "blank", "started_ns"),
    sa.Index("model_calls_by_age", "started_ns"),
    sa.Index("model_calls_by_replica", "replica"),
)
CONTENTS = sa.Table(
    "model_contents",
    HOPS.metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("request", sa.LargeBinary, nullable=False),
    sa.Column("reply", sa.LargeBinary),
)
SELECT = sa.select(*(as_it_is(CALLS.c[name]) for name in _MAPPER.names))
_THIS = CALLS.c.id == sa.bindparam("key")
_INSERT, _UPDATE = Prepared(CALLS.insert()), Prepared(CALLS.update().where(_THIS))
_LOCK = Prepared(SELECT.where(_THIS).with_for_update())
_ADD_REQUEST = Prepared(CONTENTS.insert())
_ADD_REPLY = Prepared(CONTENTS.update().where(CONTENTS.c.id == sa.bindparam("key")))
_SETTLED = "replica", "ended_ns", "status", "basis", "used", "millionths", "priced"


def insert(db: sa.Connection, call: ModelCall, request: bytes | None) -> None:
    _INSERT(db, **_MAPPER.dump(call))
    if request is not None:
        _ADD_REQUEST(db, id=call.id, request=request)


def save_settled(db: sa.Connection, call: ModelCall, reply: bytes | None) -> None:
    """The reply is kept only if the request still is."""
    row = _MAPPER.dump(call)
    _UPDATE(db, key=call.id, **{name: row[name] for name in _SETTLED})
    if reply is not None:
        _ADD_REPLY(db, key=call.id, reply=reply)


def save_payers(db: sa.Connection, call: ModelCall) -> None:
    row = _MAPPER.dump(call)
    _UPDATE(db, key=call.id, principal=row["principal"], tallies=row["tallies"])


def locked(db: sa.Connection, call_id: str) -> ModelCall | None:
    return next(map(_loaded, _LOCK(db, key=call_id)), None)


def read(db: sa.Connection, query: sa.Select[*tuple[Any, ...]]) -> list[ModelCall]:
    return list(map(_loaded, db.execute(query)))


def in_tree(db: sa.Connection, root_id: str) -> list[ModelCall]:
    return read(db, SELECT.where(CALLS.c.root_id == root_id).order_by(CALLS.c.started_ns))


def blank_calls(db: sa.Connection, *conditions: sa.ColumnElement[bool]) -> None:
    """They keep their counts, and lose all that a user, an agent or a model wrote."""
    db.execute(CONTENTS.delete().where(CONTENTS.c.id.in_(sa.select(CALLS.c.id).where(*conditions))))
    # A step's id becomes the same digest here as in its agent's report, so it is still shown once.
    named = sa.select(CALLS.c.id, CALLS.c.hop_id, CALLS.c.step).where(CALLS.c.step != "")
    for call in db.execute(named.where(*conditions)).all():
        step = erased_id(call.hop_id, call.step) if call.hop_id else ""
        db.execute(CALLS.update().filter_by(id=call.id).values(step=step))
    db.execute(CALLS.update().where(*conditions).values(traceparent="", blank=True))


def delete_calls(db: sa.Connection, *conditions: sa.ColumnElement[bool]) -> None:
    """Of those that are blank. One in flight stays, or its reservation would never be released."""
    db.execute(CALLS.delete().where(*conditions, CALLS.c.blank, CALLS.c.replica == ""))


def expire_treeless(db: sa.Connection, blank_ns: int, delete_ns: int, most: int) -> int:
    """A batch of the calls that no task will take with it, by when they began. Says how many."""

    def due(blank: bool, before_ns: int) -> list[str]:
        ids = sa.select(CALLS.c.id).filter_by(root_id="", blank=blank, replica="")
        return list(db.scalars(ids.where(CALLS.c.started_ns < before_ns).limit(most)))

    if to_blank := due(False, blank_ns):
        blank_calls(db, CALLS.c.id.in_(to_blank))
    if to_delete := due(True, delete_ns):
        delete_calls(db, CALLS.c.id.in_(to_delete))
    return len(to_blank) + len(to_delete)


def _loaded(row: Any) -> ModelCall:
    return _MAPPER.load(dict(zip(_MAPPER.names, row, strict=True)))
