"""Signing and verifying the gateway's tokens, and the console's links that carry one."""

import hashlib
import json
import secrets
import time
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Self

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from jwt.algorithms import OKPAlgorithm
from jwt.utils import base64url_encode

from trunkline.auth.claims import GATEWAY_AUDIENCE, GRANT_AUDIENCE, ISSUER, principal_claims
from trunkline.auth.principal import Principal
from trunkline.auth.secrets import kept_secret, write_private
from trunkline_protocols.errors import Conflict, Invalid, NotFound, Unauthenticated
from trunkline_protocols.extension import Json

KEYS = "keys"
_KEY_FILES = f"{'[0-9]' * 6}.pem"
_ALGORITHM = "EdDSA"
_REMEMBERED = 8192
_COMPACT = json.JSONEncoder(separators=(",", ":"))


class UnknownKey(Unauthenticated):
    """A token whose key is not among those that we have, which may be out of date."""


class Issuer:
    """The gateway's signing keys. The newest signs, and the others verify until retired."""

    def __init__(self, keys: Path) -> None:
        """With no key in the folder it makes one, and `replace` is the first to write any there."""
        self._folder = keys
        self._saved = {int(file.stem): kept_secret(file) for file in keys.glob(_KEY_FILES)}
        self._use(self._saved or {1: new_key()[1]}, {})

    @classmethod
    def open(cls, folder: Path) -> Self:
        """The issuer whose keys are in the gateway's folder. The first is made on first use."""
        issuer = cls(folder / KEYS)
        issuer.replace(issuer.pems, upcoming={})
        return issuer

    def replace(self, pems: Mapping[int, str], *, upcoming: Mapping[int, str]) -> None:
        """In the folder too, for `trunkline token`. An upcoming key verifies, and does not sign."""
        for number, pem in pems.items() - self._saved.items():
            write_private(self._file(number), pem)
        for number in self._saved.keys() - pems.keys():
            self._file(number).unlink(missing_ok=True)
        self._saved = dict(pems)
        self._use(pems, upcoming)

    def number_of_spare(self, key_id: str) -> int:
        if key_id not in self._numbers:
            raise NotFound(f"key {key_id} not found")
        if key_id == self.key_id:
            raise Conflict(f"key {key_id} is the one that signs; rotate first")
        return self._numbers[key_id]

    def _use(self, pems: Mapping[int, str], upcoming: Mapping[int, str]) -> None:
        keys = {n: _read_key(pem, self._file(n)) for n, pem in sorted({**pems, **upcoming}.items())}
        self.pems = dict(pems)
        self._numbers = {_id_of(key): number for number, key in keys.items()}
        self.jwks: Json = {"keys": list(map(_public, keys.values()))}
        self._verifier = Verifier(self.jwks)
        self._signer = (keys[max(pems)], _id_of(keys[max(pems)]))  # one value, for other threads

    def _file(self, number: int) -> Path:
        return self._folder / f"{number:06}.pem"

    @property
    def key_id(self) -> str:
        return self._signer[1]

    def verify(self, token: str, audience: str) -> Json:
        """With the keys as they are now. Nobody is given a verifier to keep, since keys change."""
        return self._verifier.verify(token, audience)

    def sign(self, audience: str, claims: Json, seconds: float | None) -> str:
        now = int(time.time())
        claims = claims | {"iss": ISSUER, "aud": audience, "iat": now}
        if seconds is not None:
            claims["exp"] = now + int(seconds)
        key, key_id = self._signer
        # Every hop has a token, and `jwt.encode` would spend as long on checks as on the signature.
        signed = b"%b.%b" % (_header(key_id), _segment(claims))
        return (b"%b.%b" % (signed, base64url_encode(key.sign(signed)))).decode()

    def sign_card(self, card: Json, keys_url: str) -> Json:
        """A card has no `aud`, so its signature can never pass for a token."""
        from trunkline_protocols.a2a.cards import signed  # `token` has no use for the SDK

        return signed(card, self._signer[0], alg=_ALGORITHM, kid=self.key_id, jku=keys_url)

    def bearer(self, principal: Principal, seconds: float = 3600, **claims: str) -> str:
        """A token with which to call the gateway."""
        return self.sign(GATEWAY_AUDIENCE, principal_claims(principal) | claims, seconds)


@lru_cache(1)
def _header(key_id: str) -> bytes:
    return _segment({"alg": _ALGORITHM, "kid": key_id, "typ": "JWT"})


def _segment(value: Json) -> bytes:
    return base64url_encode(_COMPACT.encode(value).encode())


def key_files(folder: Path) -> list[Path]:
    """The signing keys in a gateway's folder."""
    return list((folder / KEYS).glob(_KEY_FILES))


class Verifier:
    """The gateway's public keys, with which anyone can check its tokens."""

    def __init__(self, jwks: Json) -> None:
        self._keys = jwt.PyJWKSet.from_dict(jwks)
        self._seen = lru_cache(_REMEMBERED)(self._decode)

    def verify(self, token: str, audience: str) -> Json:
        """A bearer token comes again and again, and of all that is checked only the time moves."""
        if audience == GATEWAY_AUDIENCE:
            claims = self._seen(token, audience)
            if time.time() < claims["exp"]:
                return claims
        return self._decode(token, audience)

    def _decode(self, token: str, audience: str) -> Json:
        # A grant is signed when it is committed, and from then on it must not expire.
        required = ["sub"] if audience == GRANT_AUDIENCE else ["sub", "exp"]
        try:
            header, *rest = token.split(".", 2)
            key = self._keys[_key_id_in(header + "." * len(rest))]
            return jwt.decode(
                token,
                key,
                algorithms=[_ALGORITHM],
                audience=audience,
                issuer=ISSUER,
                # Unchecked, `iat` lets a service's clock run a little behind the gateway's.
                options={"require": required, "verify_iat": False},
            )
        except KeyError:
            raise UnknownKey("bad token: it was not signed by this fleet's gateway") from None
        except jwt.InvalidTokenError as error:
            raise Unauthenticated(f"bad token: {error}") from None


@lru_cache(8)
def _key_id_in(only_a_header: str) -> str:
    """All the tokens of one key have the same header, so it is parsed once."""
    return str(jwt.get_unverified_header(only_a_header).get("kid", ""))


def _read_key(pem: str, file: Path) -> Ed25519PrivateKey:
    try:
        key = serialization.load_pem_private_key(pem.encode(), None)
    except (ValueError, TypeError):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise Invalid(f"{file} is not an Ed25519 private key in PEM form")
    return key


def _id_of(key: Ed25519PrivateKey) -> str:
    return hashlib.sha256(key.public_key().public_bytes_raw()).hexdigest()[:16]


def _public(key: Ed25519PrivateKey) -> Json:
    public = OKPAlgorithm.to_jwk(key.public_key(), as_dict=True)
    return public | {"kid": _id_of(key), "alg": _ALGORITHM, "use": "sig"}


def new_key() -> tuple[str, str]:
    """Its id, and the key as PEM."""
    key = Ed25519PrivateKey.generate()
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return _id_of(key), pem.decode().strip()


LINK_AUDIENCE = "trunkline:console-link"
_LINK_SECONDS = 3600


def console_link(issuer: Issuer, gateway: str, principal: Principal) -> str:
    """The secret is in the fragment, which reaches no log and which no link preview uses up."""
    claims = principal_claims(principal) | {"jti": secrets.token_urlsafe(12)}
    return f"{gateway}/console#link={issuer.sign(LINK_AUDIENCE, claims, _LINK_SECONDS)}"


def approval_link(gateway: str, approval_id: str) -> str:
    """It holds no secret. Its page asks whoever opens it to sign in."""
    return f"{gateway}/console#/approvals/{approval_id}"
