"""Lists that change, or whose length is known only at run time.

Such a list is its length and its columns: an array with room for its numbers, or for a list of
tuples a tuple of columns. They are `()` until the first item shows their type. Each `list_NAME`
gives the list as it has become, and then its own result: see lowering/lists.cpp.

Numbers of several types have `[kinds, *slots]` for a column, with a slot for each of DTYPES. It is
None, or an array and whether its items are "numpy", "python" or "both". An item's kind is twice
the number of its slot, plus 1 if it is Python's.
"""

import numpy as np

from .intrinsics import (
    allocate,
    case_by_case,
    cast,
    columns_of,
    growing,
    has_python_items,
    have_one_class,
    index,
    is_complex,
    is_unsigned,
    of_class,
    refuse,
    with_python_items,
)
from .iteration import fold_items
from .shapes import packed_view, zip_tuples
from .sorting import merge_sorted

DTYPES = (
    np.bool,
    np.int8,
    np.int16,
    np.int32,
    np.int64,
    np.uint8,
    np.uint16,
    np.uint32,
    np.uint64,
    np.float32,
    np.float64,
)


def packed(column):
    """A column is always contiguous, which a loop that carries it forgets."""
    return with_python_items(packed_view(column, column.shape), has_python_items(column))


def each_column(function, columns):
    def apply_to_slot(slot):
        return None if slot is None else (apply(slot[0]), slot[1])

    def apply(one):
        if isinstance(one, tuple):
            return of_class(one, (each_column(function, part) for part in one))
        if isinstance(one, list):
            return [apply(one[0]), *(apply_to_slot(slot) for slot in tuple(one[1:]))]
        result = function(packed(one))
        return None if result is None else with_python_items(result, has_python_items(one))

    return case_by_case(apply, columns)


def mixed_item(column, k):
    kind, item = packed(column[0])[k], None
    for place, slot in enumerate(tuple(column[1:])):
        if slot is not None and (item is None or kind >> 1 == place):
            number = packed(slot[0])[k]
            is_python = slot[1] == "python" or (slot[1] == "both" and kind & 1 != 0)
            item = number.item() if is_python else number
    if item is None:
        raise IndexError("list index out of range")
    return item


def item_at(columns, k):
    def read(one):
        if isinstance(one, list):
            return mixed_item(one, k)
        if not isinstance(one, tuple):
            return packed(one)[k]
        if not one:
            raise IndexError("list index out of range")
        return of_class(one, (item_at(part, k) for part in one))

    return case_by_case(read, columns)


def dtype_for(number):
    return np.uint64 if is_unsigned(number) else np.result_type(number)


def sort_of(is_python):
    return "python" if is_python else "numpy"


def with_item(columns, count, at, item):
    """The columns with the item at a place, or with None after the last."""

    def put(column, value):
        is_new = isinstance(column, tuple) and not column
        if isinstance(value, tuple) and value:
            parts = ((),) * len(value) if is_new else column
            if not isinstance(parts, tuple) or len(parts) != len(value):
                refuse("the items of a list must all have one form", "use several lists")
            if not is_new and not have_one_class(column, value):
                refuse("the tuples in a list must all be of one class", "convert them with tuple()")
            pairs = zip_tuples(parts, value)
            return of_class(value, (with_item(a, count, at, b) for a, b in pairs))
        if not isinstance(value, (int, float, np.generic)) or is_complex(value):
            refuse(
                "a list that changes or has a varying length holds real numbers, or tuples of them",
                "make an array with np.empty, and fill it in a `for` loop",
            )
        if isinstance(column, tuple) and column:
            refuse("the items of a list must all have one form", "use several lists")
        if is_new:
            column = with_python_items(
                allocate((8,), dtype_for(value), False), not isinstance(value, np.generic)
            )
        return with_number(column, count, at, value)

    return case_by_case(put, columns, item)


def with_room(column, count):
    def longer(old):
        new = allocate((2 * count + 8,), old.dtype, False)
        for k in range(count):
            new[k] = old[k]
        return new

    is_full = count == len(column[0] if isinstance(column, list) else column)
    return each_column(longer, column) if is_full else column


def place_of_dtype(dtype, first=0):
    return first if DTYPES[first] == dtype else place_of_dtype(dtype, first + 1)


def with_slot(column, place, slot):
    return [*column[: place + 1], slot, *column[place + 2 :]]


def as_mixed(column):
    place, is_python = place_of_dtype(column.dtype), has_python_items(column)
    kinds = np.full(len(column), 2 * place + is_python, np.uint8)
    slot = with_python_items(column, False), sort_of(is_python)
    return with_slot([kinds] + [None] * len(DTYPES), place, slot)


def with_number(column, count, at, number):
    dtype, is_python = dtype_for(number), not isinstance(number, np.generic)
    if at is None:
        column, at = with_room(column, count), count
    if not isinstance(column, list):
        if column.dtype == dtype and has_python_items(column) == is_python:
            packed(column)[at] = number
            return column
        column = as_mixed(column)
    place, sort = place_of_dtype(dtype), sort_of(is_python)
    slot = column[place + 1]
    array, old_sort = (np.zeros(len(column[0]), dtype), sort) if slot is None else slot
    packed(array)[at], packed(column[0])[at] = number, 2 * place + is_python
    return with_slot(column, place, (array, sort if old_sort == sort else "both"))


def appended(items, item):
    return growing(with_item(columns_of(items), len(items), None, item), len(items) + 1)


def gathered(iterable):
    return fold_items(iterable, growing((), 0), appended)


def as_growing(items):
    return gathered(items) if columns_of(items) is None else items


def used_columns(items):
    def cut(columns):
        is_untyped = isinstance(columns, tuple) and not columns
        return np.empty(0) if is_untyped else each_column(lambda c: c[: len(items)], columns)

    return case_by_case(cut, columns_of(items))


def some_dtype(column, first=1):
    slot = column[first]
    if slot is None:
        return some_dtype(column, first + 1) if first < len(DTYPES) else np.float64
    return slot[0].dtype


def in_one_array(columns):
    """Each mixed column as an array of the dtype that NumPy finds for the items in it."""

    def filled(column, dtype):
        array = np.empty(len(column[0]), dtype)
        for k in range(len(array)):
            array[k] = cast(mixed_item(column, k), dtype)
        return array

    def join(one):
        if isinstance(one, tuple):
            return of_class(one, (in_one_array(part) for part in one))
        if not isinstance(one, list):
            return one
        dtype = None
        for place, slot in enumerate(tuple(one[1:])):
            if slot is not None and np.any(one[0] >> 1 == place):
                dtype = slot[0].dtype if dtype is None else np.result_type(dtype, slot[0].dtype)
        return case_by_case(filled, one, some_dtype(one) if dtype is None else dtype)

    return case_by_case(join, columns)


def list_as_array(items):
    def stacked(columns):
        if not isinstance(columns, tuple):
            return columns.copy()
        return np.stack(tuple(case_by_case(stacked, part) for part in columns), 1)

    return case_by_case(stacked, in_one_array(used_columns(items))) if items else np.empty(0)


def ndarray_tolist(a):
    if a.ndim > 1:
        refuse("in a kernel, `tolist` takes an array of one axis", "use the array itself")
    if a.ndim == 0:
        return a.item()
    wide = a.dtype if a.dtype == np.uint64 else np.result_type(a.dtype.type(0).item())
    return growing(with_python_items(a.astype(wide), True), len(a))


def list_slice(items, key):
    count = len(np.broadcast_to(0, len(items))[key])
    return growing(each_column(lambda c: c[: len(items)][key].copy(), columns_of(items)), count)


def repeated(items, times):
    def repeat(column):
        if len(items) == 1:
            return np.full(times, column[0], column.dtype)
        return np.tile(column[: len(items)], times)

    return growing(each_column(repeat, columns_of(items)), len(items) * times)


def list_operator(symbol, left, right):
    are_lists = isinstance(left, list) and isinstance(right, list)
    if symbol == "+" and are_lists:
        return fold_items(right, as_growing(left)[:], appended)
    if symbol in ("==", "!=") and are_lists:
        same = len(left) == len(right) and all(a == b for a, b in zip(left, right, strict=False))
        return same == (symbol == "==")
    if symbol != "*" or are_lists:
        refuse("this operator does not apply to a list in a kernel", "convert it with np.array")
    items, times = (left, right) if isinstance(left, list) else (right, left)
    return repeated(as_growing(items), max(index(times), 0))


def place_in_list(items, given):
    if not -len(items) <= index(given) < len(items):
        raise IndexError(f"index {index(given)} is out of range for length {len(items)}")
    return index(given) + len(items) if given < 0 else index(given)


def swap(items, i, j):
    def exchange(column):
        column[i], column[j] = column[j], column[i]

    each_column(exchange, columns_of(items))


def list_set(items, key, item):
    if isinstance(key, slice):
        refuse("a slice of a list cannot be assigned in a kernel", "use an array")
    at = place_in_list(items, key)
    return growing(with_item(columns_of(items), len(items), at, item), len(items)), None


def list_append(items, item, /):
    return appended(items, item), None


def list_extend(items, iterable, /):
    return fold_items(iterable, items, appended), None


def list_clear(items, /):
    return growing(columns_of(items), 0), None


def list_pop(items, place=-1, /):
    last = len(items) - 1
    for k in range(place_in_list(items, place), last):
        swap(items, k, k + 1)
    return growing(columns_of(items), last), items[last]


def list_reverse(items, /):
    return items[::-1], None


def list_sort(items, /, *, key=None, reverse=False):
    keys = items if key is None else gathered(key(item) for item in items)
    order = merge_sorted(
        np.arange(len(items)), lambda i, j: keys[j] < keys[i] if reverse else keys[i] < keys[j]
    )
    return growing(each_column(lambda c: c[order], columns_of(items)), len(items)), None


def builtins_sorted(iterable, /, *, key=None, reverse=False):
    return list_sort(gathered(iterable), key=key, reverse=reverse)[0]


def rise(heap, place, top):
    while place > top and heap[place] < heap[(place - 1) >> 1]:
        swap(heap, place, (place - 1) >> 1)
        place = (place - 1) >> 1


def sink(heap, top):
    """Down to a leaf and back up, which leaves equal items where `heapq` leaves them."""
    place = top
    while (child := 2 * place + 1) < len(heap):
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        swap(heap, place, child)
        place = child
    rise(heap, place, top)


def list_heappush(heap, item, /):
    heap = appended(heap, item)
    rise(heap, len(heap) - 1, 0)
    return heap, None


def list_heappop(heap, /):
    swap(heap, 0, place_in_list(heap, -1))
    heap, least = list_pop(heap)
    sink(heap, 0)
    return heap, least


def list_heapify(heap, /):
    for top in reversed(range(len(heap) // 2)):
        sink(heap, top)
    return heap, None


def heapq_heappush(*_):
    refuse("a heap must be a list in a local variable", "call the function by its own name")


def heapq_heappop(_):
    heapq_heappush()


def heapq_heapify(_):
    heapq_heappush()
