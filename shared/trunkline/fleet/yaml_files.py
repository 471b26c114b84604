"""Reading the YAML that people write, and the `${NAME}` variables in it."""

import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from trunkline.config.environment import setting
from trunkline_protocols.errors import Invalid

VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_SECRETS = ("secret", "key", "client_secret")
_MOST_ADDED_BY_ALIASES = 2_000_000


class Written(str):
    """Text that knows its file, and so can be resolved after several files have been merged."""

    __slots__ = ("path",)
    path: Path


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            document = yaml.load(file, _StrictLoader)
        json.dumps(document, default=str)
        return document
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise Invalid(f"{path}{line}: {error.problem}") from None
    except yaml.YAMLError as error:
        raise Invalid(f"{path} is not YAML text in UTF-8: {str(error).splitlines()[0]}") from None
    except (ValueError, RecursionError):
        raise Invalid(f"{path} is nested too deeply, or contains itself") from None


class _StrictLoader(yaml.SafeLoader):
    def construct_document(self, node: yaml.Node) -> Any:
        """Aliases of aliases can make a few lines stand for more than memory holds."""

        @cache
        def size(of: yaml.Node) -> int:
            if isinstance(of, yaml.ScalarNode):
                return 1 + len(of.value)
            pairs = of.value if isinstance(of, yaml.MappingNode) else [of.value]
            return 1 + sum(size(each) for pair in pairs for each in pair)

        if size(node) > self.index + _MOST_ADDED_BY_ALIASES:
            why = f"its aliases add over {_MOST_ADDED_BY_ALIASES:,} characters to it"
            raise yaml.MarkedYAMLError(None, None, why)
        return super().construct_document(node)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError):
            why = f"this is not a valid {node.tag.rpartition(':')[2]}; if it is text, quote it"
            raise yaml.MarkedYAMLError(None, None, why, node.start_mark) from None

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """YAML would keep the second of two equal keys, and lose the first in silence."""
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is here twice", key.start_mark)
            seen.add(str(key.value))
            if key.tag.endswith((":timestamp", ":binary")):
                key.tag = self.DEFAULT_SCALAR_TAG
        return super().construct_mapping(node, deep)


def written_in(path: Path, value: Any) -> Any:
    if isinstance(value, dict):
        return {name: written_in(path, item) for name, item in value.items()}
    if isinstance(value, list):
        return [written_in(path, item) for item in value]
    if isinstance(value, str):
        value = Written(value)
        value.path = path
    return value


def resolved(value: Any, path: Path, key: object = None) -> Any:
    """With `${NAME}` read from the environment, and policy files found beside their file."""

    def from_environment(match: re.Match[str]) -> str:
        found = setting(match[1]) or match[2]
        if found is None:
            raise Invalid(f"{path} uses {match[0]}, which is not set in the environment")
        return found

    if isinstance(value, dict):
        return {name: resolved(item, path, name) for name, item in value.items()}
    if isinstance(value, list):
        return [resolved(item, path, key) for item in value]
    if isinstance(value, str):
        path = value.path if isinstance(value, Written) else path
        if "\0" in value:  # no path, command or setting can hold one
            raise Invalid(f'{path}: {key} has a NUL character; "\\0" in double quotes writes one')
        value = VARIABLE.sub(from_environment, str(value))
        return path.parent / value if key == "policies" else value
    return value


def texts_in(value: Any, key: object = None) -> Iterator[tuple[object, str]]:
    """Each text at any depth, with the key that it is under."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from texts_in(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item, key)
    elif isinstance(value, str):
        yield key, value


def variables_in(value: Any) -> list[re.Match[str]]:
    """Of each, the first group is its name and the second its default."""
    return [found for _, text in texts_in(value) for found in VARIABLE.finditer(text)]


def without_secrets(value: Any, key: object = None) -> Any:
    if isinstance(value, dict):
        return {name: without_secrets(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [without_secrets(item) for item in value]
    return "A" * 24 if key in _SECRETS and isinstance(value, str) else value
