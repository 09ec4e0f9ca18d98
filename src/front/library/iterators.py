"""Iterators that keep their place. Each is a generator: see syntax/resumable.h."""

from .intrinsics import (
    advance,
    backwards,
    class_name,
    count_of,
    current,
    index,
    is_constant,
    is_frozen,
    is_generator,
    is_stepped,
    item_at,
    list_over,
    mapped,
    new_items,
    special,
    started,
)
from .long_tuples import choices_of


def is_iterator(value):
    return class_name(value) == "Generator"


def stepping(sequence):
    """It asks for the length each time, since a list may grow."""
    k = 0
    while k < count_of(sequence):
        yield item_at(sequence, k)
        k += 1


def calling_next(iterator):
    while True:
        try:
            item = iterator.__next__()
        except StopIteration:
            return
        yield item


def calling_until(function, sentinel):
    while (item := function()) != sentinel:
        yield item


def builtins_iter(iterable, sentinel=..., /):
    if sentinel is not ...:
        return calling_until(iterable, sentinel)
    if is_generator(iterable):
        return started(iterable)
    if is_iterator(iterable):
        return iterable
    if special(iterable, "__iter__") is None:
        return stepping(iterable)
    iterator = special(iterable, "__iter__")()
    return iterator if is_iterator(iterator) else calling_next(iterator)


def builtins_next(iterator, default=..., /):
    if special(iterator, "__next__") is not None and default is ...:
        return iterator.__next__()
    if class_name(iterator) in ("Tuple", "List", "Dict", "Set", "Text", "View", "Deque"):
        raise TypeError("the object is not an iterator")
    own = iter(iterator) if special(iterator, "__next__") is None else calling_next(iterator)
    if advance(own):
        return current(own)
    if default is ...:
        raise StopIteration
    return default


def next_in_a_tuple(generator):
    return (current(generator),) if advance(generator) else None


# A `for` inside a generator keeps these two in its variables.


def source_of(iterable):
    has_own_checks = special(iterable, "__iter__") is not None
    return iter(iterable) if has_own_checks or is_stepped(iterable) else iterable


def source_goes_on(source, place):
    return advance(source) if is_iterator(source) else place < count_of(source)


def item_of_source(source, place):
    return current(source) if is_iterator(source) else item_at(source, place)


def place_after(place):
    return place + 1


def enumerating(iterable, start):
    for item in iterable:
        yield start, item
        start += 1


def with_next_items(iterators, *items):
    """None if one has run out. Two of them may be the same iterator."""
    if len(iterators) == 0:
        return items
    if not advance(iterators[0]):
        return None
    return with_next_items(iterators[1:], *items, current(iterators[0]))


def zipping(iterators, strict):
    while advance(iterators[0]):
        items = with_next_items(iterators[1:], current(iterators[0]))
        if items is None:
            if strict:
                raise ValueError("zip() arguments differ in length")
            return
        yield items
    if strict and any(advance(other) for other in iterators[1:]):
        raise ValueError("zip() arguments differ in length")


def mapping(iterable, function):
    for item in iterable:
        yield function(item)


def builtins_filter(function, iterable, /):
    for item in iterable:
        if item if function is None else function(item):
            yield item


def builtins_reversed(sequence, /):
    if special(sequence, "__reversed__") is not None:
        return special(sequence, "__reversed__")()
    if is_stepped(sequence) or class_name(sequence) in ("Set", "FrozenSet"):
        raise TypeError("the object is not reversible")
    if class_name(sequence) == "List" and not is_frozen(sequence):
        return mapped(range(len(sequence) - 1, -1, -1), lambda k: sequence[k])
    return backwards(sequence)


def itertools_chain(*iterables):
    for iterable in iterables:
        yield from iterable


def itertools_chain_from_iterable(iterables, /):
    for iterable in iterables:
        yield from iterable


def slicing(iterator, start, stop, step):
    place = 0
    while (stop is None or place < max(start, stop)) and advance(iterator):
        if place >= start and (place - start) % step == 0:
            yield current(iterator)
        place += 1


def itertools_islice(iterable, *bounds):
    key = slice(*bounds)
    start, step = index(key.start or 0), 1 if key.step is None else index(key.step)
    if start < 0 or step <= 0 or (key.stop is not None and key.stop < 0):
        raise ValueError("the bounds of islice() must not be negative")
    return slicing(iter(iterable), start, key.stop, step)


def itertools_accumulate(iterable, func=None, *, initial=None):
    items = iter(iterable)
    if initial is not None or advance(items):
        total = current(items) if initial is None else initial
        yield total
        for item in items:
            total = total + item if func is None else func(total, item)
            yield total


def itertools_pairwise(iterable, /):
    items = iter(iterable)
    if advance(items):
        last = current(items)
        for item in items:
            yield last, item
            last = item


def itertools_filterfalse(function, iterable, /):
    for item in iterable:
        if not (item if function is None else function(item)):
            yield item


def itertools_takewhile(predicate, iterable, /):
    for item in iterable:
        if not predicate(item):
            return
        yield item


def itertools_dropwhile(predicate, iterable, /):
    drops = True
    for item in iterable:
        drops = drops and bool(predicate(item))
        if not drops:
            yield item


def itertools_starmap(function, iterable, /):
    for arguments in iterable:
        yield function(*arguments)


def itertools_compress(data, selectors):
    for item, is_chosen in zip(data, selectors, strict=False):
        if is_chosen:
            yield item


def itertools_cycle(iterable, /):
    seen = list_over(new_items(0))
    for item in iterable:
        seen.append(item)
        yield item
    while seen:
        yield from seen


def itertools_repeat(object, times=None):
    count = 0
    while times is None or count < index(times):
        yield object
        count += 1


def itertools_zip_longest(*iterables, fillvalue=None):
    iterators = tuple(iter(iterable) for iterable in iterables)
    while True:
        found = tuple(
            (True, current(it)) if advance(it) else (False, fillvalue) for it in iterators
        )
        if True not in tuple(is_found for is_found, _ in found):
            return
        yield tuple(item for _, item in found)


def combining(pool, places, gap):
    while places[-1] < len(pool):
        yield tuple(pool[k] for k in places)
        places = next_places(places, len(pool), gap)


def next_places(places, end, gap):
    """Each place is at least `gap` after the one before it."""
    if len(places) == 1 or places[-1] + 1 < end:
        return *places[:-1], places[-1] + 1
    before = next_places(places[:-1], end - gap, gap)
    return *before, before[-1] + gap


def combinations_of(iterable, r, gap):
    if not is_constant(r) or r < 0:
        return choices_of(iterable, r, gap)
    return combining(list(iterable), tuple(k * gap for k in range(r)), gap) if r else iter(((),))


def itertools_combinations(iterable, r):
    return combinations_of(iterable, r, 1)


def itertools_combinations_with_replacement(iterable, r):
    return combinations_of(iterable, r, 0)
