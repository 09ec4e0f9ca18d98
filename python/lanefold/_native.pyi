from collections.abc import Callable
from typing import Any, Generic, ParamSpec, Self, TypeVar, final, overload

version: str

_P = ParamSpec("_P")
_R = TypeVar("_R", covariant=True)

@final
class Kernel(Generic[_P, _R]):
    __name__: str
    @property
    def py_func(self) -> Callable[_P, _R]: ...
    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> _R: ...
    @overload
    def __get__(self, instance: None, owner: type | None = None, /) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None, /) -> Callable[..., _R]: ...
    def explain(self, /, *args: _P.args, **kwargs: _P.kwargs) -> str: ...
    def source(self, stage: str, /, *args: _P.args, **kwargs: _P.kwargs) -> str: ...
    def _share_versions(self, keeper: Kernel[..., Any], /) -> None: ...

def make_kernel(
    function: Callable[..., Any],
    interpret: bool,
    math: int,
    threads: int,
    bounds: bool,
    cached: bool,
    eager_schedule: bool,
    disabled: bool,
    /,
) -> Kernel[..., Any]: ...

class sass:  # a submodule
    class Error(Exception): ...
    class CannotFix(Error): ...

    @staticmethod
    def check(
        input: bytes, is_text: bool, strict: bool, architecture: str, progress: object, /
    ) -> tuple[bytes, bytes]: ...
    @staticmethod
    def show(
        input: bytes,
        is_text: bool,
        strict: bool,
        architecture: str,
        progress: object,
        json: bool,
        /,
    ) -> bytes: ...
    @staticmethod
    def fix(file: bytes, output: bytes, strict: bool, architecture: str, /) -> int: ...
    @staticmethod
    def fix_text(text: bytes, strict: bool, architecture: str, /) -> bytes: ...
