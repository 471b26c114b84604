"""Signing and verifying the gateway's tokens."""

import hashlib
import time
from pathlib import Path
from typing import Self

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from jwt.algorithms import OKPAlgorithm

from trunkline.auth.claims import GATEWAY_AUDIENCE, GRANT_AUDIENCE, ISSUER, principal_claims
from trunkline.auth.principal import Principal
from trunkline.auth.secrets import kept_secret
from trunkline_protocols.errors import Invalid, Unauthenticated
from trunkline_protocols.extension import Json

KEY_FILE = "signing-key.pem"
_ALGORITHM = "EdDSA"


class Issuer:
    def __init__(self, key: Ed25519PrivateKey) -> None:
        self._key = key
        self._key_id = hashlib.sha256(key.public_key().public_bytes_raw()).hexdigest()[:16]

    @classmethod
    def open(cls, folder: Path) -> Self:
        """The issuer whose key is in the gateway's folder. The key is made on first use."""
        pem = kept_secret(folder / KEY_FILE, _new_key)
        try:
            key = serialization.load_pem_private_key(pem.encode(), None)
        except (ValueError, TypeError):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise Invalid(f"{folder / KEY_FILE} is not an Ed25519 private key in PEM form")
        return cls(key)

    @property
    def jwks(self) -> Json:
        public = OKPAlgorithm.to_jwk(self._key.public_key(), as_dict=True)
        return {"keys": [public | {"kid": self._key_id, "alg": _ALGORITHM, "use": "sig"}]}

    def sign(self, audience: str, claims: Json, seconds: float | None) -> str:
        now = int(time.time())
        claims = claims | {"iss": ISSUER, "aud": audience, "iat": now}
        if seconds is not None:
            claims["exp"] = now + int(seconds)
        return jwt.encode(claims, self._key, _ALGORITHM, headers={"kid": self._key_id})

    def bearer(self, principal: Principal, seconds: float = 3600) -> str:
        """A token with which to call the gateway."""
        return self.sign(GATEWAY_AUDIENCE, principal_claims(principal), seconds)


class Verifier:
    def __init__(self, jwks: Json) -> None:
        self._keys = jwt.PyJWKSet.from_dict(jwks)

    def verify(self, token: str, audience: str) -> Json:
        # A grant is signed when it is committed, and from then on it must not expire.
        required = ["sub"] if audience == GRANT_AUDIENCE else ["sub", "exp"]
        try:
            key = self._keys[jwt.get_unverified_header(token).get("kid", "")]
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
            raise Unauthenticated("bad token: it was not signed by this fleet's gateway") from None
        except jwt.InvalidTokenError as error:
            raise Unauthenticated(f"bad token: {error}") from None


def _new_key() -> str:
    pem = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return pem.decode()
