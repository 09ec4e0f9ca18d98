"""`f(*items)`, where the number of items is known only at run time: see lowering/parameters.cpp."""

from .intrinsics import advance, current, list_over, new_items, new_record
from .lists import gathered
from .long_tuples import long_tuple


def spread_of(iterable):
    return new_record("Spread", ("items",), gathered(iterable))


def spread_with(spread, iterable):
    return new_record("Spread", ("items",), spread.items + gathered(iterable))


def spread_item(spread, place, default):
    if place < len(spread.items):
        return spread.items[place]
    if default is ...:
        raise TypeError("a function is missing a required argument")
    return default


def rest_of_spread(given, spread, place):
    return long_tuple(gathered(given) + spread.items[place:] if given else spread.items[place:])


def check_spread(spread, most):
    if len(spread.items) > most:
        raise TypeError("a function got too many positional arguments")


def zipping_any_number(iterables, strict):
    iterators = gathered(iter(iterable) for iterable in iterables)
    while iterators:
        items = list_over(new_items(0))
        for iterator in iterators:
            if not advance(iterator):
                if strict and (items or any(advance(other) for other in iterators[1:])):
                    raise ValueError("zip() arguments differ in length")
                return
            items.append(current(iterator))
        yield long_tuple(items)
