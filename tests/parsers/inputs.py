"""Inputs that are near enough to real ones to get past a parser's first check."""

from hypothesis import settings
from hypothesis import strategies as st

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def mixed(pieces, joint=" ", most=12):
    """Text made of these pieces, and of anything at all."""
    return st.lists(st.sampled_from(pieces) | st.text(max_size=4), max_size=most).map(joint.join)


def documents(keys, leaves=()):
    """JSON that is mostly made of these keys and values."""
    scalars = st.none() | st.booleans() | st.integers() | st.text(max_size=4)
    scalars |= st.floats(allow_nan=False, allow_infinity=False)
    names = st.sampled_from(keys)
    return st.recursive(
        st.sampled_from([*leaves, *keys]) | scalars,
        lambda inner: st.dictionaries(names, inner, max_size=4) | st.lists(inner, max_size=3),
        max_leaves=12,
    )
