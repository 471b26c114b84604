"""The kinds of value in a fleet file, each with its check."""

import re
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from trunkline_protocols.extension import Json

GATEWAY = "gateway"
QUEUE = "queue:"
"""Before a queue's name, where a handoff could name a skill."""
MODEL = "model:"
"""Before the name of a model, where a skill could be named."""

_OUR_HEADERS = re.compile(
    r"(proxy-)?authorization|cookie|host|accept(-encoding)?|connection|te|upgrade|expect"
    r"|transfer-encoding|traceparent|(content|a2a|trunkline)-.*"
)


def must_be(words: str) -> WrapValidator:
    """Put after a `pattern`, so that the error has these words and not the regular expression."""

    def check(value: object, validate: ValidatorFunctionWrapHandler) -> object:
        try:
            return validate(value)
        except ValidationError as error:
            if error.errors()[0]["type"] == "string_pattern_mismatch":
                raise ValueError(f"must be {words}") from None
            raise

    return WrapValidator(check)


def _name(name: str) -> str:
    if name == GATEWAY or not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name):
        raise ValueError(
            "a name is up to 40 small letters, digits, - and _, starts with a letter, "
            f"and is not {GATEWAY!r}"
        )
    return name


def _url(url: str) -> str:
    if not re.fullmatch(r"https?://(\[[\da-fA-F:]+\]|[\w.-]+)(:\d{1,5})?(/\S*)?", url):
        raise ValueError("must be an http:// or https:// URL, with no password in it")
    return url


def _url_pattern(pattern: str) -> str:
    _url(pattern.replace("://*.", "://", 1))
    return pattern


def _origin(origin: str) -> str:
    """As a browser sends it, which is without a default port."""
    origin = origin.lower().removesuffix("/")
    if not re.fullmatch(r"[a-z][a-z0-9+.-]*://(\[[\da-f:]+\]|[a-z\d_.-]+)(:\d{1,5})?", origin):
        raise ValueError("must be an origin with no path or *, such as https://chat.example.com")
    return origin.removesuffix({"http": ":80", "https": ":443"}.get(origin.partition(":")[0], ""))


def _address(address: str) -> str:
    found = re.fullmatch(r"(\[[\da-fA-F:]+\]|[\w.-]+):(\d{1,5})", address)
    if not (found and 0 < int(found[2]) < 2**16):
        raise ValueError("must be HOST:PORT, such as 127.0.0.1:50051")
    return address


def _public_key(jwk: Json) -> Json:
    import jwt  # few fleets have any

    try:
        if jwt.PyJWK(jwk).key_type == "oct" or "d" in jwk:
            raise ValueError("must be a public key, and this is a secret one")
    except jwt.PyJWTError:
        raise ValueError("must be a public key as a JWK") from None
    return jwk


def _header(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9-]+", name) or _OUR_HEADERS.fullmatch(name.lower()):
        raise ValueError(f"the header {name} cannot be passed on")
    return name.lower()


Name = Annotated[str, AfterValidator(_name)]
Url = Annotated[str, AfterValidator(_url)]
UrlPattern = Annotated[str, AfterValidator(_url_pattern)]
Origin = Annotated[str, AfterValidator(_origin)]
Address = Annotated[str, AfterValidator(_address)]
Header = Annotated[str, AfterValidator(_header)]
PublicKey = Annotated[Json, AfterValidator(_public_key)]
Seconds = Annotated[float, Field(gt=0, le=10 * 366 * 86_400)]
Algorithm = Literal["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA"]


class Section(BaseModel):
    """A part of a file that people write, in which an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)
