"""Reading words, for a skill with an `understand` of its own."""

from trunkline.words.addresses import has_street, us_address_in
from trunkline.words.names import mentions, stems
from trunkline.words.negation import SPARED, plain, readable, sides
from trunkline.words.options import Description, described
from trunkline.words.picking import Wish, Wishes, pick, settled
from trunkline.words.positions import outright, positions_in
from trunkline.words.second_thoughts import Corrected, adds, has_second_thoughts, narrows, restated

__all__ = [
    "SPARED",
    "Corrected",
    "Description",
    "Wish",
    "Wishes",
    "adds",
    "described",
    "has_second_thoughts",
    "has_street",
    "mentions",
    "narrows",
    "outright",
    "pick",
    "plain",
    "positions_in",
    "readable",
    "restated",
    "settled",
    "sides",
    "stems",
    "us_address_in",
]
