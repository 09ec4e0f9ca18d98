"""Lists and dicts where a function has static types.

A method of `StaticList` or `StaticDict` stands in for that of a list or dict there.
"""

import numpy as np

from .dicts import Keywords
from .intrinsics import (
    changing,
    class_name,
    first_kind,
    is_complex,
    items_of,
    list_over,
    new_items,
    new_record,
    of_class,
    resizing,
    sized,
    with_one_type,
)
from .iteration import fold_items
from .lists import copy_items, gathered
from .static_builtins import as_declared, is_number
from .static_sorting import quicksort


def kind_of(value):
    """What `as_declared` takes."""
    if is_number(value) or (is_complex(value) and not isinstance(value, np.ndarray)):
        return np.result_type(np.asarray(value))
    is_plain_tuple = isinstance(value, tuple) and class_name(value) == "Tuple"
    return tuple(kind_of(with_one_type(item)) for item in value) if is_plain_tuple else None


def as_kind(given, kind):
    """Numba refuses to drop a fraction or an imaginary part. Here such a value stays as it is."""
    value = with_one_type(given)
    own = kind_of(value)
    if isinstance(kind, tuple) and isinstance(own, tuple) and len(kind) == len(own):
        return of_class(value, tuple(as_kind(value[k], kind[k]) for k in range(len(kind))))
    if True in tuple(each is None or isinstance(each, tuple) for each in (kind, own)):
        return value
    loses = own.kind != kind.kind and (own.kind == "c" or (own.kind == "f" and kind.kind != "c"))
    return value if loses else as_declared(value, kind)


def as_stored(owner, part, value):
    """The first that the source stores gives all the others their type."""
    return as_kind(value, first_kind(owner, part, kind_of(with_one_type(value))))


def as_list_item(items, value):
    return as_stored(resizing(items), "first item", value)


def as_sought_item(items, value):
    return as_kind(value, first_kind(items, "first item"))


def as_key(table, key):
    return as_kind(key, first_kind(table, "first key"))


def as_value(table, value):
    return as_kind(value, first_kind(table, "first value"))


def put_entry(table, entry):
    key, value = entry
    table[as_stored(table, "first key", key)] = as_stored(table, "first value", value)
    return table


class StaticDict:
    def __contains__(self, key):
        return as_key(self, key) in self

    def __getitem__(self, key):
        return self[as_key(self, key)]

    def __setitem__(self, key, value):
        put_entry(self, (key, value))

    def __delitem__(self, key):
        del self[as_key(self, key)]

    def get(self, key, default=None):
        return self.get(as_key(self, key), as_value(self, default))

    def pop(self, key, default=...):
        return self.pop(as_key(self, key), as_value(self, default))

    def setdefault(self, key, default=None):
        own = as_stored(self, "first key", key)
        return self.setdefault(own, as_stored(self, "first value", default))

    def update(self, other):
        fold_items(other.items() if isinstance(other, dict) else other, self, put_entry)

    def copy(self):
        return static_builtins_dict(self.items())


def static_builtins_dict(entries=(), /):
    return fold_items(entries.items() if isinstance(entries, dict) else entries, {}, put_entry)


def is_held_by(value, first):
    if not (is_number(value) and is_number(first)):
        return class_name(value) == class_name(first) and is_number(value) == is_number(first)
    return np.result_type(sized(value), sized(first)) == sized(first).dtype


class Literals(Keywords):
    """A dict that never changes, with constant strings as keys, and values of several types."""

    def __getitem__(self, key):
        return value_named(self.names, self.given, key)


def value_named(names, values, key):
    if len(names) == 0:
        raise KeyError(key)
    return values[0] if names[0] == key else value_named(names[1:], values[1:], key)


def dict_display(keys, values, has_names):
    if has_names and False in tuple(is_held_by(value, values[0]) for value in values):
        return new_record("Literals", ("names", "given"), keys, values)
    table = {}
    if len(keys) > 0:
        put_entry(table, (keys[0], values[0]))
        entries = tuple(
            (as_key(table, keys[k]), as_value(table, values[k])) for k in range(1, len(keys))
        )
        table.update(entries if len(entries) < 2 else gathered(entries))
    return table


def sort_items(items, key, reverse):
    if key is None:
        quicksort(items, lambda a, b: a > b if reverse else a < b)
        return
    keys, order = items_of(gathered(map(key, items))), np.arange(len(items))
    quicksort(order, lambda i, j: keys[i] > keys[j] if reverse else keys[i] < keys[j])
    old = new_items(len(items))
    copy_items(old, 0, items)
    for k in range(len(items)):
        items[k] = old[order[k]]


class StaticList:
    def sort(self, key=None, reverse=False):
        sort_items(items_of(changing(self)), key, reverse)


def static_builtins_sorted(iterable, key=None, reverse=False):
    items = items_of(gathered(iterable))
    sort_items(items, key, reverse)
    return list_over(items)
