"""lf.grad and its kin, over trees of floats. src/derive does the work.

As in JAX, the cotangent of a complex number is the conjugate of its direction of steepest ascent.
"""

import numpy as np

from .intrinsics import (
    call_without_changing,
    differentiate,
    float_leaves,
    is_complex,
    is_constant,
    refuse,
    with_leaves,
)


def leaves_of(tree):
    return tuple(entry[0] for entry in float_leaves(tree))


def rebuilt(tree, leaves):
    return with_leaves(tree, leaves, lambda other: other)


def derivative_like(tree, leaves):
    return with_leaves(tree, leaves, lambda _: None)


def conjugated(tree, leaves):
    entries = float_leaves(tree)
    return tuple(-leaves[k] if entries[k][2] else leaves[k] for k in tuple(range(len(leaves))))


def fitted(leaf, given):
    """A tangent or a cotangent, in the dtype of its leaf."""
    if is_complex(given) or not isinstance(given, (np.ndarray, np.generic, int, float)):
        refuse("a tangent or cotangent of a real value must be real", "", "TypeError")
    if np.ndim(given) != np.ndim(leaf):
        refuse("a tangent or cotangent must have the shape of its value", "", "ValueError")
    if np.shape(given) != np.shape(leaf):
        raise ValueError(
            f"a tangent or cotangent has the shape {np.shape(given)}, not {np.shape(leaf)}"
        )
    if isinstance(leaf, np.ndarray):
        return np.asarray(given, leaf.dtype)
    return np.result_type(leaf).type(np.asarray(given)[()])


def partners_of(tree, other):
    return tuple(fitted(entry[0], entry[1]) for entry in float_leaves(tree, other))


def require_floats(tree):
    if len(float_leaves(tree)) == 0:
        refuse(
            "an argument to differentiate by must be a float, or hold floats",
            "write 1.0 for 1, or convert an array with astype",
            "TypeError",
        )


def require_tuple(values):
    if not isinstance(values, (tuple, list)):
        refuse("the primals and the tangents must each be a tuple", "", "TypeError")


def with_aux(result, has_aux):
    if not has_aux:
        return result, None
    if not isinstance(result, (tuple, list)) or len(result) != 2:
        refuse("with `has_aux` the function must return a pair", "", "TypeError")
    return result[0], result[1]


def as_output(value):
    leaves = leaves_of(value) if isinstance(value, (np.ndarray, np.generic, int, float)) else ()
    if len(leaves) != 1 or np.ndim(leaves[0]) != 0:
        refuse(
            "a gradient needs a function that returns one real float",
            "use `has_aux` for other results, or `vjp` for an array",
            "TypeError",
        )
    return leaves[0][()] if isinstance(leaves[0], np.ndarray) else leaves[0]


def places_for(argnums, count):
    places = tuple(argnums) if isinstance(argnums, (tuple, list)) else (argnums,)
    for k in places:
        if not isinstance(k, int) or not is_constant(k):
            refuse("`argnums` must be an int or a tuple of them, and a constant", "", "TypeError")
        if not -count <= k < count:
            refuse("`argnums` names an argument that was not given by position", "", "TypeError")
    places = tuple(k % count for k in places)
    if any(places[k] in places[:k] for k in tuple(range(len(places)))):
        refuse("`argnums` names an argument twice", "", "ValueError")
    return places


def value_and_gradient(fun, argnums, has_aux, args, kwargs):
    places = places_for(argnums, len(args))
    chosen = tuple(args[k] for k in places)
    for argument in chosen:
        require_floats(argument)

    def run(leaves):
        own = rebuilt(chosen, leaves)

        def argument(k):
            return tuple(own[j] for j in tuple(range(len(places))) if places[j] == k) + (args[k],)

        given = tuple(argument(k)[0] for k in tuple(range(len(args))))
        value, aux = with_aux(call_without_changing(lambda: fun(*given, **kwargs), own), has_aux)
        output = as_output(value)
        return (output,), (output, aux)

    slopes, (value, aux) = differentiate("reverse", run, leaves_of(chosen), (), args)
    gradients = derivative_like(chosen, conjugated(chosen, slopes))
    return value, aux, gradients if isinstance(argnums, (tuple, list)) else gradients[0]


def lanefold_grad(fun, argnums=0, has_aux=False):
    def gradient(*args, **kwargs):
        _, aux, slopes = value_and_gradient(fun, argnums, has_aux, args, kwargs)
        return (slopes, aux) if has_aux else slopes

    return gradient


def lanefold_value_and_grad(fun, argnums=0, has_aux=False):
    def both(*args, **kwargs):
        value, aux, slopes = value_and_gradient(fun, argnums, has_aux, args, kwargs)
        return ((value, aux) if has_aux else value), slopes

    return both


def lanefold_jvp(fun, primals, tangents, has_aux=False):
    require_tuple(primals)
    require_tuple(tangents)
    primals = tuple(primals)
    require_floats(primals)

    def run(leaves):
        own = rebuilt(primals, leaves)
        value, aux = with_aux(call_without_changing(lambda: fun(*own), own), has_aux)
        return leaves_of(value), (value, aux)

    changes, (value, aux) = differentiate(
        "forward", run, leaves_of(primals), partners_of(primals, tangents), primals
    )
    change = derivative_like(value, tuple(copy_of(leaf) for leaf in changes))
    return (value, change, aux) if has_aux else (value, change)


def copy_of(leaf):
    return leaf.copy() if isinstance(leaf, np.ndarray) else leaf


def copy_of_tree(tree):
    return with_leaves(tree, tuple(copy_of(leaf) for leaf in leaves_of(tree)), copy_of)


def lanefold_recorded(fun, primals, has_aux):
    """The first half of `vjp`: the results, and copies of all that the second half needs."""
    require_floats(primals)
    saved = copy_of_tree(primals)
    value, aux = with_aux(fun(*primals), has_aux)
    return value, aux, (saved, tuple(fingerprint(leaf) for leaf in leaves_of(value)))


def fingerprint(leaf):
    """Its sum, and how far rounding may move that."""
    terms = np.where(np.isfinite(leaf), leaf, 0)
    share = float(np.finfo(terms.dtype).eps) ** 0.25
    return float(np.sum(terms)), float(np.sum(abs(terms))) * share


def lanefold_pulled_back(fun, record, has_aux, cotangent):
    """The second half, which runs the function again."""
    primals, fingerprints = record

    def run(leaves):
        own = rebuilt(primals, leaves)
        value = with_aux(call_without_changing(lambda: fun(*own), own), has_aux)[0]
        outputs, weights = leaves_of(value), conjugated(value, partners_of(value, cotangent))
        total = np.float64(0)
        for k in tuple(range(len(outputs))):
            total += np.sum(outputs[k] * weights[k])
        return (total,), tuple(fingerprint(leaf) for leaf in outputs)

    inputs = tuple(copy_of(leaf) for leaf in leaves_of(primals))
    slopes, again = differentiate("again", run, inputs, (), primals)
    for k in tuple(range(len(again))):
        if abs(again[k][0] - fingerprints[k][0]) > fingerprints[k][1] + 1e-9:
            raise RuntimeError(
                "the function gives another result than in `vjp`, so what it reads has changed"
            )
    return derivative_like(primals, conjugated(primals, slopes))


def lanefold_vjp(fun, *primals, has_aux=False):
    value, aux, record = lanefold_recorded(fun, primals, has_aux)

    def pullback(cotangent):
        return lanefold_pulled_back(fun, record, has_aux, cotangent)

    return (value, pullback, aux) if has_aux else (value, pullback)
