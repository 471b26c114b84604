"""Approvals, conversations that were handed off, and what is remembered of users."""

from functools import partial
from typing import Annotated

import sqlalchemy as sa
from fastapi import Depends, Query

from trunkline.api import people
from trunkline.api.operations import Done
from trunkline.api.pages import Page, ShortPageQuery, WorkPageQuery
from trunkline.auth.principal import Principal
from trunkline_gateway import conversations, own_conversations, queued
from trunkline_gateway.admission.pipeline import Pipeline
from trunkline_gateway.admission.totals import count_reported
from trunkline_gateway.api.dependencies import (
    Calling,
    Engine,
    Guarding,
    Signer,
    TheDatabase,
    new_router,
    part,
    serving,
)
from trunkline_gateway.api.pages import Linking
from trunkline_gateway.approvals import decisions, history, store
from trunkline_gateway.approvals.standing import detail
from trunkline_gateway.approvals.store import ApprovalRecord
from trunkline_gateway.approvals.underway import UNDERWAY
from trunkline_gateway.guardrails import notes
from trunkline_gateway.hops import Hop, Hops
from trunkline_gateway.identity.credentials import Credentials
from trunkline_gateway.memory import Access, SharedMemory
from trunkline_gateway.pages import oldest_first
from trunkline_protocols.errors import Invalid, NotFound
from trunkline_protocols.extension import NAMED, Approval, Grant

router = new_router()
Which = Annotated[people.ConversationQuery, Query()]
WhichPage = Annotated[ShortPageQuery, Query()]


async def _access(caller: Calling, memory: Annotated[SharedMemory, part(SharedMemory)]) -> Access:
    return memory.access(caller)


Memories = Annotated[Access, Depends(_access)]


@router.get("/api/approvals")
async def list_approvals(
    wanted: Annotated[people.ApprovalQuery, Query()],
    caller: Calling,
    engine: Engine,
    pages: Linking,
) -> list[people.ApprovalDetail | Approval]:
    """List the approvals that the caller may decide now, from the first to expire.

    Who may call: anyone with a token.
    """
    return pages.linked(await engine.commit(_approvals_for, caller.principal, wanted))


@router.get("/api/decisions")
async def list_decisions(
    page: WhichPage, caller: Calling, database: TheDatabase, pages: Linking
) -> list[people.Decided]:
    """List what the caller has approved or denied for others, latest first.

    Who may call: a person, for their own.
    """
    return pages.linked(await database.read(history.decided_by, caller.principal, page))


@router.get("/api/approvals/{id}")
async def get_approval(id: str, caller: Calling, engine: Engine) -> people.ApprovalDetail:
    """Show one approval.

    Who may call: its requester, and whoever may decide it or has decided it.
    """
    return await engine.commit(_approval_for, caller.principal, id)


@router.post("/api/approvals/{id}")
async def decide_approval(
    id: str,
    verdict: people.Verdict,
    caller: Calling,
    pipeline: Annotated[Pipeline, part(Pipeline)],
    engine: Engine,
    guardrails: Guarding,
) -> people.ApprovalDetail:
    """Approve or deny an approval.

    Who may call: a person whose decision it is waiting for, with their own token.
    """
    if verdict.reason and caller.config.has_guardrails:
        approval = await engine.query(_visible_to, caller.principal, id)
        check = guardrails.on(caller.config, await engine.get(approval.hop_id))
        reason = await notes.checked_text(check, "request", verdict.reason)
        verdict = verdict.model_copy(update={"reason": reason})
    decided = await pipeline.decide(caller, id, verdict)
    return await engine.commit(detail, decided, caller.principal)


@router.post("/api/approvals/{id}/commit")
async def commit_approval(
    id: str,
    hop: Annotated[Hop, serving("commit a grant")],
    caller: Calling,
    engine: Engine,
    credentials: Annotated[Credentials, part(Credentials)],
    issuer: Signer,
    asked: people.Commitment | None = None,
) -> Grant:
    """Take up an approval that was given, and get its grant. It is for the agent that asked."""
    commit = partial(decisions.commit, confirmation=bool(asked and asked.confirmation))
    approval = await engine.commit(commit, id, hop, caller.config, credentials)
    grant = decisions.grant_of(approval, hop.agent, issuer)
    masked = any(each.outcome == "masked" for each in hop.permit.verdicts)
    return grant.model_copy(update={"masked": masked})


@router.post("/api/totals")
async def count_input(
    report: people.InputReport,
    hop: Annotated[Hop, serving("have an input counted")],
    caller: Calling,
    engine: Engine,
) -> Done:
    """Count a task's whole input in the running totals, or be refused. A kit service calls it."""
    await engine.commit(count_reported, hop, report, caller.config)
    return Done()


@router.get("/api/queues")
async def list_queued(
    page: Annotated[WorkPageQuery, Query()], caller: Calling, engine: Engine, pages: Linking
) -> list[people.Queued]:
    """List the conversations that wait in the caller's queues, from the longest unchanged.

    Who may call: a person with a queue's role.
    """
    fleet = caller.config.fleet
    return pages.linked(await engine.commit(queued.waiting_for, caller.principal, fleet, page))


@router.post("/api/queues/{id}")
async def answer_queued(
    id: str, said: people.StaffReply, caller: Calling, engine: Engine, guardrails: Guarding
) -> people.Queued:
    """Answer a conversation that waits in a queue, and perhaps close it.

    Who may call: a person with the queue's role.
    """
    hop, fleet = await engine.get(id), caller.config.fleet
    queued.check_may_answer(caller.principal, hop, fleet)
    check = guardrails.on(caller.config, hop)
    said = said.model_copy(update={"text": await notes.checked_text(check, "response", said.text)})
    return await engine.commit(queued.reply, hop, caller.principal, said, fleet, check.verdicts)


@router.get("/api/conversations")
async def list_conversations(
    page: WhichPage, caller: Calling, database: TheDatabase, pages: Linking
) -> list[people.ConversationSummary]:
    """List the caller's own conversations, latest first.

    Who may call: anyone with a token. No role can list another's.
    """
    return pages.linked(await database.read(own_conversations.listed, caller.owner, page))


@router.get("/api/conversation/tasks")
async def read_conversation(
    asked: Annotated[people.ConversationPageQuery, Query()],
    caller: Calling,
    database: TheDatabase,
    pages: Linking,
) -> list[people.ConversationTask]:
    """List a conversation's tasks, from the one that its user last spoke to.

    Who may call: its user.
    """
    return pages.linked(await database.read(own_conversations.read, caller.owner, asked))


@router.get("/api/conversation")
async def get_conversation_owner(
    which: Which, caller: Calling, engine: Engine
) -> people.ConversationOwner:
    """Say which agent a conversation was handed to.

    Who may call: its user, or an agent that is serving them.
    """
    owner = await engine.commit(conversations.owner_for, caller, which.context_id)
    agent, skill = (owner.agent, owner.skill) if owner else (None, None)
    return people.ConversationOwner(owner=agent, skill=skill)


@router.delete("/api/conversation")
async def release_conversation(
    which: Which, caller: Calling, engine: Engine
) -> people.ConversationOwner:
    """Release a conversation that was handed off, so that its next message is routed afresh.

    Who may call: its user, or the agent that owns it.
    """
    await engine.commit(conversations.release, caller, which.context_id)
    return people.ConversationOwner(owner=None, skill=None)


@router.get("/api/memory")
async def recall(
    asked: Annotated[people.Selection, Query()], memories: Memories
) -> list[people.Memory]:
    """Read a user's memory: all of it, one namespace, or one key.

    Who may call: the user, or an agent that is serving them and may read the namespace.
    """
    if asked.namespace is not None:
        return await memories.read(asked.namespace, asked.key)
    if asked.key is not None:
        raise Invalid("bad query: namespace: Field required")
    return await memories.everything()


@router.put("/api/memory")
async def remember(
    place: Annotated[people.Place, Query()], note: people.Note, memories: Memories
) -> people.Memory:
    """Write an entry of a user's memory.

    Who may call: an agent that is serving the user, and may write the namespace.
    """
    return await memories.write(place.namespace, place.key, note)


@router.delete("/api/memory")
async def forget(entry: Annotated[people.Versioned, Query()], memories: Memories) -> Done:
    """Delete an entry of a user's memory.

    Who may call: the user, or an agent that is serving them and may write the namespace.
    """
    await memories.delete(entry.namespace, entry.key, entry.version)
    return Done()


@router.post("/api/memory/erase")
async def erase_memory(
    whose: Annotated[people.Whose, Query()], memories: Memories
) -> people.Erased:
    """Erase all that is remembered of a user.

    Who may call: that user, or `operator`.
    """
    return people.Erased(erased=await memories.erase(whose.user))


def _approvals_for(
    hops: Hops, person: Principal, wanted: people.ApprovalQuery
) -> Page[people.ApprovalDetail | Approval]:
    if wanted.underway:
        found = [each for each in store.where(hops.db, UNDERWAY) if each.took_part(person)]
    else:
        column = store.column
        concerns = (column.requester == person.id) | column.approver.in_([*person.roles, NAMED])
        pending = store.where(hops.db, column.state == "pending", concerns)
        found = [each for each in pending if each.may_decide(person) and not each.overdue]
    page = oldest_first(found, wanted, lambda each: (each.expires_ns, each.id))
    in_detail = wanted.detail or wanted.underway
    return page.map(lambda each: detail(hops, each, person) if in_detail else each.shown)


def _approval_for(hops: Hops, person: Principal, approval_id: str) -> people.ApprovalDetail:
    return detail(hops, _visible_to(hops.db, person, approval_id), person)


def _visible_to(db: sa.Connection, person: Principal, approval_id: str) -> ApprovalRecord:
    found = store.get(db, approval_id)
    if not (found.may_decide(person) or found.took_part(person)):
        raise NotFound(f"approval {approval_id} not found", rule="ownership")
    return found
