"""One tool call's dealings with a task. It does only what an A2A client could do."""

import json
import math
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial

import rfc8785

from trunkline.auth.tokens import approval_link
from trunkline.dialogue.consent import answer_to, read_answer
from trunkline_gateway.callers import Caller
from trunkline_gateway.chat_turns import NO_QUESTION
from trunkline_gateway.gateway import Gateway
from trunkline_gateway.mcp.repeats import Uncollected, key_of
from trunkline_gateway.mcp.replies import Question, before_any, moment, reply, task_at
from trunkline_gateway.registry import Registry
from trunkline_gateway.routing.trainer import ClassifierTrainer
from trunkline_protocols.a2a import (
    ListTasksRequest,
    Message,
    SendMessageRequest,
    Task,
    exact,
    protojson,
)
from trunkline_protocols.a2a.parts import derived_id, in_metadata, new_id, text_of, user_message
from trunkline_protocols.a2a.tasks import (
    AUTH_REQUIRED,
    ENDED,
    SETTLED,
    WAITING,
    WORKING,
    approval_of,
    fold,
)
from trunkline_protocols.errors import Denied, Invalid, TrunklineError
from trunkline_protocols.extension import CONTEXT, IN_REPLY_TO, SKILL_ID, EffectKind, Json
from trunkline_protocols.mcp import Exchange, Filled, Form, Progress, ToolResult, results

_CONTEXT = "trunkline/context"
_MAY_REPEAT = "Calling this tool with the very same arguments also waits for it, and writes once."


class ToolCall:
    """A call of a tool, or its return with a form, which may be minutes after its request."""

    def __init__(
        self,
        gateway: Gateway,
        registry: Registry,
        trainer: ClassifierTrainer,
        uncollected: Uncollected,
        exchange: Exchange[Caller],
    ) -> None:
        self.gateway, self.trainer = gateway, trainer
        self.caller = replace(exchange.caller, config=registry.current)
        self._uncollected, self._exchange = uncollected, exchange
        self._is_kept = False

    async def begin(
        self, skill: str | None, text: str, data: Json | None = None, conversation: str = ""
    ) -> ToolResult | Form:
        """Within a `conversation`, its words may answer a question, and never an approval.

        The numbers in `data` are marked, as `exact.loads` marks them.
        """
        message = await self._request(skill, text, data, conversation)
        return await self._after(await self._send(message))

    async def read(self, skill: str, arguments: Json) -> ToolResult | Form:
        """Call a tool server's read. Most ask nothing, and then their events need no following."""
        task_id, task = await self._send(await self._request(skill, "", arguments, "")), None
        self._exchange.state = before_any(task_id)
        if not self._exchange.progress:
            async with self._exchange.wait.limited():
                task = await self.gateway.settled(task_id)
        if task and task.status.state in ENDED:
            return await self._reply(task)
        return await self._after(task_id)

    async def write(self, skill: str, arguments: Json) -> ToolResult | Form:
        """Call a tool server's write, or go on with the same call if that has had no result."""
        message, key = await self._request(skill, "", arguments, ""), key_of(skill, arguments)
        async with self._uncollected.earlier(self.caller, key) as earlier:
            task_id = earlier or await self._send(message)
            self._exchange.state = before_any(task_id)
            self._exchange.on_cancel = partial(self._withdraw, task_id)
            task = await self._watch(task_id, _has_stopped)
            if task.status.state not in ENDED or self._exchange.wait.was_cut_short:
                await self._uncollected.keep(self.caller, key, task_id)
                self._is_kept = True
        if not self._is_settled(task):
            task = await self._watch(task_id, self._is_settled)
        return await self._outcome(task)

    async def _request(
        self, skill: str | None, text: str, data: Json | None, conversation: str
    ) -> Message:
        given = {SKILL_ID: skill, CONTEXT: exact.marked(self._exchange.meta.get(_CONTEXT))}
        metadata = {key: value for key, value in given.items() if value is not None}
        if conversation:
            metadata[IN_REPLY_TO] = await self._open_question(conversation)
        try:
            rfc8785.dumps([data, metadata])
        except ValueError:
            raise Invalid("a number must be finite, and below 10^308") from None
        parts: list[Json] = [{"text": text}] if text or data is None else []
        if data is not None:
            parts.append({"data": data, "mediaType": "application/json"})
        sent = {"messageId": new_id(), "role": "ROLE_USER", "parts": parts, "metadata": metadata}
        return protojson.load(Message, sent | {"contextId": conversation})

    async def resume(self, filled: Filled) -> ToolResult | Form:
        """Go on with what the user put in a form."""
        task = await self._get(task_at(filled.state))
        if _is_signing_in(task, filled):
            return await self.follow(filled.state)
        is_taken = await self._apply(task, filled)
        return await (self._after(task.id) if is_taken else self._reply(task))

    async def take(self, filled: Filled) -> bool:
        """Apply what the user put in a form. False if the task is still asking the same."""
        task = await self._get(task_at(filled.state))
        if _is_signing_in(task, filled):
            return True
        return await self._apply(task, filled) and moment(await self._get(task.id)) != filled.state

    async def follow(self, past: str) -> ToolResult | Form:
        """Go on once the task has moved on from this moment. Any replica may be what moves it."""
        task = await self._get(task_at(past))
        self._exchange.state, self._exchange.on_cancel = past, partial(self._withdraw, task.id)
        task = await self._watch(task.id, lambda now: self._is_settled(now) and moment(now) != past)
        if moment(task) != past:
            return await self._outcome(task)
        return await self._reply(task, form_is_open=self._exchange.wait.ended_as != "dismissed")

    async def answer(self, task_id: str, text: str, approval_id: str) -> ToolResult | Form:
        """Go on with what a model wrote. It may refuse an approval, and can never give one."""
        task = await self._get(task_id)
        approval, message = approval_of(task), _answer(task, text)
        stale = approval_id and not (approval and approval.id == approval_id)
        if stale or not (text and task.status.state in WAITING):
            return await self._after(task.id)
        asked, who = text_of(task.status.message), self.caller.principal
        says_no = approval and read_answer(message, approval.id, asked).approves is False
        if approval and not (who.in_person or (who.direct and says_no)):
            raise Denied("only the user can decide an approval, with their own token")
        if approval and not says_no:
            return await self._outcome(task)
        return await self._after(await self._send(message))

    async def look(self, task_id: str, seconds: float, known: str) -> ToolResult:
        """Wait up to that long for the task to end, or to ask its owner anything but `known`."""
        asked = Question.of(await self._get(task_id))
        if asked and (asked.is_sign_in or (asked.approval and not self._has_form_for(asked))):
            known = known or asked.id  # it can only be settled elsewhere

        def has_news(task: Task) -> bool:
            question = Question.of(task)
            return question.id != known if question else task.status.state in ENDED

        return await self._reply(await self._watch(task_id, has_news, seconds))

    async def cancel(self, task_id: str) -> ToolResult:
        return await self._reply(await self.gateway.cancel(self.caller, _checked(task_id)))

    async def _get(self, task_id: str) -> Task:
        return await self.gateway.get(self.caller, _checked(task_id))

    async def _open_question(self, conversation: str) -> str:
        """The id of what its latest task asks, unless that is an approval."""
        if not conversation.isprintable():
            raise Invalid("that is not the id of a conversation")
        query = ListTasksRequest(context_id=conversation, page_size=1)
        for task in (await self.gateway.list(self.caller, query)).tasks:
            if task.status.state in WAITING and not approval_of(task):
                return task.status.message.message_id
        return NO_QUESTION

    async def _apply(self, task: Task, filled: Filled) -> bool:
        """False if the form was the task's own, and says nothing."""
        question = Question.of(task)
        shown = question and question.moment == filled.state and self._has_form_for(question)
        if not (question and shown and filled.action):
            return True
        if question.elicitation and not question.is_sign_in:  # the server is told even of a no
            said = {"action": filled.action} | (
                {"content": filled.content} if filled.content else {}
            )
            await self._send(_answer_in_fields(task, said), sent_once=True)
            return True
        if answer := None if question.is_sign_in else question.answer_in(filled):
            await self._send(_answer(task, answer), sent_once=True)
        elif filled.action == "decline":
            await self.gateway.cancel(self.caller, task.id)
        return bool(answer) or filled.action == "decline"

    async def _send(self, message: Message, *, sent_once: bool = False) -> str:
        request = SendMessageRequest(message=message)
        task_id = await self.gateway.send(self.caller, request, sent_once=sent_once)
        self._exchange.on_cancel = partial(self._withdraw, task_id)
        return task_id

    async def _withdraw(self, task_id: str) -> None:
        """A client that hangs up may only have timed out, which must not undo a person's part."""
        task, unsure = await self._get(task_id), self._exchange.cancels_by_hanging_up
        effect = self._tool_effect(task)
        if unsure and effect:
            is_asking = effect == "write" and task.status.state in WAITING
            is_with_a_person = is_asking or task.status.state == AUTH_REQUIRED
            if is_with_a_person or await self._uncollected.has_asked(task_id):
                return
        elif effect == "write" and task.status.state not in ENDED:
            await self._uncollected.forget(task_id)
        with suppress(TrunklineError):  # it has ended, or is making an approved change
            await self.gateway.cancel(self.caller, task_id)

    async def _after(self, task_id: str) -> ToolResult | Form:
        self._exchange.state = before_any(task_id)
        return await self._outcome(await self._watch(task_id, self._is_settled))

    async def _watch(
        self, task_id: str, until: Callable[[Task], bool], seconds: float = math.inf
    ) -> Task:
        """The task once `until` holds, or as it stands when the call can wait no longer."""
        task, told, report = Task(), None, self._exchange.progress
        positions: dict[str, int] = {}
        events = self.gateway.watch(task_id, ENDED)
        async with self._exchange.wait.limited(seconds), aclosing(events):
            async for event in events:
                if until(task := fold(task, event, positions)):
                    break
                if report and (progress := self._progress(task)) and progress != told:
                    await report(told := progress)
        return task if task.id else await self._get(task_id)

    def _progress(self, task: Task) -> Progress | None:
        """Of a tool, only its server's own, since ours would upset the count."""
        if task.status.state != WORKING or not task.status.HasField("message"):
            return None
        said = text_of(task.status.message)
        if not self._tool_effect(task):
            return Progress(said) if said else None
        counted = in_metadata(task.status.message, results.MCP, Json)
        return Progress(said, counted.get("progress"), counted.get("total")) if counted else None

    def _tool_effect(self, task: Task) -> EffectKind | None:
        """None unless it is a call of a tool server's tool."""
        config, hop = self.caller.config, task.metadata.fields.get("hop")
        named = hop.struct_value.fields.get("skill") if hop and config.tool_servers else None
        skill = named.string_value if named else ""
        return config.effect_of(skill) if skill.partition(".")[0] in config.tool_servers else None

    def _is_settled(self, task: Task) -> bool:
        """A program wants its tool's result, so its call waits while people are being asked."""
        if task.status.state not in WAITING or self.caller.principal.in_person:
            return _has_stopped(task)
        question = Question.of(task)
        if not self._tool_effect(task) or (question and self._has_form_for(question)):
            return True
        is_shown_above = bool(question and question.elicitation and self.caller.parent)
        return not (question is None or question.approval or is_shown_above)

    async def _outcome(self, task: Task) -> ToolResult | Form:
        question = Question.of(task)
        if question and self._has_form_for(question):
            return question.form
        return await self._reply(task)

    async def _reply(self, task: Task, form_is_open: bool = False) -> ToolResult:
        is_collected = task.status.state in ENDED and not self._exchange.wait.was_cut_short
        if (effect := self._tool_effect(task)) == "write" and is_collected:
            await self._uncollected.forget(task.id)
        question = Question.of(task)
        has_form = bool(question and self._has_form_for(question))
        result = reply(task, has_form, self._link(question), form_is_open, of_a_tool=bool(effect))
        is_kept = task.status.state not in ENDED and self._is_kept
        return replace(result, content=[*result.content, _MAY_REPEAT]) if is_kept else result

    def _has_form_for(self, question: Question) -> bool:
        if question.form.url:
            return self._exchange.shows_links
        may_answer = self.caller.principal.in_person or not question.approval
        return self._exchange.shows_forms and may_answer

    def _link(self, question: Question | None) -> str:
        """Where the user can decide an approval. An agent's user is asked by the gateway."""
        no_person = self.caller.agent or self.caller.principal.machine
        if no_person or not (question and question.approval):
            return ""
        return approval_link(self.caller.base_url(), question.approval.id)


def _has_stopped(task: Task) -> bool:
    return task.status.state in SETTLED


def _is_signing_in(task: Task, filled: Filled) -> bool:
    """The user has agreed to open the link. The task goes on by itself once they have consented."""
    is_current = task.status.state == AUTH_REQUIRED and moment(task) == filled.state
    return is_current and filled.action == "accept"


def _answer(task: Task, text: str) -> Message:
    """Its id is the question's, so a repeat, or a rival, cannot land on the next question."""
    if (question := Question.of(task)) and question.elicitation:
        with suppress(ValueError, RecursionError):
            if isinstance(fields := json.loads(text), dict):
                return _answer_in_fields(task, {"action": "accept", "content": fields})
    return answer_to(task, text, id=derived_id(moment(task)))


def _answer_in_fields(task: Task, fields: Json) -> Message:
    shown = {IN_REPLY_TO: task.status.message.message_id}
    return user_message("", fields, shown, id=derived_id(moment(task)), task_id=task.id)


def _checked(task_id: str) -> str:
    if not (0 < len(task_id) <= 200 and task_id.isprintable()):
        raise Invalid("that is not the id of a task")
    return task_id
