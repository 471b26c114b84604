"""A fleet as it is written. No `${NAME}` is read here, so no secret can reach a written file."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from trunkline.auth.rules import parse_policies
from trunkline.config.files import check_within
from trunkline.fleet.commands import commands_in, without_commands
from trunkline.fleet.file import files_of_fleet, fleet_as_written, for_gateway
from trunkline.fleet.model import Fleet
from trunkline.fleet.overlays import section_of
from trunkline.fleet.policies import read_policy
from trunkline.fleet.team_files import entries_written_in
from trunkline.fleet.teams import fits
from trunkline.fleet.yaml_files import VARIABLE, Written, read_yaml, texts_in, variables_in
from trunkline_protocols.errors import Invalid, explain
from trunkline_protocols.extension import Json

MOUNTED_AT = "/fleet"
_SECRET_KEY = re.compile(r"secret|key|client_secret|\w*(API_?KEY|SECRET|TOKEN|PASSWORD)")
_PASSWORD_IN_URL = re.compile(r"://[^/@:\s]*:[^/@\s$]+@")
_NOT_SETTINGS = ("input_schema", "output_schema", "roles", "examples")
"""Keys under which the names are the user's own, so that `key` is no secret there."""
_NEVER_TEXT = ("extra_forbidden", "missing", "model_type", "dict_type", "tuple_type")
"""Faults that no value of a variable could mend."""


@dataclass(frozen=True)
class Source:
    """A fleet file, and what the gateway needs in order to read it."""

    path: Path
    written: Json
    """Merged with the files that it extends."""
    yaml_files: tuple[Path, ...]
    """It, those that it extends and its teams' files. A bundled fleet's are in the image."""
    policy_files: tuple[Path, ...]
    variables: dict[str, bool]
    """Each one that the gateway reads, and whether it must be set."""

    @property
    def mounts(self) -> dict[Path, str]:
        """Each file's place under `MOUNTED_AT`, which keeps the paths between them as they are."""
        files = [*self.yaml_files, *self.policy_files]
        root = os.path.commonpath([file.parent for file in files])
        return {file: file.relative_to(root).as_posix() for file in files}

    @property
    def running(self) -> dict[str, Json]:
        """The entries that have `run:`."""
        return {name: entry for name, entry in self.written["agents"].items() if entry.get("run")}

    @property
    def commands(self) -> dict[str, Json]:
        """The entries whose `mcp` is a command."""
        return commands_in(self.written)

    def outward_texts(self) -> list[str]:
        """Those that may name something which the gateway calls."""
        inward = ("public_url", "cors_origins")
        return [text for key, text in texts_in(_of_gateway(self.written)) if key not in inward]


def read_source(path: Path) -> Source:
    bases = _own_bases(path := plain(path))
    written, removed = fleet_as_written(path)
    _check(written, path)
    variables: dict[str, bool] = {}
    for found in variables_in(_of_gateway(written)):
        variables[found[1]] = variables.get(found[1], False) or found[2] is None
    team_files, policies = [], [*_policies(written, bases)]
    for team in section_of(written, "teams").values():
        if team.get("file") and plain(team["file"].path) in bases:
            team_files.append(file := _beside(team["file"]))
            entries = [v for k, v in entries_written_in(file).items() if k not in removed]
            for policy in _policies(entries, [file]):
                check_within(file.parent, policy)  # or a team could have any file of ours copied
                policies.append(policy)
            # None is required, since a mistake in a team's file must affect that team alone.
            granted = team.get("variables", ())
            used = [found[1] for found in variables_in(entries) if fits(found[1], granted)]
            named = [name for name in granted if not name.endswith("*")]
            variables |= {name: False for name in [*used, *named] if name not in variables}
    for policy in policies:
        parse_policies(read_policy(policy), str(policy))
    return Source(path, written, (*bases, *team_files), tuple(dict.fromkeys(policies)), variables)


def refuse_written_secrets(value: Any, file: Path, where: tuple[str, ...] = ()) -> None:
    """For what is about to be copied. `where` is the keys that lead to the value."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if len(where) < 2 or key not in _NOT_SETTINGS:  # an agent may have such a name
                refuse_written_secrets(item, file, (*where, str(key)))
    elif value and not isinstance(value, bool):
        used = [*VARIABLE.finditer(text := str(value))]
        is_literal = not used or any(found[2] for found in used)
        if (is_literal and _SECRET_KEY.fullmatch(where[-1])) or _PASSWORD_IN_URL.search(text):
            raise Invalid(
                f"{getattr(value, 'path', file)}: {'.'.join(where)} holds a secret, which would be "
                "copied into the deployment's files; write it as ${NAME}, with no default"
            )


def plain(path: Path) -> Path:
    """Absolute, and with no `..`. Links are kept, since the fleet's paths go through them."""
    return Path(os.path.normpath(path.absolute()))


def _of_gateway(written: Json) -> Json:
    return without_commands(for_gateway(written))


def _own_bases(path: Path) -> list[Path]:
    """The file and those that it extends, up to the first that is bundled."""
    own = []
    for file in files_of_fleet(path):
        own.append(plain(file))
        raw = read_yaml(file)
        base = raw.get("extends") if isinstance(raw, dict) else None
        if not (base and os.path.isfile(file.parent / _relative(str(base), file))):  # noqa: PTH113
            break
    return own


def _policies(written: object, files: list[Path]) -> Iterator[Path]:
    for key, text in texts_in(written):
        if key == "policies" and isinstance(text, Written) and plain(text.path) in files:
            yield _beside(text)


def _beside(text: Written) -> Path:
    return plain(text.path.parent / _relative(text, text.path))


def _relative(text: str, file: Path) -> str:
    if VARIABLE.search(text) or Path(text).is_absolute() or "\0" in text:
        why = "write it relative to that file, with no variable"
        raise Invalid(f"{file}: the path {text} would not be the same in a container; {why}")
    return str(text)


def _check(written: Json, path: Path) -> None:
    """What depends on a variable is left for the process that reads it."""
    try:
        Fleet.model_validate(written | ({"allowed_urls": None} if variables_in(written) else {}))
    except ValidationError as error:
        if faults := [fault for fault in error.errors() if not _depends_on_a_variable(fault)]:
            raise Invalid(f"{path}: {explain(faults)}") from None


def _depends_on_a_variable(fault: ErrorDetails) -> bool:
    """The checks of a whole fleet and of a whole entry are only about which keys are there."""
    of_keys = fault["loc"] == () or fault["loc"][:-1] == ("agents",)
    return bool(variables_in(fault["input"])) and not of_keys and fault["type"] not in _NEVER_TEXT
