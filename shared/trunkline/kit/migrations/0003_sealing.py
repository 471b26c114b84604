"""The record of which keys seal the stored push credentials."""

from trunkline.storage.sealing import add_sealing

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    add_sealing()
