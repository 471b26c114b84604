"""Rules on a tool's arguments miss nothing, and a waiver holds only for what it allowed for."""

import pytest

from trunkline import Principal
from trunkline.auth.policy import Policy
from trunkline.auth.rules import split_waivers
from trunkline.auth.tool_policy import ToolDecision
from trunkline_protocols.errors import Denied, Invalid
from trunkline_protocols.extension import SkillSpec

TEXTS = {"type": "array", "items": {"type": "string"}}
FIELDS = {
    "to": {"anyOf": [{"type": "string"}, TEXTS]},
    "cc": TEXTS,
    "body": {"type": ["string", "null"]},
    "cents": {"type": "integer"},
    "box": {"enum": ["main", "spare"], "default": "main"},
    "about": {"type": "object", "properties": {"topic": {"type": "string"}}},
}
SEND = SkillSpec(
    name="mail.send", effect="write", input_schema={"type": "object", "properties": FIELDS}
)
ALICE = Principal(subject="alice")
ANYONE = "permit (principal, action, resource);"
SCOPE = '(principal, action == Action::"mail.send", resource)'
INSIDE = (
    f'@id("inside") @waiver("body, to.name") permit {SCOPE} '
    'when { ["corp.test"].containsAll(context.domains) };'
)


def call(text, arguments):
    return ToolDecision(Policy("mail", text, [SEND]), ALICE, SEND, arguments)


def is_waived(text, arguments):
    return bool(call(text, arguments).waiving_rule(by_entry=False))


@pytest.mark.parametrize(
    "arguments",
    [
        {"to": "bob@corp.test", "body": "ask x@else.test", "cc": [], "bcc": None},
        {"to": "Bob O'Neil <bob@Corp.Test>; cy@corp.test", "cc": ["di@corp.test"]},
        {"to": [{"name": "Bob", "email": "bob@corp.test"}]},
    ],
)
def test_mail_within_the_company_is_waived(arguments):
    assert is_waived(INSIDE, arguments)


@pytest.mark.parametrize(
    "other",
    [
        "x@else.test",
        "x@else.test, bob@corp.test",
        "x@else.test bob@corp.test",
        "bob@corp.test\nx@else.test",
        "bob@corp.test <x@else.test>",
        "x@else.test <bob@corp.test>",
        '"x@else.test"@corp.test',
        "x%else.test@corp.test",
        "bob@corp.test.else.test",
        "bob@notcorp.test",
        "bob@c\u043erp.test",
        "everyone",
        7,
        {"email": "x@else.test"},
    ],
)
@pytest.mark.parametrize("field", ["to", "cc", "bcc", "to.name"])
def test_any_other_recipient_anywhere_is_asked_about(field, other):
    assert not is_waived(INSIDE, {"to": ["bob@corp.test"], field: ["cy@corp.test", other]})


def test_mail_to_nobody_is_not_within_the_company():
    assert not is_waived(INSIDE, {"to": [], "body": "hello"})


def test_a_waiver_holds_only_for_the_arguments_that_it_reads_or_lists():
    small = (
        f'@waiver("body") permit {SCOPE} when {{ context.input has cents && '
        "context.input.cents <= 5 && context.input has about.topic };"
    )
    given = {"cents": 5, "body": "b", "about": {"topic": "t"}}
    assert is_waived(small, given)
    for more in {"cents": 6}, {"cc": ["x@else.test"]}, {"about": {"topic": "t", "also": "x"}}:
        assert not is_waived(small, given | more)


def test_a_permit_never_waives_and_a_waiver_never_permits():
    inside = {"to": "bob@corp.test"}
    assert not is_waived(ANYONE, inside)
    with pytest.raises(Denied):
        call(INSIDE, inside).allowing_rule()


@pytest.mark.parametrize("cents", [101, 2**62])
def test_a_marked_forbid_keeps_the_approval_even_if_it_fails(cents):
    test = "context.input has cents && context.input.cents * 4 > 400"
    keep = f"@waiver forbid {SCOPE} when {{ {test} }};"
    assert call(ANYONE + keep, {"cents": 100}).waiving_rule(by_entry=True)
    assert not call(ANYONE + keep, {"cents": cents}).waiving_rule(by_entry=True)
    assert call(ANYONE + keep, {"cents": cents}).allowing_rule()


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("@waiver permit (principal, action, resource);", "must name its tools"),
        (f"@waive permit {SCOPE};", "marked @waiver"),
        (f'@waiver permit {SCOPE} when {{ context.input.to like "*@corp.test" }};', "domains"),
    ],
)
def test_a_waiver_that_would_go_too_far_is_an_error(text, why):
    with pytest.raises(Invalid, match=why):
        split_waivers(text)[1][0].check("mail.cedar")


@pytest.mark.parametrize(
    ("field", "value", "arguments"),
    [
        ("box", "main", {}),
        ("box", "main", {"box": "spare", "Box": "main"}),
        ("body", "secret", {"body": "secret"}),
        ("to", "x@else.test", {"to": ["x@else.test"]}),
    ],
)
def test_no_argument_goes_round_a_rule(field, value, arguments):
    test = f'context.input has {field} && context.input.{field} == "{value}"'
    text = f"{ANYONE} forbid {SCOPE} when {{ {test} }};"
    assert call(text, {"box": "spare", "cents": 2**70}).allowing_rule()
    with pytest.raises(Denied):
        call(text, arguments).allowing_rule()
