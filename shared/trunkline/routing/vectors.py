"""Arithmetic on the rows of small matrices."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

Floats: TypeAlias = NDArray[np.float32]

BYTE = 127


class Sparse(NamedTuple):
    """A vector that is zero outside its `columns`."""

    columns: NDArray[np.int64]
    values: Floats


@cache
def use_one_thread() -> None:
    """For all of this process's NumPy. Its BLAS threads spin for long after each small product."""
    threadpool_limits(1, "blas")


def lengths(rows: Floats) -> Floats:
    found: Floats = np.sqrt(np.vecdot(rows, rows) + np.float32(1e-12))
    return found


def unit(rows: Floats) -> Floats:
    """Each row at length one, so that a dot product is a cosine. A row of zeros stays so."""
    return rows / lengths(rows)[..., None]


def in_bytes(rows: Floats) -> NDArray[np.int8]:
    """Each row at length `BYTE`, in a quarter of the memory."""
    return np.rint(unit(rows) * BYTE).astype(np.int8)


def cosines(rows: Sequence[Sparse]) -> Floats:
    """The cosine between every two of these unit vectors."""
    each_columns, each_values = zip(*rows, strict=True)
    sizes = np.fromiter(map(len, each_columns), np.int64, len(rows))
    columns = np.concatenate(each_columns)
    order = columns.argsort()
    # Most columns are used by one row, and so add nothing but to its cosine with itself.
    repeats = np.diff(columns[order], prepend=-1, append=-1) == 0
    is_shared = repeats[:-1] | repeats[1:]
    shared, places = order[is_shared], np.cumsum(~repeats[:-1][is_shared])
    dense = np.zeros((len(rows), places.max(initial=0) + 1), dtype=np.float32)
    owners = np.repeat(np.arange(len(rows)), sizes)
    dense[owners[shared], places] = np.concatenate(each_values)[shared]
    found = dense @ dense.T
    np.fill_diagonal(found, sizes > 0)
    return found


class SparseRows:
    """Unit vectors in the order of their columns, so a product reads only what it shares."""

    def __init__(self, rows: Sequence[Sparse]) -> None:
        each_columns, each_values = zip(*rows, strict=True)
        columns = np.concatenate(each_columns)
        order = columns.argsort()
        self._count = len(rows)
        self._columns, self._values = columns[order], np.concatenate(each_values)[order]
        self._rows = np.arange(len(rows)).repeat(list(map(len, each_columns)))[order]

    def cosines_to(self, one: Sparse) -> Floats:
        """The cosine between a unit vector and each row."""
        starts = self._columns.searchsorted(one.columns)
        sizes = self._columns.searchsorted(one.columns, "right") - starts
        shared = ranges(starts, sizes)
        products = self._values[shared] * one.values.repeat(sizes)
        return np.bincount(self._rows[shared], products, self._count).astype(np.float32)


def ranges(starts: NDArray[np.int64], sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """The whole numbers of several ranges, end to end."""
    shifts = (starts - starts_of(sizes)).repeat(sizes)
    numbers: NDArray[np.int64] = shifts + np.arange(len(shifts))
    return numbers


def starts_of(sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """Where each of some groups starts, if they lie end to end."""
    starts: NDArray[np.int64] = sizes.cumsum() - sizes
    return starts
