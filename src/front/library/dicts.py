"""Dicts, their views, and the keyword arguments of a call."""

from .intrinsics import (
    class_name,
    first_items,
    is_noted,
    new_record,
    note,
    zipped,
)
from .iteration import are_equal_items, fold_items
from .tables import (
    delete,
    delete_first,
    delete_last,
    entry_for,
    entry_of,
    is_gone,
    keys_in_order,
    live_entries,
    make_empty,
    new_table,
)


def is_mapping(value):
    return isinstance(value, dict)


def put_pair(table, pair):
    key, value = pair
    table[key] = value
    return table


def view(table, part):
    return new_record("View", ("table", "part"), table, part)


def part_at(table, part, entry):
    if part == "items":
        return table.stored_keys[entry], table.stored_values[entry]
    return table.stored_keys[entry] if part == "keys" else table.stored_values[entry]


class Dict:
    def __classes__(self):
        return ("builtins.dict",)

    def __len__(self):
        return self.length

    def __contains__(self, key):
        return entry_of(self, key) >= 0

    def __missing__(self, key):
        raise KeyError(key)

    def __getitem__(self, key):
        entry = entry_of(self, key)
        return self.__missing__(key) if entry < 0 else self.stored_values[entry]

    def __setitem__(self, key, value):
        entry = entry_for(self, key)[0]
        self.stored_values[entry] = value

    def __delitem__(self, key):
        self.pop(key)

    def __sequence__(self):
        return keys_in_order(self)

    def __iter__(self):
        return iter(self.keys())

    def __reversed__(self):
        return reversed(self.keys())

    def __eq__(self, other):
        if not is_mapping(other):
            return NotImplemented
        return len(self) == len(other) and all(
            k in other and are_equal_items(v, other[k]) for k, v in self.items()
        )

    def __or__(self, other):
        if not isinstance(other, dict):
            return NotImplemented
        if class_name(self) == "Dict" and class_name(other) in ("DefaultDict", "OrderedDict"):
            joined = other.copy()  # Python asks a subclass first
            joined.clear()
            joined.update(self)
        else:
            joined = self.copy()
        joined.update(other)
        return joined

    def __ior__(self, other):
        self.update(other)
        return self

    def get(self, key, default=None, /):
        entry = entry_of(self, key)
        return default if entry < 0 else self.stored_values[entry]

    def setdefault(self, key, default=None, /):
        entry, is_new = entry_for(self, key)
        if is_new:
            self.stored_values[entry] = default
        return self.stored_values[entry]

    def pop(self, key, default=..., /):
        entry = entry_of(self, key)
        if entry < 0:
            if default is ...:
                raise KeyError(key)
            return default
        delete(self, entry)
        return self.stored_values[entry]

    def popitem(self):
        if not self:
            raise KeyError("popitem(): dictionary is empty")
        return part_at(self, "items", delete_last(self))

    def update(self, other=None, /, **keywords):
        if other is not None:
            fold_items(other.items() if is_mapping(other) else other, self, put_pair)
        for key, value in keywords.items():
            self[key] = value

    def clear(self):
        note(self, "changes")
        make_empty(self)

    def copy(self):
        return fold_items(self.items(), new_table(class_name(self)), put_pair)

    def keys(self):
        return view(self, "keys")

    def values(self):
        return view(self, "values")

    def items(self):
        return view(self, "items")


def builtins_dict(other=None, /, **keywords):
    table = new_table("Dict")
    table.update(other, **keywords)
    return table


def builtins_dict_fromkeys(keys, value=None, /):
    return fold_items(keys, new_table("Dict"), lambda table, key: put_pair(table, (key, value)))


class DefaultDict(Dict):
    def __classes__(self):
        return "collections.defaultdict", "builtins.dict"

    def __missing__(self, key):
        if self.factory is None:
            raise KeyError(key)
        # A list from `list` gets its shape here, where the user's code would have given it one.
        value = list(iter(())) if self.factory is list else self.factory()
        self[key] = value
        return value

    def copy(self):
        return collections_defaultdict(self.factory, self)


def collections_defaultdict(factory=None, other=None, /, **keywords):
    table = new_table("DefaultDict")
    table.factory = factory
    table.update(other, **keywords)
    return table


class OrderedDict(Dict):
    def __classes__(self):
        return "collections.OrderedDict", "builtins.dict"

    def __eq__(self, other):
        if class_name(other) != "OrderedDict":
            return dict(self) == other
        return list(self.items()) == list(other.items())

    def popitem(self, last=True):
        if not self:
            raise KeyError("dictionary is empty")
        return part_at(self, "items", delete_last(self) if last else delete_first(self))

    def move_to_end(self, key, last=True):
        entry = entry_of(self, key)
        if entry < 0:
            raise KeyError(key)
        onward = range(entry + 1, self.used) if last else range(entry - 1, self.oldest - 1, -1)
        if all(is_gone(self, other) for other in onward):
            return
        self.moves += 1
        moved = part_at(self, "items", entry)
        delete(self, entry)
        if last:
            put_pair(self, moved)
        else:
            rest = list(self.items())
            self.clear()
            fold_items(rest, put_pair(self, moved), put_pair)


def collections_OrderedDict(other=None, /, **keywords):  # noqa: N802 - it is named after the class
    table = new_table("OrderedDict")
    table.update(other, **keywords)
    return table


def collections_OrderedDict_fromkeys(keys, value=None):  # noqa: N802
    return collections_OrderedDict(dict.fromkeys(keys, value))


class View:
    def __len__(self):
        return len(self.table)

    def __contains__(self, item):
        if self.part == "values":
            return any(are_equal_items(value, item) for value in self)
        if self.part == "keys":
            return item in self.table
        return item[0] in self.table and are_equal_items(self.table.get(item[0]), item[1])

    def __sequence__(self):
        table = self.table
        if is_noted(table, "deletes") or self.part == "keys":
            return keys_in_order(table)
        values = first_items(table.stored_values, table.used)
        return values if self.part == "values" else zipped(keys_in_order(table), values)

    def __iter__(self):
        for entry in live_entries(self.table):
            yield part_at(self.table, self.part, entry)

    def __reversed__(self):
        for entry in range(self.table.used - 1, -1, -1):
            if entry < self.table.used and not is_gone(self.table, entry):
                yield part_at(self.table, self.part, entry)

    def __eq__(self, other):
        if self.part == "values" or class_name(other) not in ("View", "Set", "FrozenSet"):
            return False
        return len(self) == len(other) and all(item in other for item in self)

    def __and__(self, other):
        return set(self).intersection(other)

    def __or__(self, other):
        return set(self).union(other)

    def __sub__(self, other):
        return set(self).difference(other)


class Keywords:
    """Their names are constants. Any other method makes a dict of them: see parameters.cpp."""

    def __classes__(self):
        return ("builtins.dict",)

    def __len__(self):
        return len(self.names)

    def __contains__(self, key):
        return key in self.names

    def __getitem__(self, key):
        if key not in self.names:
            raise KeyError(key)
        return self.given[self.names.index(key)]

    def __sequence__(self):
        return self.names

    def __eq__(self, other):
        return dict(self) == other

    def get(self, key, default=None, /):
        return self[key] if key in self.names else default

    def keys(self):
        return self.names

    def values(self):
        return self.given

    def items(self):
        return zipped(self.names, self.given)


class FunctionTable(Keywords):
    """A dict of the caller's functions. They are compiled in, so it cannot be changed."""


def dict_of_keywords(keywords, spread, taken):
    table = dict(keywords)
    for key, value in () if spread is None else spread.items():
        if key in table:
            raise TypeError("a function got multiple values for a keyword argument")
        if key not in taken:
            table[key] = value
    return table


def keyword_from(spread, name, default):
    if default is not ...:
        return spread.get(name, default)
    if name not in spread:
        raise TypeError("a function is missing a required argument")
    return spread[name]


def check_keywords(spread, given, allowed):
    for key in spread:
        if key in given:
            raise TypeError("a function got multiple values for an argument")
        if allowed is not None and key not in allowed:
            raise TypeError("a function got an unexpected keyword argument")
