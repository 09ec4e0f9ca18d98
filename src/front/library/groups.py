"""itertools.groupby and heapq.merge, which look at an item before they give it."""

from .intrinsics import advance, current, list_over, new_items, new_object
from .iteration import are_equal_items


def key_of(item, key):
    return item if key is None else key(item)


def has_item(ahead, items, key):
    """Reads one, unless one is waiting."""
    if not ahead.is_waiting and advance(items):
        ahead.item = current(items)
        ahead.key, ahead.is_waiting = key_of(ahead.item, key), True
    return ahead.is_waiting


def group_of(ahead, items, key, own_key, number):
    """It ends once a later group has been asked for."""
    while (
        ahead.groups == number
        and has_item(ahead, items, key)
        and are_equal_items(own_key, ahead.key)
    ):
        ahead.is_waiting = False
        yield ahead.item


def grouping(items, key):
    ahead = new_object("Ahead")
    ahead.is_waiting, ahead.groups = False, 0
    while has_item(ahead, items, key):
        own_key = ahead.key
        yield own_key, group_of(ahead, items, key, own_key, ahead.groups)
        ahead.groups += 1
        while has_item(ahead, items, key) and are_equal_items(own_key, ahead.key):
            ahead.is_waiting = False


def itertools_groupby(iterable, key=None):
    return grouping(iter(iterable), key)


def heapq_merge(*iterables, key=None, reverse=False):
    sources, heads = list_over(new_items(0)), list_over(new_items(0))
    for iterable in iterables:
        source = iter(iterable)
        if advance(source):
            sources.append(source)
            heads.append(key_of(current(source), key))
    while sources:
        best = 0
        for k in range(1, len(heads)):
            if heads[best] < heads[k] if reverse else heads[k] < heads[best]:
                best = k
        yield current(sources[best])
        if advance(sources[best]):
            heads[best] = key_of(current(sources[best]), key)
        else:
            del sources[best], heads[best]
