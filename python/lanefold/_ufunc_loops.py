"""The loops around the function of a ufunc. All of this is also kernel code."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

Function = Callable[..., Any]
Cores = tuple[tuple[int, ...], ...]  # for each operand, the numbers of its own axes' names


def result_dtypes(function: Function, *arguments: Any) -> tuple[Any, ...]:
    """A kernel does not make the call, and promotes the types that it may give on any path."""
    results = function(*arguments)
    return tuple(np.result_type(x) for x in (results if isinstance(results, tuple) else (results,)))


def _is_weak(x: Any) -> bool:
    return not isinstance(x, (np.ndarray, np.generic, bool))


def _is_of_kind(x: Any, like: Any) -> bool:
    kinds = "iu" if isinstance(like, int) else "f" if isinstance(like, float) else "c"
    return not _is_weak(x) and np.asarray(x).dtype.kind in kinds


def _sized(x: Any, operands: tuple[Any, ...]) -> Any:
    """A Python scalar takes the dtype of the other operands of its kind."""
    if not isinstance(x, (int, float, complex)) or not _is_weak(x):
        return np.result_type(np.asarray(x))
    return np.result_type(x, *tuple(other for other in operands if _is_of_kind(other, x)))


def _takes(dtype: Any, x: Any) -> bool:
    return bool(np.result_type(x, dtype) == dtype)


def _first_that_takes(declared: tuple[Any, ...], inputs: tuple[Any, ...]) -> Any:
    if not declared:
        raise TypeError("the ufunc has no signature to which its inputs can be cast safely")
    suits = False not in tuple(_takes(declared[0][k], inputs[k]) for k in range(len(inputs)))
    return declared[0] if suits else _first_that_takes(declared[1:], inputs)


def _sample(dtype: Any, rank: int) -> Any:
    return np.ones((1,) * rank, dtype)[()]


def make_chooser(
    function: Function, cores: Cores, writes: bool, declared: tuple[Any, ...]
) -> Function:
    def dtypes_for(*inputs: Any) -> Any:
        if declared:
            return _first_that_takes(declared, inputs)
        own = tuple(_sized(x, inputs) for x in inputs)
        if not writes:
            samples = tuple(_sample(own[k], len(cores[k])) for k in range(len(own)))
            return own + result_dtypes(function, *samples)
        if np.result_type(*own).kind not in "fc":
            raise TypeError(
                "the outputs' dtype does not follow from integers: declare it, or pass `dtype`"
            )
        return own + (np.result_type(*own),) * (len(cores) - len(own))

    return dtypes_for


def make_loop(function: Function, cores: Cores, count: int, writes: bool) -> Function:
    """The first `count` operands are inputs, each with all the outer axes or none."""

    def part(operand: Any, k: int, at: tuple[int, ...]) -> Any:
        if k >= count and not cores[k]:
            return operand[..., None][at]
        return operand[at if operand.ndim > len(cores[k]) else ()]

    def loop(*operands: Any) -> None:
        last = operands[-1]
        for at in np.ndindex(last.shape[: last.ndim - len(cores[-1])]):
            given = tuple(part(operands[k], k, at) for k in range(len(cores) if writes else count))
            results = function(*given)
            for k in tuple(range(0 if writes else len(cores) - count)):
                operands[count + k][at] = results[k] if len(cores) > count + 1 else results

    return loop


def _core_shape(core: tuple[int, ...], cores: Cores, arrays: tuple[Any, ...]) -> tuple[int, ...]:
    pairs = tuple(
        (cores[k][axis], arrays[k].shape[axis - len(cores[k])])
        for k in range(len(arrays))
        for axis in range(len(cores[k]))
    )
    return tuple(tuple(size for own, size in pairs if own == name)[0] for name in core)


def make_inlined(
    function: Function, cores: Cores, count: int, choose: Function, loop: Function, writes: bool
) -> Function:
    is_elementwise = not any(cores) and not writes

    def inlined(*operands: Any) -> Any:
        if len(operands) != count and len(operands) != len(cores):
            raise TypeError("a kernel gives a ufunc its inputs, and all of its outputs or none")
        inputs = operands[:count]
        if len(operands) > count and writes:
            dtypes = tuple(_sized(x, inputs) for x in operands)
        else:
            dtypes = choose(*inputs)
        if (
            is_elementwise
            and max(tuple(np.ndim(x) for x in operands)) == 0
            and len(operands) == count
        ):
            found = function(*tuple(dtypes[k].type(inputs[k]) for k in range(count)))
            if len(cores) == count + 1:
                return dtypes[count].type(found)
            return tuple(dtypes[count + k].type(found[k]) for k in range(len(found)))

        arrays = tuple(
            np.asarray(operands[k], dtypes[k] if k < count else None) for k in range(len(operands))
        )
        outers = tuple(
            arrays[k].shape[: arrays[k].ndim - len(cores[k])] for k in range(len(arrays))
        )
        outer = np.broadcast_shapes(*outers)
        shapes = tuple(outer + _core_shape(core, cores, arrays) for core in cores)
        for k in tuple(range(len(arrays))):
            if arrays[k].shape != (outers[k] if k < count else outer) + shapes[k][len(outer) :]:
                raise ValueError("the shapes of the operands do not match the ufunc's signature")
        outputs = tuple(np.empty(shapes[k], dtypes[k]) for k in range(count, len(cores)))
        given = tuple(
            np.broadcast_to(arrays[k], shapes[k]) if outers[k] else arrays[k] for k in range(count)
        )
        loop(*given, *outputs)
        for k in tuple(range(count, len(arrays))):
            arrays[k][...] = outputs[k - count]
        results = (
            arrays[count:]
            if len(arrays) > count
            else tuple(x if x.ndim else x[()] for x in outputs)
        )
        return results if len(results) > 1 else results[0]

    return inlined
