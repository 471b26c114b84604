"""The examples in the manual's pages."""

import itertools
import re
import shlex

from tests.support.processes import ROOT

PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]
_COMMAND = r"""(?m)^(?:\w+=(?:'[^']*'|\S+) +)*trunkline (.*)"""


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, kind):
    """A page's examples in one language, with those that are indented under a numbered step."""
    found = re.findall(rf"(?ms)^( *)```{kind}\n(.*?)^\1```", text_of(page))
    return [re.sub(rf"(?m)^{indent}", "", block) for indent, block in found]


def block_with(page, kind, words):
    """The first of a page's examples that has these words."""
    return next(block for block in blocks(page, kind) if words in block)


def command_lines(block):
    """The arguments of each `trunkline` command, up to any redirection."""
    for line in re.findall(_COMMAND, block.replace("\\\n", " ")):
        words = shlex.split(line, comments=True)
        yield list(itertools.takewhile(lambda word: word not in (">", "|", "&"), words))
