"""Derivatives for callers in Python. Each is a kernel of one line, which calls the function of the
same name in src/front/library/derivatives.py.
"""

from __future__ import annotations

import functools
import types

from ._native import Kernel
from ._sources import OWN_TEXT

TYPE_CHECKING = False  # this module is part of `import lanefold`, so it loads little
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, NoReturn

    Function = Callable[..., Any]


def _kernel(function: Function, options: dict[str, Any]) -> Kernel[..., Any]:
    from . import kernel

    return kernel(function, **options)


def _options_for(fun: object, options: dict[str, Any]) -> dict[str, Any]:
    """A kernel hands its own options on."""
    if not callable(fun):
        raise TypeError(f"only a function has a derivative, not a {type(fun).__name__}")
    inherited: dict[str, Any] = dict(vars(fun)["_options"]) if isinstance(fun, Kernel) else {}
    if "target" in options:
        inherited.pop("device", None)
    return inherited | options


def _header_of(fun: Function, scope: dict[str, Any]) -> tuple[str, str]:
    """The function's parameters, and the arguments that pass them on."""
    from ._annotations import signature_of

    plain = fun.py_func if isinstance(fun, Kernel) else fun
    if not isinstance(plain, types.FunctionType | types.MethodType):
        return "*args, **kwargs", "*args, **kwargs"
    shown: list[str] = []
    passed = []
    for each in signature_of(plain, follow_wrapped=False).parameters.values():
        stars = "*" * (each.kind is each.VAR_POSITIONAL) + "**" * (each.kind is each.VAR_KEYWORD)
        is_keyword = each.kind is each.KEYWORD_ONLY
        if is_keyword and not any(text.startswith("*") for text in shown):
            shown.append("*")
        shown.append(stars + each.name)
        if each.default is not each.empty:
            scope[f"default_of_{each.name}"] = each.default
            shown[-1] += f"=default_of_{each.name}"
        passed.append(f"{each.name}={each.name}" if is_keyword else stars + each.name)
    return ", ".join(shown), ", ".join(passed)


def _types_of(fun: Function) -> dict[str, object]:
    """The annotations of the parameters, which give an export its signature."""
    from ._annotations import annotations_of
    from ._export import annotation_of

    plain = fun.py_func if isinstance(fun, Kernel) else fun
    found = {}
    for name in annotations_of(plain) if isinstance(plain, types.FunctionType) else ():
        try:
            found[name] = annotation_of(plain, name)
        except Exception:  # it names what only a type checker imports
            continue
    found.pop("return", None)
    return found


def _derived(
    transform: Function, fun: Function, argnums: Any, has_aux: bool, options: dict[str, Any]
) -> Kernel[..., Any]:
    import operator

    options = _options_for(fun, options)
    is_several = isinstance(argnums, tuple | list)
    places = tuple(map(operator.index, argnums)) if is_several else operator.index(argnums)
    own = getattr(fun, "__name__", "")
    name = f"{transform.__name__}_of_{own if own.isidentifier() else 'function'}"
    scope: dict[str, Any] = {"__name__": "<derivative>", "_transform": transform, "_function": fun}
    shown, passed = _header_of(fun, scope)
    scope[OWN_TEXT] = (
        f"def {name}({shown}):\n"
        f"    return _transform(_function, {places}, {bool(has_aux)})({passed})\n"
    )
    exec(compile(scope[OWN_TEXT], f"<{name}>", "exec", dont_inherit=True), scope)
    scope[name].__annotations__ = _types_of(fun)
    return _kernel(scope[name], options)


def grad(
    fun: Function, argnums: int | Sequence[int] = 0, has_aux: bool = False, **options: Any
) -> Kernel[..., Any]:
    """A kernel that gives the gradient of a function which returns one float.

    argnums: the place of the argument to differentiate by, or a tuple of places.
    has_aux: the function returns a pair, and the kernel gives (gradient, second item).
    options: those of `kernel`. If `fun` is a kernel, its own are the defaults.
    """
    return _derived(grad, fun, argnums, has_aux, options)


def value_and_grad(
    fun: Function, argnums: int | Sequence[int] = 0, has_aux: bool = False, **options: Any
) -> Kernel[..., Any]:
    """As `grad`, but the kernel gives (what the function returns, gradient)."""
    return _derived(value_and_grad, fun, argnums, has_aux, options)


def recorded(fun: Function, primals: Any, has_aux: bool) -> NoReturn:
    raise NotImplementedError("only a kernel can call this")


def pulled_back(fun: Function, record: Any, has_aux: bool, cotangent: Any) -> NoReturn:
    raise NotImplementedError("only a kernel can call this")


@functools.lru_cache(maxsize=64)
def _step(name: str, has_aux: bool, options: tuple[tuple[str, Any], ...]) -> Kernel[..., Any]:
    """The function is an argument, so a new closure over the same code compiles nothing."""

    def push_forward(fun: Function, primals: Any, tangents: Any) -> Any:
        return jvp(fun, primals, tangents, has_aux)

    def record(fun: Function, primals: Any) -> Any:
        return recorded(fun, primals, has_aux)

    def pull_back(fun: Function, record: Any, cotangent: Any) -> Any:
        return pulled_back(fun, record, has_aux, cotangent)

    steps: dict[str, Function] = {"jvp": push_forward, "record": record, "pull_back": pull_back}
    return _kernel(steps[name], dict(options))


def _steps_for(fun: Function, has_aux: bool, options: dict[str, Any]) -> Callable[[str], Function]:
    key = tuple(sorted(_options_for(fun, options).items()))
    return lambda name: _step(name, bool(has_aux), key)


def jvp(
    fun: Function,
    primals: Sequence[Any],
    tangents: Sequence[Any],
    has_aux: bool = False,
    **options: Any,
) -> Any:
    """(fun(*primals), its derivative along the tangents), and with `has_aux` the second result."""
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("the primals and the tangents must each be a tuple")
    return _steps_for(fun, has_aux, options)("jvp")(fun, tuple(primals), tuple(tangents))


def vjp(fun: Function, *primals: Any, has_aux: bool = False, **options: Any) -> Any:
    """(fun(*primals), pullback), and with `has_aux` the second result.

    The pullback takes a cotangent like the result, and gives a tuple with one for each primal.
    """
    from ._surroundings import digest

    steps = _steps_for(fun, has_aux, options)
    value, aux, record = steps("record")(fun, primals)
    surroundings = digest(fun)

    def pullback(cotangent: Any) -> Any:
        if digest(fun) != surroundings:
            raise RuntimeError(
                "something that the function reads has changed since `vjp`; pass it as a primal"
            )
        return steps("pull_back")(fun, record, cotangent)

    return (value, pullback, aux) if has_aux else (value, pullback)
