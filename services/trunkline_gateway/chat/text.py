"""A task as the Markdown of a chat reply: whole, or piece by piece as its events come."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from trunkline.dialogue.choices import listed
from trunkline_protocols import a2a
from trunkline_protocols.a2a import Artifact, Message, Part, Task, pieces, tasks
from trunkline_protocols.a2a.parts import all_data, text_of

_LARGEST_INLINE = 48 * 1024
"""The client sends each reply back with every later message, within `limits.body_bytes`."""
_END_OF_LIST = re.compile(r"^((?:- |\d{1,3}\. ).*\n)(?=[^\W\d])", re.MULTILINE)
_ENDINGS = {
    "COMPLETED": "Done.",
    "INPUT_REQUIRED": "Please tell me more.",
    "AUTH_REQUIRED": "You need to sign in before this can go on.",
    "REJECTED": "That request was refused.",
    "FAILED": "Sorry, that failed.",
    "CANCELED": "That request was cancelled.",
}


def paragraphs(task: Task) -> list[str]:
    """All that a task which has ended or is waiting has to say."""
    state, said = tasks.state_name(task.status.state), task.status.message
    if state == "COMPLETED":
        shown = [text for each in tasks.results_of(task) for text in _written(each, task.id)]
    elif task.status.state in tasks.WAITING:
        shown = [*made_by(task), *_question(task)]
    elif state == "FAILED" and text_of(said):
        shown = [f"Sorry, that failed: {text_of(said)}"]
    else:
        shown = _written(said, task.id)
    return shown or [_ENDINGS[state]]


def made_by(task: Task) -> list[str]:
    """Its artifacts, without its status."""
    made = tasks.results_of(Task(artifacts=task.artifacts))
    return [text for each in made for text in _written(each, task.id)]


def _question(task: Task) -> list[str]:
    """A link to sign in at, or the choices, may be in its data alone."""
    said = task.status.message
    shown, text = _written(said, task.id), text_of(said)
    for data in all_data(said) if text.strip() else ():
        if task.status.state == tasks.AUTH_REQUIRED:
            shown += [url for url in _links(data) if url not in text]
        elif (choices := _choices(data)) and any(each not in text for each in choices):
            shown.append(listed({each: each for each in choices}))
    # Markdown would run the line after a list into the list's last item.
    return [_END_OF_LIST.sub(r"\1\n", each) for each in shown]


def _links(data: object) -> Iterator[str]:
    if isinstance(data, str) and data.startswith(("https://", "http://")):
        yield data
    elif isinstance(data, dict | list):
        for each in data.values() if isinstance(data, dict) else data:
            yield from _links(each)


def _choices(data: object) -> list[str]:
    offered = data.get("choices") if isinstance(data, dict) else None
    if not isinstance(offered, list):
        return []
    return [str(each.get("label", "") if isinstance(each, dict) else each) for each in offered]


def _written(holder: Artifact | Message, task_id: str) -> list[str]:
    """Data is shown only where there are no words, which say the same for a person."""
    text = _words(holder).strip()
    shown = [text] if text else [_as_json(data) for data in all_data(holder)]
    files = [part for part in holder.parts if part.WhichOneof("content") in ("raw", "url")]
    return shown + [_file(part, task_id) for part in files]


def _words(holder: Artifact | Message) -> str:
    return "\n".join(part.text for part in pieces.whole_parts(holder) if part.text)


def _as_json(data: object) -> str:
    return f"```json\n{json.dumps(data, indent=2, sort_keys=True, ensure_ascii=False)}\n```"


def _file(part: Part, task_id: str) -> str:
    name = re.sub(r"[^\w .-]", "_", part.filename) or "file"
    if part.HasField("url"):  # never as an image, which the user's browser would fetch unasked
        return f"[{name}]({quote(part.url, safe=':/?#@!$&*+,;=%')})"
    if len(part.raw) > _LARGEST_INLINE:
        return f"{name} ({len(part.raw):,} bytes) is too large for a chat. It is in task {task_id}."
    kind = quote(part.media_type.partition(";")[0], safe="/+") or "application/octet-stream"
    if kind.startswith("text/") or kind == "application/json":
        return f"{name}:\n\n````\n{part.raw.decode(errors='replace').rstrip()}\n````"
    image = "!" if kind.startswith("image/") else ""
    return f"{image}[{name}](data:{kind};base64,{b64encode(part.raw).decode()})"


class ReplyWriter:
    """A reply in the making. Each method gives the text that it adds, and nothing is said twice."""

    def __init__(self, seen: Iterable[str] = ()) -> None:
        """`seen` is what earlier replies have shown of the same task."""
        self._written: list[str] = []
        self._seen = set(map(_squeezed, seen))
        self._paragraph: list[str] = []
        """The pieces of the last paragraph, while more may come."""
        self._source = Artifact()
        """The id and name of the artifact that they are from."""
        self._progress = ""
        """A status that may prove to be the first token of the answer."""

    @property
    def text(self) -> str:
        return "".join(self._written)

    def paragraph(self, text: str) -> str:
        """One that is whole. If it has been begun, only the rest of it is added."""
        begun = "".join(self._paragraph).strip()
        if begun and text.startswith(begun) and _squeezed(text) not in self._seen:
            rest = text[len(begun) :]
            added = self._add(rest.lstrip() if self._paragraph[-1][-1].isspace() else rest)
        else:
            added = self._begin(text, Artifact())
        if added:
            self._close()
        return added

    def hear(self, event: a2a.Event) -> str:
        """The words in an event of a task that is still working."""
        if isinstance(event, Task):
            return "".join(self._chunk(each, append=False) for each in event.artifacts)
        if isinstance(event, a2a.TaskArtifactUpdateEvent):
            return self._chunk(event.artifact, append=event.append)
        return self._token(text_of(event.status.message))

    def finish(self, task: Task) -> str:
        said = paragraphs(task)
        added = "".join(map(self.paragraph, said))
        if not self._written:  # its result is the very draft that was shown before
            added = self._add(said[-1])
        fences = sum(line.lstrip().startswith("```") for line in self.text.splitlines())
        return added + self._add("\n```" * (fences % 2))  # or the marker would show, as code

    def _chunk(self, artifact: Artifact, *, append: bool) -> str:
        is_same = bool(self._paragraph) and artifact.artifact_id == self._source.artifact_id
        text = "".join(part.text for part in artifact.parts) if append else _words(artifact)
        if not text or (append and not is_same and self._paragraph):
            return ""  # one of several that are being written at once is shown when it is whole
        if is_same and not append:
            begun = "".join(self._paragraph)
            return self._add(text[len(begun) :]) if text.startswith(begun) else ""
        is_next = bool(self._paragraph) and artifact.name == self._source.name
        if is_same or (is_next and pieces.share_a_space([self._paragraph[-1], text])):
            return self._add(text)
        return self._begin(text, artifact)

    def _token(self, text: str) -> str:
        """Some agents stream their answer as progress. Other progress is no part of the reply."""
        if not text:
            return ""
        if self._paragraph and self._source is _PROGRESS:
            return "" if pieces.stand_apart(self._paragraph[-1], text) else self._add(text)
        before, self._progress = self._progress, text
        is_token = not self._paragraph and pieces.share_a_space([before, text])
        return self._begin(before + text, _PROGRESS) if is_token else ""

    def _begin(self, text: str, source: Artifact) -> str:
        if _squeezed(text) in self._seen or _squeezed(text) == _squeezed("".join(self._paragraph)):
            return ""
        self._close()
        gap = "\n\n" if self._written else ""
        self._written.append(gap)
        self._source = source
        return gap + self._add(text)

    def _close(self) -> None:
        self._seen.add(_squeezed("".join(self._paragraph)))
        self._paragraph = []

    def _add(self, text: str) -> str:
        if text:
            self._written.append(text)
            self._paragraph.append(text)
        return text


_PROGRESS = Artifact(artifact_id="progress", name="progress")


def _squeezed(text: str) -> str:
    return "".join(text.split())
