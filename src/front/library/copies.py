"""copy.copy and deepcopy, and the functions of `dataclasses` that copy."""

import numpy as np

from .intrinsics import (
    address,
    call_sharing,
    case_by_case,
    changing,
    class_name,
    identity,
    is_complex,
    is_plain_instance,
    list_over,
    new_items,
    of_class,
    refuse,
    special,
    with_mapped_fields,
)
from .lists import gathered
from .long_tuples import long_tuple
from .operators import except_for, keywords_of

DICTS = "Dict", "DefaultDict", "OrderedDict", "Counter"


def never_changes(x):
    if class_name(x) == "Structured":  # a record is NumPy's scalar, and yet a view
        return False
    return x is None or isinstance(x, (int, float, complex, str, np.generic, range))


def refuse_copy():
    refuse("a kernel cannot copy an object of this type", "make a new one from its parts")


def is_copied_by_fields(x, own_method):
    hooks = own_method, "__reduce__", "__reduce_ex__", "__getstate__", "__setstate__"
    return is_plain_instance(x) and True not in tuple(special(x, h) is not None for h in hooks)


def shallow(x):
    if never_changes(x) or isinstance(x, (tuple, frozenset)):
        return x
    if isinstance(x, np.ndarray):
        return x.copy("K")
    if is_copied_by_fields(x, "__copy__"):
        return with_mapped_fields(x, lambda value: value)
    if special(x, "__copy__") is not None:
        return x.__copy__()
    return x.copy() if class_name(x) in (*DICTS, "List", "Set", "Deque") else refuse_copy()


def copy_copy(x):
    return case_by_case(shallow, x)


def meet(place, seen):
    if place in seen:
        raise ValueError("a kernel cannot deep-copy something that holds one object twice")
    seen.add(place)


def deep_or_same(x, seen):
    """Shared code may call itself, as it must for a linked list."""
    return x if never_changes(x) else call_sharing(deep, x, seen)


def deep(x, seen):
    def of_item(item):
        return case_by_case(lambda one: deep_or_same(one, seen), item)

    if class_name(x) == "LongTuple":
        return long_tuple(of_item(item) for item in x)
    if isinstance(x, tuple):
        return of_class(x, tuple(of_item(item) for item in x))
    if isinstance(x, np.ndarray):
        meet(np.uint64(address(x.real if is_complex(x) else x)), seen)
        return x.copy("K")
    if is_copied_by_fields(x, "__deepcopy__"):
        meet(identity(x), seen)
        return with_mapped_fields(x, of_item)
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
    return case_by_case(lambda one: deep_or_same(one, seen), x)


def dataclasses_replace(obj, /, **changes):
    fields = tuple((name, getattr(obj, name)) for name in obj.__lanefold_fields__)
    return type(obj)(**keywords_of(except_for(fields, changes.keys())), **changes)


def taken_apart(x, keeps_names):
    def of_item(item):
        return case_by_case(lambda one: taken_apart(one, keeps_names), item)

    if is_plain_instance(x) and hasattr(x, "__lanefold_fields__"):
        pairs = tuple((name, of_item(getattr(x, name))) for name in x.__lanefold_fields__)
        return dict(pairs) if keeps_names else tuple(value for _, value in pairs)
    if class_name(x) == "LongTuple":
        return long_tuple(of_item(item) for item in x)
    if isinstance(x, tuple):
        return of_class(x, tuple(of_item(item) for item in x))
    if class_name(x) == "List":
        return gathered(of_item(item) for item in x)
    if class_name(x) == "Dict":
        return dict((of_item(key), of_item(value)) for key, value in x.items())
    return refuse_copy() if isinstance(x, dict) else copy_deepcopy(x)


def dataclass_apart(obj, keeps_names):
    if not (is_plain_instance(obj) and hasattr(obj, "__lanefold_fields__")):
        refuse("this takes an instance of a dataclass", "", "TypeError")
    return taken_apart(obj, keeps_names)


def dataclasses_asdict(obj):
    return case_by_case(lambda one: dataclass_apart(one, True), obj)


def dataclasses_astuple(obj):
    return case_by_case(lambda one: dataclass_apart(one, False), obj)
