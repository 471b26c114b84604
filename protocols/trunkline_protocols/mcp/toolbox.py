"""A toolbox's handlers for the SDK's server, the same before and since protocol 2026-07-28."""

import logging
from dataclasses import replace
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext

from trunkline_protocols.errors import Failed, TrunklineError
from trunkline_protocols.extension import Json
from trunkline_protocols.mcp import (
    ERROR_KIND,
    BadCall,
    Exchange,
    Filled,
    Form,
    Offer,
    Toolbox,
    ToolResult,
)
from trunkline_protocols.mcp.open_calls import OPEN_CALL, OpenCall

log = logging.getLogger(__name__)
Context = ServerRequestContext[Any, Any]
_FORM = "form"
_FORMS = types.ClientCapabilities(
    elicitation=types.ElicitationCapability(form=types.FormElicitationCapability())
)
_LINKS = types.ClientCapabilities(
    elicitation=types.ElicitationCapability(url=types.UrlElicitationCapability())
)


def toolbox_server(toolbox: Toolbox[Any], **about: Any) -> Server[Any]:
    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        assert context.request
        return types.ListToolsResult(tools=[*map(_tool, toolbox.offers(context.request.auth))])

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        assert context.request
        call: OpenCall = context.request.scope[OPEN_CALL]
        exchange = call.exchange = _exchange(context, call, params.name)
        try:
            outcome = await _outcome(toolbox, call, exchange, params)
            if exchange.on_cancel and call.wait.ended_as == "withdrawn":
                await exchange.on_cancel()
            if isinstance(outcome, Form):
                return _input_required(outcome)
            return _result(outcome, call.stand_in_for(outcome.data) if outcome.data else None)
        except BadCall as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        except TrunklineError as error:
            return _failure(error)
        except Exception:
            log.exception("a tool call failed")  # the SDK may send its text to the caller
            return _failure(Failed("internal error; the service's log has the details"))

    server: Server[Any] = Server(
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        get_tool_input_schema=toolbox.input_schema,  # or each call would first list every tool
        **about,
    )
    server.middleware.clear()  # the SDK's span, which would be a trace apart from the task's own
    return server


async def _outcome(
    toolbox: Toolbox[Any],
    call: OpenCall,
    exchange: Exchange[Any],
    params: types.CallToolRequestParams,
) -> ToolResult | Form:
    """A newer client is given a form and calls again. An older one is asked as its call waits."""
    if call.resumed:
        outcome = await toolbox.follow(exchange, call.resumed.state)
    elif params.request_state is None:
        outcome = await toolbox.call(exchange, call.arguments())
    else:
        response = (params.input_responses or {}).get(_FORM)
        outcome = await toolbox.resume(exchange, filled_form(params.request_state, response))
    while call.session and isinstance(outcome, Form):
        exchange.state = outcome.state
        await call.show(outcome)
        outcome = await toolbox.follow(exchange, outcome.state)
    if call.refusal and isinstance(outcome, ToolResult):
        said, kind = call.refusal
        content = [f"The answer was not taken: {said}", *outcome.content]
        return replace(outcome, content=content, meta=outcome.meta | {ERROR_KIND: kind})
    return outcome


def filled_form(state: str, response: object) -> Filled:
    if isinstance(response, types.ElicitResult):
        return Filled(state, response.action, response.content or {})
    return Filled(state, None, {})


def _exchange(context: Context, call: OpenCall, tool: str) -> Exchange[Any]:
    assert context.request
    return Exchange(
        context.request.auth,
        call.shows_forms if call.session else context.session.check_client_capability(_FORMS),
        call.wait,
        tool,
        dict(context.meta or {}),
        progress=call.report if call.wants_progress else None,
        shows_links=call.shows_links
        if call.session
        else context.session.check_client_capability(_LINKS),
        cancels_by_hanging_up=not call.session,
    )


def _input_required(form: Form) -> types.InputRequiredResult:
    params = (
        types.ElicitRequestURLParams(message=form.message, url=form.url)
        if form.url
        else types.ElicitRequestFormParams(message=form.message, requested_schema=form.schema)
    )
    return types.InputRequiredResult(
        input_requests={_FORM: types.ElicitRequest(params=params)}, request_state=form.state
    )


def _tool(offer: Offer) -> types.Tool:
    reads = offer.effect == "read"
    return types.Tool(
        name=offer.name,
        title=offer.title,
        description=offer.description,
        input_schema=offer.input_schema,
        output_schema=offer.output_schema,
        annotations=types.ToolAnnotations(read_only_hint=reads, destructive_hint=not reads),
    )


def _result(reply: ToolResult, structured: Json | None = None) -> types.CallToolResult:
    blocks = [{"type": "text", "text": x} if isinstance(x, str) else x for x in reply.content]
    data = {} if structured is None else {"structuredContent": structured}
    result = {"content": blocks, "isError": reply.is_error, "_meta": reply.meta}
    return types.CallToolResult.model_validate(result | data)


def _failure(error: TrunklineError) -> types.CallToolResult:
    return _result(ToolResult([str(error)], is_error=True, meta={ERROR_KIND: error.wire.kind}))
