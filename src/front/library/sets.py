"""Sets. They keep the order in which their items came, where CPython's is arbitrary."""

import numpy as np

from .intrinsics import class_name, note
from .iteration import fold_items
from .tables import (
    delete,
    delete_last,
    entry_for,
    entry_of,
    hash_of,
    keys_in_order,
    live_entries,
    make_empty,
    new_table,
)


def is_set(value):
    return class_name(value) in ("Set", "FrozenSet")


def as_set(iterable):
    return iterable if is_set(iterable) else builtins_set(iterable)


def with_item(table, item):
    entry_for(table, item)
    return table


def of_kind(like, iterable):
    return fold_items(iterable, new_table(class_name(like)), with_item)


def builtins_set(iterable=None, /):
    table = new_table("Set")
    return table if iterable is None else fold_items(iterable, table, with_item)


def builtins_frozenset(iterable=(), /):
    return fold_items(iterable, new_table("FrozenSet"), with_item)


class AnySet:
    def __len__(self):
        return self.length

    def __contains__(self, item):
        return entry_of(self, item) >= 0

    def __sequence__(self):
        return keys_in_order(self)

    def __iter__(self):
        for entry in live_entries(self):
            yield self.stored_keys[entry]

    def __eq__(self, other):
        return len(self) == len(other) and self.issubset(other) if is_set(other) else NotImplemented

    def __le__(self, other):
        return self.issubset(other) if is_set(other) else NotImplemented

    def __lt__(self, other):
        return len(self) < len(other) and self.issubset(other) if is_set(other) else NotImplemented

    def __and__(self, other):
        return self.intersection(other) if is_set(other) else NotImplemented

    def __or__(self, other):
        return self.union(other) if is_set(other) else NotImplemented

    def __sub__(self, other):
        return self.difference(other) if is_set(other) else NotImplemented

    def __xor__(self, other):
        return self.symmetric_difference(other) if is_set(other) else NotImplemented

    def copy(self):
        return of_kind(self, self)

    def issubset(self, other, /):
        larger = as_set(other)
        return all(item in larger for item in self)

    def issuperset(self, other, /):
        return all(item in self for item in other)

    def isdisjoint(self, other, /):
        return not any(item in self for item in other)

    def union(self, *others):
        joined = self.copy()
        for other in others:
            fold_items(other, joined, with_item)
        return joined

    def intersection(self, *others):
        common = self if others else self.copy()
        for other in others:
            # Equal items may differ in type, and CPython keeps those of the side that it runs over.
            if is_set(other) and len(other) > len(common):
                common = of_kind(self, (item for item in common if item in other))
            else:
                common = of_kind(self, (item for item in other if item in common))
        return common

    def difference(self, *others):
        sets = tuple(as_set(other) for other in others)
        return of_kind(self, (item for item in self if not any(item in one for one in sets)))

    def symmetric_difference(self, other, /):
        right = as_set(other)
        return fold_items(right.difference(self), self.difference(right), with_item)


class FrozenSet(AnySet):
    def __classes__(self):
        return ("builtins.frozenset",)

    def __hash__(self):
        code = np.int64(0)
        for item in self:
            code += hash_of(item)
        return code


class Set(AnySet):
    def __classes__(self):
        return ("builtins.set",)

    def __ior__(self, other):
        self.update(other)
        return self

    def __iand__(self, other):
        self.intersection_update(other)
        return self

    def __isub__(self, other):
        self.difference_update(other)
        return self

    def __ixor__(self, other):
        self.symmetric_difference_update(other)
        return self

    def add(self, item, /):
        entry_for(self, item)

    def discard(self, item, /):
        if (entry := entry_of(self, item)) >= 0:
            delete(self, entry)

    def remove(self, item, /):
        if (entry := entry_of(self, item)) < 0:
            raise KeyError(item)
        delete(self, entry)

    def pop(self):
        if not self:
            raise KeyError("pop from an empty set")
        return self.stored_keys[delete_last(self)]

    def clear(self):
        note(self, "changes")
        make_empty(self)

    def update(self, *others):
        for other in others:
            fold_items(other, self, with_item)

    def replace(self, items):
        self.clear()
        self.update(items)

    def intersection_update(self, *others):
        self.replace(self.intersection(*others))

    def difference_update(self, *others):
        for other in others:
            for item in list(other):
                self.discard(item)

    def symmetric_difference_update(self, other, /):
        self.replace(self.symmetric_difference(other))
