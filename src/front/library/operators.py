"""The module `operator`, and the functions of `functools` that wrap another."""

from .intrinsics import checked_item, new_record, refuse


def operator_add(a, b, /):
    return a + b


def operator_mul(a, b, /):
    return a * b


def operator_xor(a, b, /):
    return a ^ b


def operator_sub(a, b, /):
    return a - b


def operator_truediv(a, b, /):
    return a / b


def operator_floordiv(a, b, /):
    return a // b


def operator_mod(a, b, /):
    return a % b


def operator_and_(a, b, /):
    return a & b


def operator_or_(a, b, /):
    return a | b


def operator_lt(a, b, /):
    return a < b


def operator_le(a, b, /):
    return a <= b


def operator_gt(a, b, /):
    return a > b


def operator_ge(a, b, /):
    return a >= b


def operator_eq(a, b, /):
    return a == b


def operator_ne(a, b, /):
    return a != b


def operator_neg(a, /):
    return -a


def operator_pos(a, /):
    return +a


def operator_invert(a, /):
    return ~a


def operator_abs(a, /):
    return abs(a)


def operator_not_(a, /):
    return not a


def operator_truth(a, /):
    return bool(a)


def operator_pow(a, b, /):
    return a**b


def operator_matmul(a, b, /):
    return a @ b


def operator_lshift(a, b, /):
    return a << b


def operator_rshift(a, b, /):
    return a >> b


def operator_contains(a, b, /):
    return b in a


def operator_getitem(a, b, /):
    return checked_item(a, b)


def operator_itemgetter(place, /, *others):
    if others:
        return lambda item: tuple(checked_item(item, each) for each in (place, *others))
    return lambda item: checked_item(item, place)


def operator_attrgetter(name, /, *others):
    if others:
        return lambda item: tuple(getattr(item, each) for each in (name, *others))
    return lambda item: getattr(item, name)


def keywords_of(pairs):
    names, given = tuple(name for name, _ in pairs), tuple(value for _, value in pairs)
    return new_record("Keywords", ("names", "given"), names, given)


def except_for(pairs, names):
    if len(pairs) == 0:
        return ()
    rest = except_for(pairs[1:], names)
    return rest if pairs[0][0] in names else (pairs[0], *rest)


class Partial:
    """lanefold/_adapters.py makes one of the caller's."""

    def __call__(self, /, *args, **named):
        function = self.function
        kept = except_for(tuple(zip(self.names, self.given, strict=False)), named.keys())
        return function(*self.first, *args, **keywords_of(kept), **named)

    def __eq__(self, _):
        refuse("a kernel cannot compare partial functions", "compare a name or a number")


def functools_partial(function, /, *args, **named):
    fields = "function", "names", "first", "given"
    return new_record("Partial", fields, function, named.keys(), args, named.values())


def functools_wraps(wrapped):
    """A kernel cannot read the name or the text that it would copy."""
    return lambda wrapper: wrapper


class Ordered:
    def order(self, other):
        compare = self.compare
        return compare(self.obj, other.obj)

    def __lt__(self, other):
        return self.order(other) < 0

    def __le__(self, other):
        return self.order(other) <= 0

    def __gt__(self, other):
        return self.order(other) > 0

    def __ge__(self, other):
        return self.order(other) >= 0

    def __eq__(self, other):
        return self.order(other) == 0


def functools_cmp_to_key(mycmp):
    return lambda obj: new_record("Ordered", ("compare", "obj"), mycmp, obj)
