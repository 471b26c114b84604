"""What a policy keeps between decisions never decides one."""

import cedarpy
import pytest

from trunkline import Denied, Principal
from trunkline.auth.policy import Policy
from trunkline_protocols.extension import SkillSpec

READERS = '@id("readers") permit (principal in Role::"reader", action in Action::"read", resource);'


def policy(effect="read"):
    return Policy("a", READERS, [SkillSpec(name="a.run", effect=effect)])


def test_each_decision_is_by_the_roles_and_the_effect_of_the_moment():
    reader, first = Principal(subject="alice", roles=("reader",)), policy()
    assert first.authorize(reader, "a.run") == "readers"
    with pytest.raises(Denied, match="no rule permits it"):
        first.authorize(Principal(subject="alice"), "a.run")
    with pytest.raises(Denied, match="no rule permits it"):
        policy("write").authorize(reader, "a.run")


def test_a_principal_that_does_not_fit_the_schema_is_denied():
    with pytest.raises(Denied, match="could not be evaluated"):
        policy().authorize(Principal(subject="alice", kind="agent", roles=("reader",)), "a.run")


@pytest.mark.parametrize(
    "only",
    [
        'forbid (principal == User::"NAME", action, resource);',
        'forbid (principal in User::"NAME", action, resource);',
        'forbid (principal is User in User::"NAME", action, resource);',
        'forbid (principal, action, resource) when { [User::"NAME"].contains(principal) };',
        'forbid (principal, action, resource) unless { {it: principal} != {it: User::"NAME"} };',
    ],
)
@pytest.mark.parametrize("name", ["bob", "?", ""])
def test_a_rule_that_names_a_user_is_for_that_user_alone(only, name):
    rules = Policy(
        "a", READERS + only.replace("NAME", name), [SkillSpec(name="a.run", effect="read")]
    )
    for other in "alice", f"{name}?":
        assert rules.authorize(Principal(subject=other, roles=("reader",)), "a.run") == "readers"
    with pytest.raises(Denied, match="forbids it"):
        rules.authorize(Principal(subject=name, roles=("reader",)), "a.run")


def test_users_with_the_same_roles_cost_one_decision_and_are_refused_by_name(monkeypatch):
    asked, ask, rules = [], cedarpy.is_authorized, policy()
    monkeypatch.setattr(cedarpy, "is_authorized", lambda *given: asked.append(1) or ask(*given))
    for number in range(20):
        with pytest.raises(Denied, match=f"^user{number} may not"):
            rules.authorize(Principal(subject=f"user{number}"), "a.run")
    assert len(asked) == 1
