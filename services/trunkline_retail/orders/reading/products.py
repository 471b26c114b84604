"""What customers call the shop's products."""

from functools import partial

from trunkline.words import mentions

SYNONYMS = {
    "bicycle": ("bike",),
    "bookshelf": ("shelf", "bookcase"),
    "earbud": ("earphone",),
    "e-reader": ("ebook reader", "kindle"),
    "grill": ("barbecue", "bbq"),
    "headphone": ("headset",),
    "jigsaw puzzle": ("jigsaw",),
    "laptop": ("computer",),
    "luggage set": ("suitcase",),
    "coffee maker": ("coffee machine",),
    "perfume": ("fragrance", "cologne"),
    "portable charger": ("power bank",),
    "smartphone": ("phone",),
    "sneaker": ("shoe", "trainer"),
    "t-shirt": ("tee",),
    "vacuum cleaner": ("vacuum",),
    "wristwatch": ("watch",),
}

products_in = partial(mentions, also=SYNONYMS)
