"""A stable merge sort for GPUs, in which each iteration makes a few items of the result.

It sorts tuples of arrays: the keys, and then anything that moves with them.
"""

import math

import numpy as np

from .intrinsics import larger, smaller
from .shapes import packed_view

CHUNK = 8  # the items of one iteration


def last_in_order(dtype):
    kind = dtype.kind
    return math.nan if kind == "f" else True if kind == "b" else np.iinfo(dtype).max


def in_chunks(arrays):
    return tuple(packed_view(a, (len(a), a.shape[1] // CHUNK, CHUNK)) for a in arrays)


def sort_chunks(arrays, before):
    """Only neighbours trade places, so that equal items keep their order."""
    parts = in_chunks(arrays)
    for row in range(parts[0].shape[0]):
        for chunk in range(parts[0].shape[1]):
            items = tuple(tuple(part[row, chunk, k] for part in parts) for k in range(CHUNK))
            for start in tuple(k % 2 for k in range(CHUNK)):
                for k in tuple(range(start, CHUNK - 1, 2)):
                    a, b = items[k : k + 2]
                    trades = before(b[0], a[0])
                    items = (*items[:k], b if trades else a, a if trades else b, *items[k + 2 :])
            store_chunk(parts, row, chunk, items)


def store_chunk(parts, row, chunk, items):
    for n in tuple(range(len(parts))):
        for k in tuple(range(CHUNK)):
            parts[n][row, chunk, k] = items[k][n]


def merge_runs(sources, targets, width, before):
    """Each iteration first finds how many of the items ahead of its own are the left run's."""
    keys, parts = sources[0], in_chunks(targets)
    n = np.int64(keys.shape[1])
    for row in range(parts[0].shape[0]):
        for chunk in range(parts[0].shape[1]):
            first = np.int64(chunk) * CHUNK
            start = first & -2 * width
            middle, end = smaller(start + width, n), smaller(start + 2 * width, n)
            left, high = larger(start, first - (end - middle)), smaller(first, middle)
            while left < high:
                probe = (left + high) >> 1
                is_past = before(keys[row, middle + first - probe - 1], keys[row, probe])
                left, high = left if is_past else probe + 1, probe if is_past else high
            right, items = middle + first - left, ()
            x, y = keys[row, smaller(left, end - 1)], keys[row, smaller(right, end - 1)]
            for _ in tuple(range(CHUNK)):
                takes_right = (left == middle) | ((right < end) & before(y, x))
                place = right if takes_right else left
                items += ((y if takes_right else x, *tuple(a[row, place] for a in sources[1:])),)
                following = keys[row, smaller(place + 1, end - 1)]
                x, y = x if takes_right else following, following if takes_right else y
                left, right = left + ~takes_right, right + takes_right
            store_chunk(parts, row, chunk, items)


def sorted_by_paths(a, before, gives_places):
    """Along the last axis. Rows are filled up to whole chunks, with items that stay at the end."""
    n = a.shape[-1]
    shape = *a.shape[:-1], (n + CHUNK - 1) // CHUNK * CHUNK
    dtypes = (a.dtype, np.int64) if gives_places else (a.dtype,)
    work = tuple(np.empty((2, *shape), dtype) for dtype in dtypes)
    work[0][0, ..., :n] = a
    work[0][0, ..., n:] = last_in_order(a.dtype)
    if gives_places:
        work[1][0] = np.arange(shape[-1])

    def side(k):
        return tuple(packed_view(w[k], (math.prod(shape[:-1]), shape[-1])) for w in work)

    sort_chunks(side(0), before)
    steps = (larger(shape[-1] // CHUNK, 1) - 1).bit_length()
    for step in range(steps):
        merge_runs(side(step & 1), side(1 - (step & 1)), np.int64(CHUNK) << step, before)
    return work[-1][steps & 1, ..., :n]
