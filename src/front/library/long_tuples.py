"""Tuples whose length is known only at run time. Each has a list that nothing changes."""

from .intrinsics import index, new_record
from .iteration import tuple_precedes
from .lists import gathered, place_of


def long_tuple(iterable):
    return new_record("LongTuple", ("own",), gathered(iterable))


def if_tuple(other, result):
    return result() if isinstance(other, tuple) else NotImplemented


class LongTuple:
    def __classes__(self):
        return ("builtins.tuple",)

    def __len__(self):
        return len(self.own)

    def __sequence__(self):
        return self.own

    def __contains__(self, item):
        return item in self.own

    def __getitem__(self, key):
        if isinstance(key, slice):
            return long_tuple(self.own[key])
        if not -len(self) <= index(key) < len(self):
            raise IndexError("tuple index out of range")
        return self.own[index(key) + (len(self) if key < 0 else 0)]

    def __add__(self, other):
        return if_tuple(other, lambda: long_tuple(self.own + gathered(other)))

    def __radd__(self, other):
        return if_tuple(other, lambda: long_tuple(gathered(other) + self.own))

    def __eq__(self, other):
        return if_tuple(other, lambda: self.own == gathered(other))

    def __lt__(self, other):
        return if_tuple(other, lambda: tuple_precedes(self, other, False))

    def __le__(self, other):
        return if_tuple(other, lambda: tuple_precedes(self, other, True))

    def __gt__(self, other):
        return if_tuple(other, lambda: tuple_precedes(other, self, False))

    def __ge__(self, other):
        return if_tuple(other, lambda: tuple_precedes(other, self, True))

    def count(self, wanted, /):
        return self.own.count(wanted)

    def index(self, wanted, start=0, stop=None, /):
        return place_of(self.own, wanted, start, stop)


def named_tuple_from(kind, iterable):
    """`_make`."""
    items = gathered(iterable)
    if len(items) != len(kind._fields):
        raise TypeError("a named tuple got too many or too few items")
    return kind(*tuple(items[k] for k in range(len(kind._fields))))


def first_free(taken, start):
    while start < len(taken) and taken[start]:
        start += 1
    return start


def arranging(pool, count):
    """`places` counts up like a number whose digits all differ."""
    places, taken = gathered(range(0)), [False] * len(pool)
    place = 0
    while True:
        if len(places) == count:
            yield long_tuple(pool[k] for k in places)
            place = len(pool)
        place = first_free(taken, place)
        if place < len(pool):
            places.append(place)
            taken[place], place = True, 0
        elif places:
            place = places.pop()
            taken[place] = False
            place += 1
        else:
            return


def itertools_permutations(iterable, r=None):
    pool = gathered(iterable)
    if r is not None and r < 0:
        raise ValueError("r must be non-negative")
    return arranging(pool, len(pool) if r is None else index(r))


def choosing(pool, count, gap):
    """Each place is at least `gap` after the one before it."""
    places = gathered(k * gap for k in range(count))
    while count == 0 or places[-1] < len(pool):
        yield long_tuple(pool[k] for k in places)
        last = count - 1
        while last >= 0 and places[last] + (count - 1 - last) * gap == len(pool) - 1:
            last -= 1
        if last < 0:
            return
        places[last] += 1
        for k in range(last + 1, count):
            places[k] = places[k - 1] + gap


def choices_of(iterable, count, gap):
    pool = gathered(iterable)
    if count < 0:
        raise ValueError("r must be non-negative")
    return choosing(pool, index(count), gap)


def multiplying(pools):
    places = gathered(0 for _ in pools)
    while all(len(pool) > 0 for pool in pools):
        yield long_tuple(pools[k][places[k]] for k in range(len(pools)))
        last = len(pools) - 1
        while last >= 0 and places[last] == len(pools[last]) - 1:
            places[last] = 0
            last -= 1
        if last < 0:
            return
        places[last] += 1


def product_of_any_number(iterables, repeat):
    if repeat < 0:
        raise ValueError("repeat argument cannot be negative")
    return multiplying(gathered(gathered(iterable) for iterable in iterables) * repeat)
