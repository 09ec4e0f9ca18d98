// The pure operations. Every one is total, so a value may be computed anywhere its operands exist.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace lanefold::ir {

// Unless noted, operands and result share one type, and vectors work lane by lane.
enum class Op : uint8_t {
    Literal,   // payload: the bits of every lane (see evaluate.h)
    Variable,  // defined by a block's argument or a statement's result
    Invalid,   // "no value": spreads through operations, and turns a load or store off
    Table,     // Pointer to constant bytes; payload: its number in the Context

    Add,
    Sub,
    Mul,
    Div,       // floats only
    FloorDiv,  // integers only; x // 0 is 0 and MIN // -1 is MIN, as in NumPy
    Mod,       // integers only; takes the divisor's sign; x % 0 is 0
    MulHigh,   // integers only; the upper half of the double-width product
    Neg,
    Abs,
    Min,  // Python's: b < a ? b : a, so a NaN in b is dropped and one in a is kept
    Max,  // Python's: a < b ? b : a

    And,  // integers and Bool
    Or,
    Xor,
    Not,
    Shl,           // a count outside [0, bits) shifts everything out, as in NumPy
    Shr,           // arithmetic on signed types
    LeadingZeros,  // the width, for 0

    // Fixed-point arithmetic on integers: the exact result, held to the type's range.
    AddSaturating,
    SubSaturating,
    MulFixed,          // signed; a * b >> (bits - 1)
    MulFixedRounding,  // signed; (a * b + 2^(bits - 2)) >> (bits - 1)
    ShrRounding,       // a / 2^b, halves rounded up; 0 unless b is in [0, bits)

    // (a, its excess, b, its excess), all I64. Such a pair stands for a + excess * 2^64, and the
    // result is the excess of the exact a + b, a - b, a * b or a << b over the wrapped one. It is
    // `lost_excess` if an operand's is or if it does not fit, and may be from 2^126 on.
    AddExcess,
    SubExcess,
    MulExcess,
    ShlExcess,

    Lt,  // comparisons give Bool; with a NaN only Ne is true
    Le,
    Eq,
    Ne,
    Select,  // (condition, if true, if false); the condition may be a scalar beside vector arms

    // Integers wrap; a cast to Bool is `!= 0`; a Pointer casts to and from I64 and U64.
    // Float to integer truncates. Out of range it gives some unspecified value of the type.
    // From F32 to F64 its payload may be `loose_cast`.
    Cast,
    Bitcast,
    ToHalf,    // (F32) -> U16: the bits of the nearest float16, ties to even
    FromHalf,  // (U16) -> F32

    Sqrt,
    Fma,  // a * b + c with one rounding
    Floor,
    Ceil,
    Trunc,
    Rint,  // to nearest, ties to even
    CopySign,
    Call,  // payload: a Function, which `lower-math` expands

    Offset,  // (Pointer, I64 bytes)
    // (Pointer); payload: a class of memory, from 1. The same address, as the root of an array's.
    // What is accessed through one class is never accessed through another, or through none.
    Owned,
    // (Pointer, extents..., strides in bytes...), all I64; its type is the element's. It is only
    // ever the first operand of a load or a store.
    Array,

    Splat,    // (scalar)
    Ramp,     // (base, stride): lane k is base + k * stride
    Extract,  // (vector); payload: the lane
    Shuffle,  // (a, b); payload: a Context pattern, whose entries number the lanes of a then b
    Reduce,   // (vector); payload: the Op that folds the upper half onto the lower, repeatedly

    // (sums, terms), integer vectors. Each lane of `sums` gains its share of neighbouring terms. On
    // a scalable machine the shares are unspecified, so only the total of the lanes is.
    AddPartial,
    // (base, count), scalar integers that are not negative: lane k is true if base + k < count.
    ActiveLanes,
    Scaled,  // (scalar integer) times the vector scale, which is 1 in the interpreter
};

// Marks a term that is widened only to keep a long sum accurate. A few such terms may be added up
// before they are widened.
inline constexpr uint64_t loose_cast = 1;

// The excess of an integer of which only the low 64 bits are known.
inline constexpr int64_t lost_excess = INT64_MIN;

constexpr bool is_excess(Op op) { return op >= Op::AddExcess && op <= Op::ShlExcess; }

// Min and Max commute on all but floats.
constexpr bool commutes(Op op, bool min_and_max_commute) {
    if (op == Op::Min || op == Op::Max) return min_and_max_commute;
    return op == Op::Add || op == Op::Mul || op == Op::And || op == Op::Or || op == Op::Xor ||
           op == Op::Eq || op == Op::Ne;
}

inline constexpr size_t op_count = static_cast<size_t>(Op::Scaled) + 1;

// Float functions, with the special values of C99 Annex F. Operands share the result's type,
// except where noted.
enum class Function : uint8_t {
    Exp,
    Exp2,
    Expm1,
    Log,
    Log2,
    Log10,
    Log1p,
    Cbrt,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Erf,
    Erfc,
    Gamma,
    Lgamma,
    FrexpMantissa,
    FrexpExponent,  // a whole number, as a float of the operand's type

    Pow,  // the first function of two operands
    Hypot,
    Atan2,
    Fmod,         // the dividend's sign
    Remainder,    // IEEE 754's, as math.remainder
    FloorMod,     // Python's %
    FloorDivide,  // Python's //
    NextAfter,
    LogAddExp,
    Ldexp,  // (float, I64)
    // (float or integer, any integer type). An integer base wraps, and with a negative exponent
    // gives 0 unless it is 1 or -1.
    PowInt,
};

std::string_view name_of(Op op);
std::string_view name_of(Function function);
std::optional<Op> parse_op(std::string_view name);
std::optional<Function> parse_function(std::string_view name);

constexpr int arity(Function function) { return function < Function::Pow ? 1 : 2; }
constexpr bool is_comparison(Op op) { return op >= Op::Lt && op <= Op::Ne; }

}  // namespace lanefold::ir
