"""A report, and the check of its every number against the source, which is plain code.

A number in a sentence cannot be checked, since nothing says what it counts. So figures go in
fields, which code compares and then prints, and a sentence with a number in it is a fault.
"""

import re
from collections.abc import Iterator

from pydantic import BaseModel, Field

from trunkline_examples.complaints.source import Cell

_NUMBER_WORD = re.compile(
    r"\b(zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    r"|(thir|four|for|fif|six|seven|eigh|nine|twen)(teen|ty)|(dozen|hundred|thousand|million)s?"
    r"|half|halved|(third|quarter|fif|six|seven|eigh|nin|ten)(th)?s?|twice|thrice"
    r"|(doubl|tripl|trebl|quadrupl)\w+|\w+fold|per ?cent)\b",
    re.IGNORECASE,
)


class Trend(Cell):
    note: str = Field(default="", max_length=160)


class Trends(BaseModel):
    trends: list[Trend]


class Report(BaseModel):
    total: int
    trends: list[Trend]
    summary: str = Field(max_length=300)

    def __str__(self) -> str:
        lines = [
            f"- {each.region}, {each.topic}: {each.count:,}, usually {each.usual:,}. {each.note}"
            for each in self.trends
        ]
        heading = f"{self.total:,} complaints this week. {self.summary}"
        return "\n".join(line.strip() for line in [heading, *lines])


class Source(BaseModel):
    total: int
    cells: list[Cell]

    def faults(self, report: Report) -> Iterator[str]:
        if report.total != self.total:
            yield f"the total is {self.total}"
        for trend in report.trends:
            if (cell := self._cell(trend)) is None:
                yield "a trend names a region or a topic that is not in the counts"
            elif (trend.count, trend.usual) != (cell.count, cell.usual):
                yield f"{cell.region}, {cell.topic}: the count is {cell.count}, usual {cell.usual}"
        if any(map(has_a_number, [report.summary, *(each.note for each in report.trends)])):
            yield "put no numbers in the summary or the notes"

    def verified(self, report: Report) -> Report:
        """With the source's own figures, and without whatever the source cannot vouch for."""
        trends = {
            (cell.region, cell.topic): Trend(**dict(cell), note=_if_no_number(trend.note))
            for trend in report.trends
            if (cell := self._cell(trend))
        }
        summary = _if_no_number(report.summary)
        return Report(total=self.total, trends=list(trends.values()), summary=summary)

    def _cell(self, trend: Trend) -> Cell | None:
        named = trend.region, trend.topic
        return next((cell for cell in self.cells if (cell.region, cell.topic) == named), None)


def has_a_number(text: str) -> bool:
    return any(map(str.isnumeric, text)) or bool(_NUMBER_WORD.search(text))


def _if_no_number(text: str) -> str:
    return "" if has_a_number(text) else text
