"""A machine's token and a person's, shaped as each provider shapes them."""

import pytest

from trunkline.auth.claims import HopClaims
from trunkline.fleet.identity import Oidc
from trunkline_gateway.identity.users import ProviderToken

ENTRA = {"tid": "tenant", "oid": "0b1d", "roles": ["manager"]}
ENTRA_1, ENTRA_2 = ENTRA | {"ver": "1.0", "appid": "app"}, ENTRA | {"ver": "2.0", "azp": "app"}
OKTA = {"ver": 1, "jti": "AT.x", "cid": "0oa1", "scp": ["fleet"]}
COGNITO = {"token_use": "access", "client_id": "4k2j", "auth_time": 1}
KEYCLOAK = {"typ": "Bearer", "sub": "86a4", "azp": "Nightly", "jti": "713a"}
ROBOT = "ci@project.iam.gserviceaccount.com"

MACHINES = {
    "RFC 9068": {"sub": "nightly", "client_id": "nightly"},
    "Entra v1": ENTRA_1 | {"sub": "0b1d"},
    "Entra v2": ENTRA_2 | {"sub": "0b1d"},
    "Entra, with idtyp": ENTRA_2 | {"sub": "other", "idtyp": "app"},
    "Okta": OKTA | {"sub": "0oa1"},
    "Okta, with its own subject": OKTA | {"sub": "Nightly job"},
    "Auth0": {"sub": "awZf@clients", "azp": "awZf", "gty": "client-credentials"},
    "Auth0's RFC 9068 profile": {"sub": "awZf@clients", "client_id": "awZf"},
    "Google": {"sub": "1137", "azp": "1137"},
    "Google, with its email": {"sub": "1137", "email": ROBOT},
    "Google, as its own party": {"sub": "1137", "azp": ROBOT},
    "Cognito": COGNITO | {"sub": "4k2j"},
    "Keycloak": KEYCLOAK | {"preferred_username": "service-account-nightly"},
    "Keycloak, with no profile": KEYCLOAK | {"clientHost": "10.0.0.1", "client_id": "Nightly"},
    "Keycloak, lightweight": KEYCLOAK | {"jti": "trltcc:713a"},
}
PEOPLE = {
    "RFC 9068": {"sub": "alice", "client_id": "cli"},
    "the least": {"sub": "alice"},
    "Entra v1": ENTRA_1 | {"sub": "pairwise", "scp": "fleet", "appidacr": "1"},
    "Entra v2": ENTRA_2 | {"sub": "pairwise", "scp": "fleet", "idtyp": "user"},
    "Entra's ID token": ENTRA | {"sub": "pairwise"},
    "Azure B2C": ENTRA_2 | {"sub": "0b1d", "scp": "fleet"},
    "Okta": OKTA | {"sub": "alice@example.com", "uid": "00u1"},
    "Auth0": {"sub": "auth0|6553", "azp": "awZf", "gty": "password"},
    "Auth0, refreshed": {"sub": "auth0|6553", "azp": "awZf", "gty": ["refresh_token", "password"]},
    "Google": {"sub": "1104", "azp": "32.apps.googleusercontent.com", "email": "a@example.com"},
    "Cognito": COGNITO | {"sub": "2482", "username": "alice"},
    "Cognito's ID token": {"sub": "2482", "token_use": "id", "cognito:username": "alice"},
    "Keycloak": KEYCLOAK | {"jti": "onrtac:713a", "client_id": "Nightly", "sid": "5"},
    "Keycloak, oddly named": KEYCLOAK | {"preferred_username": "service-account-manager"},
}


def user(claims, subject_claim="sub"):
    settings = Oidc(issuer="https://example.com", audience="a", subject_claim=subject_claim)
    return ProviderToken(claims | {"name": "Some name"}, "", settings).user()


@pytest.mark.parametrize("subject_claim", ["sub", "name"])
def test_each_providers_machines_are_told_from_its_people(subject_claim):
    assert [name for name, each in MACHINES.items() if user(each, subject_claim).in_person] == []
    assert [name for name, each in PEOPLE.items() if not user(each, subject_claim).in_person] == []


def test_with_no_sub_a_client_that_stands_as_the_subject_is_a_machine():
    assert user({"client_id": "nightly"}, "client_id").machine
    assert not user({"client_id": "cli", "email": "alice@example.com"}, "email").machine


def test_a_service_is_told_that_its_caller_is_a_machine():
    hop = HopClaims(principal=user(MACHINES["Okta"]), skill="a.b", root="r")
    assert HopClaims.from_claims(hop.to_claims()).principal.machine
