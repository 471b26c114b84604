"""Small talk is told from a request, and a wish for a person from a mention of one."""

import pytest

from trunkline.dialogue.small_talk import Talk, small_talk

TALK = {
    Talk.GREETING: "Hi!|hello there, how are you today?|good evening|heyyy|Buenos días|你好|👋",
    Talk.THANKS: "thanks|great, thank you so much for sorting that out|thnaks a lot|merci beaucoup"
    "|ありがとうございます|much appreciated, you've been very helpful",
    Talk.GOODBYE: "bye|thanks, have a nice weekend|ok I have to go now|hasta luego|再见",
    Talk.HELP: "help|hi, what can you do?|who are you|what else are you able to help with?"
    "|are you a real person?|am I talking to a human?|¿qué puedes hacer?|I need some help",
    Talk.ASSENT: "ok|yes please|sounds good to me|yes, thanks|oui|no problem|👍",
    Talk.DECLINE: "no thanks|that's all for today, thank you|nothing|never mind|stop|non merci",
    Talk.NEWS: "any news?|hi, has the manager answered yet?|is it done yet?|what's still open?"
    "|was it approved?|any update on my request?|did my manager approve it?",
    Talk.BACK: "continue|go back|ok, back to my ticket|where were we?|let's carry on|resume",
    Talk.PERSON: "I need a human agent|agent|representative please|can I speak with your manager?"
    "|Get me a real person!|i wnat to tlak to a persn|This is useless. Put me through to someone."
    "|My lamp from W1000002 came broken and I want to talk to somebody about it|human|operator!!"
    "|is there anyone I can talk to?|I don't want a bot, I want a human|transfer me to support"
    "|how do I reach customer service?|no I'd rather speak to a member of staff|live agent"
    "|could a human look at this?|please escalate this to a supervisor|I want a manager now"
    "|I'd like a person to look into this|can I have someone call me|no let me talk to a human"
    "|why can't I just talk to a person|I need a real person not a bot|connect me with an advisor"
    "|quiero hablar con una persona|je veux parler à un conseiller|转人工|상담원 연결해 주세요"
    "|Ich möchte mit einem Menschen sprechen|позовите оператора|担当者と話したいです"
    "|quero falar com um atendente|أريد التحدث مع موظف|मुझे किसी इंसान से बात करनी है",
}
REQUESTS = """
    hi, where is my order|thanks, and cancel it|help me return this|cancel it|yes, the blue one
    |no, tomorrow|ok, all of them|is that ok?|thanks for that cancel my order|that's all?
    |what can you do about my broken lamp?|any news on flights to Rome?|send it back to my card
    |stop my subscription|continue my subscription|good morning, book a taxi|morning|not good
    |thanks but that is not it|hello, it is not working|I need help with my password|no receipt
    |book a table for one person|I don't need a human|send it to my manager|who is my manager?
    |talk to the billing agent|I want to talk to human resources|no need to talk to anyone
    |I spoke to an agent yesterday|I was talking to someone and got cut off|I need a person's email
    |do I need to speak to a manager to get a refund?|remind me to talk to someone about tax
    |I need someone to fix my sink|transfer $50 to someone|I need a manager to approve my leave
    |can I cancel without talking to a person?|I need an agent's licence|how much is it per person?
    |what hours can I contact customer service?|I want to talk to my manager about leave|manager
    |I need human resources|change the contact person|is the person available on Friday?
    |I need a contact person|update my emergency contact to someone else|give me the manager's name
    |una mesa para una persona|no quiero hablar con una persona|什么是人工智能|不要转人工
    |转账给客服|I want Hunan|I'd like the person on the booking changed|find me an agent in Leeds
    |does it need a manager?|who do I contact for support?|does this request need a human?
    |my headset is broken and I can't talk to anyone|the VPN cannot reach the agent
    |Zoom won't let me chat with the team|book a room to talk to the team on Friday
    |thanks, what did you do?|how do you say goodbye|what things did you order?|what is a human?
    |when does a refund need a manager?|which returns need a human?|do big refunds need a supervisor
"""


@pytest.mark.parametrize(
    ("talk", "text"), [(talk, text) for talk in TALK for text in TALK[talk].split("|")]
)
def test_small_talk_is_known_by_its_kind(talk, text):
    assert small_talk(text) is talk


@pytest.mark.parametrize("text", [each.strip() for each in REQUESTS.split("|")])
def test_a_request_or_a_detail_is_no_small_talk(text):
    assert small_talk(text) is None


def test_a_wish_for_a_person_is_found_at_the_end_of_a_long_complaint():
    assert small_talk("It is broken. " * 10_000 + "Let me speak to a human.") is Talk.PERSON
