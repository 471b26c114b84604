"""Whether an identity provider's token fits the fleet file, and which user it stands for."""

import json
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

import jwt

from trunkline.auth.principal import CLIENT, Principal
from trunkline.fleet.identity import Oidc, section_of
from trunkline_gateway.identity.machines import is_machine
from trunkline_protocols.errors import Unauthenticated
from trunkline_protocols.extension import Json

_MOST_QUOTED = 200


@dataclass(frozen=True)
class ProviderToken:
    """A token's claims, with the name and the settings of the provider that they name."""

    claims: Json
    provider: str
    settings: Oidc

    def key_id(self, text: str) -> str | None:
        header = jwt.get_unverified_header(text)
        if (algorithm := header.get("alg")) not in self.settings.algorithms:
            raise self._refusal(
                f"its algorithm is {quoted(algorithm)}, which is not in", "algorithms"
            )
        return header.get("kid")

    def check_audience(self, own_urls: Callable[[], Collection[str]]) -> None:
        from_cognito = "aud" not in self.claims and self.claims.get("token_use") == "access"
        name = "client_id" if from_cognito else "aud"
        given = _as_list(self.claims.get(name))
        if any(each in given for each in self.settings.audience):
            return
        if not any(each in given for each in own_urls()):
            said = self._said(name)
            if any("/mcp" in str(each) for each in given):
                said += " (a token for the gateway's /mcp works only there, and needs public_url)"
            raise self._refusal(f"{said}, which does not fit", "audience")

    def check_signature_and_times(self, text: str, key: Json | None) -> None:
        skew = self.settings.clock_skew_seconds
        try:
            if key is None:
                raise jwt.InvalidSignatureError
            jwt.decode(
                text,
                jwt.PyJWK(key, key.get("alg") or jwt.get_unverified_header(text)["alg"]),
                algorithms=self.settings.algorithms,
                leeway=skew,
                options={"require": ["exp"], "verify_aud": False},
            )
        except jwt.InvalidSignatureError:
            why = "it was not signed by a key of the identity provider at"
            hint = ""
            if self.claims.get("iss") != self.settings.url:
                hint = "; a different provider belongs under identity.providers"
            raise self._refusal(why, "issuer", hint) from None
        except jwt.ExpiredSignatureError:
            why = f"it has expired: its exp claim is past, by more than the {skew} s of"
            raise self._refusal(why, "clock_skew_seconds") from None
        except jwt.ImmatureSignatureError:
            why = f"its nbf or iat claim is in the future, by more than the {skew} s of"
            raise self._refusal(why, "clock_skew_seconds") from None
        except (jwt.PyJWTError, TypeError, OverflowError) as error:  # a time that is no number
            raise Unauthenticated(f"bad token: {error}") from None

    @property
    def earliest_issue(self) -> float:
        """By our clock, since the provider's may be ahead."""
        return int(self.claims.get("iat", 0)) - self.settings.clock_skew_seconds

    def user(self, other_providers: Collection[str] = ()) -> Principal:
        """Never an agent or a client of ours. With `act`, someone else is acting for the user."""
        for name, allowed in self.settings.require.items():
            if _as_texts(allowed).isdisjoint(_as_texts(_as_list(_claim(self.claims, name)))):
                raise self._refusal(f"{self._said(name)}, which does not fit", "require")
        subject = self._subject(other_providers)
        return Principal(
            subject=f"{self.provider}:{subject}" if self.provider else subject,
            roles=self._roles(),
            chain=("oidc:actor",) if "act" in self.claims else (),
            machine=is_machine(self.claims, subject),
        )

    def _subject(self, other_providers: Collection[str]) -> str:
        subject = _claim(self.claims, name := self.settings.subject_claim)
        if not (isinstance(subject, str) and subject.strip() and subject.isprintable()):
            raise self._refusal(f"it has no usable {name} claim, which is", "subject_claim")
        prefix, colon, _ = subject.partition(":")
        if colon and not self.provider and prefix in (CLIENT, *other_providers):
            owner = "clients" if prefix == CLIENT else section_of(prefix)
            why = f"its {name} claim begins with `{prefix}:`, which is kept for {owner}; change"
            raise self._refusal(why, "subject_claim")
        return subject

    def _roles(self) -> tuple[str, ...]:
        name, mapping = self.settings.roles_claim, self.settings.roles
        if mapping and _overflowed(self.claims, name):
            why = (
                f"its {name} claim overflowed, so your roles are unknown. Have the provider "
                "send only the groups of this application, or send app roles and name those in"
            )
            raise self._refusal(why, "roles_claim")
        values = _as_list(_claim(self.claims, name))
        roles = [role for value, role in mapping.items() if value in values]
        return tuple(dict.fromkeys([*self.settings.default_roles, *roles]))

    def _said(self, name: str) -> str:
        value = _claim(self.claims, name)
        return (
            f"it has no {name} claim" if value is None else f"its {name} claim is {quoted(value)}"
        )

    def _refusal(self, why: str, key: str, hint: str = "") -> Unauthenticated:
        setting = f"{section_of(self.provider)}.{key}"
        return Unauthenticated(f"bad token: {why} {setting}{hint}", rule=setting)


def quoted(value: object) -> str:
    """A claim's value, fit for an error: anyone can send anything in one."""
    return ascii(value)[:_MOST_QUOTED]


def _claim(claims: Json, name: str) -> Any:
    """A claim of that name, such as a URL, or else a path such as `realm_access.roles`."""
    if name in claims:
        return claims[name]
    first, _, rest = name.partition(".")
    return _claim(claims[first], rest) if isinstance(claims.get(first), dict) else None


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _as_texts(values: Iterable[object]) -> set[str]:
    """Providers differ in whether they quote `true`, or a number."""
    return {each if isinstance(each, str) else json.dumps(each) for each in values}


def _overflowed(claims: Json, name: str) -> bool:
    """In place of too many groups, Entra sends a pointer to them, or only says that they exist."""
    names, sources = claims.get("_claim_names"), claims.get("_claim_sources")
    return (
        (isinstance(names, dict) and name in names)
        or (isinstance(sources, dict) and claims.get(name) in [*sources])
        or (name == "groups" and bool(claims.get("hasgroups")))
    )
