"""The classifier: keeping it fitted to the cards and to corrections, and searching with it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial

import sqlalchemy as sa

from trunkline.api.agents import Claim, Health, Match, Move
from trunkline.auth.principal import Principal
from trunkline.concurrency import in_background
from trunkline.routing import Classifier, Target, load_encoder
from trunkline.routing.corrections import OUT_OF_SCOPE, Corrections, wording
from trunkline.routing.encoder import OnnxEncoder
from trunkline.routing.small_talk import TalkReader
from trunkline.storage import Database, exclusive, upsert
from trunkline_gateway.audit import audit
from trunkline_gateway.callers import Caller
from trunkline_gateway.registry import Member, Registry, Snapshot
from trunkline_gateway.registry.snapshot import Listing
from trunkline_gateway.replicated import ReplicatedState
from trunkline_gateway.routing.conflicts import verdicts, without
from trunkline_gateway.routing.corrections import CORRECTIONS, delete_quotes, is_quoted
from trunkline_gateway.routing.fitting import Fit, Fitter, Material
from trunkline_gateway.routing.moves import moves
from trunkline_protocols.errors import Invalid, TrunklineError, Unavailable
from trunkline_protocols.extension import SkillSpec

log = logging.getLogger(__name__)
READ = 2000
"""How many characters routing reads, which bounds what a rule or the encoder can cost."""


class ClassifierTrainer:
    """The classifier's trainer. Requests use the last classifier while it fits the next."""

    def __init__(self, registry: Registry, database: Database, replicated: ReplicatedState) -> None:
        self.contests: list[Claim] = []
        """What is held back from the classifier."""
        self.talk_reader: TalkReader | None = None
        self.ready = asyncio.Event()
        self._registry = registry
        self._at_start = frozenset(registry.current.fleet.agents)
        self._database = database
        self._fitted_on: Mapping[str, Member] = {}
        self._fitter = Fitter(database, None)
        self._last: Fit | None = None
        self._one_at_a_time = asyncio.Lock()
        self._one_for_search = asyncio.Lock()
        self._searcher: Classifier | None = None
        self._searched_on: object = None
        self._replicated = replicated
        self._corrected: dict[str, str] = {}
        self._by_words = Corrections({})
        self._fitted_with = self._corrected
        replicated.keep(self._load)

    @property
    def classifier(self) -> Classifier | None:
        return _classifier(self._last)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with in_background(self._keep_fitted()):
            yield

    def health(self, listing: Listing) -> Health:
        """An agent is up once requests in plain words can reach it."""
        unknown = listing.health == "up" and not (listing.member and self.knows(listing.member))
        return "starting" if unknown else listing.health

    def knows(self, member: Member) -> bool:
        fitted = self._fitted_on.get(member.name)
        return fitted is not None and fitted.skills is member.skills

    async def caught_up(self, *, whole: bool = False) -> None:
        """`whole` also waits for the examples that are still to be encoded."""
        await self.ready.wait()
        async with self._one_at_a_time:  # any fit that has begun
            behind = not all(map(self.knows, self._registry.current.members.values()))
        if behind or self._fitted_with != self._corrected or (whole and self._has_more_to_encode):
            await self._fit(whole=whole)

    @property
    def _has_more_to_encode(self) -> bool:
        return bool(self._last and not self._last.is_whole)

    def targets(self) -> dict[str, SkillSpec]:
        """The skills that words alone may be sent to."""
        config = self._registry.current
        skills = (skill for member in config.members.values() for skill in member.routable)
        return {each.name: each for each in skills if each.name != config.fleet.routing.several}

    async def for_search(self) -> Classifier | None:
        """One that also knows the tools which words are not routed to. It is fitted on demand."""
        await self.ready.wait()
        async with self._one_for_search:
            members, routed = self._registry.current.members.values(), self.targets()
            tools = [s for each in members if each.is_tool_server for s in each.skills.values()]
            if not (unrouted := {tool.name: tool for tool in tools if tool.name not in routed}):
                return self.classifier
            wanted = routed | unrouted, self._corrected, self.contests
            if self._searched_on != (key := (wanted, self.classifier)):
                fit = await self._fitted(*wanted, whole=not self._has_more_to_encode)
                self._searcher, self._searched_on = _classifier(fit), key
            return self._searcher

    async def corrections(self) -> dict[str, str]:
        rows = await self._database.run(lambda db: db.execute(CORRECTIONS.select()).all())
        return {row.text: row.label for row in sorted(rows)}

    def corrected(self, text: str) -> str | None:
        """The skill, or "oos", that an operator gave these words. It waits for no classifier."""
        label = self._by_words.label(text)
        return label if label and (label == OUT_OF_SCOPE or label in self.targets()) else None

    async def preview(self, text: str, label: str | None) -> list[Move]:
        """The skills' own examples that `correct` would send elsewhere."""
        self._check(label)
        await self.caught_up(whole=True)
        before, corrections = self.classifier, _amended(self._corrected, text, label)
        held = _held(self.contests, corrections)
        after = await self._fitted(self.targets(), corrections, held)
        return await self._moves(text, before, _classifier(after))

    async def correct(self, text: str, label: str | None, by: Principal) -> list[Move]:
        """Send these words to that skill or, with no label, take a correction back."""
        self._check(label)

        def store(db: sa.Connection) -> None:
            exclusive(db, "corrections")
            stored = {row.text: row.label for row in db.execute(CORRECTIONS.select())}
            replaced = stored.keys() - _amended(stored, text, label)
            db.execute(CORRECTIONS.delete().where(CORRECTIONS.c.text.in_(replaced)))
            if label:
                upsert(db, CORRECTIONS, {"text": text, "label": label})
            audit(db, by, "correct route", "operator", label or "")

        await self.caught_up(whole=True)
        before = self.classifier
        await self._replicated.change(store)
        await self.caught_up()
        return await self._moves(text, before, self.classifier)

    async def forget_quotes(self, user: str) -> int:
        """Take back each correction that quotes the user, at every replica. Says how many."""
        counts: list[int] = []
        if await self._database.run(is_quoted, user):
            await self._replicated.change(lambda db: counts.append(delete_quotes(db, user)))
        return counts[-1] if counts else 0

    def _check(self, label: str | None) -> None:
        if label not in (None, OUT_OF_SCOPE, *self.targets()):
            raise Invalid(f"{label!r} is not a skill that text is routed to, nor {OUT_OF_SCOPE}")

    async def _moves(
        self, text: str, before: Classifier | None, after: Classifier | None
    ) -> list[Move]:
        if not (before and after):
            return []
        rules = self._registry.current.fleet.routing.rules
        return await asyncio.to_thread(moves, text, before, after, self.targets().values(), rules)

    async def _load(self) -> None:
        if (stored := await self.corrections()) != self._corrected:
            self._corrected, self._by_words = stored, Corrections(stored)
            self._searcher = self._searched_on = None  # it may hold words that were erased
            self._registry.changed.set()

    async def _keep_fitted(self) -> None:
        named = self._registry.current.fleet.routing.encoder
        encoder = await asyncio.to_thread(_encoder, named)
        self._fitter = Fitter(self._database, encoder)
        self.talk_reader = TalkReader(encoder) if encoder else None
        while True:
            self._registry.changed.clear()
            await self._fit()
            self.ready.set()
            await self._registry.changed.wait()

    async def _fit(self, *, whole: bool = False) -> None:
        async with self._one_at_a_time:
            config, skills = self._registry.current, self.targets()
            corrections = self._corrected
            try:
                incumbents = partial(self._incumbents, skills, corrections)
                claims = await verdicts(self._database, config, incumbents, self._at_start)
                held = _held(claims, corrections)
                self._last = await self._fitted(skills, corrections, held, whole=whole)
                self.contests = held
                if self._has_more_to_encode:
                    self._registry.changed.set()
            except Unavailable:  # our database, in which the verdicts are
                asyncio.get_running_loop().call_later(2, self._registry.changed.set)
                return
            except Exception:
                log.exception("cannot fit the classifier; keeping the last one")
            self._fitted_on, self._fitted_with = config.members, corrections

    async def _incumbents(
        self, skills: Mapping[str, SkillSpec], corrections: Mapping[str, str], unproven: list[Claim]
    ) -> Classifier | None:
        """A verdict is kept for good, so it is never that of a classifier with examples to come."""
        if last := self._last:
            self._last = await self._fitter.fit(last.material, last, whole=True)
        return _classifier(self._last or await self._fitted(skills, corrections, unproven))

    async def _fitted(
        self,
        skills: Mapping[str, SkillSpec],
        corrections: Mapping[str, str],
        held: list[Claim],
        *,
        whole: bool = True,
    ) -> Fit | None:
        corrected = set(corrections.values())
        targets = [
            target
            for name, skill in skills.items()
            if (target := without(_target(skill), held, corrected=name in corrected))
        ]
        if not targets:
            return None
        others = self._registry.current.fleet.routing.out_of_scope
        material = Material(targets, others, corrections)
        return await self._fitter.fit(material, self._last, whole=whole)


def _classifier(fit: Fit | None) -> Classifier | None:
    return fit.classifier if fit else None


def _target(skill: SkillSpec) -> Target:
    return Target(skill.name, skill.description, tuple(skill.examples), skill.effect)


def _amended(corrections: Mapping[str, str], text: str, label: str | None) -> dict[str, str]:
    """A correction replaces any other of the same words."""
    same = wording(text)
    kept = {other: its for other, its in corrections.items() if wording(other) != same}
    return kept | {text: label} if label else kept


def _held(claims: list[Claim], corrections: Mapping[str, str]) -> list[Claim]:
    return [each for each in claims if corrections.get(each.text) != each.skill]


def _encoder(model: str) -> OnnxEncoder | None:
    if model == "none":
        return None
    try:
        return load_encoder(model)
    except TrunklineError as error:
        log.warning("routing on lexical features alone: %s", error)
        return None


def usable_skills(
    config: Snapshot, principal: Principal, *, all: bool = False
) -> list[tuple[Member, SkillSpec]]:
    """Those that the principal may call with no grant or, with `all`, that anyone might."""
    return [
        (member, skill)
        for member in config.members.values()
        for skill in (member.skills.values() if member.is_tool_server else member.routable)
        if all or member.is_open_to(principal, skill.name)
    ]


async def search(
    trainer: ClassifierTrainer, caller: Caller, text: str, *, among_all: bool = False
) -> list[Match]:
    """The best few, ranked as though the fleet had no skills but the principal's."""
    if (classifier := await trainer.for_search()) is None:
        return []
    among = usable_skills(caller.config, caller.principal, all=among_all)
    usable = {skill.name: skill for _, skill in among}
    ranking = await asyncio.to_thread(classifier.rank, text[:READ], usable)
    return [
        Match(
            skill=each.skill,
            agent=each.skill.partition(".")[0],
            description=usable[each.skill].description,
            effect=usable[each.skill].effect,
            confidence=round(each.confidence, 3),
        )
        for each in ranking.candidates
    ]
