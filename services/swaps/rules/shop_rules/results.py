"""What the skills give. `str` of each is its text for people."""

from pydantic import BaseModel

from shop_rules.facts import Change


class Rule(BaseModel):
    id: str
    text: str

    def __str__(self) -> str:
        return f"{self.text} (rule {self.id})"


class Verdict(BaseModel):
    allowed: bool
    reason: str
    rule: Rule
    conditions: tuple[Rule, ...] = ()
    allowed_changes: tuple[Change, ...] = ()
    usable_methods: tuple[str, ...] = ()
    alternatives: tuple[str, ...] = ()

    def __str__(self) -> str:
        yes = "Yes, on the conditions below" if self.conditions else "Yes"
        answer = f"{yes if self.allowed else 'No'}: {self.reason}. {self.rule}"
        stock = "\nIn stock:" if self.alternatives else ""
        return "\n- ".join([answer + stock, *self.alternatives, *map(str, self.conditions)])


class Answer(BaseModel):
    answer: str
    rule: Rule
    related: tuple[Rule, ...] = ()

    def __str__(self) -> str:
        return "\n- ".join([f"{self.answer} (rule {self.rule.id})", *map(str, self.related)])
