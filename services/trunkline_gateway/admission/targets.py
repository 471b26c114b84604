"""The kinds of thing that a request can be for: an agent, a tool server, people, or a model."""

from dataclasses import dataclass

from trunkline.config.schemas import resolved
from trunkline.config.values import MODEL
from trunkline.frozen import replace
from trunkline_gateway.admission import tools
from trunkline_gateway.admission.project import outbox_for, with_required_extensions
from trunkline_gateway.admission.request import Admission, Input, Kind, Request, Target
from trunkline_gateway.conversations import handed_over_by_the_gateway, in_queue, take_over
from trunkline_gateway.hops import Hop
from trunkline_gateway.registry import Member, Snapshot
from trunkline_gateway.registry.queues import AgentQueues
from trunkline_protocols.a2a.parts import check_one_object
from trunkline_protocols.errors import Denied, NotFound, Unreachable
from trunkline_protocols.extension import NEEDS_GRANT, PARENT_HEADER, Approvers, Json, SkillSpec

_ASKED_FOR = "queue.allow"
ROUTING_MODEL = "routing.model"
"""Stands for the router's model, where a name under `models` would be."""


def target_of(request: Request, hop: Hop, config: Snapshot, queues: AgentQueues) -> Target:
    if request.model:
        return ModelTarget(request.model, config)
    if hop.queue:  # a declared handoff has led to it, or it is there already
        return QueueTarget(hop.agent)
    if hop.route.stage == "person":  # so naming a queue as a skill does not reach it
        return QueueTarget(request.target)
    if not request.opens:
        return _target(config.member(hop.agent), config, queues)
    try:
        return _target(config.owner_of(request.target), config, queues)
    except NotFound as unknown:
        through = f" ({hop.call_path(request.target)})" if hop.lineage.path or hop.legs else ""
        raise NotFound(f"{unknown}{through}") from None


def _target(member: Member, config: Snapshot, queues: AgentQueues) -> Target:
    return (
        ToolTarget(member, queues, config) if member.is_tool_server else AgentTarget(member, queues)
    )


def project(hop: Hop, at: Admission) -> Hop:
    """A resumption sends only the decision, or the request that was held for it."""
    return hop if at.request.kind is Kind.RESUMPTION else at.target.prepare(hop, at)


@dataclass(frozen=True)
class AgentTarget:
    """An agent that is called over A2A."""

    _member: Member
    _queues: AgentQueues

    @property
    def name(self) -> str:
        return self._member.name

    @property
    def confirms(self) -> bool:
        return self._member.kit

    @property
    def knows_repeats(self) -> bool:
        return not self._member.foreign

    def approvers(self, hop: Hop, at: Admission) -> set[str | Approvers]:
        """A foreign agent may run any of its skills, whichever we name."""
        overlays, short = self._member.entry.skills, hop.skill.removeprefix(f"{self.name}.")
        applying = overlays.values() if self._member.foreign else [overlays.get(short)]
        return {overlay.approval for overlay in applying if overlay and overlay.approval}

    def authorize(self, hop: Hop, request: Request, fields: Json | None) -> str:
        """An agent without the kit checks no policy on what it reads from words, so we must."""
        member, granted = self._member, bool(hop.consent.granted)
        skill = member.skills.get(hop.skill) or SkillSpec(name=hop.skill)
        if member.kit or skill.input_schema:
            check_one_object(request.input.stored_form.message)
        is_read = request.kind is not Kind.RESUMPTION and not member.kit
        if is_read and says_more(request.input, fields, skill):
            check = member.policy.check_any_input
            check(hop.principal, hop.skill, granted=granted, whole=member.foreign)
        rule = member.authorize(hop.principal, hop.skill, fields, granted=granted)
        if request.opens and not granted and NEEDS_GRANT in skill.tags:
            raise Denied(f"{hop.skill} runs only with a grant", rule="grant.required")
        return rule

    def prepare(self, hop: Hop, at: Admission) -> Hop:
        opens, sent = at.request.opens, at.request.input.stored_form
        a_guess = (
            (opens or at.request.is_a_guessed_answer)
            and hop.route.unconfirmed
            and hop.effect == "write"
        )
        confirm = a_guess and self.confirms and not self.approvers(hop, at)  # or it is held
        if hop.consent.granted:
            hop = with_required_extensions(hop, self._member.card)
        hop = outbox_for(at.hops, hop, self._member.entry, sent, confirm=confirm)
        return self._placed(hop, at) if opens else hop

    def _placed(self, hop: Hop, at: Admission) -> Hop:
        promised = hop.consent.committed or (at.parent and at.parent.consent.in_saga)
        if self._member.draining and not promised:
            raise Unreachable(f"{self.name} has left the fleet, and takes no new tasks")
        key, number, place = self._member.choose(hop.skill, insist=hop.consent.committed)
        if not hop.consent.committed:
            self._queues.check_room(at.config, self.name)
        delivery = replace(hop.delivery, version_key=key, agent_version=number, place=place)
        return replace(hop, delivery=delivery)


@dataclass(frozen=True)
class ToolTarget(AgentTarget):
    """An MCP server, whose tools are its skills."""

    _config: Snapshot

    @property
    def knows_repeats(self) -> bool:
        return False

    def approvers(self, hop: Hop, at: Admission) -> set[str | Approvers]:
        return tools.approvers_of(hop, at, self._member)

    def authorize(self, hop: Hop, request: Request, fields: Json | None) -> str:
        return tools.authorize_call(hop, request, self._member, self._config)

    def prepare(self, hop: Hop, at: Admission) -> Hop:
        hop = tools.with_call(hop, at, self._member)
        return self._placed(hop, at) if at.request.opens else hop


@dataclass(frozen=True)
class QueueTarget:
    """People, who answer at `/api/queues`. Nothing is sent to them."""

    name: str
    confirms = knows_repeats = False

    def approvers(self, hop: Hop, at: Admission) -> set[str]:
        return set()

    def authorize(self, hop: Hop, request: Request, fields: Json | None) -> str:
        return _ASKED_FOR if request.kind is Kind.CALL else hop.permit.rule  # a handoff's condition

    def prepare(self, hop: Hop, at: Admission) -> Hop:
        if at.request.kind is Kind.CALL:
            queue = at.config.fleet.queues[hop.queue]
            if not (at.request.in_person and queue.is_open_to(hop.principal.roles)):
                raise Denied(
                    f"{hop.principal.subject} may not ask for {self.name}", rule=_ASKED_FOR
                )
            take_over(at.hops, hop)
            hop = handed_over_by_the_gateway(hop)
        return in_queue(hop)


@dataclass(frozen=True)
class ModelTarget:
    """A provider's model. Its call is passed on as it came, and so has no outbox."""

    _model: str
    _config: Snapshot
    confirms = knows_repeats = False

    @property
    def name(self) -> str:
        return MODEL + self._model

    def approvers(self, hop: Hop, at: Admission) -> set[str]:
        return set()

    def authorize(self, hop: Hop, request: Request, fields: Json | None) -> str:
        if self._model == ROUTING_MODEL:  # which the gateway asks, for whoever may call it
            return ROUTING_MODEL
        entry, agent = self._config.fleet.models[self._model], hop.callers[-1]
        if not entry.lists(agent, self._config.listing(agent).entry.team):
            rule = f"models.{self._model}.agents"
            raise Denied(f"{agent} may not use {self.name}: it is not in {rule}", rule=rule)
        if entry.require_parent and not hop.lineage.parent_id:
            why = f"{self.name} is only for a task; send its {PARENT_HEADER} header"
            raise Denied(why, rule=f"models.{self._model}.require_parent")
        return self._config.model_policies[self._model].authorize(hop.principal, self.name)

    def prepare(self, hop: Hop, at: Admission) -> Hop:
        return hop


def says_more(input: Input, fields: Json | None, skill: SkillSpec) -> bool:
    """Whether the agent could find input in it, other than the fields that policy is shown."""
    if not input.is_only_fields:
        return True
    schema = resolved(skill.input_schema or {}, skill.input_schema or {})
    declared = set(schema.get("properties", ()))
    return not set(schema.get("required", ())) <= set(fields or ()) <= declared
