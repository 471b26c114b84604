"""Which answers approve, which deny, and which are asked again."""

import pytest

from trunkline.dialogue.consent import answer_to, read_answer
from trunkline_protocols.a2a import Task
from trunkline_protocols.a2a.parts import agent_message, user_message
from trunkline_protocols.a2a.tasks import INPUT_REQUIRED, status

CANCEL = (
    "Cancel all of order #W1000001 (no longer needed):\n- Desk lamp (white)\n- Mug (blue)\n"
    "$89.00 will be refunded to your Visa.",
    "orders.cancel",
)
RETURN = "Return from order #W1000003:\n- Hiking boots (size 9)", "orders.return_items"
ADDRESS = "Send order #W1000001 to 12 Oak St, instead of 3 Elm St.", "orders.change_address"
REFUND = "Refund $50.25 to Bob?", "billing.refund"
MOVE = "Shall I move $20 from checking to savings?", "bank.transfer"
TWO = "Delete report1 and report2?", "files.remove"
GUESS = (
    "I took that as a request for hr.book_leave. Ask for days off.\n- days: 3\nShall I go ahead?",
    "hr.book_leave",
)
HELD = 'Send this to tickets.close? {"text": "close T12, do not reopen"}', "tickets.close"
OFFER = "Keep the order, and take a $10 credit?", "orders.cancel"
PASSIVE = "Your room will be cancelled. Nothing will be refunded.", "hotel.cancel"


def reading(text, shown):
    """As the gateway reads it, which is the same through our clients as in bare words."""
    approval = {"approval": {"id": "id-3fa9", "action": shown[1]}}
    task = Task(id="t", status=status(INPUT_REQUIRED, agent_message(shown[0], approval)))
    messages = user_message(text), answer_to(task, text)
    (approves,) = {read_answer(message, "id-3fa9", *shown).approves for message in messages}
    return approves


def cases(table):
    return [(shown, text) for shown, texts in table.items() for text in texts.split("|")]


YESES = {
    CANCEL: "yes, cancel it|Yes please cancel the order|yeah go ahead and refund it|yes cancel"
    "|yep, cancel order #W1000001, thanks|yes, I want to cancel my order|go ahead and cancel it"
    "|yes 3fa9, cancel it|yes, proceed with the cancellation|Sure - cancel it please!"
    "|sí, cancélalo|oui, annulez la commande|是的\uff0c取消吧|да, отмените|ja, bitte stornieren"
    "|yes, cancel the whole order and refund me",
    RETURN: "yes, return them|yes return the boots|yes, return the items",
    ADDRESS: "yes, change it|yes update the address|yes, send it to 12 Oak St",
    REFUND: "yes, refund it|yes refund $50.25 to Bob|ok, make the refund",
    MOVE: "yes, move it to savings|yes, transfer it|yes do the transfer",
    TWO: "yes, delete them|yes delete report1 and report2",
    GUESS: "yes, book it|yes please book my leave",
    HELD: "yes, send it|yes close the ticket",
    PASSIVE: "yes, cancel it",
}
UNCLEAR = {
    CANCEL: "yes, but…|yes, cancel the other one|yes, cancel W1000002|yes, return it|yes, don't"
    "|yes?|yes, cancel it?|¿sí?|是吗|yes, cancel the lamp|yes, cancel it tomorrow|cancel it"
    "|yes, don't cancel it|yes, cancel the cancellation|yes, cancel it if it is free|yes 👎"
    "|yes cancel it and W1000002|yes, refund it to my gift card|yes, cancel all my orders"
    "|yes, keep it|tak|nai|ja ja|sí, pero no|sí, devuélvelo|yeah right|no, don't cancel the mug"
    f"|yes{' please' * 40} not|thanks|merci",
    RETURN: "yes, cancel it|yes, exchange them|yes, return the mug|yes, return the order",
    ADDRESS: "yes, send it to 3 Elm St|yes, change the payment|sí, cancélalo",
    REFUND: "yes, refund $50|yes refund 25|yes, refund it to Carol|yes refund €50.25",
    MOVE: "yes, move it to checking|yes, move $200",
    TWO: "yes, delete report1",
    GUESS: "yes, leave it|yes, cancel the request",
    HELD: "yes, reopen it",
    PASSIVE: "yes, refund it",
    OFFER: "yes, cancel it|no, keep it",
}
NOES = {
    CANCEL: "no, don't cancel it|don't cancel my order|no, keep it|no thanks, I'll keep the order",
    RETURN: "no, don't return them|cancel",
    GUESS: "no, do not book it",
}


@pytest.mark.parametrize(("shown", "text"), cases(YESES))
def test_a_yes_may_say_again_what_was_shown(shown, text):
    assert reading(text, shown) is True


@pytest.mark.parametrize(("shown", "text"), cases(UNCLEAR))
def test_a_yes_with_anything_else_is_asked_again(shown, text):
    assert reading(text, shown) is None


@pytest.mark.parametrize(("shown", "text"), cases(NOES))
def test_a_no_may_say_what_is_not_to_be_done(shown, text):
    assert reading(text, shown) is False


@pytest.mark.parametrize(
    "pair",
    """Sí/no|sim/não|Oui, merci/non merci|ja bitte/nein danke|sì/no grazie|はい。/いいえ|да/нет
    |نعم/لا|हाँ/नहीं|네/아니요|是的/不是|evet/hayır|ναι/όχι|כן/לא|vâng/không|ใช่ครับ/ไม่ใช่|iya/tidak
    |হ্যাঁ/না|بله/نه|так/ні|ஆம்/இல்லை|ہاں/نہیں|ndiyo/hapana""".split("|"),  # noqa: RUF001
)
def test_the_plain_yes_and_no_of_other_languages_decide(pair):
    assert [reading(text, CANCEL) for text in pair.split("/")] == [True, False]


@pytest.mark.parametrize(
    "summary",
    [
        "I assumed the order id is #W1000001, from earlier in this conversation.\nCancel order 7?",
        'I took "a mistake" as your answer to my earlier question.\nI assumed it.\nCancel order 7?',
        "This is a request for orders.cancel. Cancel an order.\n- order id: 7\nShall I go ahead?",
    ],
)
def test_a_line_about_what_was_assumed_is_not_taken_for_the_action(summary):
    said = {"yes, cancel it": True, "yes, assume it": None, "I don't need it anymore": None}
    for words, meaning in said.items():
        assert read_answer(user_message(words), "a1", summary, "orders.cancel").approves is meaning
