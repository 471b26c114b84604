"""Telling a client's own requests, such as for a title, from what its user says to the fleet."""

import json

import pytest

from tests.support.chat import said
from trunkline_gateway.chat.request import ChatRequest
from trunkline_gateway.chat.side_requests import answer_aside

HISTORY = [said("Cancel order 7"), said("Shall I? Answer yes or no.", "assistant")]
QUOTED = "USER: Cancel order 7\nASSISTANT: Shall I? Answer yes or no."


def answer(*messages, **more):
    return answer_aside(ChatRequest(model="trunkline", messages=list(messages), **more))


@pytest.mark.parametrize(
    "prompt",
    [
        "Generate a title for this conversation.",
        "Please write a five word title summarizing our conversation, with no punctuation.",
        "Based on the chat history, give this conversation a name.",
        "Summarize the conversation above in a title of at most six words",
        "What would be a good title for the chat so far?",
        "Suggest a chat title.",
        "Title this chat",
        "What should this chat be called?",
        "Write a title for this chat about a refund",
        "Create a concise, 3-5 word title.",
        "Come up with a short name for this thread",
        "Reply with only a title that describes this conversation",
        "Escribe un título corto para esta conversación",
        "Gib mir einen Titel für dieses Gespräch",
        "请为这段对话生成一个标题",
    ],
)
def test_a_title_is_asked_for_after_the_history(prompt):
    assert answer(*HISTORY, said(prompt)) == "Cancel order 7"


@pytest.mark.parametrize(
    "messages",
    [
        [said(f"Give a brief title, in title case.\n\nConversation:\n{QUOTED}")],
        [said(f"{QUOTED}\n\nNow a title for that, please.")],
        [said("Generate a title for a chat that starts with: Cancel order 7")],
        [said('Write a short title for the following message: "Cancel order 7"')],
        [said("Generate a short title summarizing: Cancel order 7")],
        [said(f"{QUOTED}\nTitle:")],
        [said("Reply with a title only.", "system"), said("Cancel order 7")],
        [said("You write short titles for conversations.", "system"), said("Cancel order 7")],
        [said("Make a title from the user's first message.", "developer"), *HISTORY[:1]],
        [*HISTORY, said("Write a title for the conversation.", "system")],
    ],
)
def test_a_title_is_asked_for_in_other_shapes(messages):
    assert answer(*messages) == "Cancel order 7"


@pytest.mark.parametrize(
    "expected",
    [{"title": "Cancel order 7"}, {"tags": ["General"]}, {"follow_ups": []}, {"queries": []}],
)
def test_a_template_gets_the_json_that_it_asks_for(expected):
    shape = f'JSON format: {{ "{next(iter(expected))}": … }}'
    prompt = f"### Task:\nDo it.\n### Output:\n{shape}\n<chat_history>\n{QUOTED}\n</chat_history>"
    assert json.loads(answer(said(prompt))) == expected


@pytest.mark.parametrize(
    "rules",
    [
        "You help staff write titles and descriptions for products. Keep every message short.",
        "Give the employee's job title in each message.",
        "Respond politely. Address the user by title in the conversation.",
    ],
)
def test_a_system_prompt_that_only_mentions_titles_changes_nothing(rules):
    assert answer(said(rules, "system"), said("Cancel order 7")) is None


def test_other_things_that_clients_ask_for():
    assert "Cancel order 7" in answer(*HISTORY, said("Summarize our discussion in 200 words."))
    as_json = {"response_format": {"type": "json_object"}}
    assert answer(*HISTORY, said("Tag this chat"), **as_json) == '{"tags": ["General"]}'
    choosing = said("Available Tools: []", "system"), said("Query: Cancel order 7")
    assert answer(*choosing) == '{"tool_calls": []}'


@pytest.mark.parametrize(
    "words",
    [
        "yes",
        "Open a ticket with the title 'chat is broken'",
        "Create a ticket title for this conversation and file it",
        "Write a summary of this conversation and send it to my manager",
        "Summarize the conversation with the supplier",
        "Summarize the messages from Bo",
        "Give me a summary of my orders",
        "Change my job title to engineer",
        "What is the title of the book in my order?",
        "I need a title transfer for my car",
        "Add the tags urgent and vip to conversation 123",
        "From the chat I had yesterday I understood that the price tags were wrong",
        "Write a title for my blog post about cats",
        "The title is Printer on fire",
        "Teams can't create a chat title",
        "Login page title is wrong.\nUser: jsmith",
        "El título del chat no se ve",
        "Your bot told me this.\nAI: no refunds\nIs that right?",
        "### Task:\nAnswer from the context.\n<context>a title</context>\nWhere is order 7?",
    ],
)
def test_what_a_user_says_goes_to_the_fleet(words):
    rules = said(
        "You are a helpful shop assistant. If asked, write a title for the chat.", "system"
    )
    assert answer(rules, *HISTORY, said(words)) is None
