"""Reading typed values from a person's words, with no model and no guessing."""

from trunkline.fields.field import Field, Kind, without_null
from trunkline.fields.hints import hint
from trunkline.fields.reader import LONGEST, read_answer, read_request
from trunkline.fields.results import Ambiguous, Found, Reading, Result, Setting

__all__ = [
    "LONGEST",
    "Ambiguous",
    "Field",
    "Found",
    "Kind",
    "Reading",
    "Result",
    "Setting",
    "hint",
    "read_answer",
    "read_request",
    "without_null",
]
