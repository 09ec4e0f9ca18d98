"""Lists on the heap, heaps, and sorting. types/shape.h describes their forms.

A run of items is no Python value: it has a length and subscripts, which are not checked.
"""

import numpy as np

from .creation import collect
from .intrinsics import (
    case_by_case,
    changing,
    class_name,
    count_of,
    first_items,
    index,
    is_complex,
    is_generator,
    is_stepped,
    is_unsigned,
    items_of,
    list_over,
    mapped,
    new_items,
    no_items,
    of_class,
    refuse,
    resizing,
    samples_of,
    whole_number,
    with_python_items,
)
from .iteration import are_equal_items, check_sought, fold_items, tuple_precedes
from .sorting import merge_sorted


def copy_items(items, start, iterable):
    for k, item in enumerate(iterable):
        items[start + k] = item


def more_than(count):
    """Room that is never touched takes no memory, so a long list is copied less often."""
    return 4 * count if 1024 <= count < 2**20 else 2 * count + 4


def grown(items, count, room):
    larger = new_items(room, items)
    for k in range(count):
        larger[k] = items[k]
    return larger


def gathered(iterable):
    def add(state, item):
        items, count = state
        if count == len(items):
            items = grown(items, count, more_than(count))
        items[count] = item
        return items, count + 1

    if is_generator(iterable) or is_stepped(iterable):
        items, count = fold_items(iterable, (no_items(), 0), add)
        # Even an empty list needs an address of its own, which is its identity.
        return list_over(first_items(items if count else new_items(0, items), count))
    items = new_items(count_of(iterable))
    copy_items(items, 0, iterable)
    return list_over(items)


def span_of(key, length):
    """The first position that a slice picks, how many it picks, and its step."""
    step = 1 if key.step is None else index(key.step)
    count = len(np.broadcast_to(0, length)[key])
    if key.start is None:
        return 0 if step > 0 else length - 1, count, step
    start = index(key.start) + (length if key.start < 0 else 0)
    return min(max(start, 0), length if step > 0 else length - 1), count, step


def move(items, to, start, count):
    for k in range(count):
        offset = count - 1 - k if to > start else k
        items[to + offset] = items[start + offset]


def replace_range(own, start, count, added):
    """Leaves room for so many items in place of others."""
    items, length = own.items, own.length
    if length - count + added > len(items):
        items = own.items = grown(items, length, 2 * length + added + 4)
    move(items, start + added, start + count, length - start - count)
    own.length = length - count + added


def first_place(items, wanted, start, stop):
    check_sought(mapped(range(start, stop), lambda k: items[k]), wanted)
    for k in range(start, stop):
        if items[k] == wanted:
            return k
    return -1


def place_of(sequence, wanted, start, stop):
    first, count, _ = span_of(slice(start, stop), len(sequence))
    place = first_place(sequence, wanted, first, first + count)
    if place < 0:
        raise ValueError("the value is not in the sequence")
    return place


class Tuple:
    def count(self, wanted, /):
        check_sought(self, wanted)
        return sum(int(item == wanted) for item in self)

    def index(self, wanted, start=0, stop=None, /):
        return place_of(self, wanted, start, stop)


class List(Tuple):
    def __classes__(self):
        return ("builtins.list",)

    def __len__(self):
        return len(items_of(self))

    def __contains__(self, wanted):
        items = items_of(self)
        return first_place(items, wanted, 0, len(items)) >= 0

    def __getitem__(self, key):
        old = items_of(self)
        start, count, step = span_of(key, len(old))
        items = new_items(count)
        for k in range(count):
            items[k] = old[start + k * step]
        return list_over(items)

    def __setitem__(self, key, iterable):
        given = items_of(gathered(iterable))
        start, count, step = span_of(key, len(self))
        if key.step is None:
            own = resizing(self)
            replace_range(own, start, count, len(given))
            return copy_items(own.items, start, given)
        if len(given) != count:
            raise ValueError(
                f"attempt to assign sequence of size {len(given)} to extended slice of size {count}"
            )
        items = items_of(changing(self))
        for k in range(count):
            items[start + k * step] = given[k]
        return None

    def __delitem__(self, key):
        own = resizing(self)
        if not isinstance(key, slice):
            own.pop(key)
            return
        start, count, step = span_of(key, own.length)
        first = min(start, start + (count - 1) * step)
        items, kept = own.items, first
        for k in range(first, own.length if count else first):
            if (k - first) % step != 0 or k - first >= count * abs(step):
                items[kept] = items[k]
                kept += 1
        own.length -= count

    def __add__(self, other):
        if not isinstance(other, list):
            return NotImplemented
        items = new_items(len(self) + len(other))
        copy_items(items, 0, self)
        copy_items(items, len(self), other)
        return list_over(items)

    def __radd__(self, other):
        return other.__add__(self) if isinstance(other, list) else NotImplemented

    def __iadd__(self, other):
        self.extend(other)
        return self

    def __mul__(self, times):
        times = max(int(np.int64(whole_number(times))), 0)
        if float(len(self)) * float(times) > 2.0**60:
            raise MemoryError
        items = new_items(len(self) * times)
        for k in range(times if self else 0):
            copy_items(items, k * len(self), self)
        return list_over(items)

    def __rmul__(self, times):
        return self.__mul__(times)

    def __imul__(self, times):
        self[:] = self.__mul__(times)
        return self

    def __eq__(self, other):
        if not isinstance(other, list):
            return NotImplemented
        return len(self) == len(other) and all(
            are_equal_items(a, b) for a, b in zip(self, other, strict=False)
        )

    def __lt__(self, other):
        return tuple_precedes(self, other, False) if isinstance(other, list) else NotImplemented

    def __le__(self, other):
        return tuple_precedes(self, other, True) if isinstance(other, list) else NotImplemented

    def __gt__(self, other):
        return tuple_precedes(other, self, False) if isinstance(other, list) else NotImplemented

    def __ge__(self, other):
        return tuple_precedes(other, self, True) if isinstance(other, list) else NotImplemented

    def append(self, item, /):
        own = resizing(self)
        items, count = own.items, own.length
        if count == len(items):
            items = own.items = grown(items, count, more_than(count))
        items[count] = item
        own.length = count + 1

    def extend(self, iterable, /):
        own = resizing(self)
        is_lazy = is_generator(iterable) or is_stepped(iterable)
        given = items_of(iterable) if class_name(iterable) == "List" else iterable
        if is_lazy:
            fold_items(given, None, lambda _, item: own.append(item))
        else:
            length = own.length
            replace_range(own, length, 0, count_of(given))
            copy_items(own.items, length, given)

    def insert(self, place, item, /):
        own = resizing(self)
        start = span_of(slice(place, None), own.length)[0]
        replace_range(own, start, 0, 1)
        own.items[start] = item

    def pop(self, place=None, /):
        own = resizing(self)
        last = own.length - 1
        if last < 0:
            raise IndexError("pop from empty list")
        at = last if place is None else index(place) + (last + 1 if place < 0 else 0)
        if not 0 <= at <= last:
            raise IndexError("pop index out of range")
        item = own.items[at]
        if place is not None:
            move(own.items, at, at + 1, last - at)
        own.length = last
        return item

    def remove(self, wanted, /):
        place = first_place(items_of(self), wanted, 0, len(self))
        if place < 0:
            raise ValueError("list.remove(x): x not in list")
        self.pop(place)

    def clear(self, /):
        resizing(self).length = 0

    def copy(self, /):
        return list(self)

    def reverse(self, /):
        items = items_of(changing(self))
        for k in range(len(items) // 2):
            items[k], items[len(items) - 1 - k] = items[len(items) - 1 - k], items[k]

    def sort(self, /, *, key=None, reverse=False):
        items = items_of(changing(self))
        copy_items(items, 0, in_order(items, key, reverse))


def in_order(items, key, reverse):
    keys = items if key is None else items_of(gathered(map(key, items)))
    order = merge_sorted(
        np.arange(len(items)), lambda i, j: keys[j] < keys[i] if reverse else keys[i] < keys[j]
    )
    ordered = new_items(len(items))
    for k in range(len(items)):
        ordered[k] = items[order[k]]
    return ordered


def builtins_sorted(iterable, /, *, key=None, reverse=False):
    return list_over(in_order(items_of(gathered(iterable)), key, reverse))


def around_a_star(iterable, before, after):
    items = gathered(iterable)
    end = len(items) - after
    if end < before:
        raise ValueError("not enough values to unpack")
    rest = items[before:end]
    return *(items[k] for k in range(before)), rest, *(items[end + k] for k in range(after))


def is_real(sample):
    return isinstance(sample, (int, float, np.generic)) and not is_complex(sample)


def as_column(items, sample):
    array = np.empty(len(items), np.uint64 if is_unsigned(sample) else np.result_type(sample))
    copy_items(array, 0, items)
    return array


def list_as_array(given):
    items = given if isinstance(given, list) else gathered(given)
    samples = samples_of(items)
    if len(samples) != 1 or not is_real(samples[0]):
        return collect(items, None)[0]
    return as_column(items, samples[0]) if items else np.empty(0)


def list_as_index(items):
    """An empty list is an index, though its array is of floats."""
    samples = samples_of(items) if isinstance(items, list) else ()
    if len(samples) == 1 and isinstance(samples[0], (int, np.integer, np.bool)):
        return as_column(items, samples[0])
    return list_as_array(items) if items else np.empty(0, int)


def has_type_of(item, sample):
    if isinstance(item, np.generic) != isinstance(sample, np.generic):
        return False
    return np.result_type(item) == np.result_type(sample)


def mixed_columns(items, samples):
    """A list of columns: the number of each item's type, and then the items of each type."""

    def number_of(item):
        return sum(tuple(k * has_type_of(item, samples[k]) for k in range(len(samples))))

    def column_of(sample):
        own = gathered(
            case_by_case(lambda x: x if has_type_of(x, sample) else sample, x) for x in items
        )
        return with_python_items(as_column(own, sample), not isinstance(sample, np.generic))

    numbers = gathered(case_by_case(number_of, item) for item in items)
    return [as_column(numbers, 0), *tuple(column_of(sample) for sample in samples)]


def list_as_columns(items, keeps_types):
    """For a caller that has no objects: an array, or for tuples a tuple of arrays."""
    samples = samples_of(items)
    if len(samples) == 1 and isinstance(samples[0], tuple):
        columns = tuple(
            list_as_columns(gathered(item[k] for item in items), keeps_types)
            for k in range(len(samples[0]))
        )
        return of_class(samples[0], columns)
    if len(samples) == 1 and is_real(samples[0]):
        column = as_column(items, samples[0])
        return with_python_items(column, not isinstance(samples[0], np.generic))
    if False in tuple(is_real(sample) for sample in samples):
        refuse("on this target a list that is returned holds numbers, or tuples of one class", "")
    if keeps_types and samples:
        return mixed_columns(items, samples)
    return list_as_array(items)


def ndarray_tolist(a):
    if a.ndim == 0:
        return a.item()
    return gathered(map(ndarray_tolist, a))


def rise(heap, place, top):
    item = heap[place]
    while place > top and item < (parent := heap[(place - 1) >> 1]):
        heap[place] = parent
        place = (place - 1) >> 1
    heap[place] = item


def sink(heap, top):
    """Down to a leaf and back up, which leaves equal items where `heapq` leaves them."""
    item, place = heap[top], top
    while (child := 2 * place + 1) < len(heap):
        if child + 1 < len(heap):
            child += not heap[child] < heap[child + 1]
        heap[place] = heap[child]
        place = child
    heap[place] = item
    rise(heap, place, top)


def heapq_heappush(heap, item, /):
    own = resizing(heap)
    own.append(item)
    rise(own.items, own.length - 1, 0)


def heapq_heapreplace(heap, item, /):
    items = items_of(changing(heap))
    if len(items) == 0:
        raise IndexError("index out of range")
    least, items[0] = items[0], item
    sink(items, 0)
    return least


def heapq_heappop(heap, /):
    own = resizing(heap)
    if not own:
        raise IndexError("index out of range")
    last = own.pop()
    return heapq_heapreplace(own, last) if own else last


def heapq_heappushpop(heap, item, /):
    return heapq_heapreplace(heap, item) if heap and heap[0] < item else item


def heapq_heapify(heap, /):
    items = items_of(changing(heap))
    for top in reversed(range(len(items) // 2)):
        sink(items, top)


def heapq_nsmallest(n, iterable, key=None):
    return sorted(iterable, key=key)[: max(n, 0)]


def heapq_nlargest(n, iterable, key=None):
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]
