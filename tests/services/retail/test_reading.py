"""The pure readers of a customer's words."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shop_rules.terms import Method
from trunkline.words import described, positions_in, settled
from trunkline_retail.domain.language import asks_permission, change_named, order_ids
from trunkline_retail.domain.seeding import SAMPLE, read_shop
from trunkline_retail.orders.reading.addresses import address_in
from trunkline_retail.orders.reading.items import items_named
from trunkline_retail.orders.reading.methods import methods_named
from trunkline_retail.orders.reading.options import variants_meant
from trunkline_retail.orders.reading.products import products_in
from trunkline_retail.orders.reading.reasons import reason_in

SHOP = read_shop(SAMPLE)


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("#W1000001", ["#W1000001"]),
        ("is w1000001, or W1000001?", ["#W1000001"]),
        ("order #1000001 and W 1000002", ["#W1000001", "#W1000002"]),
        ("cancel W1000001, not order W1000002", ["#W1000001"]),
        ("order #W12345", ["#W12345"]),
        ("item 1100000001 on credit_card_9513926 to Suite #410, 100 W 1200 S", []),
    ],
)
def test_order_ids(text, ids):
    assert order_ids(text) == ids


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("I don\N{RIGHT SINGLE QUOTATION MARK}t need it anymore", "no longer needed"),
        ("changed my mind", "no longer needed"),
        ("it wasn't a mistake, I just no longer want it", "no longer needed"),
        ("Ordered by mistake", "ordered by mistake"),
        ("I didn't mean to buy it", "ordered by mistake"),
        ("I didn't order it by mistake", None),
        ("a mistake, and no longer needed", None),
        ("I found it cheaper", None),
    ],
)
def test_reasons(text, reason):
    assert reason_in(text) == reason


METHODS = [
    Method(id="visa", source="credit_card", brand="visa", last_four="2478"),
    Method(id="master", source="credit_card", brand="mastercard", last_four="5190"),
    Method(id="gift", source="gift_card", balance=5),
    Method(id="paypal", source="paypal"),
]


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("my gift card", ["gift"]),
        ("Pay Pal", ["paypal"]),
        ("the card ending 2478", ["visa"]),
        ("my credit card ending in 5190", ["master"]),
        ("Mastercard (5190)", ["master"]),
        ("the original method", ["visa"]),
        ("the card I paid with", ["visa"]),
        ("my other card", ["master"]),
        ("from my Visa to PayPal", ["paypal"]),
        ("I paid with my Visa but want store credit", ["gift"]),
        ("gift card, not my Visa ending 2478", ["gift"]),
        ("I don't want it on PayPal, use the Visa", ["visa"]),
        ("credit_card_404", ["credit_card_404"]),
        ("my credit card", ["master", "visa"]),
        ("Visa or PayPal", ["paypal", "visa"]),
        ("my Visa ending 9999", []),
        ("not the gift card", []),
        ("the one with an SD card", None),
    ],
)
def test_payment_methods(text, ids):
    assert methods_named(text, METHODS, "visa") == ids


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("to 12 Oak Street, Austin, TX 78701.", "12 Oak Street||Austin|TX|78701"),
        ("12 oak st apt 4 austin tx 78701", "12 Oak St|Apt 4|Austin|TX|78701"),
        ("12 Oak St\nSuite 4\nAustin, Texas 78701\nUSA", "12 Oak St|Suite 4|Austin|TX|78701"),
        ("Apt 4, 5 Pine Ave, Reno, NV 89501-1234", "5 Pine Ave|Apt 4|Reno|NV|89501-1234"),
        ("PO Box 12, St. Louis, MO 63101", "PO Box 12||St. Louis|MO|63101"),
        ("1 Main St #5 in Salt Lake City, Utah 84101", "1 Main St|#5|Salt Lake City|UT|84101"),
        ("W1000001 123 5th Ave New York New York 10003", "123 5th Ave||New York|NY|10003"),
        ("8 K St NW Washington DC 20500", "8 K St NW||Washington|DC|20500"),
        ("763 Broadway Fort Worth TX 76150", "763 Broadway||Fort Worth|TX|76150"),
        ("9 Elm Rd, Elkins, West Virginia 26241", "9 Elm Rd||Elkins|WV|26241"),
        ("address: 1 Elm St, city: Reno, state: NV, zip: 89501", "1 Elm St||Reno|NV|89501"),
        ("from 1 Elm St, Reno, NV 89501 to 2 Ash Rd, Bend, OR 97701", "2 Ash Rd||Bend|OR|97701"),
        ("2 Ash Rd, Bend, OR 97701, not 1 Elm St, Reno, NV 89501", "2 Ash Rd||Bend|OR|97701"),
        ("2 Ash Rd, Bend, OR 97701 or 1 Elm St, Reno, NV 89501", None),
        ("12 Oak Street, Austin, TX", None),
        ("12 Oak Street, TX 78701", None),
        ("Austin, TX 78701", None),
        ("12 Oak Street, Austin, ZZ 78701", None),
    ],
)
def test_addresses(text, address):
    found = address_in(text)
    assert (found and "|".join(found.model_dump(exclude={"country"}).values())) == address


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("my bike and two tshirts", [{"Bicycle"}, {"T-Shirt"}]),
        ("the kettle", [{"Tea Kettle", "Electric Kettle"}]),
        ("the tea kettle", [{"Tea Kettle"}]),
        ("set the luggage aside", [{"Luggage Set"}]),
        ("my laptop backpack", [{"Backpack"}]),
    ],
)
def test_product_names(text, names):
    sold = "Bicycle,T-Shirt,Tea Kettle,Electric Kettle,Luggage Set,Laptop,Backpack".split(",")
    assert [mention.names for mention in products_in(text, sold)] == names


GOGGLES = [
    {"frame color": "black", "lens color": "grey", "size": "S", "light": "none", "padded": "no"},
    {"frame color": "grey", "lens color": "black", "size": "XL", "light": "LED", "padded": "yes"},
    {"frame color": "grey", "lens color": "red", "size": "L", "light": "UV beam", "padded": "no"},
]


@pytest.mark.parametrize(
    ("text", "fitting"),
    [
        ("size XL", [1]),
        ("extra large", [1]),
        ("it's too small, I'm a large", [2]),
        ("black lenses", [1]),
        ("frame colour: black", [0]),
        ("black", [0, 1]),
        ("a gray frame, not the red lens", [1]),
        ("padded", [1]),
        ("not padded", [0, 2]),
        ("padded: no size L", [2]),
        ("without a light", [0]),
        ("with a light", [1, 2]),
        ("the UV one", [2]),
    ],
)
def test_options(text, fitting):
    description = described(text, GOGGLES)
    assert [n for n, options in enumerate(GOGGLES) if description.fits(options)] == fitting


@pytest.mark.parametrize(
    ("answer", "positions"),
    [("1, 3", [1, 3]), ("the first two", [1, 2]), ("all of them", [1, 2, 3]), ("2-3", [2, 3])]
    + [(unclear, []) for unclear in ("both", "1 and 4", "not 2", "2 mugs", "")],
)
def test_positions(answer, positions):
    assert positions_in(answer, 3) == positions


def test_a_question_of_permission_names_the_change_that_fits_the_orders_state():
    assert asks_permission("Is it too late to swap the mug?")
    assert not asks_permission("Can you swap the mug?")
    assert change_named("swap the mug") == "change_items"
    assert change_named("swap the mug", delivered=True) == "exchange_items"


WORDS = (
    "the my a one other both 2 mug mugs boots lamp red blue size 9 for to and , . ( ) : not keep "
    "everything except instead of 1100000002 1400000002 W1000003 visa 12 Oak St TX 78701 \n"
).split(" ")


@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=4)).map(" ".join), st.booleans())
def test_any_text_at_all_is_read_as_items_of_the_order_or_as_nothing(text, replacing):
    items, products = SHOP.orders["#W1000003"].items, list(SHOP.products.values())
    names = [product.name for product in products]
    for wish in items_named(text, items, products, names, replacing=replacing).wishes:
        assert set(settled(wish, items) or ()) <= set(wish.among) <= set(range(len(items)))
        item = items[wish.among[0]]
        product = SHOP.products[item.product_id]
        for id in variants_meant(wish.wanted, item, product):
            assert id in product.variants or id in text
    assert (address := address_in(text)) is None or address.zip in text
