"""`trunkline bench` counts only right replies, and says why the others were not."""

import json

from tests.support.bare import Bare


async def test_bench_sends_each_call_afresh_and_times_it(lab):
    await lab.start(echo := Bare("echo"))
    options = "--as alice --to echo.run --calls 6 --concurrency 3 --expect héllo --stream --json"
    done = await lab.command("bench", "héllo", *options.split())
    figures = json.loads(done.stdout)
    assert (done.returncode, figures["calls"], figures["failures"]) == (0, 6, {})
    assert 0 < figures["first_event_p50_ms"] <= figures["p50_ms"] <= figures["p99_ms"]
    assert len(echo.turns) == 1 + 6


async def test_bench_stops_at_a_wrong_trial_call_and_names_a_limit_that_it_meets(lab):
    await lab.start(echo := Bare("echo"), limits={"requests_per_minute": 3})
    bench = ["bench", "hello", "--to", "echo.run", "--calls", 5]
    wrong = await lab.command(*bench, "--as", "alice", "--expect", "goodbye")
    assert (wrong.returncode, len(echo.turns)) == (1, 1)
    assert "does not have 'goodbye'" in wrong.stderr
    limited = await lab.command(*bench, "--as", "bob")
    assert limited.returncode == 1
    assert "2 of 5 calls completed" in limited.stdout
    assert "limits.requests_per_minute" in limited.stdout
