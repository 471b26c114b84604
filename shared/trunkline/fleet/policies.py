"""Each agent's policy files. A file is evaluated only for the agents that it is listed for."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import cedarpy

from trunkline.auth.cedar import actions_of
from trunkline.auth.policy import Policy
from trunkline.auth.rules import as_text, parse_policies, schema_for, split_waivers, totals_named
from trunkline.config.files import check_within, read_text
from trunkline.config.values import MODEL
from trunkline.fleet.entry import Entry, TeamEntry
from trunkline.fleet.model import Fleet
from trunkline.fleet.teams import team_that_owns
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import SkillSpec

STARTER = Path(__file__).with_name("starter.cedar")


@dataclass(frozen=True)
class PolicyFiles:
    """One agent's files, as they were read."""

    agent: str
    texts: Mapping[str, str]
    allow: tuple[str, ...]
    via: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return "\n".join([*self.texts.values(), *(_permit(role, self.via) for role in self.allow)])

    def validate(self, skills: Collection[SkillSpec] | None) -> None:
        """Until the agent's card is known, any skill of its is taken on trust."""
        for path, text in self.texts.items():
            unchecked = [
                SkillSpec(name=name)
                for kind, name in _named(text)
                if kind == "Action" and (skills is None or _agent_of(kind, name) != self.agent)
            ]
            either = [SkillSpec(name=f".{effect}", effect=effect) for effect in ("read", "write")]
            either.append(SkillSpec(name=MODEL))
            schema = schema_for([*either, *unchecked, *(skills or ())], totals_named(text))
            rules, waivers = split_waivers(text)
            written_out = "\n".join([rules, *(as_text(each.given({})) for each in waivers)])
            result = cedarpy.validate_policies(written_out, schema)
            for problem in result.errors:
                rule = result.id_annotations_by_policy_id.get(problem.policy_id, problem.policy_id)
                cause = problem.error.replace(f"for policy `{problem.policy_id}`, ", "")
                raise Invalid(f"{path}: rule {rule}: {cause}")


class PolicyStore:
    """A fleet's policy files, and which agents each is listed for."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self.listed_for: dict[Path, set[str]] = {path: set() for path in fleet.policies}
        for team in fleet.teams.values():
            self.listed_for |= {path: set() for path in team.policies}
        for agent, entry in fleet.agents.items():
            for path in self.paths_of(entry):
                self.listed_for.setdefault(path, set()).add(agent)
        for name, model in fleet.models.items():
            for path in (*fleet.policies, *model.policies):
                self.listed_for.setdefault(path, set()).add(MODEL + name)

    def paths_of(self, entry: Entry) -> list[Path]:
        team = self._fleet.teams.get(entry.team)
        paths = [*self._fleet.policies, *(team.policies if team else ()), *entry.policies]
        return list(dict.fromkeys(paths))

    def read(self, agent: str, skills: Collection[SkillSpec] | None = None) -> PolicyFiles:
        return self.read_for(agent, self._fleet.agents[agent], skills, "")

    def read_for(
        self,
        agent: str,
        entry: Entry,
        skills: Collection[SkillSpec] | None,
        own: str,
        last_good: PolicyFiles | None = None,
    ) -> PolicyFiles:
        """`own` is the policy that it was registered with. No file of `last_good` is read again."""
        known = last_good.texts if last_good else {}
        texts = {
            str(path): known.get(str(path)) or self._text(path, entry)
            for path in self.paths_of(entry)
        }
        if own.strip():
            source = f"the policy of {agent}"
            texts[source] = self._checked(own, source, {agent}.__contains__)
        files = PolicyFiles(agent, texts, entry.allow, entry.via)
        files.validate(skills)
        return files

    def read_all(self) -> dict[str, PolicyFiles]:
        """The agents' files. It also raises if a model's cannot be read."""
        self.read_models()
        return {agent: self.read(agent) for agent in self._fleet.agents}

    def read_models(self) -> dict[str, Policy]:
        """Each model's. Its entry says which agents may use it, so a rule can only narrow that."""
        policies = {}
        for name, model in self._fleet.models.items():
            target, skills = MODEL + name, [SkillSpec(name=MODEL + name)]
            texts = {
                str(path): self._text(path) for path in (*self._fleet.policies, *model.policies)
            }
            (files := PolicyFiles(target, texts, ())).validate(skills)
            listed = f'@id("models.{name}")\npermit (principal, action, resource);'
            policies[name] = Policy(target, f"{files.text}\n{listed}", skills)
        return policies

    def absent_agents(self) -> Iterator[tuple[Path, str]]:
        """Those that a file has a rule on, and that are in no file of the fleet."""
        for path in self.listed_for:
            parse_policies(text := read_policy(path), str(path))
            named = {_agent_of(kind, name) for kind, name in _named(text)}
            named -= {MODEL + name for name in self._fleet.models}
            for agent in sorted(named - {*self._fleet.agents, *self._fleet.reading.removed}):
                yield path, agent

    def _text(self, path: Path, entry: Entry | None = None) -> str:
        if isinstance(entry, TeamEntry) and entry.file and path in entry.policies:
            self._check_is_teams_own(path, entry.file.parent)
        return self._checked(read_policy(path), str(path), partial(self._may_name, path))

    def _check_is_teams_own(self, path: Path, folder: Path) -> None:
        """Its agent can fetch the text, and an error can quote it."""
        check_within(folder, path)
        if path.resolve().suffix != ".cedar":
            raise Invalid(f"{path} must be a .cedar file")
        for name, team in self._fleet.teams.items():
            theirs = team.file.parent.resolve() if team.file else folder.resolve()
            if folder.resolve() in theirs.parents and path.resolve().is_relative_to(theirs):
                raise Invalid(f"{path} is in the folder of the team {name}")

    def _may_name(self, path: Path, agent: str) -> bool:
        """A file outlasts an agent that an overlay has removed, or that its team may add."""
        fleet = self._fleet
        if agent in self.listed_for[path] or agent in fleet.reading.removed:
            return True
        if agent in fleet.agents or (team := team_that_owns(agent, fleet.teams)) is None:
            return False
        shared = (*fleet.policies, *fleet.teams[team].policies)
        return path in shared or team in fleet.reading.team_problems

    def _checked(self, text: str, source: str, may_name: Callable[[str], bool]) -> str:
        parse_policies(text, source)
        for name in sorted(totals_named(text) - self._fleet.totals.keys()):
            raise Invalid(f"{source} reads the total {name}, which is not in the fleet's `totals`")
        self._check_waivers(text, source)
        for kind, name in _named(text):
            if not may_name(agent := _agent_of(kind, name)):
                is_model, short = agent.startswith(MODEL), agent.removeprefix(MODEL)
                known = short in (self._fleet.models if is_model else self._fleet.agents)
                absent = f"no {'model' if is_model else 'agent'} is {short!r}"
                why = f"the file is not listed for {agent}" if known else absent
                raise Invalid(f"{source} has a rule on {name}, and can decide nothing there: {why}")
        return text

    def _check_waivers(self, text: str, source: str) -> None:
        try:
            _, waivers = split_waivers(text)
        except Invalid as error:
            raise Invalid(f"{source}: {error}") from None
        for waiver in waivers:
            waiver.check(source)
            for skill in sorted(actions_of(waiver.rule) or ()):
                entry = self._fleet.agents.get(skill.partition(".")[0])
                if entry and "." in skill and not entry.is_tool_server:
                    why = f"a waiver is only for a tool server's tools, and {skill} is not one"
                    raise Invalid(f"{source}: rule {waiver.name}: {why}")


def read_policy(path: Path) -> str:
    text = read_text(path, f"the policy file {path}")
    if not text.strip():  # what a failed save leaves, and it would lift every `forbid`
        raise Invalid(f"the policy file {path} is empty; if that is meant, put a comment in it")
    return text


def _agent_of(kind: str, name: str) -> str:
    return name.partition(".")[0] if kind == "Action" else name


@lru_cache(maxsize=64)
def _named(text: str) -> list[tuple[str, str]]:
    """The skills that the rules name anywhere, and the agents and models that are resources."""
    rules = json.loads(cedarpy.policies_to_json_str(text))["staticPolicies"].values()
    skills = {name for kind, name in _entities(list(rules)) if kind == "Action"}
    resources = _entities([rule["resource"] for rule in rules])
    agents = {MODEL + name if kind == "Model" else name for kind, name in resources}
    actions = [("Action", name) for name in sorted(skills - {"read", "write"})]
    return actions + [("Agent", name) for name in sorted(agents)]


def _entities(node: object) -> Iterator[tuple[str, str]]:
    if isinstance(node, dict) and all(isinstance(node.get(key), str) for key in ("type", "id")):
        yield node["type"], node["id"]
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _entities(child)


def _permit(role: str, via: tuple[str, ...]) -> str:
    """What `allow: [role]` stands for, with the entry's `via`."""
    callers = " || ".join(f'context.via == "{_quoted(agent)}"' for agent in ("", *via))
    condition = "" if "*" in via else f" when {{ {callers} }}"
    return (
        f'@id("allow-{_quoted(role)}")\n'
        f'permit (principal in Role::"{_quoted(role)}", action, resource){condition};'
    )


def _quoted(name: str) -> str:
    return "".join(c if c.isalnum() else f"\\u{{{ord(c):x}}}" for c in name)
