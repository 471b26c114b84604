import json
import os

import pytest
import yaml

from tests.support.processes import Up
from trunkline_retail import FLEET
from trunkline_retail.seeding import SAMPLE

# That suite needs data that the project does not ship.
collect_ignore = [] if os.environ.get("RETAIL_CASES") else ["test_shared_data.py"]

_COPIES = range(30, 80)


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """The retail fleet with no encoder, on a shop that has many copies of alice to change."""
    folder = tmp_path_factory.mktemp("shop")
    data = json.loads(SAMPLE.read_text())
    for number in _COPIES:
        text = SAMPLE.read_text().replace("alice", f"alice{number}")
        copy = json.loads(text.replace("#W10", f"#W{number}"))
        data["users"] |= copy["users"]
        data["orders"] |= copy["orders"]
    (folder / "db.json").write_text(json.dumps(data))

    fleet = yaml.safe_load(FLEET.read_text())
    fleet["routing"]["encoder"] = "none"
    for entry in (fleet, *fleet["agents"].values()):
        entry["policies"] = [str(FLEET.parent / path) for path in entry.get("policies", ())]
    (folder / "fleet.yaml").write_text(yaml.safe_dump(fleet))
    with Up(folder, folder / "fleet.yaml", {"RETAIL_DATA": folder / "db.json"}) as running:
        yield running


@pytest.fixture(scope="session")
def unused_copies():
    return iter(_COPIES)


@pytest.fixture
def alice(shop, unused_copies):
    """A copy that no other test has, with the ids of its own orders."""
    number = next(unused_copies)
    client = shop.client(f"alice{number}")
    client.small, client.large, client.delivered, client.processed = (
        f"#W{number}0000{n}" for n in range(1, 5)
    )
    return client
