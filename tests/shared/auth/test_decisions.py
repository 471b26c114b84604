"""What a policy keeps between decisions never decides one."""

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
