"""Arguments are checked as their server would check them, whichever draft its schema is in."""

import pytest

from trunkline_gateway.admission.arguments import check_arguments
from trunkline_gateway.admission.request import Input
from trunkline_gateway.routing.arguments import fill
from trunkline_protocols.a2a.parts import fields_of, user_message
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import SkillSpec

PAIR = [{"type": "string"}, {"type": "integer"}]


def tool(required=(), **fields):
    schema = {"type": "object", "properties": fields, "required": [*required]}
    schema |= {"$schema": "http://json-schema.org/draft-07/schema#"}
    return SkillSpec(name="s.t", input_schema=schema | {"definitions": {"n": {"type": "integer"}}})


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "string", "pattern": r"^(?!\.)[a-z.]+@"}, "a@b", 1),
        ({"type": "string", "pattern": "^(a+)+$"}, "aa", "a" * 50_000 + "!"),
        ({"type": "array", "items": PAIR, "additionalItems": False}, ["a", 1], ["a", 1, 2]),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, 0.5, 0),
        ({"type": "number", "multipleOf": 0.01}, 0.07, "0.07"),
        ({"type": "string", "nullable": True}, None, 1),
        ({"$ref": "#/definitions/n"}, 2**70, 1.5),
        ({"properties": {"pattern": {"type": "integer"}}}, {"pattern": 1}, {"pattern": "a"}),
        ({"enum": [{"pattern": "(?!a)"}]}, {"pattern": "(?!a)"}, {}),
    ],
    ids=range(9),
)
def test_what_fits_is_taken_and_what_does_not_is_named(schema, good, bad):
    check_arguments(tool(x=schema), Input.of(fields={"x": good}))
    with pytest.raises(Invalid, match=r"bad arguments for s.t: \$.x") as refusal:
        check_arguments(tool(x=schema), Input.of(fields={"x": bad}))
    assert len(str(refusal.value)) < 1000


def filled(skill, words, *answers):
    request, question = fill(skill, Input.of(words).stored_form, None)
    for answer in answers:
        assert question
        request, question = fill(skill, request, user_message(answer))
    return question or fields_of(request.message)


def test_what_the_words_do_not_state_is_asked_for_until_it_fits():
    book = tool(["room", "seats"], room={"type": "string"}, seats={"type": "integer"})
    assert filled(book, "book 4 seats", "the attic") == {"room": "the attic", "seats": 4}
    assert "does not fit" in filled(book, "book it", "the attic", "plenty")
    assert filled(book, "book it", "the attic", "plenty", "six")["seats"] == 6


def test_a_search_does_not_run_with_nothing_unless_its_user_says_so():
    find = tool(query={"type": "string"})
    assert filled(find, "find mail from bob", "from:bob") == {"query": "from:bob"}
    assert filled(find, "find mail", "skip") == {}


def test_a_tool_that_needs_an_object_takes_no_words():
    with pytest.raises(Invalid, match="send a data part"):
        filled(tool(["edit"], edit={"type": "object"}), "change it")
