"""What a fit encodes and stores. The encoder is scripted, and notes each text that it is given."""

import zlib

import numpy as np
import pytest
import sqlalchemy as sa

from tests.support.waiting import eventually
from trunkline import Agent, Call
from trunkline.routing import Classifier, Target
from trunkline.storage import Database
from trunkline_gateway.hops import MIGRATIONS
from trunkline_gateway.routing import embeddings, fitting, trainer
from trunkline_gateway.routing.embeddings import EMBEDDINGS
from trunkline_gateway.routing.fitting import Fitter, Material

THINGS = "jazz rock soul folk blues opera reggae techno disco salsa".split()
MUSIC = Target("home.music", examples=tuple(f"play some {each}" for each in THINGS))
LIGHTS = Target("home.lights", examples=tuple(f"dim the {each} lamp" for each in THINGS))
HOME = Material([MUSIC, LIGHTS], [], {})
TEXTS = 22


class Scripted:
    name, multilingual = "scripted", False

    def __init__(self, fingerprint="one"):
        self.fingerprint, self.encoded = fingerprint, []

    def knows(self, word):
        return True

    def encode(self, texts):
        self.encoded += texts
        return [np.array([self._vector(word) for word in text.split() or [""]]) for text in texts]

    def _vector(self, word):
        chance = np.random.default_rng(zlib.crc32(f"{self.fingerprint}{word}".encode()))
        return chance.standard_normal(64, np.float32)


@pytest.fixture
async def database(location, one_loop):
    async with Database.open(location, "hops", MIGRATIONS) as opened:
        yield opened


async def afresh(database, material=HOME, fingerprint="one"):
    """A fit by a process that has just started, and the texts that it encoded."""
    encoder = Scripted(fingerprint)
    fit = await Fitter(database, encoder).fit(material, None, whole=True)
    return fit, list(encoder.encoded)


async def stored(database):
    return await database.run(lambda db: db.scalars(sa.select(EMBEDDINGS.c.embedding)).all())


def ranks_as_if_unstored(fit, fingerprint="one"):
    plain = Classifier(fit.material.targets, encoder=Scripted(fingerprint))
    return fit.classifier.rank("play the lamp") == plain.rank("play the lamp")


async def test_a_restart_encodes_only_what_is_new_to_that_encoder(database):
    assert len((await afresh(database))[1]) == TEXTS

    restarted, encoded = await afresh(database)
    assert encoded == [] and ranks_as_if_unstored(restarted)

    louder = Target("home.music", examples=(*MUSIC.examples, "turn it up"))
    changed, encoded = await afresh(database, Material([louder, LIGHTS], [], {}))
    assert encoded == ["turn it up"] and ranks_as_if_unstored(changed)

    other, encoded = await afresh(database, fingerprint="two")
    assert len(encoded) == TEXTS and ranks_as_if_unstored(other, "two")


async def test_a_damaged_embedding_is_made_again(database):
    await afresh(database)

    def damage(db):
        rows = db.execute(sa.select(EMBEDDINGS.c.key, EMBEDDINGS.c.embedding)).all()
        sound = rows[0].embedding
        flipped = sound[:40] + bytes([sound[40] ^ 1]) + sound[41:]
        kinds = b"", bytes(4), sound[:-9], flipped, sa.text("'words'")
        for row, broken in zip(rows, kinds, strict=False):
            db.execute(EMBEDDINGS.update().filter_by(key=row.key).values(embedding=broken))

    await database.run(damage)
    mended, encoded = await afresh(database)

    assert len(encoded) == 5 and ranks_as_if_unstored(mended)
    assert (await afresh(database))[1] == []


async def test_a_corrections_embedding_is_never_stored_and_goes_with_it(database):
    fitter = Fitter(database, Scripted())
    said = {"Wake Ada Lovelace!": "home.music", "Call Mary Shelley 你好吗": "oos"}

    corrected = await fitter.fit(Material([MUSIC, LIGHTS], [], said), None, whole=False)
    erased = await fitter.fit(HOME, corrected, whole=False)

    assert len(corrected.embedded) == TEXTS + 2
    assert len(await stored(database)) == len(erased.embedded) == TEXTS


async def test_the_oldest_that_are_not_in_use_are_deleted(database, monkeypatch):
    monkeypatch.setattr(embeddings, "SPARE", TEXTS)
    for fingerprint in "one", "two", "three":
        await afresh(database, fingerprint=fingerprint)

    assert len(await stored(database)) == 2 * TEXTS
    assert (await afresh(database, fingerprint="two"))[1] == []


async def test_many_examples_are_encoded_in_steps_and_every_skill_is_routed_from_the_first(
    database, monkeypatch
):
    monkeypatch.setattr(fitting, "STEP", 3)
    fitter = Fitter(database, Scripted())
    fits = [await fitter.fit(HOME, None, whole=False)]
    while not fits[-1].is_whole:
        fits.append(await fitter.fit(HOME, fits[-1], whole=False))

    assert [len(fit.embedded) for fit in fits] == [14, 17, 20, TEXTS]
    first = fits[0].classifier
    assert first.rank("dim the lamp").candidates[0].skill == "home.lights"
    assert first.rank("play some").candidates[0].skill == "home.music"
    assert first.method.endswith("with 8 examples still to encode")
    assert ranks_as_if_unstored(fits[-1])


async def test_a_gateway_finishes_its_fit_unasked_and_repeats_none_of_it(lab, monkeypatch):
    encoder, agent = Scripted(), Agent("home", "Runs the house")
    monkeypatch.setattr(fitting, "STEP", 1)
    monkeypatch.setattr(trainer, "load_encoder", lambda name: encoder)

    @agent.skill(effect="read", examples=MUSIC.examples)
    async def music(call: Call) -> str:
        return "playing"

    await lab.start(agent, routing={"encoder": "default"})
    await eventually(lambda: {*MUSIC.examples} <= {*encoder.encoded})
    await lab.client("olga", "operator").api(
        "POST", "/api/route/corrections/preview", json={"text": "hum", "label": "oos"}
    )
    encoder.encoded.clear()
    await lab.restart()

    assert encoder.encoded == []
    assert (await lab.client().send("play some salsa")).text == "playing"
