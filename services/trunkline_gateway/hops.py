"""The hop table: one row for each public task. Ownership, budgets and traces all read it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import sqlalchemy as sa

from trunkline.auth.claims import HopClaims
from trunkline.auth.principal import Principal
from trunkline.storage.columns import Model, Proto
from trunkline.tasks.records import Layout, Record, Records
from trunkline_protocols.a2a import SendMessageRequest
from trunkline_protocols.a2a.tasks import error_status, set_status
from trunkline_protocols.errors import TrunklineError
from trunkline_protocols.extension import Decider, EffectKind, Json, Value

MIGRATIONS = Path(__file__).with_name("migrations")

Stage = Literal["named", "rule", "classifier", "question"]
_DECIDERS: dict[Stage, Decider] = {
    "named": "code",
    "rule": "rule",
    "classifier": "code",
    "question": "human",
}


class Route(Value):
    """Where a request goes, and how that was decided."""

    skill: str | None
    """None while the gateway is unsure."""
    stage: Stage
    confidence: float | None = None
    runners_up: dict[str, float] = {}

    @property
    def decider(self) -> Decider:
        return _DECIDERS[self.stage]


@dataclass(kw_only=True)
class Hop(Record):
    principal: Principal
    path: tuple[str, ...]
    """The hops above this one, from the root down."""
    root_id: str
    parent_id: str | None
    started_ns: int
    traceparent: str
    handle: str = field(repr=False)
    route: Route
    agent: str = ""
    agent_version: str = ""
    effect: EffectKind = "read"
    rule: str = ""
    """The policy that allowed it."""
    admitted: bool = False
    """It passed every check, and counts against the budget."""
    withheld: tuple[str, ...] = ()
    upstream_id: str = ""
    outbox: SendMessageRequest | None = None
    """The request to deliver. It is stored before it is sent, so that no crash can lose it."""
    sent: bool = False
    """The outbox may have reached an agent that would run it twice."""
    choices: dict[str, str] = field(default_factory=dict)
    """The skills that the gateway has offered, while it is unsure."""
    approval_id: str | None = None
    """The approval that the task is showing, or was last continued by: its own or a child's."""
    committed: bool = False
    """It acts on a committed grant, so it can be neither cancelled nor given up on."""

    @property
    def skill(self) -> str:
        return self.route.skill or ""

    @property
    def claims(self) -> HopClaims:
        return HopClaims(principal=self.principal, skill=self.skill, root=self.root_id)

    def end(self, error: TrunklineError) -> None:
        set_status(self.task, error_status(error))
        self.outbox = None

    def summary(self) -> Json:
        """What a trace shows of it. There is no content here."""
        return {
            "id": self.id,
            "parent": self.parent_id,
            "depth": len(self.path),
            "caller": self.principal.via or self.principal.subject,
            "skill": self.route.skill,
            "version": self.agent_version,
            "decider": self.route.decider,
            "stage": self.route.stage,
            "confidence": self.route.confidence,
            "allowedBy": self.rule,
            "withheld": list(self.withheld),
            "traceId": self.traceparent.split("-")[1],
        }


HOPS = Layout(
    Hop,
    "hops",
    sa.Column("principal", Model(Principal), nullable=False),
    sa.Column("path", Model(tuple[str, ...]), nullable=False),
    sa.Column("root_id", sa.Text, nullable=False),
    sa.Column("parent_id", sa.Text),
    sa.Column("started_ns", sa.BigInteger, nullable=False),
    sa.Column("traceparent", sa.Text, nullable=False),
    sa.Column("handle", sa.Text, nullable=False),
    sa.Column("route", Model(Route), nullable=False),
    sa.Column("agent", sa.Text, nullable=False),
    sa.Column("agent_version", Model(str), nullable=False),
    sa.Column("effect", sa.Text, nullable=False),
    sa.Column("rule", Model(str), nullable=False),
    sa.Column("admitted", sa.Boolean, nullable=False),
    sa.Column("withheld", Model(tuple[str, ...]), nullable=False),
    sa.Column("upstream_id", Model(str), nullable=False),
    sa.Column("outbox", Proto(SendMessageRequest)),
    sa.Column("sent", sa.Boolean, nullable=False),
    sa.Column("choices", Model(dict[str, str]), nullable=False),
    sa.Column("approval_id", sa.Text),
    sa.Column("committed", sa.Boolean, nullable=False),
    sa.Index("hops_by_root", "root_id"),
)
Hops = Records[Hop]
column = HOPS.table.c


def current(hops: Hops, hop: Hop) -> Hop:
    """The hop as it is stored now, with its whole tree locked until the transaction ends."""
    hops.exclusive(hop.root_id)
    return hops.get(hop.id)
