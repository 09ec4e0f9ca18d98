"""The hash table behind dicts and sets.

Entries lie in the order in which they came: `used` of them, in `stored_keys`, in a dict also in
`stored_values`, and `gone` tells which have been deleted. `slots` has the number of each, plus 1,
at or after the place that its hash gives; `filled` of those are taken. A table from outside comes
with no slots. An OrderedDict counts its `moves`, and has no entry before `oldest`.
"""

import numpy as np

from .intrinsics import (
    call_sharing,
    case_by_case,
    cast,
    class_name,
    codes_of,
    first_items,
    halves_of,
    identity,
    is_constant,
    is_noted,
    is_plain_int,
    new_items,
    new_object,
    no_items,
    note,
    reinterpreted,
    special,
)
from .iteration import check_not_both_nan


def mixed(code, more):
    return code * 0xD1342543DE82EF95 + (more ^ (more >> 32))


def bits_of(key):
    """Keys that are equal have the same bits, whatever their types."""
    if isinstance(key, int):
        return cast(halves_of(key)[0], np.uint64)
    if isinstance(key, (np.integer, np.bool)):
        return cast(key, np.uint64)
    if isinstance(key, (float, np.floating)):
        real = cast(key, np.float64)
        whole = cast(real if abs(real) < 2.0**63 else 0.0, np.int64)
        large = cast(real if 2.0**63 <= real < 2.0**64 else 0.0, np.uint64)
        if cast(whole, np.float64) == real:
            return cast(whole, np.uint64)
        return large if large != 0 else reinterpreted(real, np.uint64)
    if isinstance(key, (complex, np.complex64)):
        return bits_of(key.real) + 1000003 * bits_of(key.imag)
    code = np.uint64(1)
    if class_name(key) == "LongTuple":
        for item in key:
            code = mixed(code, case_by_case(bits_of, item))
        return code
    if isinstance(key, tuple):
        return mixed(bits_of(key[:-1]), case_by_case(bits_of, key[-1])) if len(key) else code
    if isinstance(key, str):
        for letter in codes_of(key):
            code = (code ^ letter) * 0x100000001B3
        return code
    if special(key, "__hash__") is not None:
        return case_by_case(bits_of, special(key, "__hash__")())
    if isinstance(key, np.ndarray) or special(key, "__eq__") is not None:
        raise TypeError("unhashable type")
    return identity(key)


def hash_for_a_method(key):
    return int(cast(bits_of(key), np.int64))


def top_bits_of(key):
    bits = bits_of(key)
    return (bits if isinstance(key, tuple) else bits ^ (bits >> 32)) * 0x9E3779B97F4A7C15 >> 33


def hash_of(key):
    """Of 31 bits. Keys that are evenly spaced stay so in the top ones, and seldom collide."""
    return case_by_case(top_bits_of, key)


def first_slot(slots, code):
    return int(cast(code * cast(len(slots), np.uint64) >> 31, np.int64))


def is_same(a, b):
    if "LongTuple" in (class_name(a), class_name(b)):
        return bool(a == b)
    if isinstance(a, tuple) or isinstance(b, tuple):
        if not (isinstance(a, tuple) and isinstance(b, tuple)) or len(a) != len(b):
            return False
        return len(a) == 0 or (case_by_case(is_same, a[0], b[0]) and is_same(a[1:], b[1:]))
    check_not_both_nan(a, b)
    is_narrow = any(isinstance(a, real) != isinstance(b, real) for real in (np.float16, np.float32))
    if is_narrow and isinstance(a, (int, float, np.generic)):
        return bits_of(a) == bits_of(b) and bool(a == b)
    return bool(a == b)


def has_values(table):
    return class_name(table) not in ("Set", "FrozenSet")


def is_ordered(table):
    return class_name(table) == "OrderedDict"


def make_empty(table):
    table.stored_keys = no_items()
    if has_values(table):
        table.stored_values = no_items()
    table.gone, table.slots = new_items(0, False), new_items(1, np.int32(0))
    table.used = table.filled = table.length = 0
    if is_ordered(table):
        table.oldest = 0
    return table


def new_table(name):
    table = new_object(name)
    if is_ordered(table):
        table.moves = 0
    return make_empty(table)


def is_gone(table, entry):
    return is_noted(table, "deletes") and table.gone[entry]


def free_slot(slots, code):
    at = first_slot(slots, code)
    while slots[at] != 0:
        at = (at + 1) & (len(slots) - 1)
    return at


def make_slots(table):
    keys, count = table.stored_keys, 1
    if len(keys) >= 2**31:
        raise MemoryError("a dict or set has fewer than 2**31 keys")
    while count < 2 * len(keys):
        count *= 2
    slots = table.slots = new_items(count, np.int32(0))
    for entry in range(table.used):
        slots[free_slot(slots, hash_of(keys[entry]))] = cast(entry + 1, np.int32)


def make_room(table):
    def compacted(old):
        new, count = new_items(room, old), 0
        for entry in range(table.used):
            if not is_gone(table, entry):
                new[count] = old[entry]
                count += 1
        return new

    room = 8
    while room < 2 * table.length:
        room *= 2
    table.stored_keys = compacted(table.stored_keys)
    if has_values(table):
        table.stored_values = compacted(table.stored_values)
    if is_noted(table, "deletes"):
        table.gone = new_items(room, False)
    table.used = table.filled = table.length
    if is_ordered(table):
        table.oldest = 0
    make_slots(table)


def search(table, key, code):
    """The entry of the key, or -1; and its slot, or the one that it would have."""
    if is_noted(table, "caller's") and len(table.slots) == 0:
        make_slots(table)
    slots, keys = table.slots, table.stored_keys
    at = first_slot(slots, code)
    while (entry := int(slots[at]) - 1) >= 0:
        if not is_gone(table, entry) and case_by_case(is_same, keys[entry], key):
            break
        at = (at + 1) & (len(slots) - 1)
    return entry, at


def find(table, key):
    return search(table, key, hash_of(key))[0]


def entry_of(table, key):
    return call_sharing(find, table, key) if is_plain_key(key) else find(table, key)


def entry_for(table, key):
    """Also whether it is new, and so has no value yet."""
    return call_sharing(find_or_add, table, key) if is_plain_key(key) else find_or_add(table, key)


def is_plain_key(key):
    """Shared code has one line for its errors, so it takes only keys that seldom cause any."""
    if class_name(key) == "Tuple":
        return False not in tuple(is_plain_key(part) for part in key)
    is_plain = case_by_case(lambda one: is_plain_int(one) or isinstance(one, str), key)
    return is_constant(is_plain) and is_plain


def find_or_add(table, key):
    note(table, "changes")
    code = hash_of(key)
    entry, at = search(table, key, code)
    is_new = entry < 0
    if is_new:
        if table.filled == len(table.stored_keys):
            make_room(table)
            at = free_slot(table.slots, code)
        entry = table.used
        table.stored_keys[entry] = key
        if is_noted(table, "deletes"):
            table.gone[entry] = False
        table.slots[at] = cast(entry + 1, np.int32)
        table.used, table.filled, table.length = entry + 1, table.filled + 1, table.length + 1
    return entry, is_new


def delete(table, entry):
    note(table, "changes")
    note(table, "deletes")
    table.gone[entry] = True
    table.length -= 1


def delete_last(table):
    """Gives its entry. The slots that lead there stay taken, and find whichever key comes next."""
    note(table, "changes")
    note(table, "deletes")
    while table.gone[table.used - 1]:
        table.used -= 1
    last = table.used - 1
    table.gone[last] = True
    table.length -= 1
    return last


def delete_first(table):
    """Of an OrderedDict. Gives its entry."""
    note(table, "deletes")
    while table.gone[table.oldest]:
        table.oldest += 1
    delete(table, table.oldest)
    table.oldest += 1
    return table.oldest - 1


def keys_in_order(table):
    return None if is_noted(table, "deletes") else first_items(table.stored_keys, table.used)


def live_entries(table):
    length, entry = table.length, table.oldest if is_ordered(table) else 0
    moves = table.moves if is_ordered(table) else 0
    while True:
        if is_ordered(table) and table.moves != moves:
            raise RuntimeError("OrderedDict mutated during iteration")
        if table.length != length:
            if has_values(table):
                raise RuntimeError("dictionary changed size during iteration")
            raise RuntimeError("Set changed size during iteration")
        if entry >= table.used:
            return
        if not is_gone(table, entry):
            yield entry
        entry += 1
