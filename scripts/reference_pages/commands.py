"""The commands' page, from what `--help` is made of."""

import inspect
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

import typer

from scripts.reference_pages.markdown import anchor, described, table
from trunkline import cli

_OPENING = """\
# Commands

This page lists every command and option. `trunkline COMMAND --help` prints the same for one.
For how a command finds the gateway, and who it calls as, see docs/how-to/command-line.md.

An error goes to standard error, with exit code 1, or 2 for a mistyped command or option."""


def blocks() -> Iterator[str]:
    commands = dict(_beneath("trunkline", typer.main.get_command(cli.app)))
    helps = {name: described(inspect.cleandoc(c.help or ""), name) for name, c in commands.items()}
    yield described(_OPENING, "the page")
    yield table(
        ["Command", "Does"],
        ([f"[`{name}`]({anchor(name)})", text.split("\n\n")[0]] for name, text in helps.items()),
    )
    for name, command in commands.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        words = [_name(each) if each.required else f"[{_name(each)}]" for each in arguments]
        options = ["[OPTIONS]"] if command.params != arguments else []
        yield from (f"## `{name}`", f"```text\n{' '.join([name, *options, *words])}\n```")
        yield helps[name]
        rows = (_row(name, each) for each in command.params if not each.hidden)
        yield table(["Argument or option", "Default", "Meaning"], rows)


def _beneath(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield name, command
    for word, inner in getattr(command, "commands", {}).items():
        yield from _beneath(f"{name} {word}", inner)


def _name(parameter: Any) -> str:
    """What stands for its value."""
    kind = parameter.type_descriptor.annotation
    choices = "|".join(get_args(kind)) if get_origin(kind) is Literal else ""
    many = "..." if parameter.nargs == -1 else ""
    name: str = parameter.metavar or choices or parameter.name.upper().replace("_", "-") + many
    return name


def _row(command: str, parameter: Any) -> list[str]:
    written = _name(parameter)
    if parameter.param_type_name == "option":
        flags = " / ".join([*parameter.opts, *parameter.secondary_opts])
        written = flags if parameter.is_flag else f"{flags} {written}"
    unset = parameter.default is False or parameter.default in (None, "")
    default = "required" if parameter.required else "" if unset else f"`{parameter.default}`"
    if parameter.param_type_name == "option" and parameter.default is True:
        default = f"`{parameter.opts[0]}`"
    meaning = described(parameter.help, f"{command} {parameter.name}")
    variable = f" Also read from `{parameter.envvar}`." if parameter.envvar else ""
    return [f"`{written}`", default, meaning + variable]
