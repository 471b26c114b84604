"""A request for a chat completion, as far as the gateway reads it."""

import binascii
import re
from base64 import b64decode
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, field_validator

from trunkline_gateway.chat import markers
from trunkline_protocols.a2a import Part
from trunkline_protocols.a2a.parts import derived_id
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import Json

RECENT = 16
"""How many of a chat's last messages are compared with what was really said."""
_FIRST, _LAST = 2, 2 * RECENT
_DATA_URL = re.compile(r"data:([^;,]{0,200})[^,]{0,200};base64,")


class _Image(BaseModel):
    url: str


class _File(BaseModel):
    file_data: str = ""
    filename: str = ""


class _Audio(BaseModel):
    data: str
    format: str


class _Content(BaseModel):
    """One element of a message's `content`."""

    type: str
    text: str = ""
    image_url: _Image | str | None = None
    file: _File | None = None
    input_audio: _Audio | None = None

    def as_file(self) -> Part:
        if self.image_url:
            url = self.image_url if isinstance(self.image_url, str) else self.image_url.url
            return Part(url=url) if url.startswith(("http://", "https://")) else _decoded(url)
        if self.file and self.file.file_data:
            return _decoded(self.file.file_data, name=self.file.filename)
        if self.input_audio:
            return _decoded(self.input_audio.data, f"audio/{self.input_audio.format}")
        raise Invalid(
            f"cannot read content of type {self.type[:40]!r}; "
            "send text, image_url, input_audio, or a file with file_data"
        )


def _decoded(data: str, media_type: str = "", name: str = "") -> Part:
    if header := _DATA_URL.match(data):
        media_type, data = header[1], data[header.end() :]
    try:
        return Part(raw=b64decode(data, validate=True), media_type=media_type, filename=name)
    except (binascii.Error, ValueError):
        raise Invalid("a file must be given in base64, or as a base64 data: URL") from None


class ChatMessage(BaseModel):
    """One message of the history."""

    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: list[_Content] = []

    @field_validator("content", mode="before")
    @classmethod
    def _as_a_list(cls, content: object) -> object:
        if isinstance(content, str):
            return [{"type": "text", "text": content}]
        return [] if content is None else content

    @cached_property
    def text(self) -> str:
        return "\n".join(each.text for each in self.content if each.text)

    @cached_property
    def digest(self) -> str:
        """Of its words alone, since clients leave the files out of earlier messages."""
        return markers.digest(self.text)

    @property
    def fingerprint(self) -> str:
        """Of all of it."""
        return derived_id(self.text.strip(), [each.model_dump() for each in self._attached])

    def parts(self) -> list[Part]:
        words = [Part(text=text)] if (text := self.text.strip()) else []
        if not (words or self._attached):
            raise Invalid("the last message is empty")
        return words + [each.as_file() for each in self._attached]

    @property
    def _attached(self) -> list[_Content]:
        return [each for each in self.content if each.type != "text"]


class _StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    """The body. What only a language model could use, such as `temperature`, is ignored."""

    model: Annotated[str, Field(max_length=200)]
    messages: Annotated[list[ChatMessage], Field(min_length=1)]
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    n: Literal[1] | None = None
    response_format: Json | None = None

    @field_validator("messages", mode="before")
    @classmethod
    def _only_the_ends(cls, messages: Any) -> Any:
        """So that a long chat costs what a short one does."""
        is_long = isinstance(messages, list) and len(messages) > _FIRST + _LAST
        return messages[:_FIRST] + messages[-_LAST:] if is_long else messages

    @property
    def spoken(self) -> list[ChatMessage]:
        """The last things that the user and the fleet said, ending with what is to be answered."""
        spoken = [each for each in self.messages[-_LAST:] if each.role in ("user", "assistant")]
        while spoken and spoken[-1].role == "assistant" and not spoken[-1].text.strip():
            spoken.pop()  # some clients add the reply that they are about to fill
        if not spoken or spoken[-1].role != "user":
            raise Invalid("the last message must be the user's")
        return spoken

    @property
    def wants_usage(self) -> bool:
        return bool(self.stream_options and self.stream_options.include_usage)
