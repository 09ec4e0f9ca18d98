"""collections.deque: `length` items in a ring, from the place `first` on."""

import numpy as np

from .intrinsics import class_name, index, mapped, new_items, new_object, no_items, note, refuse
from .iteration import are_equal_items, fold_items
from .lists import place_of


def collections_deque(iterable=(), maxlen=None):
    if maxlen is not None and maxlen < 0:
        raise ValueError("maxlen must be non-negative")
    queue = new_object("Deque")
    queue.ring, queue.first, queue.length = no_items(), 0, 0
    queue.limit = None if maxlen is None else min(index(maxlen), 2**48)
    queue.extend(iterable)
    return queue


def wrapped(queue, k):
    place = queue.first + k
    return place - len(queue.ring) if place >= len(queue.ring) else place


def checked(queue, k):
    if not -queue.length <= index(k) < queue.length:
        raise IndexError("deque index out of range")
    return wrapped(queue, index(k) + (queue.length if k < 0 else 0))


def make_room_in(queue):
    note(queue, "changes")
    if queue.length == len(queue.ring):
        larger = new_items(2 * queue.length + 8, queue.ring)
        for k in range(queue.length):
            larger[k] = queue.ring[wrapped(queue, k)]
        queue.ring, queue.first = larger, 0


def shorten(queue):
    note(queue, "changes")
    if queue.length == 0:
        raise IndexError("pop from an empty deque")
    queue.length -= 1


class Deque:
    def __classes__(self):
        return ("collections.deque",)

    @property
    def maxlen(self):
        return self.limit

    def __len__(self):
        return self.length

    def __getitem__(self, k):
        return self.ring[checked(self, k)]

    def __setitem__(self, k, item):
        note(self, "changes")
        self.ring[checked(self, k)] = item

    def __sequence__(self):
        return mapped(range(self.length), lambda k: self.ring[wrapped(self, k)])

    def __iter__(self):
        first, length = self.first, self.length
        for k in range(length):
            yield self.ring[wrapped(self, k)]
            if (self.first, self.length) != (first, length):
                raise RuntimeError("deque mutated during iteration")

    def __eq__(self, other):
        if isinstance(other, np.generic):
            refuse("NumPy would compare each item of this deque", "convert it with np.array")
        return list(self) == list(other) if class_name(other) == "Deque" else NotImplemented

    def __add__(self, other):
        return self.copy().__iadd__(other) if class_name(other) == "Deque" else NotImplemented

    def __iadd__(self, other):
        self.extend(other)
        return self

    def append(self, item, /):
        make_room_in(self)
        self.ring[wrapped(self, self.length)] = item
        self.length += 1
        if self.limit is not None and self.length > self.limit:
            self.popleft()

    def appendleft(self, item, /):
        make_room_in(self)
        self.first = wrapped(self, len(self.ring) - 1)
        self.ring[self.first] = item
        self.length += 1
        if self.limit is not None and self.length > self.limit:
            self.pop()

    def pop(self):
        shorten(self)
        return self.ring[wrapped(self, self.length)]

    def popleft(self):
        shorten(self)
        item = self.ring[self.first]
        self.first = wrapped(self, 1)
        return item

    def extend(self, iterable, /):
        given = list(iterable) if class_name(iterable) == "Deque" else iterable
        fold_items(given, None, lambda _, item: self.append(item))

    def extendleft(self, iterable, /):
        given = list(iterable) if class_name(iterable) == "Deque" else iterable
        fold_items(given, None, lambda _, item: self.appendleft(item))

    def rotate(self, n=1, /):
        steps = index(n) % max(self.length, 1)
        if 2 * steps <= self.length:
            for _ in range(steps):
                self.appendleft(self.pop())
        else:
            for _ in range(self.length - steps):
                self.append(self.popleft())

    def clear(self):
        note(self, "changes")
        self.length = 0

    def copy(self):
        return collections_deque(self, self.limit)

    def count(self, wanted, /):
        return sum(int(are_equal_items(item, wanted)) for item in self)

    def index(self, wanted, start=0, stop=None, /):
        return place_of(self, wanted, start, stop)

    def insert(self, place, item, /):
        if self.limit is not None and self.length == self.limit:
            raise IndexError("deque already at its maximum size")
        at = min(index(place), self.length) if place >= 0 else max(self.length + index(place), 0)
        self.append(item)
        for k in range(self.length - 1, at, -1):
            self[k] = self[k - 1]
        self[at] = item

    def __delitem__(self, place):
        checked(self, place)
        for k in range(index(place) % self.length, self.length - 1):
            self[k] = self[k + 1]
        self.pop()

    def remove(self, wanted, /):
        del self[self.index(wanted)]

    def reverse(self):
        for k in range(self.length // 2):
            self[k], self[-1 - k] = self[-1 - k], self[k]
