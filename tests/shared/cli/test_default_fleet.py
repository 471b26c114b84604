"""A command that falls back on the bundled fleet says so, beside a fleet file of the user's."""

import socket

import pytest

from tests.support.processes import trunkline


@pytest.mark.parametrize(("named", "is_noted"), [([], True), (["retail"], False)])
def test_up_mentions_the_fleet_file_that_it_passes_over(tmp_path, named, is_noted):
    (tmp_path / "trunkline.yaml").write_text("agents: {}\n")
    with socket.create_server(("127.0.0.1", 0)) as taken:  # so that nothing starts
        ran = trunkline("up", *named, "--port", taken.getsockname()[1], cwd=tmp_path)
    assert "is in use" in ran.stderr
    assert ("for that, add `trunkline.yaml`" in ran.stderr) is is_noted
