"""Sorts and partitions that leave equal items where Numba's do.

That takes the same exchanges: Hoare's, around a median of three. Where no two items are equal, any
sort gives the same result, and the usual one is much faster.
"""

import numpy as np

from .order_statistics import partition_places
from .sorting import along, sorts_before
from .static_arrays import typed_list_as_array

LONGEST_INSERTED = 15


def exchange(items, i, j):
    items[i], items[j] = items[j], items[i]


def split_around_median(items, first, last, before):
    """Gives the place of the pivot."""
    middle = (first + last) >> 1
    for step in range(3):
        left, right = (middle, last) if step == 1 else (first, middle)
        if before(items[right], items[left]):
            exchange(items, left, right)
    exchange(items, middle, last)
    pivot, up, down = items[last], first, last - 1
    while True:
        while up < last and before(items[up], pivot):
            up += 1
        while down >= first and before(pivot, items[down]):
            down -= 1
        if up >= down:
            exchange(items, up, last)
            return up
        exchange(items, up, down)
        up, down = up + 1, down - 1


def insert_each(items, first, last, before):
    for end in range(first + 1, last + 1):
        item, hole = items[end], end
        while hole > first and before(item, items[hole - 1]):
            items[hole] = items[hole - 1]
            hole -= 1
        items[hole] = item


def quicksort(items, before):
    """The longer side of each split waits, so at most 64 do."""
    waiting, count = np.empty((64, 2), np.int64), 0
    first, last = 0, len(items) - 1
    while True:
        if last - first >= LONGEST_INSERTED:
            place = split_around_median(items, first, last, before)
            if place - first < last - place:
                waiting[count, 0], waiting[count, 1], last = place + 1, last, place - 1
            else:
                waiting[count, 0], waiting[count, 1], first = first, place - 1, place + 1
            count += 1
        else:
            insert_each(items, first, last, before)
            if count == 0:
                return
            count -= 1
            first, last = int(waiting[count, 0]), int(waiting[count, 1])


def order_of_row(row):
    order = np.argsort(row)
    has_ties = False
    for k in range(1, len(row) if len(row) > LONGEST_INSERTED else 0):
        has_ties |= not sorts_before(row[order[k - 1]], row[order[k]])
    if has_ties:
        order[:] = np.arange(len(row))
        quicksort(order, lambda i, j: sorts_before(row[i], row[j]))
    return order


def static_numpy_argsort(a, kind="quicksort"):
    if kind != "quicksort" or not isinstance(a, np.ndarray) or a.ndim != 1:
        return np.argsort(a, kind=kind)
    return order_of_row(a)


def select_each(items, ranks, before):
    first = 0
    for rank in ranks:
        low, high = first, len(items) - 1
        while low <= high and (place := split_around_median(items, low, high, before)) != rank:
            low, high = (place + 1, high) if place < rank else (low, place - 1)
        first = int(rank)
    return items


def rising_ranks(a, kth):
    kth = typed_list_as_array(kth) if isinstance(kth, list) else kth
    places = partition_places(kth, a.shape[-1] if a.size else 0)
    return np.unique(places) if np.ndim(kth) > 0 else places


def static_numpy_partition(a, kth):
    a = np.asarray(a)
    ranks = rising_ranks(a, kth)
    return along(a, -1, a.dtype, lambda row: select_each(row.copy(), ranks, sorts_before), True)


def static_numpy_argpartition(a, kth):
    a = np.asarray(a)
    ranks = rising_ranks(a, kth)

    def order_of(row):
        return select_each(np.arange(len(row)), ranks, lambda i, j: sorts_before(row[i], row[j]))

    return along(a, -1, np.int64, order_of, True)


static_ndarray_argsort = static_numpy_argsort
