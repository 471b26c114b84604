"""Measure the reading of typed fields.

docs/reference/field-types.md has the command and the latest figures.

CONVERSATIONS has a conversation a line: a list of turns, each with the `user`'s words, the `agent`
and `skill` that they are for, the `fields` that they state, and the agent's `reply`. A field's type
is told from its values, and a skill's fields are all that any of its turns states. `--schema` is
Schema-Guided Dialogue's schema.json for the same split, from which fields take their descriptions.

A turn is read as an answer if the reply before it was a question that names one of the fields that
it states, and otherwise as a request.
"""

import argparse
import json
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from trunkline.fields import Field, Found, Kind, Result, Setting, read_answer, read_request

Turn = dict[str, Any]

NOW = datetime(2019, 3, 1, 9, tzinfo=UTC)
TYPES = {
    r"\d{4}-\d\d-\d\d": {"type": "string", "format": "date"},
    r"\d\d:\d\d": {"type": "string", "format": "time"},
    r"\d+": {"type": "integer"},
    r"\d+(\.\d+)?": {"type": "number"},
}
AMOUNT = {"type": "string", "format": "decimal"}
QUESTIONS = {
    Kind.DATE: r"\b(when|date|day)\b",
    Kind.TIME: r"\b(when|time)\b",
    Kind.INTEGER: r"\b(how many|how long|number)\b",
    Kind.DECIMAL: r"\b(how much|amount)\b",
}


def typed_fields(turns: list[Turn], schema: Path | None) -> dict[tuple[str, str], list[Field]]:
    described = {}
    for service in json.loads(schema.read_text()) if schema else ():
        for slot in service["slots"]:
            for agent in (service["service_name"], service["service_name"].split("_")[0].lower()):
                described[agent, slot["name"]] = slot["description"]
    values, names = defaultdict(set), defaultdict(dict)
    for turn in turns:
        for name, value in turn["fields"].items():
            values[turn["agent"], name].add(value)
            names[turn["agent"], turn["skill"]][name] = None
    fields = defaultdict(list)
    for (agent, skill), own in names.items():
        for name in own:
            seen = values[agent, name] - {"dontcare"}
            shapes = [s for shape, s in TYPES.items() if all(re.fullmatch(shape, v) for v in seen)]
            if seen and shapes:
                shape = AMOUNT if "amount" in name else shapes[0]
                about = {"description": described.get((agent, name), "")}
                fields[agent, skill].append(Field.from_schema(name, shape | about))
    return fields


def question_in(reply: str, stated: list[Field]) -> Field | None:
    """The field that the reply asked for. Of two that it may have, neither."""
    asked = [f for f in stated if re.search(QUESTIONS.get(f.kind, "$^"), reply, re.I)]
    kinds = Counter(field.kind for field in asked)
    return next((field for field in asked if kinds[field.kind] == 1 and "?" in reply), None)


def outcome(field: Field, result: Result | None, truth: str | None) -> str:
    if not isinstance(result, Found):
        return "asked" if truth else "left alone"
    if truth is None:
        return "invented"
    if field.kind in (Kind.DATE, Kind.TIME):
        return "right" if result.value.startswith(truth) else "wrong"
    return "right" if Decimal(str(result.value)) == Decimal(truth) else "wrong"


def outcomes(
    conversation: list[Turn], fields: dict[tuple[str, str], list[Field]], *, answers: bool
) -> Iterator[tuple[str, Field, Result | None, Turn]]:
    for reply, turn in zip(["", *(t["reply"] for t in conversation)], conversation, strict=False):
        own = fields[turn["agent"], turn["skill"]]
        truths = {name: v for name, v in turn["fields"].items() if v != "dontcare"}
        asked = question_in(reply, [field for field in own if field.name in truths])
        if asked and answers:
            results = read_answer(turn["user"], asked, own, Setting(NOW))
        else:
            results = read_request(turn["user"], own, Setting(NOW))
        for field in own:
            result = results.get(field.name)
            yield outcome(field, result, truths.get(field.name)), field, result, turn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conversations", type=Path)
    parser.add_argument("--schema", type=Path)
    parser.add_argument("--requests", action="store_true", help="read every turn as a request")
    parser.add_argument("--show", nargs="*", default=[], choices=["wrong", "asked", "invented"])
    args = parser.parse_args()
    conversations = [json.loads(line) for line in args.conversations.read_text().splitlines()]
    turns = [turn for conversation in conversations for turn in conversation]
    fields = typed_fields(turns, args.schema)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    started = time.process_time()
    for conversation in conversations:
        for what, field, result, turn in outcomes(conversation, fields, answers=not args.requests):
            counts[field.kind.name.lower()][what] += 1
            counts["all"][what] += 1
            if what in args.show:
                truth = turn["fields"].get(field.name)
                print(f"{what} {field.name}={truth}: {turn['user']} -> {result}")
    for kind, count in sorted(counts.items()):
        stated = count["right"] + count["wrong"] + count["asked"]
        shares = ", ".join(f"{w} {count[w] / stated:.1%}" for w in ("right", "wrong", "asked"))
        unstated = count["invented"] + count["left alone"]
        print(f"{kind}: {stated} stated, {shares}; {count['invented']} invented of {unstated}")
    print(f"{(time.process_time() - started) / len(turns) * 1000:.2f} ms of CPU a turn")


if __name__ == "__main__":
    main()
