"""What the patterns of `match` call: see syntax/pattern_parser.h."""

import collections

from .intrinsics import class_name


def matches(_):
    return True


def is_sequence(subject):
    return isinstance(subject, (tuple, list, range, collections.deque))


def items_between(subject, start, stop):
    return list(subject)[start:stop]


def without_keys(subject, keys):
    return {key: value for key, value in subject.items() if key not in keys}


def positional_part(subject, kind, place):
    is_builtin = kind in (bool, int, float, str, tuple, list, dict, set, frozenset)
    if is_builtin and place == 0:
        return subject
    if class_name(subject) == "Tuple":
        return subject[place]
    return getattr(subject, kind.__match_args__[place])
