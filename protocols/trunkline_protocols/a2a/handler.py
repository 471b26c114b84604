"""The eleven operations of A2A, over anything that keeps tasks. Every binding calls these."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

from a2a import types
from a2a.compat.v0_3.versions import is_legacy_version
from a2a.server.context import ServerCallContext
from a2a.server.request_handlers.request_handler import RequestHandler
from a2a.utils import errors as sdk
from a2a.utils.proto_utils import validate_proto_required_fields
from a2a.utils.task import apply_history_length, validate_history_length, validate_page_size
from starlette.types import Receive

from trunkline_protocols import a2a, errors
from trunkline_protocols.a2a import Event, PushConfig, SendMessageRequest, Task, storable
from trunkline_protocols.a2a.negotiation import ACTIVATION
from trunkline_protocols.a2a.parts import copy
from trunkline_protocols.a2a.tasks import ENDED, SETTLED, fold

log = logging.getLogger(__name__)
Caller = TypeVar("Caller", contravariant=True)

_SDK_ERRORS = {code: error for error, code in sdk.JSON_RPC_ERROR_CODE_MAP.items()}
_LONGEST_ID = 200

TURNED_AWAY: ContextVar[list[errors.Limited]] = ContextVar("turned_away")
"""Where the HTTP bindings look for a refusal that the caller should try again after."""


class PushStore(Protocol):
    """The store of where to send news of each task. Whoever asks has been checked already."""

    def check(self, config: PushConfig) -> None:
        """Raises unless it may be set."""

    async def set(self, config: PushConfig, *, legacy: bool) -> None: ...

    async def of(self, task_id: str) -> list[PushConfig]: ...

    async def delete(self, task_id: str, config_id: str) -> None: ...


class Tasks(Protocol[Caller]):
    """The tasks of a gateway or of a kit service. The caller is `request.auth`."""

    async def send(self, caller: Caller, request: SendMessageRequest) -> str:
        """Begin or continue a task, and return its id."""

    async def get(self, caller: Caller, task_id: str) -> Task: ...

    async def list(self, caller: Caller, query: a2a.ListTasksRequest) -> a2a.ListTasksResponse: ...

    async def cancel(self, caller: Caller, task_id: str) -> Task: ...

    def extended_card(self, caller: Caller) -> a2a.AgentCard | None:
        """The card as this caller may see it, if that differs from the public one."""

    async def extensions(self, caller: Caller, task_id: str) -> Collection[str]:
        """Those that the task's agent acts on, beside ours. Whoever asks has been checked."""

    def watch(self, task_id: str, until: frozenset[a2a.TaskState]) -> AsyncGenerator[Event, None]:
        """The task as it stands, then its updates. Whoever asks has been checked already."""

    async def settled(self, task_id: str) -> Task:
        """The task once it has ended or is waiting. Whoever asks has been checked already."""


def call_context(caller: object, version: str, receive: Receive | None = None) -> ServerCallContext:
    """Only the version: the SDK's own would carry the bearer token into the handler."""
    state = {"headers": {"a2a-version": version}, "caller": caller, "receive": receive}
    return ServerCallContext(state=state)


@asynccontextmanager
async def while_connected(receive: Receive | None) -> AsyncIterator[None]:
    """An HTTP server lets a request run on after its client has gone. gRPC cancels it."""

    async def give_up_when_gone(patience: asyncio.Timeout) -> None:
        while receive and not patience.when():
            if (await receive())["type"] == "http.disconnect":
                patience.reschedule(asyncio.get_running_loop().time())

    try:
        async with asyncio.timeout(None) as patience:
            listening = asyncio.create_task(give_up_when_gone(patience))
            try:
                yield
            finally:
                listening.cancel()
    except TimeoutError:
        raise errors.Canceled("the caller has gone, and its task goes on") from None


@contextmanager
def _errors_on_the_wire() -> Iterator[None]:
    try:
        yield
    except errors.TrunklineError as error:
        if isinstance(error, errors.Limited):
            TURNED_AWAY.get([]).append(error)
        raise _SDK_ERRORS[error.wire.rpc_code](str(error), {"kind": error.wire.kind}) from None
    except sdk.A2AError:
        raise
    except Exception:
        log.exception("request failed")  # the SDK would send the exception's text to the caller
        raise sdk.InternalError("internal error; the service's log has the details") from None


def _check_ids(**ids: str) -> None:
    for name, value in ids.items():
        if len(value) > _LONGEST_ID or not value.isprintable():
            raise errors.Invalid(f"{name} must be at most {_LONGEST_ID} printable characters")


def _check_required(params: SendMessageRequest) -> None:
    """The SDK's check walks every value of the data, so it runs only if it could find a lack."""
    sent, pushing = params.message, params.configuration.HasField("task_push_notification_config")
    if pushing or not (sent.message_id and sent.role and sent.parts):
        validate_proto_required_fields(params)


class Handler(RequestHandler):
    """The SDK's request handler, over our tasks and with our errors."""

    def __init__(self, tasks: Tasks[Any], pushes: PushStore | None) -> None:
        self._tasks = tasks
        self._offered = pushes

    async def on_message_send_stream(
        self, params: SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event, None]:
        with _errors_on_the_wire():
            task_id = await self._send(params, context)
            await self._activate(task_id, context)
            async with aclosing(self._tasks.watch(task_id, SETTLED)) as events:
                async for event in events:
                    if isinstance(event, Task):
                        event = apply_history_length(event, params.configuration)
                    yield event

    async def on_message_send(self, params: SendMessageRequest, context: ServerCallContext) -> Task:
        with _errors_on_the_wire():
            task_id = await self._send(params, context)
            if params.configuration.return_immediately:
                async with aclosing(self._tasks.watch(task_id, SETTLED)) as events:
                    task = fold(None, await anext(events))
            else:
                async with while_connected(context.state["receive"]):
                    task = await self._tasks.settled(task_id)
            await self._activate(task_id, context)
            return apply_history_length(task, params.configuration)

    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event, None]:
        with _errors_on_the_wire():
            _check_ids(id=params.id)
            task = await self._tasks.get(context.state["caller"], params.id)
            if task.status.state in ENDED:
                raise errors.Conflict(f"task {task.id} has ended; get it instead")
            await self._activate(task.id, context)
            async with aclosing(self._tasks.watch(task.id, ENDED)) as events:
                async for event in events:
                    yield event

    async def on_get_task(self, params: types.GetTaskRequest, context: ServerCallContext) -> Task:
        with _errors_on_the_wire():
            _check_ids(id=params.id)
            validate_history_length(params)
            task = await self._tasks.get(context.state["caller"], params.id)
            await self._activate(task.id, context)
            return apply_history_length(task, params)

    async def on_list_tasks(
        self, params: a2a.ListTasksRequest, context: ServerCallContext
    ) -> a2a.ListTasksResponse:
        with _errors_on_the_wire():
            _check_ids(contextId=params.context_id)
            validate_history_length(params)
            if params.status not in a2a.TaskState.values():
                raise errors.Invalid("status is not a state that A2A has")
            if params.HasField("page_size"):
                validate_page_size(params.page_size)
            page = await self._tasks.list(context.state["caller"], params)
            for task in page.tasks:
                task.CopyFrom(apply_history_length(task, params))
            return page

    async def on_cancel_task(
        self, params: types.CancelTaskRequest, context: ServerCallContext
    ) -> Task:
        with _errors_on_the_wire():
            _check_ids(id=params.id)
            task = await self._tasks.cancel(context.state["caller"], params.id)
            await self._activate(task.id, context)
            return task

    async def on_get_extended_agent_card(
        self, params: Any, context: ServerCallContext
    ) -> a2a.AgentCard:
        with _errors_on_the_wire():
            if (card := self._tasks.extended_card(context.state["caller"])) is None:
                raise sdk.UnsupportedOperationError("this agent has no extended card")
            return card

    async def on_create_task_push_notification_config(
        self, params: PushConfig, context: ServerCallContext
    ) -> PushConfig:
        with _errors_on_the_wire():
            _check_ids(id=params.id)
            (await self._pushes_for(params.task_id, context)).check(params)
            return await self._set_push(params.task_id, params, context)

    async def on_get_task_push_notification_config(
        self, params: types.GetTaskPushNotificationConfigRequest, context: ServerCallContext
    ) -> PushConfig:
        with _errors_on_the_wire():
            pushes = await self._pushes_for(params.task_id, context)
            for config in await pushes.of(params.task_id):
                if config.id == params.id:
                    return _shown(config)
            raise errors.NotFound(f"task {params.task_id} has no such push notification config")

    async def on_list_task_push_notification_configs(
        self, params: types.ListTaskPushNotificationConfigsRequest, context: ServerCallContext
    ) -> types.ListTaskPushNotificationConfigsResponse:
        with _errors_on_the_wire():
            pushes = await self._pushes_for(params.task_id, context)
            configs = map(_shown, await pushes.of(params.task_id))
            return types.ListTaskPushNotificationConfigsResponse(configs=configs)

    async def on_delete_task_push_notification_config(
        self, params: types.DeleteTaskPushNotificationConfigRequest, context: ServerCallContext
    ) -> None:
        with _errors_on_the_wire():
            _check_ids(id=params.id)
            pushes = await self._pushes_for(params.task_id, context)
            await pushes.delete(params.task_id, params.id)

    async def _send(self, params: SendMessageRequest, context: ServerCallContext) -> str:
        storable.check(params)
        _check_required(params)
        validate_history_length(params.configuration)
        push = params.configuration.task_push_notification_config
        if push.ByteSize():
            _check_ids(id=push.id)
            self._pushes.check(push)
        sent = params.message
        _check_ids(messageId=sent.message_id, taskId=sent.task_id, contextId=sent.context_id)
        task_id = await self._tasks.send(context.state["caller"], params)
        if push.ByteSize():
            await self._set_push(task_id, push, context)
        return task_id

    async def _activate(self, task_id: str, context: ServerCallContext) -> None:
        activation = ACTIVATION.get(None)
        if activation and not activation.active.issuperset(activation.asked):
            activation.active.update(await self._tasks.extensions(context.state["caller"], task_id))

    @property
    def _pushes(self) -> PushStore:
        if self._offered is None:
            raise sdk.PushNotificationNotSupportedError("no URL is allowed for notifications")
        return self._offered

    async def _pushes_for(self, task_id: str, context: ServerCallContext) -> PushStore:
        """Raises unless the task is the caller's."""
        pushes = self._pushes
        _check_ids(taskId=task_id)
        await self._tasks.get(context.state["caller"], task_id)
        return pushes

    async def _set_push(
        self, task_id: str, config: PushConfig, context: ServerCallContext
    ) -> PushConfig:
        config.task_id, config.id = task_id, config.id or task_id
        version = context.state["headers"]["a2a-version"]
        await self._pushes.set(config, legacy=not version or is_legacy_version(version))
        return _shown(config)


def _shown(config: PushConfig) -> PushConfig:
    """The receiver's credential goes to the receiver alone."""
    config = copy(config)
    if config.authentication.credentials:
        config.authentication.credentials = ""
    return config
