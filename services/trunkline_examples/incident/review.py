"""The security review. It is fixed rules over the change and the change log, and reads no log."""

from trunkline_examples.incident.records import Change, Changes

_RANGES = {"db_pool": range(2, 65), "disk_mb": range(1, 257)}
_ONLY_BACK = ("release", "payments_host", "orders_index")


def objection(change: Change, changes: Changes) -> str | None:
    """In our own words, since the change may be a model's."""
    setting, new = change.setting, change.new
    if setting not in (*_RANGES, *_ONLY_BACK):
        return f"an incident may change only {', '.join((*_RANGES, *_ONLY_BACK))}"
    if change.old != changes.settings[setting]:
        return f"it starts from a value that {setting} does not have"
    if new == change.old:
        return "it changes nothing"
    if setting in _RANGES:
        allowed = _RANGES[setting]
        if new not in map(str, allowed):
            return f"{setting} must be from {allowed[0]} to {allowed[-1]}"
        if setting == "disk_mb" and int(new) < int(change.old):
            return "a disk may only grow"
    elif new not in [made.old for made in changes.history if made.setting == setting]:
        return f"{setting} may only go back to a value that it has had"
    return None
