"""`route eval` on a file of conversations."""

import json

import pytest
from typer.testing import CliRunner

from trunkline.cli.route import app
from trunkline.routing.conversation_files import read_cards, read_conversations
from trunkline_protocols.errors import Invalid

CARDS = {
    "hotels": {"skills": [{"id": "Book", "examples": ["book a hotel room", "find a hotel"]}]},
    "weather": {"description": "What is the weather forecast", "skills": None},
}
TRIP = [
    {"user": "find a hotel", "agent": "hotels", "reply": "Which dates?"},
    {"user": "March 3rd to 7th", "agent": "hotels", "reply": "Booked."},
    {"user": "what is the weather forecast?", "agent": "weather", "reply": "Mild."},
    {"user": "how cold at night?", "agent": "hotels", "reply": "The rooms are heated."},
    {"user": "how much is that?", "agent": "hotels", "reply": "140."},
    {"user": "how come?", "agent": "hotels", "seconds": 10**6},
]


def evaluate(*arguments):
    given = ["eval", "--encoder", "none", "--json", *map(str, arguments)]
    return json.loads(CliRunner().invoke(app, given, catch_exceptions=False).stdout)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "cards.json").write_text(json.dumps(CARDS))
    return tmp_path / "talks.jsonl"


def test_each_kind_of_turn_is_scored_and_one_miss_counts_once(file):
    file.write_text(json.dumps(TRIP))
    report = evaluate("--conversations", file)
    shares = [report[kind] for kind in ("all_turns", "first_turns", "follow_ups", "switches")]
    assert shares == pytest.approx([4 / 6, 1, 2 / 3, 1 / 2])
    assert report["most_confused"] == [
        {"label": "hotels", "taken_for": "weather", "count": 1},
        {"label": "hotels", "taken_for": "a question", "count": 1},
    ]


def test_a_fleet_gives_its_kit_agents_and_cards_give_the_rest(file):
    turns = [
        {"user": "where is my order?", "agent": "orders", "skill": "status"},
        {"user": "who won the cup in Brazil?", "agent": "oos"},
        {"user": "and #W1000002?", "agent": "orders"},
        TRIP[0],
    ]
    file.write_text(json.dumps(turns))
    cards = file.with_name("cards.json")
    report = evaluate("--conversations", file, "--fleet", "retail", "--cards", cards)
    assert (report["turns"], report["all_turns"], report["out_of_scope"]) == (4, 1, 1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_are_read_as_windows_saves_them(file, encoding):
    turns = [{"user": "Zürich\u2028bitte", "agent": "hotels"}]
    file.write_bytes(f"\r\n{json.dumps(turns, ensure_ascii=False)}\r\n".encode(encoding))
    [[turn]] = read_conversations(file, CARDS)
    assert turn.user == turns[0]["user"]


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ("\n", "has no conversations"),
        ('\n[{"user": "hi"', "line 2 is not a list of turns"),
        ('[{"user": "hi"}]', "line 1 .*agent: Field required"),
        ('[{"user": "hi", "agent": "Hotel"}]', "no agent named 'Hotel'; did you mean hotels"),
    ],
)
def test_a_bad_file_is_named_with_its_line(file, content, error):
    file.write_text(content)
    with pytest.raises(Invalid, match=error):
        read_conversations(file, CARDS)


def test_cards_must_be_given_by_name(file):
    file.write_text("[]")
    with pytest.raises(Invalid, match="a card for each agent's name"):
        read_cards(file)
