"""Lists that change, and the standard library's functions over sequences, against CPython."""

import bisect
import functools
import heapq
import itertools
import operator

import numpy as np
from oracle import check, check_program

DATA = np.random.default_rng(0).integers(-9, 9, 40)
VECTORS = [(DATA,), (DATA[:0],), (DATA[:1],)]


def test_a_list_grows_and_shrinks():
    def kernel(a):
        rising, places = [], [0]
        for i, x in enumerate(a):
            while rising and rising[-1] > x:
                rising.pop()
            rising.append(x)
            places += [i, -i]
            if len(places) > 30:
                places[1] += places.pop(0)
        places.reverse()
        return rising, places[::2] + [7], np.array(rising), a[rising], sum(places), 3 in rising

    check(kernel, *VECTORS)


def test_bad_places_raise():
    def kernel(n, k):
        items = [0.5] * n
        items[k] = 2.0
        items.pop()
        return items[k], items.pop(k), items == [0.5] * 2

    check(kernel, *itertools.product((-1, 0, 1, 4), (-5, -1, 0, 3)))


def test_items_keep_their_own_types():
    def kernel(x):
        items = [1000, 2]
        items.append(x)
        return items

    check(kernel, (3,), (0.5,), (np.float32(3),), (np.int16(3),), (2**63,))
    check(lambda n: [1, 2] * n, (0,), (3,))


def test_a_list_that_is_made_anew_may_be_kept():
    def kernel(n):
        above = [1]
        for _ in range(n):
            row = [1]
            row.extend(above[k] + above[k + 1] for k in range(len(above) - 1))
            row.append(1)
            above = row
        return above

    check(kernel, (0,), (1,), (12,))


def test_two_lists_may_be_swapped():
    def kernel(a):
        above, row = [0] * len(a), [1] * len(a)
        for _ in range(3):
            for k in range(len(a)):
                row[k] = above[k - 1] + row[k] + int(a[k])
            above, row = row, above
        return above, row

    check(kernel, *VECTORS)


def test_heaps_of_tuples():
    def kernel(a):
        heap, taken = [(x, i) for i, x in enumerate(a[:7])], []
        heapq.heapify(heap)
        for i, x in enumerate(a):
            heapq.heappush(heap, (x, i))
            if x > 0:
                taken.append(heapq.heappop(heap))
        return heap, np.array(taken)

    check(kernel, *VECTORS)


def test_sorting_and_searching():
    def kernel(a):
        ordered = sorted(a, key=abs, reverse=True)
        found = bisect.bisect_left(np.sort(a), 2), bisect.bisect(sorted(a), 2, 0, 30)
        return ordered, found, max(range(len(a)), key=lambda k: a[k]), min((x, -x) for x in a)

    check(kernel, *VECTORS)


def test_iterators_of_the_standard_library():
    def kernel(a):
        total = functools.reduce(operator.xor, map(max, a, a[::-1]))
        for i, x in itertools.product(range(1, 3), a[:4]):
            a[1] += 1
            total = total * 3 + i * x
        for k, square in zip(itertools.count(5, -2), [x * x for x in a], strict=False):
            total += k * square
        return total, [(i, j, x) for (i, j), x in np.ndenumerate(a.reshape(-1, 2).T)]

    check(kernel, *VECTORS)


def test_an_empty_list_from_a_generator_has_an_identity():
    def each(items):
        yield from items

    def kernel(n):
        a, b = list(each([])), list(each(range(n)))
        c = list(each(range(n)))
        return a, a, b, b, c, b is c

    check_program(kernel, (0,), (2,))
