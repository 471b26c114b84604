"""The tests that `scripts/test` leaves out, to save time on two cores.

`SLOW` are for `scripts/test-long`. Most repeat, on PostgreSQL or with another seed or signal, a
test that CI does run. `THOROUGH` start many processes or move much data, and CI runs them.
"""

import re

_PATTERNS = [
    r"test_exactly_once\.py::.*(killed_at_a_step|waits_for_billing|lost_reply).*postgres",
    r"gateway/test_(credentials|handoff|memory|projection|push|registry|routing)\.py::.*postgres",
    r"test_random_trees.*-[12]\]",
    r"test_stopping_up_leaves_no_process_behind\[(2|9)\]",
    r"test_the_life_of_a_task\[kit .* 0\.3\]",
    r"test_a_request_goes_to_its_skill.*\[without\]",
    r"test_a_dispute_is_traced_queued",
    r"test_two_real_minutes",
    r"test_every_order_has_its_status_for_its_owner",
    r"test_no_odd_card_harms",
    r"test_discovery\.py::test_a_slow_card",
    r"test_proxied_calls\.py::test_a_(guard|model)",
    r"test_beneath\.py::.*(postgres-returns|ends_the_answer\[postgres|(ask_shows|replica).*returns)",
    r"test_beneath\.py::.*(two_stock_ones\[waits|never mind|role_decides.*returns|behind_it)",
    r"test_a_malformed_shop_stops_the_start",
    r"test_a_large_refund_waits_for_trunkline_approvals",
    r"test_registry\.py::test_the_commands",
    r"test_reply_limits\.py::.*(17_megabytes.*interface[1345]|15_megabytes.*interface1)",
]
SLOW = re.compile("|".join(_PATTERNS))
THOROUGH = re.compile(
    r"end_to_end/test_(no_clear_credentials|pooled_postgres)\.py|"
    r"end_to_end/test_(deployment|exactly_once|manual|new_service|reload|running|tutorial)\.py"
    r"|gateway/test_(fleet_edits|outages|reply_limits|slow_clients|stored_size)\.py"
    r"|console/test_(approving|inbox|outside_services|overseeing|pages)\.py"
    r"|retail/test_(routing|suite)\.py|cli/test_commands\.py|flows/test_crashes\.py|tests/upgrades/"
)
