"""The keys that seal stored credentials. They are kept outside the database."""

import base64
import os
import re
import secrets
from collections.abc import Sequence

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from trunkline_protocols.errors import Failed, Invalid

SEALING_KEY = "TRUNKLINE_SEALING_KEY"
KEY_FILE = "sealing-key"
"""In the folder of a process that was given no key, and has made its own."""
CLEAR = "clear"
"""In place of a key's id, for what is not sealed."""
MARK = "sealed:"
"""A sealed value is this, its key's id, a colon, and its nonce and ciphertext in base64."""

_SHORTEST, _MOST_KEYS, _NONCE_BYTES = 32, 16, 12


class Keyring:
    """A process's keys, newest first. Any of them opens a value, and `current` seals."""

    def __init__(self, keys: Sequence[str]) -> None:
        self._ciphers = {_derived(key, b"id")[:6].hex(): AESGCM(_derived(key)) for key in keys}
        self.ids = list(self._ciphers)
        self.newest = self.current = self.ids[0]

    def seal(self, plain: bytes) -> bytes:
        if (key_id := self.current) == CLEAR:
            return plain
        nonce = os.urandom(_NONCE_BYTES)
        body = nonce + self._cipher(key_id).encrypt(nonce, plain, None)
        return f"{MARK}{key_id}:".encode() + base64.b64encode(body)

    def open(self, stored: bytes) -> bytes:
        if (key_id := key_id_of(stored)) == CLEAR:
            return stored
        cipher = self._cipher(key_id)
        try:
            body = base64.b64decode(stored.rpartition(b":")[2])
            return cipher.decrypt(body[:_NONCE_BYTES], body[_NONCE_BYTES:], None)
        except (InvalidTag, ValueError):
            raise Failed("a sealed value in the database is damaged, or was altered") from None

    def _cipher(self, key_id: str) -> AESGCM:
        if key_id not in self._ciphers:
            raise Failed(f"this needs the sealing key {key_id}, which is not in {SEALING_KEY}")
        return self._ciphers[key_id]


def key_id_of(stored: bytes) -> str:
    found = re.match(rb"sealed:([0-9a-f]{12}):", stored)
    return found[1].decode() if found else CLEAR


def new_key() -> str:
    return secrets.token_urlsafe(32)


def keys_in(text: str, source: str) -> tuple[str, ...]:
    """Those of a setting or a file, where commas or line breaks part them."""
    keys = tuple(key for each in re.split(r"[,\r\n]", text) if (key := each.strip()))
    if any(len(key) < _SHORTEST for key in keys):
        raise Invalid(
            f"each key in {source} must be {_SHORTEST} or more random characters, with no comma; "
            "make one with `openssl rand -base64 32`"
        )
    if len(keys) > _MOST_KEYS:
        raise Invalid(f"{source} has {len(keys)} keys, over the limit of {_MOST_KEYS}")
    return keys


def _derived(key: str, purpose: bytes = b"cipher") -> bytes:
    derivation = HKDF(SHA256(), 32, salt=None, info=b"trunkline sealing " + purpose)
    return derivation.derive(key.encode(errors="surrogateescape"))
