"""The kit's side of a `Call`: what one turn works with, and what it has gathered."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from trunkline.auth.grants import Granted
from trunkline.kit.runs import Turn
from trunkline.kit.steps import Steps
from trunkline.kit.uplink import PATIENCE_SECONDS, Uplink
from trunkline_protocols.a2a import Artifact, Task, Update
from trunkline_protocols.a2a.parts import copy
from trunkline_protocols.a2a.tasks import artifact_event
from trunkline_protocols.extension import EffectKind, Json, Provenance
from trunkline_protocols.mcp import CallTool


@dataclass
class Stage:
    turn: Turn
    effect: EffectKind
    steps: Steps
    uplink: Uplink
    call_tool: CallTool
    publish: Callable[[Callable[[Task], Update]], None]
    input: Json = field(default_factory=dict)
    granted: Granted | None = None
    artifacts: list[Artifact] = field(default_factory=list)
    unfinished: dict[str, Artifact] = field(default_factory=dict)
    """By name, the artifacts that have more chunks to come."""
    tools_used: dict[str, None] = field(default_factory=dict)
    sources: list[Provenance] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def send(self, chunk: Artifact, *, more: bool) -> None:
        """An artifact, or the next chunk of the unfinished one with that name."""
        begun = self.unfinished.pop(chunk.name, None)
        if begun:
            chunk.artifact_id = begun.artifact_id
            begun.parts.extend(chunk.parts)
        else:
            self.artifacts.append(copy(chunk))
        if more:
            self.unfinished[chunk.name] = begun or self.artifacts[-1]
        self.publish(lambda task: artifact_event(task, chunk, append=bool(begun), last=not more))

    async def api(
        self, method: str, path: str, body: Any = None, patience: float = PATIENCE_SECONDS
    ) -> Any:
        """A call to the gateway's API, as a step."""
        return await self.steps.run(
            f"{method} {path.partition('?')[0]}",
            self.steps.key(method, path, body),
            lambda: self.uplink.api(self.turn, method, path, body, patience),
        )
