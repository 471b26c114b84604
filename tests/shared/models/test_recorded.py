import codecs

import pytest

from trunkline import Invalid
from trunkline.models import Message, Prompt, Recorded, Scripted, ToolCall


def asking(text):
    return Prompt(messages=[Message(role="user", text=text)])


async def replies(model, *texts):
    async with model:
        return [await model.complete(asking(text)) for text in texts]


@pytest.mark.parametrize(
    "saved",
    [bytes, lambda raw: codecs.BOM_UTF8 + raw.replace(b"\n", b"\r\n\r\n")],
    ids=["as written", "as Windows saves it"],
)
async def test_a_recording_replays_with_no_model(tmp_path, saved):
    file = tmp_path / "new" / "replies.jsonl"
    source = Scripted("heads\u2028", "tails", ToolCall(name="look", arguments={"for": "猫"}))
    first = await replies(Recorded(file, source), "toss", "toss", "find")
    file.write_bytes(saved(file.read_bytes()))
    found, *tosses = await replies(Recorded(file), "find", "toss", "toss")
    assert [*tosses, found] == first


async def test_only_what_is_new_is_asked_of_the_source(tmp_path):
    file = tmp_path / "replies.jsonl"
    await replies(Recorded(file, Scripted("one")), "a")
    with pytest.raises(Invalid, match="the prompt has changed, or is new"):
        await replies(Recorded(file), "b")
    await replies(Recorded(file, source := Scripted("two")), "a", "b")
    assert [prompt.text for prompt in source.prompts] == ["b"]
    assert [each.text for each in await replies(Recorded(file), "a", "b")] == ["one", "two"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "cannot read"), (b"\n{}\n", "line 2: prompt"), ("{}".encode("utf-16"), "not UTF-8")],
)
def test_a_bad_recording_names_its_cause(tmp_path, content, cause):
    if content:
        (tmp_path / "replies.jsonl").write_bytes(content)
    with pytest.raises(Invalid, match=cause):
        Recorded(tmp_path / "replies.jsonl")
