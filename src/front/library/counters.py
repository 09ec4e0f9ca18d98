"""collections.Counter."""

from .dicts import Dict, is_mapping
from .intrinsics import class_name
from .iteration import fold_items
from .tables import new_table


def is_counter(value):
    return class_name(value) == "Counter"


def add_counts(counter, other, sign):
    def count_one(_, key):
        counter[key] = counter.get(key, 0) + sign

    if is_mapping(other):
        for key, count in other.items():
            counter[key] = counter.get(key, 0) + count if sign > 0 else counter.get(key, 0) - count
    elif other is not None:
        fold_items(other, None, count_one)


def combined(left, right, operate):
    """Only positive counts stay."""
    if not is_counter(right):
        return NotImplemented
    result = new_table("Counter")
    for key, own in left.items():
        if (count := operate(own, right[key])) > 0:
            result[key] = count
    for key, other in right.items():
        if key not in left and (count := operate(0, other)) > 0:
            result[key] = count
    return result


def without_spent(counter):
    for key in list(counter):
        if not counter[key] > 0:
            del counter[key]
    return counter


def holds_for_counts(left, right, test):
    return all(test(left[k], right[k]) for k in left) and all(
        test(left[k], right[k]) for k in right
    )


class Counter(Dict):
    def __classes__(self):
        return "collections.Counter", "builtins.dict"

    def __missing__(self, _):
        return 0

    def __delitem__(self, key):
        self.pop(key, None)

    def __eq__(self, other):
        if not is_counter(other):
            return dict(self) == other
        return holds_for_counts(self, other, lambda a, b: a == b)

    def __le__(self, other):
        if not is_counter(other):
            return NotImplemented
        return holds_for_counts(self, other, lambda a, b: a <= b)

    def __lt__(self, other):
        return self <= other and self != other if is_counter(other) else NotImplemented

    def __add__(self, other):
        return combined(self, other, lambda a, b: a + b)

    def __sub__(self, other):
        return combined(self, other, lambda a, b: a - b)

    def __or__(self, other):
        return combined(self, other, max) if is_counter(other) else dict(self) | other

    def __and__(self, other):
        return combined(self, other, lambda a, b: a if a < b else b)

    def __pos__(self):
        return combined(self, self, lambda a, _: a)

    def __neg__(self):
        return combined(self, self, lambda a, _: 0 - a)

    def __iadd__(self, other):
        add_counts(self, dict(other.items()), 1)
        return without_spent(self)

    def __isub__(self, other):
        add_counts(self, dict(other.items()), -1)
        return without_spent(self)

    def __ior__(self, other):
        for key, count in other.items():
            if count > self[key]:
                self[key] = count
        return without_spent(self)

    def __iand__(self, other):
        for key, count in self.items():
            if other[key] < count:
                self[key] = other[key]
        return without_spent(self)

    def update(self, other=None, /, **keywords):
        add_counts(self, other, 1)
        add_counts(self, keywords, 1)

    def subtract(self, other=None, /, **keywords):
        add_counts(self, other, -1)
        add_counts(self, keywords, -1)

    def elements(self):
        for key, count in self.items():
            for _ in range(count):
                yield key

    def most_common(self, n=None):
        ranked = sorted(self.items(), key=lambda pair: pair[1], reverse=True)
        return ranked if n is None else ranked[: max(n, 0)]

    def total(self):
        return sum(self.values())


def collections_Counter(other=None, /, **keywords):  # noqa: N802 - it is named after the class
    counter = new_table("Counter")
    counter.update(other, **keywords)
    return counter
