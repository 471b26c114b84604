"""The tutorial, followed as it is printed, from an empty folder and its install onwards."""

import re
from contextlib import ExitStack, closing

from tests.support.manual import text_of
from tests.support.processes import ROOT, environment, free_port
from tests.support.shell import Shell
from tests.support.waiting import until

BLOCK = re.compile(r"(?m)^(?P<lead>.*)\n\n```(?P<kind>\w+)\n(?P<text>(?:.*\n)*?)```")
FILE = re.compile(r"(Save this as|Add this to the end of) `(.+?)`")
COMMAND = re.compile(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)")
NOISY = re.compile(r"pip install|^kill")
"""An installer may warn of its settings, and a shell may report that its jobs have ended."""
ID = re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")
VARIES = re.compile(
    rf"{ID.pattern}|(?<=chat:)\w+|(?<=#link=).*|(?<=^\[\d\] )\d+"  # ids
    r"|(?<=expires ).*|\d+ ms from \+\d+|\d+(?=% sure)",  # times, and the classifier's confidence
    re.MULTILINE,
)


class Reader:
    """Someone who does what the page says, with their own clone, free ports and their own ids."""

    def __init__(self, home, stack):
        self.home, self.stack = home, stack
        self.own = {port: str(free_port()) for port in ("8000", "9000", "9001")}
        self.own["~/trunkline"] = str(ROOT)
        self.open_terminal()

    def open_terminal(self):
        settings = environment({"PYTHONPATH": "", "FASTMCP_CHECK_FOR_UPDATES": "off"})
        self.shell = self.stack.enter_context(closing(Shell(self.home, settings)))

    def as_own(self, text):
        printed = "|".join(rf"(?<![\w-]){re.escape(each)}(?![\w-])" for each in self.own)
        return re.sub(printed, lambda found: self.own[found[0]], text)

    def save(self, how, name, text):
        with (self.home / "help-desk" / name).open("w" if how == "Save this as" else "a") as file:
            file.write(self.as_own(text))

    def repeat(self, command, printed):
        until(lambda: self.shell.run(command) == (0, printed))

    def enter(self, command, printed):
        typed, answers = self.as_own(command), re.findall(r"(?m)^> (.*)", printed)
        if command.startswith("trunkline up"):
            shown = self.shell.start(typed, last="console")
            shown = shown[max(0, shown.find("ready ")) :]  # a first start also shows a download
            self.open_terminal()
        else:
            status, shown = self.shell.run(typed, answers)
            assert printed or status == 0, f"{command}\n{shown}"
            shown = "" if NOISY.search(command) else shown
        assert steady(shown) == steady(self.as_own(printed)), command
        for on_page, real in zip(ID.findall(printed), ID.findall(shown), strict=True):
            assert self.own.setdefault(on_page, real) == real


def steady(output):
    return VARIES.sub("…", output).rstrip()


def test_each_command_prints_what_the_page_shows(tmp_path):
    not_followed = []
    with ExitStack() as stack:
        reader = Reader(tmp_path, stack)
        for lead, kind, text in BLOCK.findall(text_of("docs/tutorial.md")):
            if file := FILE.search(lead):
                reader.save(*file.groups(), text)
            elif kind == "console":
                follow = reader.repeat if "Repeat this command until" in lead else reader.enter
                for command, printed in COMMAND.findall(text):
                    follow(command, printed)
            else:
                not_followed.append(text)
    [needs_a_key] = not_followed
    assert "OPENAI_API_KEY" in needs_a_key
