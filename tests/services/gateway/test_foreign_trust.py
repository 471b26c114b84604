"""A foreign agent's own credentials, and signed cards in both directions."""

import base64

import jwt
import pytest
from a2a.client import A2ACardResolver
from a2a.utils.signing import (
    InvalidSignaturesError,
    create_agent_card_signer,
    create_signature_verifier,
)
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.algorithms import ECAlgorithm
from starlette.requests import Request
from starlette.responses import JSONResponse

from tests.support.bare import Bare
from tests.support.client import http
from tests.support.lab import served
from tests.support.waiting import eventually

KEY, OTHER = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))


class Signed(Bare):
    key = KEY

    def card(self, url):
        header = {"alg": "ES256", "kid": "theirs", "jku": None, "typ": "JOSE"}
        return create_agent_card_signer(self.key, header)(super().card(url))


def pinned(*keys):
    return {
        "a": {"card_keys": [ECAlgorithm.to_jwk(key.public_key(), as_dict=True) for key in keys]}
    }


async def test_an_api_key_goes_to_its_agent_alone(lab):
    await lab.start(
        a := Bare("a"), b := Bare("b"), agents={"a": {"api_key": {"key": "open-sesame"}}}
    )
    for skill in "a.run", "b.run":
        await lab.client().send(skill=skill)
    assert a.turns[0].headers["x-api-key"] == "open-sesame"
    assert b"open-sesame" not in b.received + lab.stored()


@pytest.mark.parametrize("secret", ["right", "wrong"])
async def test_an_oauth_token_is_fetched_once_and_a_refusal_is_named(lab, secret):
    asked = []

    async def issuer(scope, receive, send):
        request = Request(scope, receive)
        asked.append(await request.body())
        good = request.headers["authorization"] == f"Basic {base64.b64encode(b'us:right').decode()}"
        reply = JSONResponse({"access_token": "theirs"}) if good else JSONResponse({}, 401)
        await reply(scope, receive, send)

    async with served(issuer) as server:
        oauth = {
            "token_url": server.url,
            "client_id": "us",
            "client_secret": secret,
            "scope": "a2a",
        }
        await lab.start(a := Bare("a"), agents={"a": {"oauth": oauth}})
        tasks = [await lab.client().send(skill="a.run") for _ in range(2)]
    if secret == "right":
        assert [turn.headers["authorization"] for turn in a.turns] == ["Bearer theirs"] * 2
        assert asked == [b"grant_type=client_credentials&scope=a2a"]
    else:
        assert (
            tasks[0].text
            == "a cannot be called: its token endpoint answered HTTP 401, with no token"
        )
        assert not a.turns


async def test_the_original_is_verified_and_the_rewritten_card_is_signed_anew(lab):
    await lab.start(Signed("a"), agents=pinned(OTHER, KEY), public_url=lab.url)
    async with http(lab.url) as connection:
        keys = jwt.PyJWKSet.from_dict((await connection.get("/.well-known/jwks.json")).json())
        verify = create_signature_verifier(lambda kid, jku: keys[kid], ["EdDSA"])
        resolver = A2ACardResolver(connection, f"{lab.url}/agents/a")
        card = await resolver.get_agent_card(signature_verifier=verify)
    assert len(card.signatures) == 1
    card.supported_interfaces[0].url = "http://elsewhere"
    with pytest.raises(InvalidSignaturesError):
        verify(card)


async def test_no_card_is_signed_whose_address_a_caller_chose(lab):
    await lab.start(Bare("a"))
    async with http(lab.url, headers={"Host": "elsewhere"}) as connection:
        card = (await connection.get("/.well-known/agent-card.json")).json()
    assert (card["url"], "signatures" in card) == ("http://elsewhere/", False)


async def test_a_card_signed_with_another_key_is_refused_and_holds_up_nobody(lab):
    await lab.start(a := Signed("a"), Bare("b"), agents=pinned(KEY))
    await lab.down()
    a.key = OTHER
    for name in lab.servers:
        await lab.servers[name].start(lab._app(name))

    async def refused():
        version = (await lab.client("olga", "operator").api("GET", "/api/agents/a")).json()[
            "versions"
        ][0]
        return version["health"] == "refused" and version["trouble"]

    assert "not signed with any of its card_keys" in await eventually(refused)
    assert (await lab.client().send(skill="b.run")).state == "COMPLETED"
