"""copy.copy, copy.deepcopy and dataclasses.replace."""

import numpy as np

from .intrinsics import (
    address,
    case_by_case,
    changing,
    class_name,
    identity,
    is_complex,
    list_over,
    new_items,
    of_class,
    refuse,
    special,
)
from .long_tuples import long_tuple
from .operators import except_for, keywords_of

DICTS = "Dict", "DefaultDict", "OrderedDict", "Counter"


def never_changes(x):
    return x is None or isinstance(x, (int, float, complex, str, np.generic, range))


def refuse_copy():
    refuse(
        "a kernel copies only numbers, strings, arrays and containers in this way",
        "give its class a method that makes a new one",
    )


def shallow(x):
    if never_changes(x) or isinstance(x, (tuple, frozenset)):
        return x
    if isinstance(x, np.ndarray):
        return x.copy("K")
    if special(x, "__copy__") is not None:
        return x.__copy__()
    return x.copy() if class_name(x) in (*DICTS, "List", "Set", "Deque") else refuse_copy()


def copy_copy(x):
    return case_by_case(shallow, x)


def meet(place, seen):
    if place in seen:
        raise ValueError("a kernel cannot deep-copy a container that holds one object twice")
    seen.add(place)


def deep(x, seen):
    def of_item(item):
        return case_by_case(lambda one: deep(one, seen), item)

    if never_changes(x):
        return x
    if class_name(x) == "LongTuple":
        return long_tuple(of_item(item) for item in x)
    if isinstance(x, tuple):
        return of_class(x, tuple(of_item(item) for item in x))
    if isinstance(x, np.ndarray):
        meet(np.uint64(address(x.real if is_complex(x) else x)), seen)
        return x.copy("K")
    if class_name(x) == "List":
        meet(identity(changing(x)), seen)
        items = list_over(new_items(0))
        for item in x:
            items.append(of_item(item))
        return items
    if class_name(x) not in (*DICTS, "Set", "FrozenSet", "Deque"):
        return refuse_copy()
    if class_name(x) != "FrozenSet":
        meet(identity(x), seen)
    if class_name(x) in ("Set", "FrozenSet"):
        keys = (of_item(key) for key in x)
        return set(keys) if class_name(x) == "Set" else frozenset(keys)
    result = x.copy()
    result.clear()
    for item in x:
        if class_name(x) == "Deque":
            result.append(of_item(item))
        else:
            result[of_item(item)] = of_item(x[item])
    return result


def copy_deepcopy(x):
    seen = set()
    return case_by_case(lambda one: deep(one, seen), x)


def dataclasses_replace(obj, /, **changes):
    fields = tuple((name, getattr(obj, name)) for name in obj.__lanefold_fields__)
    return type(obj)(**keywords_of(except_for(fields, changes.keys())), **changes)
