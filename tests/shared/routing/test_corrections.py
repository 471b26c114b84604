"""A correction routes its own words, and leaves the rest alone. The texts are model-written."""

import pytest

from trunkline.routing import Classifier, Target

DESK = (
    Target(
        "it.access",
        "Grant access to a system.",
        ("I need access to github", "give me access to the wiki", "can I get a jira account?"),
        "write",
    ),
    Target("it.password", "Reset a password.", ("reset my password", "I forgot my password")),
    Target("it.ticket", "Report on a ticket.", ("where is my ticket?", "any news on my ticket?")),
)
REVOKE = "revoke my access to jira"


def routed(classifier, text, among=None):
    ranking = classifier.rank(text, among)
    return ranking.candidates[0].skill if ranking.sure else None


def test_turning_words_away_leaves_their_neighbours_as_they_were(any_encoder):
    plain = Classifier(DESK, encoder=any_encoder)
    told = Classifier(DESK, encoder=any_encoder, corrections={REVOKE: "oos"})

    for text in ("I need access to jira", "jira access", *DESK[0].examples):
        assert told.rank(text) == plain.rank(text)
    assert routed(told, "I need access to jira") == "it.access"
    assert routed(told, REVOKE) is None
    assert routed(told, "I want you to revoke my jira access") is None


@pytest.mark.parametrize(
    ("corrected", "typed"),
    [
        ("reset my password", "RESET  my pass-word!"),
        ("reset my password", "Please reset my password, thanks"),
        ("don't reset it", "Don\u2019t reset it."),
        ("reset #W1000001", "reset w7654321"),
        ("reset INC-42", "reset REQ-1077"),
        ("reset ann@example.com", "reset bo@example.org"),
        ("重置密码", "重置 密码。"),
        ("👍", " 👍"),
    ],
)
@pytest.mark.parametrize("label", ["it.access", "oos"])
def test_corrected_words_take_their_route_however_they_are_typed(corrected, typed, label):
    told = Classifier(DESK, out_of_scope=[corrected] * 3, corrections={corrected: label})

    assert routed(told, typed) == (None if label == "oos" else label)
    assert told.corrected(typed) == label
    assert [told.corrected(other) for other in ("reset", "", "?")] == [None] * 3


def test_texts_that_differ_in_a_number_can_be_corrected_apart():
    told = Classifier(DESK, corrections={"error 401": "it.password", "error 403": "it.access"})

    labels = [told.corrected(f"Error {code}") for code in (401, 403, 500)]
    assert labels == ["it.password", "it.access", None]


def test_corrected_words_are_one_request():
    text = "reset my password and give me access to the wiki"

    assert len(Classifier(DESK).split(text)) == 2
    [part] = Classifier(DESK, corrections={text: "it.ticket"}).split(text)
    assert part.ranking.candidates[0].skill == "it.ticket"


def test_a_correction_reaches_no_skill_that_is_gone_or_not_allowed():
    told = Classifier(DESK, corrections={"reset my password": "it.gone", REVOKE: "it.ticket"})

    assert routed(told, "reset my password") == "it.password"
    assert routed(told, REVOKE, among=["it.password"]) is None
