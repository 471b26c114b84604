"""From facts to a verdict."""

from typing import NamedTuple

from shop_rules.checks import TESTS, UNKNOWN, alternatives, standing
from shop_rules.facts import Change, Check, Order
from shop_rules.results import Verdict
from shop_rules.rulebook import RULES


class _Breach(NamedTuple):
    position: int
    rule: str
    reason: str


def judge(check: Check) -> Verdict:
    changes = _open_to(check.order) if check.order else ()
    state = standing(check.order.status) if check.order else "the rules provide for it"
    if check.action is None:
        closed = check.order and check.order.status in ("processed", "cancelled")
        rule = RULES["order.closed" if closed else "order.open"]
        return Verdict(allowed=bool(changes), reason=state, rule=rule, allowed_changes=changes)

    action, tests = check.action, TESTS[check.action]
    methods = (check.methods or ()) if "payment.own_method" in tests else ()
    by_method = {method.id: _breach(action, _paying_by(check, method.id)) for method in methods}
    usable = tuple(id for id, breach in by_method.items() if breach is None)
    breach = _breach(action, check)
    if not breach and not usable:
        # No method will do, so nobody should be asked to pick one. The nearest miss says why.
        breach = max(filter(None, by_method.values()), default=None)
    unknown = () if breach else (id for id, test in tests.items() if test(check) is UNKNOWN)
    rule = RULES[breach.rule if breach else next(iter(tests))]
    return Verdict(
        allowed=not breach,
        reason=breach.reason if breach else state,
        rule=rule,
        conditions=tuple(RULES[id] for id in unknown if id != rule.id),
        allowed_changes=changes,
        usable_methods=usable,
        alternatives=alternatives(check) if rule.id.endswith(".variant") else (),
    )


def _breach(action: Change, check: Check) -> _Breach | None:
    for position, (rule, test) in enumerate(TESTS[action].items()):
        if reason := test(check):
            return _Breach(position, rule, reason)
    return None


def _open_to(order: Order) -> tuple[Change, ...]:
    return tuple(
        action
        for action in TESTS
        if action != "change_default_address"
        and not _breach(action, Check(action=action, order=order))
    )


def _paying_by(check: Check, method_id: str) -> Check:
    request = check.request.model_copy(update={"payment_method_id": method_id})
    return check.model_copy(update={"request": request})
