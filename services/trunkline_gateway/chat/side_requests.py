"""What a chat client asks of its model for its own use: a title, tags, a summary, suggestions.

Such a prompt quotes the user's words, so it must reach no agent. It is answered here, from the
request alone, and nothing of it is stored.
"""

import json
import re
from textwrap import shorten

from trunkline_gateway.chat import markers
from trunkline_gateway.chat.request import ChatRequest

_READ = 1200
"""How much of each end of a prompt is searched."""
_CHAT = (
    r"(?:chat|conversation|convo|discussion|dialog(?:ue)?|thread|transcript|exchange above|messages"
    r"|(?:following|previous|above|user's|first) (?:message|prompt|query|request|text))"
)
_THIS_CHAT = (
    rf"(?:this|the|our|that|these|above|following|a)(?: [\w']+){{0,2}} {_CHAT}\b"
    r"(?! (?:with|from|room|channel|app|bot|#?\d))"
)
_MAKE = (
    r"\b(?:generat|creat|writ|provid|suggest|giv|produc|mak|propos|com(?:e|ing) up|return|reply"
    r"|respond|output|need|summari[sz]|what)\w*"
)
_KINDS = {
    "title": r"(?:title|head(?:line|ing|er)|(?:short|brief|concise|descriptive) (?:name|label))s?",
    "tags": r"(?:tags?|keywords)",
    "follow_ups": r"follow[- ]?up (?:questions|prompts|suggestions)",
    "queries": r"search quer(?:y|ies)",
    "summary": r"(?:summary|recap|summari[sz]e)",
}
_NAMED = {kind: re.compile(rf"\b{words}\b") for kind, words in _KINDS.items()}
_ANY = "|".join(_KINDS.values())
_BRIEF = r"(?:short|brief|concise|catchy|descriptive|clear|good|simple|single|[\w -]{1,12}words?)"
_A_TITLE = (
    rf"{_MAKE} (?:(?:me|with|only|just) ){{0,3}}(?:an? )?(?:{_BRIEF},? (?:and )?){{0,4}}titles?"
)
_SHAPES = (
    # "Write a title for this chat"
    rf"{_MAKE}.{{0,80}}\b(?:{_ANY})\b(?! ?[:\"']).{{0,80}}\b"
    rf"(?:for|of|to|from|on|about|in|\w+ing|\w+es) {_THIS_CHAT}",
    # "Based on the chat, write a title"
    rf"\b(?:based on|given|analy[sz]e|read|for|from|what is) {_THIS_CHAT}.{{0,60}}{_MAKE}"
    rf".{{0,100}}\b(?:{_ANY})\b",
    # "Suggest a chat title"
    rf"{_MAKE}.{{0,40}}\b{_CHAT} (?:{_ANY}|name)\b",
    rf"\bgive {_THIS_CHAT} an? (?:\w+ )?(?:title|name)|\bshould {_THIS_CHAT} be (?:called|named)",
    # "Summarize our conversation"
    rf"(?:^|[.:!] |please |you |briefly )(?:title|name|tag|recap|summari[sz]e) {_THIS_CHAT}",
    rf"\b(?:{_ANY}) (?:of |for )?what we(?:'ve| have)? (?:discussed|talked about)",
    # "Write a short title.", and no more of what for, but for what a colon brings
    rf"^\W*(?:task\W+)?(?:please )?{_A_TITLE}(?: for| summari[sz]ing)?(?: this| it| the above)?"
    r"(?:[.!:,]|$| \(| (?:in|of|under) (?:\d|at most))",
    rf"^(?:an? )?(?:\w+ )?(?:{_ANY}) (?:for|of) {_THIS_CHAT}",
    rf"^\W*{_MAKE}.{{0,30}}{_KINDS['follow_ups']}.{{0,20}}\bthe user\b",
)
_ASKS = re.compile("|".join(_SHAPES))
_FOR_AN_AGENT = re.compile(r"\b(?:send|e-?mail|forward|share|save|attach|ticket|staff|manager)\b")
_IN_OTHER_LANGUAGES = re.compile(
    r"(?:t[ií]tulo|titre|titel|titolo|заголов|название).{0,80}"
    r"(?:conversa|gespräch|unterhaltung|gesprek|\bchats?\b|разговор|бесед|диалог|чат)"
    r"|(?:对话|對話|会话|聊天|会話|チャット|대화|这句话).{0,40}(?:标题|標題|主题|タイトル|제목)"
)
_COMPLAINS = re.compile(
    r"^[^.:\"]{0,80}(?:\b(?:can't|cannot|won't|doesn't|isn't|unable|fails?|failed)\b"
    r"|\b(?:is|are|looks?) (?:wrong|broken|missing|blank|gone|not)\b"
    r"|\b(?:no se|no aparece|no funciona|não|ne \w+ pas|nicht|fehlt|не)\b|不|无法)"
)
"""A person who reports a fault with titles does not ask for one."""
_TITLES_MESSAGES = re.compile(
    rf"{_A_TITLE}(?: only)?(?:[.!]|$)"
    rf"|{_A_TITLE} (?:for|of|from|based on|that|which|\w+ing) [^.]{{0,60}}\b(?:{_CHAT}s?|message)\b"
    rf"|\bsummari[sz]e {_THIS_CHAT}[^.]{{0,40}}\b(?:title|words)\b"
    rf"|\btitle generator\b|{_MAKE}[^.]{{0,40}}\b{_CHAT} titles?\b"
)
_SPEAKER = re.compile(r"^[ \t>*|]{0,6}(user|human|assistant|ai)\**: *(.*)", re.I | re.MULTILINE)
_JSON_KEY = re.compile(r'\{\s*"(title|tags|follow_ups|queries|prompt|text)"\s*:')
_OPEN_WEBUI = {
    "your task is to reflect the speaker's likely facial expression": "🙂",
    "you have been provided with a set of responses from various models": "See the replies above.",
    "available tools:": '{"tool_calls": []}',
}
"""How those of its prompts begin that quote a message and have none of the usual words."""


def answer_aside(request: ChatRequest) -> str | None:
    """None for a message that is meant for the fleet."""
    first, prompt = request.messages[0], request.messages[-1].text
    rules = _plain(first.text[:300]) if first.role in ("system", "developer") else ""
    head = _plain(prompt[:_READ])
    for beginning, answer in _OPEN_WEBUI.items():
        if head.startswith(beginning) or (
            rules.startswith(beginning) and "query:" in prompt.lower()
        ):
            return answer
    if not (kind := _asked_for(prompt) or _set_to_title(rules)):
        return None
    said = _said_by_user(request)
    topic = next((each for each in said if each.split()[2:]), said[0])  # not a mere "hello"
    title = shorten(" ".join(topic.split()[:6]), 60, placeholder="").strip(".,:;!?") or "Chat"
    summary = "The user said:\n" + "\n".join(f"- {shorten(each[:400], 200)}" for each in said)
    text = {"title": title, "summary": summary, "tags": "General"}.get(kind, "")
    wants_json = (request.response_format or {}).get("type", "text") != "text"
    if not (wants_json or "json" in f"{rules} {prompt[: 2 * _READ]}".lower()):
        return text
    lists = {"tags": [text], "follow_ups": [], "queries": []}
    return json.dumps({kind: lists.get(kind, text)}, ensure_ascii=False)


def _asked_for(prompt: str) -> str | None:
    """The kind of thing, if the prompt asks for one about the chat."""
    quoted = _SPEAKER.search(prompt)
    head = _plain(prompt[: min(quoted.start() if quoted else _READ, _READ)])
    if "<chat_history>" in prompt:
        key = _JSON_KEY.search(prompt[: prompt.index("<chat_history>")])
        return key[1] if key else _first_named(head) or "text"
    if _COMPLAINS.search(head[:300]):
        return None
    tail = _plain(prompt[-300:].strip().rpartition("\n")[2])
    quotes_a_chat = quoted or markers.turn_named_in(prompt)
    if quotes_a_chat and (
        kind := _first_named(head) or (None if _SPEAKER.match(tail) else _first_named(tail))
    ):
        return None if _FOR_AN_AGENT.search(re.split("[.:]", head)[0]) else kind
    for text in head[:400], tail:
        if (found := _ASKS.search(text)) and not _is_for_an_agent(text, found):
            asking = text[found.start() : found.end() + 40]
            return _first_named(asking, "title") or _first_named(found[0]) or "title"
    return "title" if _IN_OTHER_LANGUAGES.search(head[:300]) else None


def _is_for_an_agent(text: str, asking: re.Match[str]) -> bool:
    """As in "write a summary of this chat and send it to Bo". What follows a colon is quoted."""
    rest_of_sentence = re.split(r"[.:\"]", text[asking.end() :], maxsplit=1)[0]
    return bool(_FOR_AN_AGENT.search(text[: asking.end()] + rest_of_sentence))


def _set_to_title(rules: str) -> str | None:
    """A system prompt may make a title of whatever the user's message is."""
    found = _TITLES_MESSAGES.search(rules)
    return (
        "title"
        if found and not re.search(r"\b(if|when|can|never|not)\b", rules[: found.end()])
        else None
    )


def _first_named(text: str, *among: str) -> str | None:
    found = {
        kind: match.start() for kind in among or _NAMED if (match := _NAMED[kind].search(text))
    }
    return min(found, key=found.__getitem__, default=None)


def _said_by_user(request: ChatRequest) -> list[str]:
    """From the history before the prompt or, failing that, from the chat that it quotes."""
    *earlier, prompt = request.messages
    said = [each.text for each in earlier if each.role == "user"]
    lines = (match for match in _SPEAKER.finditer(prompt.text))
    said = said or [each[2] for each in lines if each[1].lower() in ("user", "human")]
    if not said:
        quoted = prompt.text.partition(":")[2] if _asked_for(prompt.text) else prompt.text
        said = [markers.unmarked(quoted).strip("\"'` \n")]
    return [each[:400] for each in said[:20]]


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
