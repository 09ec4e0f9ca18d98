"""datetime64 and timedelta64: int64 ticks, as a scalar or an array, with a kind and a unit."""

import numpy as np

from .civil_dates import first_day_of, month_of
from .intrinsics import (
    ask,
    assign_checked,
    cast,
    checked_item,
    class_name,
    mapped,
    new_record,
    refuse,
)

NOT_A_TIME = -(2**63)
UNITS = ("Y", "M", "W", "D", "h", "m", "s", "ms", "us", "ns", "ps", "fs", "as")
# How many of the next unit each has. Months have no fixed number of weeks.
TICKS_IN = (12, 0, 7, 24, 60, 60, 1000, 1000, 1000, 1000, 1000, 1000)


def time_type(kind, unit):
    return new_record("TimeType", ("code", "unit"), kind, unit)


def times_of(ticks, dtype):
    return new_record("Times", ("own_dtype", "ticks"), dtype, ticks)


def place_of_unit(unit, k=0):
    if k == len(UNITS):
        refuse("a kernel takes the units of time from 'Y' to 'as', with no multiple", "")
    return k if UNITS[k] == unit else place_of_unit(unit, k + 1)


def ticks_between(coarse, fine):
    if coarse < fine and TICKS_IN[coarse] == 0:
        refuse("a span of months or years has no fixed number of finer units", "")
    return 1 if coarse == fine else TICKS_IN[coarse] * ticks_between(coarse + 1, fine)


def unless_missing(is_missing, missing, value):
    chosen = np.where(is_missing, missing, value)
    return chosen if chosen.ndim else chosen[()]


def ticks_in(times, unit):
    ticks, own = times.ticks, times.own_dtype.unit
    if own in (unit, "generic"):
        return ticks
    given, wanted = place_of_unit(own), place_of_unit(unit)
    if times.own_dtype.code == "M" and (own in ("Y", "M")) != (unit in ("Y", "M")):
        convert, start, end = (first_day_of, "M", "D") if given < wanted else (month_of, "D", "M")
        between = times_of(convert(ticks_in(times, start)), time_type("M", end))
        return unless_missing(ticks == NOT_A_TIME, ticks, ticks_in(between, unit))
    if given < wanted:
        return unless_missing(ticks == NOT_A_TIME, ticks, ticks * ticks_between(given, wanted))
    return unless_missing(ticks == NOT_A_TIME, ticks, ticks // ticks_between(wanted, given))


def as_times(value):
    if class_name(value) == "Times":
        return value
    if isinstance(value, str) or np.asarray(value).dtype.kind not in "biu":
        refuse("a time goes with another, or with an integer", "", "TypeError")
    return times_of(cast(value, np.int64), time_type("m", "generic"))


def finer_unit(a, b):
    first, second = a.own_dtype.unit, b.own_dtype.unit
    if "generic" in (first, second):
        return second if first == "generic" else first
    return first if place_of_unit(first) > place_of_unit(second) else second


def aligned(a, b):
    """Their ticks in the finer unit, that unit, their kinds, and where either is NaT."""
    a, b = as_times(a), as_times(b)
    unit = finer_unit(a, b)
    is_missing = (a.ticks == NOT_A_TIME) | (b.ticks == NOT_A_TIME)
    kinds = a.own_dtype.code, b.own_dtype.code
    return ticks_in(a, unit), ticks_in(b, unit), unit, kinds, is_missing


def require_kinds(holds):
    if not holds:
        refuse("this operation does not take these kinds of time", "", "TypeError")


def compared(a, b, test):
    x, y, _, kinds, is_missing = aligned(a, b)
    require_kinds(kinds[0] == kinds[1])
    return test(x, y) & ~is_missing


def new_times(ticks, is_missing, kind, unit):
    return times_of(unless_missing(is_missing, NOT_A_TIME, ticks), time_type(kind, unit))


def difference(a, b):
    x, y, unit, kinds, is_missing = aligned(a, b)
    require_kinds(kinds != ("m", "M"))
    return new_times(x - y, is_missing, "M" if kinds == ("M", "m") else "m", unit)


def chosen_times(a, b, takes_first):
    """The function has their ticks in one unit."""
    x, y, unit, kinds, _ = aligned(a, b)
    require_kinds(kinds[0] == kinds[1])
    return times_of(np.where(takes_first(x, y), x, y), time_type(kinds[0], unit))


def scaled(times, value, is_missing):
    """A float is cut towards zero, and one that is not finite gives NaT."""
    require_kinds(times.own_dtype.code == "m")
    is_missing = is_missing | (times.ticks == NOT_A_TIME) | ~np.isfinite(value)
    return new_times(cast(value, np.int64), is_missing, "m", times.own_dtype.unit)


def quotient(times, divisor):
    ticks = times.ticks
    if np.asarray(divisor).dtype.kind == "f":
        return scaled(times, ticks / cast(divisor, np.float64), False)
    divisor = cast(divisor, np.int64)
    return scaled(times, (ticks - np.fmod(ticks, divisor)) // divisor, divisor == 0)


def named_type(dtype):
    """A TimeType, or None for another dtype."""
    if not isinstance(dtype, str):
        return dtype if class_name(dtype) == "TimeType" else None
    return type_with_name(dtype, UNITS)


def type_with_name(name, units):
    if len(units) == 0:
        return None
    if name in ("datetime64[" + units[0] + "]", "M8[" + units[0] + "]"):
        return time_type("M", units[0])
    if name in ("timedelta64[" + units[0] + "]", "m8[" + units[0] + "]"):
        return time_type("m", units[0])
    return type_with_name(name, units[1:])


def new_time(kind, value, unit):
    if class_name(value) == "Times":
        return value if unit is None else value.astype(time_type(kind, unit))
    if isinstance(value, str) and value == "NaT":
        value = NOT_A_TIME
    elif isinstance(value, str):
        if unit is None:
            refuse("in a kernel, a date that is read from text needs a unit", "add one, as 'D'")
        value = ask("ticks", (0,), kind, value, unit)
    return times_of(np.int64(value), time_type(kind, "generic" if unit is None else unit))


def numpy_timedelta64(value=0, unit=None, /):
    return new_time("m", value, unit)


def numpy_datetime64(value, unit=None, /):
    return new_time("M", value, unit)


def ticks_for(times, value):
    value = as_times(value)
    require_kinds(value.own_dtype.code == times.own_dtype.code or value.own_dtype.unit == "generic")
    return ticks_in(value, times.own_dtype.unit)


def sort_keys(ticks):
    """NaT comes last."""
    return ticks - 1


class TimeType:
    @property
    def itemsize(self):
        return 8

    @property
    def kind(self):
        return self.code

    def __eq__(self, other):
        other = named_type(other)
        return other is not None and (self.code, self.unit) == (other.code, other.unit)

    def numpy_zeros(shape, dtype):  # noqa: N805 - it takes what np.zeros takes
        return times_of(np.zeros(shape, np.int64), dtype)

    def numpy_empty(shape, dtype):  # noqa: N805
        return times_of(np.empty(shape, np.int64), dtype)


class Times:
    def __classes__(self):
        if isinstance(self.ticks, np.ndarray):
            return ("numpy.ndarray",)
        if self.own_dtype.code == "M":
            return "numpy.datetime64", "numpy.generic"
        integers = "numpy.signedinteger", "numpy.integer", "numpy.number"
        return "numpy.timedelta64", *integers, "numpy.generic"

    @property
    def dtype(self):
        return self.own_dtype

    @property
    def shape(self):
        return self.ticks.shape

    @property
    def ndim(self):
        return self.ticks.ndim

    @property
    def size(self):
        return self.ticks.size

    def like(self, ticks):
        return times_of(ticks, self.own_dtype)

    def __len__(self):
        return len(self.ticks)

    def __bool__(self):
        return bool(self.ticks != 0)

    def __hash__(self):
        refuse("a time cannot be a key in a kernel", "use `.astype(np.int64)`")

    def __sequence__(self):
        return mapped(self.ticks, self.like)

    def __getitem__(self, key):
        return self.like(checked_item(self.ticks, key))

    def __setitem__(self, key, value):
        assign_checked(self.ticks, key, ticks_for(self, value))

    def __eq__(self, other):
        return other is not None and compared(self, other, lambda x, y: x == y)

    def __ne__(self, other):
        return other is None or ~compared(self, other, lambda x, y: x == y)

    def __lt__(self, other):
        return compared(self, other, lambda x, y: x < y)

    def __le__(self, other):
        return compared(self, other, lambda x, y: x <= y)

    def __gt__(self, other):
        return compared(self, other, lambda x, y: x > y)

    def __ge__(self, other):
        return compared(self, other, lambda x, y: x >= y)

    def __add__(self, other):
        x, y, unit, kinds, is_missing = aligned(self, other)
        require_kinds(kinds != ("M", "M"))
        return new_times(x + y, is_missing, "M" if "M" in kinds else "m", unit)

    def __radd__(self, other):
        return self + other

    def __sub__(self, other):
        return difference(self, other)

    def __rsub__(self, other):
        return difference(other, self)

    def updated(self, result):
        if not isinstance(self.ticks, np.ndarray):
            return result
        self[...] = result
        return self

    def __iadd__(self, other):
        return self.updated(self + other)

    def __isub__(self, other):
        return self.updated(self - other)

    def __imul__(self, other):
        return self.updated(self * other)

    def __ifloordiv__(self, other):
        return self.updated(self // other)

    def __itruediv__(self, other):
        return self.updated(self / other)

    def __imod__(self, other):
        return self.updated(self % other)

    def __pos__(self):
        return scaled(self, self.ticks, False)

    def __neg__(self):
        return scaled(self, -self.ticks, False)

    def __abs__(self):
        return scaled(self, abs(self.ticks), False)

    def __mul__(self, factor):
        is_float = np.asarray(factor).dtype.kind == "f"
        return scaled(self, self.ticks * cast(factor, np.float64 if is_float else np.int64), False)

    def __rmul__(self, factor):
        return self * factor

    def __truediv__(self, other):
        if class_name(other) != "Times":
            return quotient(self, other)
        x, y, _, kinds, is_missing = aligned(self, other)
        require_kinds(kinds == ("m", "m"))
        return unless_missing(is_missing, np.nan, x / y)

    def __floordiv__(self, other):
        if class_name(other) != "Times":
            return quotient(self, other)
        x, y, _, kinds, is_missing = aligned(self, other)
        require_kinds(kinds == ("m", "m"))
        return unless_missing(is_missing, 0, x // y)

    def __mod__(self, other):
        x, y, unit, kinds, is_missing = aligned(self, other)
        require_kinds(kinds == ("m", "m"))
        return new_times(x % y, is_missing | (y == 0), "m", unit)

    def astype(self, dtype):
        wanted = named_type(dtype)
        if wanted is None:
            return self.ticks.astype(dtype)
        return times_of(ticks_in(self, wanted.unit).copy(), wanted)

    def view(self, dtype):
        wanted = named_type(dtype)
        return self.ticks.view(dtype) if wanted is None else times_of(self.ticks, wanted)

    def copy(self):
        return self.like(self.ticks.copy())

    def min(self, axis=None):
        return self.like(self.ticks.min(axis))

    def max(self, axis=None):
        return self.like(sort_keys(self.ticks).max(axis) + 1)

    def sum(self, axis=None):
        require_kinds(self.own_dtype.code == "m")
        is_missing = (self.ticks == NOT_A_TIME).any(axis)
        return new_times(self.ticks.sum(axis), is_missing, "m", self.own_dtype.unit)

    def cumsum(self, axis=None):
        require_kinds(self.own_dtype.code == "m")
        is_missing = (self.ticks == NOT_A_TIME).cumsum(axis) > 0
        return new_times(self.ticks.cumsum(axis), is_missing, "m", self.own_dtype.unit)

    def mean(self):
        return self.sum() / self.size

    def argmin(self, axis=None):
        return self.ticks.argmin(axis)

    def argmax(self, axis=None):
        return sort_keys(self.ticks).argmax(axis)

    def numpy_argmax(self, axis=None):
        return self.argmax(axis)

    def numpy_argmin(self, axis=None):
        return self.argmin(axis)

    def numpy_cumsum(self, axis=None):
        return self.cumsum(axis)

    def numpy_mean(self):
        return self.mean()

    def numpy_abs(self):
        return abs(self)

    def numpy_add(a, b, /):  # noqa: N805 - either may be the time
        return a + b

    def numpy_subtract(a, b, /):  # noqa: N805
        return a - b

    def numpy_minimum(a, b, /):  # noqa: N805
        return chosen_times(a, b, lambda x, y: x < y)[()]

    def numpy_maximum(a, b, /):  # noqa: N805
        return chosen_times(a, b, lambda x, y: sort_keys(x) > sort_keys(y))[()]

    def numpy_where(condition, a, b, /):  # noqa: N805
        return chosen_times(a, b, lambda *_: condition)

    def numpy_argsort(self, kind=None):
        return np.argsort(sort_keys(self.ticks), kind=kind)

    def numpy_copy(self):
        return self.copy()

    def numpy_diff(self):
        return self[..., 1:] - self[..., :-1]

    def numpy_empty_like(self):
        return self.like(np.empty_like(self.ticks))

    def numpy_isnat(self):
        return self.ticks == NOT_A_TIME

    def numpy_max(self, axis=None):
        return self.max(axis)

    def numpy_min(self, axis=None):
        return self.min(axis)

    def numpy_searchsorted(self, wanted, side="left"):
        unit = finer_unit(as_times(self), as_times(wanted))
        x, y = ticks_in(as_times(self), unit), ticks_in(as_times(wanted), unit)
        return np.searchsorted(sort_keys(x), sort_keys(y), side)

    def numpy_sort(self):
        return self.like(np.sort(sort_keys(self.ticks)) + 1)

    def numpy_sum(self, axis=None):
        return self.sum(axis)

    def numpy_zeros_like(self):
        return self.like(np.zeros_like(self.ticks))


def numpy_isnat(_):
    refuse("np.isnat takes a datetime64 or a timedelta64", "", "TypeError")
