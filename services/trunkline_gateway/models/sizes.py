"""How many tokens a request's input may come to, judged without the provider's tokenizer."""

import re
from typing import NamedTuple

BYTES_PER_TOKEN = 3
"""For estimates. English has about four, so these lean high."""
_SMALL = 2048
_TEMPLATE, _TEMPLATE_WITH_TOOLS = 100, 1000
"""What a provider puts around a prompt."""
_LEAST_UNSEEN, _MOST_UNSEEN = 1000, 16_000

# These match only keys, since a quotation mark inside a text is escaped.
_ENCODED = re.compile(
    rb'"(?:url|image_url|file_data|data|encrypted_content|signature)":'
    rb'"(?:data:[^,"]{0,100},)?[\w+/=-]{500,}+"'
)
_UNSEEN = re.compile(
    rb'"type":"(?:image|image_url|input_image|file|input_file|document|input_audio|item_reference'
    rb"|web_search\w{0,20}|web_fetch\w{0,20}|file_search|mcp|mcp_toolset|code_interpreter"
    rb'|image_generation|tool_search|(?:code_execution|advisor|tool_search_\w{1,20})_\d{8})"'
    rb'|"(?:previous_response_id|conversation|web_search_options)":["{]|"prompt":\{"id":"'
)


class Size(NamedTuple):
    """A request's input, in tokens."""

    least: int
    """What a budget must have room for. Up to about 3 kB of text, it is one for each byte."""
    likely: int
    most: int


def size_of(body: bytes) -> Size:
    """`body` is compact JSON. No token is shorter than a byte, so text has a true bound.

    What the gateway cannot read, such as an image or a stored conversation, gets an allowance.
    """
    encoded = [found.end() - found.start() for found in _ENCODED.finditer(body)]
    text, unseen = len(body) - sum(encoded), max(len(encoded), len(_UNSEEN.findall(body)))
    likely = -(-text // BYTES_PER_TOKEN)
    template = _TEMPLATE_WITH_TOOLS if b'"tools":' in body else _TEMPLATE
    return Size(
        least=min(text, _SMALL + likely) + unseen * _LEAST_UNSEEN,
        likely=likely + unseen * _LEAST_UNSEEN,
        most=text + template + unseen * _MOST_UNSEEN,
    )
