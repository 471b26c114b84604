"""The retail fleet's own test of its cases, with each swap as `policy`."""

import pytest

from tests.services.retail import test_shared_data as retail
from tests.swaps.running import COMMANDS, fleet_with

test_every_case_reaches_its_expected_state = retail.test_every_case_reaches_its_expected_state


@pytest.fixture(params=COMMANDS)
def fleet(request, tmp_path):
    with fleet_with(request.param, tmp_path, RETAIL_DATA=retail.FOLDER / "db.json") as fleet:
        yield fleet
