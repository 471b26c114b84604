"""What an agent under test has in place of a gateway: scripted delegations, and real grants."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pytest
from pydantic_core import to_jsonable_python

from trunkline.api.tasks import StepRecord
from trunkline.auth.claims import GRANT_AUDIENCE, GrantClaims, HopClaims
from trunkline.auth.grants import check_grant
from trunkline.auth.tokens import Issuer
from trunkline.kit.delegation import Branch
from trunkline.kit.gateway import GatewaySession
from trunkline.kit.runs import Turn
from trunkline_protocols import extension
from trunkline_protocols.a2a import Message, Task, parts, tasks
from trunkline_protocols.errors import TrunklineError
from trunkline_protocols.extension import (
    OWNER,
    Approval,
    Approvers,
    Contract,
    Decision,
    Grant,
    Terms,
)

_NOT_ENFORCED = ("/api/spend", "/api/conversation", "/api/sagas")


class ScriptedGateway(GatewaySession):
    """A stand-in for the gateway. It objects with `pytest.fail`, which no skill can catch."""

    def __init__(self, agent: str, issuer: Issuer) -> None:
        self.scripts: dict[str, object] = {}
        self.reading: set[str] = set()
        self.delegated: list[Branch] = []
        self.steps: dict[str, dict[str, StepRecord]] = defaultdict(dict)
        """By task, and then by id."""
        self._agent = agent
        self._issuer = issuer
        self._by_message: dict[str, Task] = {}
        self._by_commit_path: dict[str, Grant] = {}

    def approve(self, hop: HopClaims, approval: Approval, by: Sequence[str]) -> Decision:
        id = parts.new_id()
        terms = Terms(action=approval.action, input=approval.input, effects=approval.effects)
        grant = self.grant(hop, self._agent, terms, _capacities(hop, approval, by), id)
        self._by_commit_path[f"/api/approvals/{id}/commit"] = grant
        return Decision(approval=id, approved=True)

    def grant(
        self, hop: HopClaims, holder: str, terms: Terms, approvers: Sequence[str], id: str = ""
    ) -> Grant:
        claims = GrantClaims(
            sub=hop.principal.id,
            jti=id or parts.new_id(),
            root=hop.root,
            holder=holder,
            digest=terms.digest,
            deciders={each: _person(hop, each) for each in approvers},
        )
        token = self._issuer.sign(GRANT_AUDIENCE, claims.model_dump(), seconds=None)
        return Grant(token=token, terms=terms)

    async def request(
        self, turn: Turn | None, method: str, path: str, body: Any, patience: float = 0
    ) -> Any:
        if grant := self._by_commit_path.get(path):
            return grant.model_dump(mode="json")
        if turn and path == "/api/me":
            return turn.hop.principal.model_dump()
        if turn and path == "/api/steps":
            self.steps[turn.task_id] |= {s["id"]: StepRecord(**s) for s in body["steps"]}
        elif path not in _NOT_ENFORCED:
            route = path.partition("?")[0]
            pytest.fail(f"{self._agent} needs a real gateway for {route}: test this in a fleet")
        return {}

    async def send(self, turn: Turn, message: Message) -> Task:
        """As at a real gateway, a repeated message gets its first task."""
        if message.message_id not in self._by_message:
            self._by_message[message.message_id] = self._run(turn, message)
        return self._by_message[message.message_id]

    async def read_skills(self, turn: Turn) -> set[str]:
        return self.reading

    def _run(self, turn: Turn, message: Message) -> Task:
        branch = _branch(message)
        if branch.skill is None:
            pytest.fail(f"{self._agent} needs a real gateway to route text: test this in a fleet")
        self.delegated.append(branch)
        task = Task(id=parts.new_id(), metadata={"hop": {"skill": branch.skill}})
        try:
            self._check_grant(turn.hop, branch.skill, message)
            text, data = _shown(self._result(branch.skill, branch.input))
        except TrunklineError as error:
            tasks.set_status(task, tasks.error_status(error))
        else:
            task.artifacts.append(parts.artifact(parts.new_id(), "result", text, data))
            tasks.set_status(task, tasks.status(tasks.COMPLETED))
        return task

    def _check_grant(self, hop: HopClaims, skill: str, message: Message) -> None:
        if grant := parts.in_metadata(message, extension.GRANT, Grant):
            chain = (*hop.principal.chain, self._agent)
            through = hop.principal.model_copy(update={"chain": chain})
            child = HopClaims(principal=through, skill=skill, root=hop.root)
            check_grant(self._issuer, grant, child, parts.input_of(message))

    def _result(self, skill: str, input: object) -> Any:
        """As JSON."""
        if skill not in self.scripts:
            pytest.fail(f"{self._agent} delegated to {skill}: first call script({skill!r}, ...)")
        script = self.scripts[skill]
        try:
            result = script(input) if callable(script) else script
            if isinstance(result, Exception):
                raise result
            return to_jsonable_python(result, by_alias=True)
        except TrunklineError:
            raise
        except Exception as error:
            pytest.fail(f"the script for {skill} failed: {error!r}")


def _capacities(hop: HopClaims, approval: Approval, by: Sequence[str]) -> list[str]:
    """The owner, and then those users or, with none given, the first people who are enough."""
    asked = approval.approvers or Approvers.model_construct(role=approval.approver)
    users = [user for user in asked.users if user != hop.principal.subject]
    if by and not (len(set(by)) == asked.count and set(by) <= set(users)):
        pytest.fail(f"{', '.join(by)} cannot approve it: it waits for {approval.awaited}")
    in_role = [asked.role or "", *(f"{asked.role} {n}" for n in range(2, asked.count + 1))]
    return [OWNER, *[*(f"user:{user}" for user in by or users), *in_role][: asked.count]]


def _person(hop: HopClaims, capacity: str) -> str:
    """Whoever approves in a role is named after it."""
    return hop.principal.subject if capacity == OWNER else capacity.removeprefix("user:")


def _branch(message: Message) -> Branch:
    fields = parts.input_of(message)
    return Branch(
        parts.in_metadata(message, extension.SKILL_ID, str),
        parts.text_of(message) if fields is None else fields or None,
        contract=parts.in_metadata(message, extension.CONTRACT, Contract),
        context_keys=parts.in_metadata(message, extension.CONTEXT_KEYS, list[str]),
    )


def _shown(result: Any) -> tuple[str, Any]:
    """As a kit agent would give it: a text part, and a data part that is an object."""
    text = result if isinstance(result, str) else json.dumps(result)
    return text, result if isinstance(result, dict) else {"result": result}
