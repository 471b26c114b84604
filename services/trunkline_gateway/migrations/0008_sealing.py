"""The record of which keys seal the stored credentials."""

from trunkline.storage.sealing import add_sealing

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    add_sealing()
