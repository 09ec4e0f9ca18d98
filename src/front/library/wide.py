"""Python's ints beyond 64 bits, for the operators that need all of them.

Here a number is its sign and its magnitude, and a magnitude is two uint64, the upper one first.
"""

import numpy as np

from .intrinsics import (
    _leading_zeros,
    _multiply_high,
    from_halves,
    halves_of,
    is_unsigned,
    terms_of,
)

ZERO = np.uint64(0)
LOST = np.int64(-(2**63))


def too_large():
    raise OverflowError(
        "this Python int needs more bits than a kernel has for it; "
        "to let it wrap, use np.int64 or a mask"
    )


def negated(high, low):
    return ZERO - high - np.uint64(low != 0), ZERO - low


def plus(a, b):
    low = a[1] + b[1]
    return a[0] + b[0] + np.uint64(low < a[1]), low


def minus(a, b):
    return a[0] - b[0] - np.uint64(a[1] < b[1]), a[1] - b[1]


def is_less(a, b):
    return (a[0] < b[0]) | ((a[0] == b[0]) & (a[1] < b[1]))


def is_zero(a):
    return (a[0] | a[1]) == 0


def leading_zeros(a):
    return _leading_zeros(a[0]) if a[0] else 64 + _leading_zeros(a[1])


# A count of 64 or more, as one that has wrapped below 0 is, shifts everything out.
def shifted_left(a, count):
    return a[0] << count | a[1] >> (64 - count) | a[1] << (count - 64), a[1] << count


def shifted_right(a, count):
    return a[0] >> count, a[1] >> count | a[0] << (64 - count) | a[0] >> (count - 64)


def sign_and_words(n, depth=2):
    low, excess = halves_of(n)
    if is_unsigned(n):
        return np.False_, ZERO, np.uint64(low)
    terms = terms_of(n) if depth else None
    if terms is not None and ((is_unsigned(terms[1]) and is_unsigned(terms[2])) or excess == LOST):
        return from_terms(terms[0], *(sign_and_words(term, depth - 1) for term in terms[1:]))
    if excess == LOST:
        too_large()
    high = excess + (low >> 63)
    words = np.uint64(high), np.uint64(low)
    return high < 0, *(negated(*words) if high < 0 else words)


def from_terms(symbol, a, b):
    if symbol == "*":
        if a[1] | b[1]:
            too_large()
        return a[0] ^ b[0], _multiply_high(a[2], b[2]), a[2] * b[2]
    is_negative = ~b[0] if symbol == "-" else b[0]
    if a[0] != is_negative:
        if is_less(a[1:], b[1:]):
            return is_negative, *minus(b[1:], a[1:])
        return a[0], *minus(a[1:], b[1:])
    total = plus(a[1:], b[1:])
    if is_less(total, a[1:]):
        too_large()
    return a[0], *total


def as_int(is_negative, words):
    high, low = negated(*words) if is_negative else words
    excess = np.int64(high) - (np.int64(low) >> 63)
    return from_halves(np.int64(low), LOST if words[0] >> 63 else excess)


def next_digit(rest, digit, divisor):
    """One 32-bit digit of a quotient, and what is left. The guess is at most 2 too large."""
    guess = min(rest // (divisor >> 32), np.uint64(2**32 - 1))
    left = minus(
        (rest >> 32, rest << 32 | digit), (_multiply_high(guess, divisor), guess * divisor)
    )
    for _ in (1, 2):
        is_over = np.uint64(left[0] != 0)
        guess, left = guess - is_over, plus(left, (ZERO, divisor * is_over))
    return guess, left[1]


def divided_by_word(a, divisor):
    count = _leading_zeros(divisor)
    high, low = shifted_left((a[0] % divisor, a[1]), count)
    upper, rest = next_digit(high, low >> 32, divisor << count)
    lower, rest = next_digit(rest, low & 0xFFFFFFFF, divisor << count)
    return (a[0] // divisor, upper << 32 | lower), (ZERO, rest >> count)


def bits_of_quotient(rest, divisor, count):
    """The first is rest >= divisor, and each next is worth half. Also whether any is left."""
    quotient, carries = ZERO, np.False_
    for _ in range(count):
        goes_in = carries | ~is_less(rest, divisor)
        quotient = quotient << 1 | np.uint64(goes_in)
        rest = minus(rest, divisor) if goes_in else rest
        carries, rest = rest[0] >> 63 != 0, shifted_left(rest, np.uint64(1))
    return quotient, carries | ~is_zero(rest)


def divided(a, b):
    if b[0] == 0:
        return divided_by_word(a, b[1])
    count = _leading_zeros(b[0])
    quotient, _ = bits_of_quotient(a, shifted_left(b, count), count + 1)
    product = quotient * b[0] + _multiply_high(quotient, b[1]), quotient * b[1]
    return (ZERO, quotient), minus(a, product)


def floored(symbol, a, b):
    quotient, rest = divided(a[1:], b[1:])
    rounds_away = (a[0] != b[0]) & ~is_zero(rest)
    if symbol == "%":
        return as_int(b[0], minus(b[1:], rest) if rounds_away else rest)
    return as_int(a[0] != b[0], plus(quotient, (ZERO, np.uint64(rounds_away))))


def true_quotient(a, b):
    """Rounded once: the last of its 60 bits also stands for all those after it."""
    above, below = leading_zeros(a[1:]), leading_zeros(b[1:])
    bits, is_inexact = bits_of_quotient(shifted_left(a[1:], above), shifted_left(b[1:], below), 60)
    size = np.ldexp(
        np.float64(np.int64(bits | np.uint64(is_inexact))), np.int64(below - above) - 59
    )
    return float(-size if a[0] != b[0] else size)


def shifted_down(a, count):
    if count < 0:
        raise ValueError("negative shift count")
    count = np.uint64(min(count, 128))
    rest = shifted_right(a[1:], count)
    rounds_away = a[0] & is_less(shifted_left(rest, count), a[1:])
    return as_int(a[0], plus(rest, (ZERO, np.uint64(rounds_away))))


def compared(symbol, a, b):
    below, above = is_less(a[1:], b[1:]), is_less(b[1:], a[1:])
    left, right = a[0] & ~is_zero(a[1:]), b[0] & ~is_zero(b[1:])
    if left != right:
        below, above = left, right
    elif left:
        below, above = above, below
    if below:
        return symbol in ("<", "<=", "!=")
    return symbol in (">", ">=", "!=") if above else symbol in ("<=", ">=", "==")


def wide_operator(symbol, a, b):
    if symbol == ">>":
        return shifted_down(sign_and_words(a), b)
    if symbol == "%":
        # A power of two needs only the low bits, which are never lost.
        is_negative, high, low = sign_and_words(b)
        if ~is_negative & (high == 0) & (low & (low - 1) == 0):
            return as_int(False, (ZERO, np.uint64(halves_of(a)[0]) & (low - 1)))
    if symbol in ("//", "%"):
        return floored(symbol, sign_and_words(a), sign_and_words(b))
    if symbol == "/":
        return true_quotient(sign_and_words(a), sign_and_words(b))
    return compared(symbol, sign_and_words(a), sign_and_words(b))
