"""What the fleet remembers about the principal. The gateway keeps it, and says who may do what."""

from typing import Any

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from trunkline.api.people import Kind, Memory, Note
from trunkline.client.gateway import GatewayClient
from trunkline.kit.context import RunContext
from trunkline.kit.writes import begin_write, prepare_write
from trunkline_protocols.errors import Invalid, explain
from trunkline_protocols.extension import Json


class Memories:
    """The principal's shared memory, as `call.memory` gives it."""

    def __init__(self, ctx: RunContext) -> None:
        self._ctx = ctx
        # Kept over a wait even in a read skill, whose change would otherwise build on itself.
        self._reader = ctx.client(keep=True)

    async def all(self, namespace: str) -> list[Memory]:
        """Every entry of a namespace."""
        return await self._reader.recall(namespace)

    async def get(self, namespace: str, key: str) -> Memory | None:
        """One entry, or None if there is none."""
        return next(iter(await self._reader.recall(namespace, key)), None)

    async def put(
        self,
        namespace: str,
        key: str,
        value: Any,
        *,
        kind: Kind,
        source: str,
        version: int = 0,
        expire_seconds: float | None = None,
    ) -> Memory:
        """Write an entry. `source` says what it rests on.

        `version` is the one that was read, or 0 for a new entry. A stale one is a `Conflict`.
        """
        self._ctx.check_may("change what is remembered")
        value = to_jsonable_python(value)
        try:
            note = Note(
                value=value,
                kind=kind,
                source=source,
                version=version,
                expire_seconds=expire_seconds,
                write_id=self._ctx.scope.key("remember", namespace, key, value),
            )
        except ValidationError as error:
            raise Invalid(f"bad memory entry: {explain(error)}") from None
        return await self._writer({key: value}).remember(namespace, key, note)

    async def delete(self, namespace: str, key: str, *, version: int) -> None:
        """Delete an entry. `version` is the one that was read. A stale one is a `Conflict`."""
        self._ctx.check_may("change what is remembered")
        await self._writer({"forget": key}).forget(namespace, key, version)

    def _writer(self, shown: Json) -> GatewayClient:
        """Each of its calls is a write. `shown` is for a user who must confirm it."""
        ctx = self._ctx

        async def send(method: str, path: str, body: Json | None) -> Any:
            key = ctx.scope.key(method, path, body)
            write = await prepare_write(ctx, key, "memory", "memory", shown)

            async def change() -> Any:
                await begin_write(ctx, write)
                return await ctx.session.request(ctx.turn, method, path, body)

            return await ctx.run(f"{method} memory", key, change, keep=True)

        return GatewayClient(send)
