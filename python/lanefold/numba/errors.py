"""Numba's exceptions and warnings."""

from __future__ import annotations

from .._types import CompileError


class NumbaWarning(Warning):
    def __init__(self, msg: str, loc: object = None, highlighting: bool = True) -> None:
        super().__init__(msg)
        self.msg, self.loc = msg, loc


class NumbaDeprecationWarning(NumbaWarning, DeprecationWarning): ...


class NumbaPendingDeprecationWarning(NumbaWarning, PendingDeprecationWarning): ...


class NumbaExperimentalFeatureWarning(NumbaWarning): ...


class NumbaInvalidConfigWarning(NumbaWarning): ...


class NumbaParallelSafetyWarning(NumbaWarning): ...


class NumbaPedanticWarning(NumbaWarning): ...


class NumbaPerformanceWarning(NumbaWarning): ...


class NumbaTypeSafetyWarning(NumbaWarning): ...


class NumbaDebugInfoWarning(NumbaWarning): ...


class NumbaIRAssumptionWarning(NumbaWarning): ...


class NumbaSystemWarning(NumbaWarning): ...


class NumbaError(CompileError):
    def __init__(self, msg: str = "", loc: object = None, highlighting: bool = True) -> None:
        super().__init__(msg)
        self.msg, self.loc = msg, loc


class TypingError(NumbaError): ...


class UnsupportedError(NumbaError): ...


class LoweringError(NumbaError): ...


class CompilerError(NumbaError): ...


class InternalError(NumbaError): ...


class ConstantInferenceError(NumbaError): ...


class NumbaRuntimeError(NumbaError): ...


class ByteCodeSupportError(NumbaError): ...


class DeprecationError(NumbaError): ...


class ForceLiteralArg(NumbaError): ...


class IRError(NumbaError): ...


class NotDefinedError(IRError): ...


class UnsupportedParforsError(NumbaError): ...


class UnsupportedRewriteError(UnsupportedError): ...


class UnsupportedBytecodeError(Exception): ...


class ForbiddenConstruct(LoweringError): ...


class LiteralTypingError(TypingError): ...


class UntypedAttributeError(TypingError): ...


class RequireLiteralValue(TypingError): ...


class NumbaAssertionError(TypingError): ...


class NumbaAttributeError(TypingError): ...


class NumbaIndexError(TypingError): ...


class NumbaKeyError(TypingError): ...


class NumbaNotImplementedError(TypingError): ...


class NumbaTypeError(TypingError): ...


class NumbaValueError(TypingError): ...


class NoMatchingSignature(TypingError, TypeError):
    """Numba raises the one where compiled code calls, and the other where Python does."""
