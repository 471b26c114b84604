"""Measure the telling of small talk from requests.

docs/explanation/conversations.md has the latest figures.

FILE is a CSV with the columns `set`, `label` and `text`. A label is greeting, closing (thanks, a
goodbye or "that's all"), help, person or request. Each text is read as though no skill fitted it
and no question had been asked, so a gateway raises fewer false alarms than this does.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

from trunkline.dialogue.small_talk import Talk, small_talk
from trunkline.routing import load_encoder
from trunkline.routing.small_talk import TalkReader, courtesy_with_a_name, may_be_courtesy

CLOSINGS = (Talk.THANKS, Talk.GOODBYE, Talk.DECLINE, Talk.ASSENT)


def label_of(text: str, reader: TalkReader | None) -> str:
    talk = small_talk(text)
    if not talk and reader and reader.asks_for_a_person(text):
        talk = Talk.PERSON
    if not talk and may_be_courtesy(text):
        talk = courtesy_with_a_name(text) or (reader.courtesy(text) if reader else None)
    return "closing" if talk in CLOSINGS else talk or "request"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--encoder", default="default")
    arguments = parser.parse_args()
    groups = defaultdict(list)
    for row in csv.DictReader(arguments.file.read_text().splitlines()):
        groups[row["set"], row["label"]].append(row["text"])
    readers = {"no encoder": None, "encoder": TalkReader(load_encoder(arguments.encoder))}
    for (name, label), texts in groups.items():
        for method, reader in readers.items():
            found = [label_of(text, reader) for text in texts]
            right, people = found.count(label), found.count("person")
            print(
                f"{name}, {label}, {method}: {right} of {len(texts)} ({right / len(texts):.2f});"
                f" {people} taken for a wish for a person"
            )


if __name__ == "__main__":
    main()
