"""Matrix products and their kin, as loops like any others."""

import numpy as np

from .intrinsics import (
    cast,
    characters,
    lazy_in,
    only,
    order_around,
    permute,
    plain_order,
    refuse,
    ufunc_order,
)
from .orders import as_one_ufunc, in_c_order, without_axes
from .reductions import add_up, deliver, is_half, reduce, summing_dtype
from .shapes import axes_of, broadcast_subscripts, diagonal_view, flat, zip_tuples


def sum_of_products(shape, inner, a, b, a_subscripts, b_subscripts, order=None, own=None):
    """The subscripts are functions of the result's subscripts and of those that are summed over."""
    own = np.result_type(a, b) if own is None else own
    dtype = summing_dtype(own)

    def element(*at):
        def step(total, *k):
            return total + cast(a[a_subscripts(at, k)], dtype) * cast(b[b_subscripts(at, k)], dtype)

        return cast(add_up(inner, cast(0, dtype), step), own)

    result = lazy_in(order, shape, element, a, b)
    return result if shape else only(result)


def numpy_matmul(x1, x2, /, out=None):
    a, b = np.asarray(x1), np.asarray(x2)
    if a.ndim == 0 or b.ndim == 0:
        refuse("`@` does not take a scalar", "use `*`", "ValueError")
    if a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"matmul: the shapes {a.shape} and {b.shape} do not match")
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    rows, columns = a.shape[-2:-1], b.shape[-1:] if b.ndim > 1 else ()
    first, last = len(batch), len(batch) + len(rows)

    def in_a(at, k):
        return broadcast_subscripts(at[:first], a.shape[:-2], batch) + at[first:last] + k

    def in_b(at, k):
        return broadcast_subscripts(at[:first], b.shape[:-2], batch) + k + at[last:]

    # Each matrix is in C order, and the stack of them in that of the operands.
    stacks = tuple(without_axes(x, (x.ndim - 2, x.ndim - 1)) for x in (a, b) if x.ndim > 2)
    order = order_around(ufunc_order(batch, *stacks), plain_order(len(rows + columns)))
    shape = batch + rows + columns
    own = np.result_type(a, b)
    if is_half(own) and own != np.float16:
        own = np.dtype(np.float32)  # NumPy has no product of bfloat16
    return deliver(sum_of_products(shape, a.shape[-1:], a, b, in_a, in_b, order, own), out)


def numpy_linalg_multi_dot(arrays):
    arrays = tuple(np.asarray(a) for a in arrays)
    if len(arrays) == 3:
        a, b, c = arrays
        rows, columns = float(len(a) if a.ndim > 1 else 1), float(c.shape[-1] if c.ndim > 1 else 1)
        if rows * len(c) * (len(b) + columns) >= len(b) * columns * (rows + len(c)):
            return np.dot(a, np.dot(b, c))
    elif len(arrays) > 3 and any(a.dtype != arrays[0].dtype for a in arrays):
        # Which products are made in the narrower type would hang on the shapes.
        if any(a.dtype.kind != "f" for a in arrays):
            refuse(
                "np.linalg.multi_dot takes four or more arrays of one dtype, or of floats",
                "use astype",
            )
    product = np.dot(arrays[0], arrays[1])
    for a in arrays[2:]:
        product = np.dot(product, a)
    return product


def contract(a, b, a_axes, b_axes):
    left = permute(a, tuple(k for k in range(a.ndim) if k not in a_axes) + a_axes)
    right = permute(b, b_axes + tuple(k for k in range(b.ndim) if k not in b_axes))
    free = a.ndim - len(a_axes)
    inner = left.shape[free:]
    if inner != right.shape[: len(b_axes)]:
        raise ValueError(f"the shapes {a.shape} and {b.shape} are not aligned")
    shape = left.shape[:free] + right.shape[len(b_axes) :]
    return sum_of_products(
        shape, inner, left, right, lambda at, k: at[:free] + k, lambda at, k: k + at[free:]
    )


def scaled_by_scalar(a, b):
    """NumPy converts both first, and gives what BLAS multiplies C order."""
    dtype = np.result_type(a, b)
    product = np.asarray(a, dtype) * np.asarray(b, dtype)
    return in_c_order(product) if dtype.kind == "f" and np.ndim(product) == 2 else product


def numpy_dot(a, b, out=None):
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim == 0 or b.ndim == 0:
        return deliver(scaled_by_scalar(a, b), out)
    return deliver(contract(a, b, (a.ndim - 1,), (max(b.ndim - 2, 0),)), out)


def numpy_inner(a, b, /):
    a, b = np.asarray(a), np.asarray(b)
    return (
        scaled_by_scalar(a, b)
        if a.ndim == 0 or b.ndim == 0
        else contract(a, b, (a.ndim - 1,), (b.ndim - 1,))
    )


def numpy_vdot(a, b, /):
    return np.dot(flat(a), flat(b))


def numpy_tensordot(a, b, axes=2):
    a, b = np.asarray(a), np.asarray(b)
    if not isinstance(axes, (tuple, list)):
        axes = tuple(range(-axes, 0)), tuple(range(axes))
    return np.asarray(contract(a, b, axes_of(axes[0], a.ndim), axes_of(axes[1], b.ndim)))


def outer_by(ufunc, a, b):
    a, b = np.asarray(a), np.asarray(b)
    return ufunc(a[(..., *(None,) * b.ndim)], b)


def numpy_outer(a, b, out=None):
    return deliver(outer_by(np.multiply, flat(a), flat(b)), out)


def numpy_cross(a, b):
    a, b = np.asarray(a), np.asarray(b)
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise ValueError("in a kernel, np.cross takes vectors of length 3")
    turns = ((1, 2), (2, 0), (0, 1))
    parts = [in_c_order(a[..., i] * b[..., j] - a[..., j] * b[..., i]) for i, j in turns]
    return np.stack(parts, -1)


def split_at(items, separator):
    parts = ((),)
    for item in items:
        parts = (*parts, ()) if item == separator else (*parts[:-1], (*parts[-1], item))
    return parts


def place_in(labels, label):
    return tuple(k for k in range(len(labels)) if labels[k] == label)[0]


def expand_dots(term, count):
    """The axes that `...` stands for are labelled -count to -1."""
    if "." not in term:
        return term
    dots = place_in(term, ".")
    return (*term[:dots], *range(-count, 0), *term[dots + 3 :])


def aligned(a, own, labels):
    """A view of the operand with one axis for each of the labels."""
    if len(own) != a.ndim:
        refuse("the subscripts of np.einsum do not match an operand's rank", "", "ValueError")
    for k in tuple(range(a.ndim)):
        if own[k] in own[:k]:
            first = place_in(own, own[k])
            if a.shape[first] != a.shape[k]:
                raise ValueError("the axes of a repeated subscript differ in length")
            rest = tuple(own[j] for j in range(a.ndim) if j not in (first, k))
            return aligned(diagonal_view(a, 0, first, k), (*rest, own[k]), labels)
    a = permute(a, tuple(place_in(own, label) for label in labels if label in own))
    return a[(*(slice(None) if label in own else None for label in labels), ...)]


def numpy_einsum(subscripts, /, *operands, optimize=False):
    sides = split_at(tuple(c for c in characters(subscripts) if c not in " -"), ">")
    written, operands = split_at(sides[0], ","), tuple(np.asarray(a) for a in operands)
    if len(written) != len(operands):
        refuse("the subscripts of np.einsum do not match its operands", "", "ValueError")
    dotted = tuple(
        a.ndim - len(term) + 3 if "." in term else 0 for term, a in zip_tuples(written, operands)
    )
    terms = tuple(expand_dots(term, count) for term, count in zip_tuples(written, dotted))
    every = tuple(label for term in terms for label in term)
    if len(sides) > 1:
        output = expand_dots(sides[1], max(dotted))
    else:
        letters = characters("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz")
        once = tuple(c for c in letters if len(tuple(x for x in every if x == c)) == 1)
        output = (*range(-max(dotted), 0), *once)
    if any(label not in every or label in output[:k] for k, label in tuple(enumerate(output))):
        refuse("an output subscript of np.einsum is repeated, or in no operand", "", "ValueError")
    labels = output + tuple(x for k, x in enumerate(every) if x not in output + every[:k])

    dtype = np.result_type(*operands)
    factors = tuple(aligned(a, term, labels) for term, a in zip_tuples(terms, operands))
    product = np.asarray(factors[0], dtype)
    for factor in factors[1:]:
        product = np.asarray(product * factor)
    product = as_one_ufunc(product, *factors) if len(factors) > 1 else product
    summed = tuple(range(len(output), len(labels)))
    if not summed and output:
        return product
    zero = cast(0, summing_dtype(dtype))
    return reduce(product, summed, False, zero, lambda total, x, _: total + x, dtype.type, add_up)


ndarray_dot = numpy_dot
