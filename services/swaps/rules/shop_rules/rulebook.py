"""`rulebook.yaml`, with types."""

from importlib.resources import files

import yaml

from shop_rules.facts import Change, Record, Status
from shop_rules.results import Rule


class SkillWording(Record):
    description: str
    examples: list[str]


class StatusWords(Record):
    words: str
    status: Status


class ChangeWords(Record):
    words: str
    change: Change
    once_delivered: Change | None = None


class SubjectWords(Record):
    words: str
    rules: list[str]


class Rulebook(Record):
    skills: dict[str, SkillWording]
    rules: dict[str, str]
    unclaimed: str
    set_aside: str
    statuses: list[StatusWords]
    changes: list[ChangeWords]
    subjects: list[SubjectWords]


BOOK = Rulebook.model_validate(yaml.safe_load((files("shop_rules") / "rulebook.yaml").read_bytes()))
RULES = {id: Rule(id=id, text=text) for id, text in BOOK.rules.items()}
