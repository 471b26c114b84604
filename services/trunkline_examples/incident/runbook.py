"""What is known about each cause: whose it is, how it shows, and what usually puts it right."""

from dataclasses import dataclass

from trunkline_examples.incident.records import Cause, Change, Changes, Evidence, Team


@dataclass(frozen=True)
class Page:
    team: Team
    setting: str
    in_logs: str
    """What its errors say."""
    in_metrics: str
    """A metric that is zero unless it is at work."""


RUNBOOK: dict[Cause, Page] = {
    "bad_release": Page("application", "release", "KeyError", "errors_application"),
    "missing_index": Page("database", "orders_index", "interrupted", "db_slow_queries"),
    "small_pool": Page("database", "db_pool", "pool exhausted", "db_pool_exhausted"),
    "wrong_host": Page("network", "payments_host", "ConnectError", "errors_network"),
    "full_disk": Page("infrastructure", "disk_mb", "disk is full", "db_failed_writes"),
}


def signs_of(cause: Cause, evidence: Evidence) -> list[str]:
    page, signs = RUNBOOK[cause], []
    if evidence.logs and (count := sum(page.in_logs in each.error for each in evidence.logs.lines)):
        signs.append(f'{count} log lines say "{page.in_logs}"')
    if evidence.metrics and (value := evidence.metrics.values.get(page.in_metrics)):
        signs.append(f"{page.in_metrics} is {value:g}")
    return signs


def usual_remedy(cause: Cause, changes: Changes) -> Change | None:
    """Double a full disk. For anything else, take back the last change to its setting."""
    setting = RUNBOOK[cause].setting
    if cause == "full_disk":
        size = changes.settings[setting]
        return Change(setting=setting, old=size, new=str(int(size) * 2))
    made = [change for change in changes.history if change.setting == setting]
    return made[-1].reversed() if made else None
