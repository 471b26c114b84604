"""Serve anything that keeps tasks as an A2A agent, behind the SDK's bindings."""

import logging
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from typing import Any, NoReturn, Protocol, TypeVar

from a2a.server.context import ServerCallContext
from a2a.server.request_handlers import RequestHandler
from a2a.server.routes import ServerCallContextBuilder, create_jsonrpc_routes
from a2a.types import CancelTaskRequest, GetTaskRequest, SubscribeToTaskRequest
from a2a.utils import errors as sdk
from a2a.utils.proto_utils import validate_proto_required_fields
from a2a.utils.task import apply_history_length, validate_history_length, validate_page_size
from starlette.requests import Request
from starlette.routing import BaseRoute

from trunkline_protocols.a2a import (
    AgentCard,
    Event,
    ListTasksRequest,
    ListTasksResponse,
    SendMessageRequest,
    Task,
    TaskState,
)
from trunkline_protocols.a2a.tasks import ENDED, SETTLED, fold
from trunkline_protocols.errors import Conflict, Invalid, TrunklineError

log = logging.getLogger(__name__)
Caller = TypeVar("Caller", contravariant=True)

_SDK_ERRORS = {code: error for error, code in sdk.JSON_RPC_ERROR_CODE_MAP.items()}
_LONGEST_ID = 200


class Tasks(Protocol[Caller]):
    """What the gateway and a kit service each provide. The caller is `request.auth`."""

    async def send(self, caller: Caller, request: SendMessageRequest) -> str:
        """Begin or continue a task, and return its id."""

    async def get(self, caller: Caller, task_id: str) -> Task: ...

    async def list(self, caller: Caller, query: ListTasksRequest) -> ListTasksResponse: ...

    async def cancel(self, caller: Caller, task_id: str) -> Task: ...

    def extended_card(self, caller: Caller) -> AgentCard | None:
        """The card as this caller may see it, if that differs from the public one."""

    def watch(self, task_id: str, until: frozenset[TaskState]) -> AsyncGenerator[Event, None]:
        """The task as it stands, then its updates. Whoever asks has been checked already."""


def routes(tasks: Tasks[Any], *paths: str) -> list[BaseRoute]:
    handler, context = _Handler(tasks), _Context()
    return [route for path in paths for route in create_jsonrpc_routes(handler, path, context)]


class _Context(ServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        # Only the version: the default builder would carry the bearer token into the handler.
        headers = {"a2a-version": request.headers.get("a2a-version", "")}
        return ServerCallContext(state={"headers": headers, "caller": request.auth})


@contextmanager
def _errors_on_the_wire() -> Iterator[None]:
    try:
        yield
    except TrunklineError as error:
        raise _SDK_ERRORS[error.wire.rpc_code](str(error), {"kind": error.wire.kind}) from None
    except sdk.A2AError:
        raise
    except Exception:
        log.exception("request failed")  # the SDK would send the exception's text to the caller
        raise sdk.InternalError("internal error; the service's log has the details") from None


def _check_ids(**ids: str) -> None:
    for name, value in ids.items():
        if len(value) > _LONGEST_ID or not value.isprintable():
            raise Invalid(f"{name} must be at most {_LONGEST_ID} printable characters")


class _Handler(RequestHandler):
    def __init__(self, tasks: Tasks[Any]) -> None:
        self._tasks = tasks

    async def on_message_send_stream(
        self, params: SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event, None]:
        with _errors_on_the_wire():
            validate_proto_required_fields(params)
            validate_history_length(params.configuration)
            if params.configuration.HasField("task_push_notification_config"):
                raise sdk.PushNotificationNotSupportedError
            sent = params.message
            _check_ids(messageId=sent.message_id, taskId=sent.task_id, contextId=sent.context_id)
            task_id = await self._tasks.send(context.state["caller"], params)
            async with aclosing(self._tasks.watch(task_id, SETTLED)) as events:
                async for event in events:
                    if isinstance(event, Task):
                        event = apply_history_length(event, params.configuration)
                    yield event

    async def on_message_send(self, params: SendMessageRequest, context: ServerCallContext) -> Task:
        task = Task()
        async with aclosing(self.on_message_send_stream(params, context)) as events:
            async for event in events:
                task = fold(task, event)
                if params.configuration.return_immediately:
                    break
        return task

    async def on_subscribe_to_task(
        self, params: SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event, None]:
        with _errors_on_the_wire():
            _check_ids(id=params.id)
            task = await self._tasks.get(context.state["caller"], params.id)
            if task.status.state in ENDED:
                raise Conflict(f"task {task.id} has ended; get it instead")
            async with aclosing(self._tasks.watch(task.id, ENDED)) as events:
                async for event in events:
                    yield event

    async def on_get_task(self, params: GetTaskRequest, context: ServerCallContext) -> Task:
        with _errors_on_the_wire():
            _check_ids(id=params.id)
            validate_history_length(params)
            task = await self._tasks.get(context.state["caller"], params.id)
            return apply_history_length(task, params)

    async def on_list_tasks(
        self, params: ListTasksRequest, context: ServerCallContext
    ) -> ListTasksResponse:
        with _errors_on_the_wire():
            _check_ids(contextId=params.context_id)
            validate_history_length(params)
            if params.HasField("page_size"):
                validate_page_size(params.page_size)
            page = await self._tasks.list(context.state["caller"], params)
            for task in page.tasks:
                task.CopyFrom(apply_history_length(task, params))
            return page

    async def on_cancel_task(self, params: CancelTaskRequest, context: ServerCallContext) -> Task:
        with _errors_on_the_wire():
            _check_ids(id=params.id)
            return await self._tasks.cancel(context.state["caller"], params.id)

    async def on_get_extended_agent_card(
        self, params: Any, context: ServerCallContext
    ) -> AgentCard:
        with _errors_on_the_wire():
            if (card := self._tasks.extended_card(context.state["caller"])) is None:
                raise sdk.UnsupportedOperationError("this agent has no extended card")
            return card

    async def _no_push(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise sdk.PushNotificationNotSupportedError

    on_create_task_push_notification_config = _no_push
    on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = _no_push
    on_delete_task_push_notification_config = _no_push
