// Floats taken apart and rounded with integer operations, for the passes that compute what a device
// cannot compute exactly.
#pragma once

#include <functional>

#include "ir/operations.h"
#include "ir/walk.h"

namespace lanefold::lower {

// significand * 2^(exponent - precision + 1), with the significand's leading bit in its place.
struct Parts {
    ir::Value significand;
    ir::Value exponent;  // an I32
    ir::Value is_negative;
    ir::Value is_zero;
    ir::Value is_infinite;
    ir::Value is_nan;

    ir::Value is_regular() const { return ~(is_zero | is_infinite | is_nan); }
};

struct Format {
    Format(ir::Context& context, ir::Scalar real);
    explicit Format(ir::Value like) : Format(like.context(), like.type().scalar) {}

    Parts parts(ir::Value x) const;
    ir::Value magnitude(ir::Value x) const { return bitcast(word, x) << 1 >> 1; }
    ir::Value with_sign(ir::Value magnitude, ir::Value is_negative) const;
    // A NaN, or else an infinity, or else a zero.
    ir::Value special(ir::Value is_nan, ir::Value is_infinite, ir::Value is_negative) const;

    // The nearest float to digits * 2^scale, for digits that are not 0. If they stand for a longer
    // number, they are odd and have at least two bits more than the precision.
    ir::Value rounded(ir::Value digits, ir::Value scale, ir::Value is_negative) const;
    // Results for all operands, from the `digits` of regular ones, with so many `places` after the
    // point. A root's are those of the significand, doubled if the exponent is odd.
    ir::Value quotient(const Parts& a, const Parts& b, ir::Value digits, int places) const;
    ir::Value root(ir::Value x, ir::Value digits, int places) const;

    // As bits: the significand's leading one, and the magnitude of infinity.
    ir::Value unit() const { return context.literal(word, uint64_t{1} << (precision - 1)); }
    ir::Value infinity() const { return unit() * (2 * bias + 1); }

    ir::Context& context;
    const ir::Scalar real;
    const int width;
    const ir::Scalar word;
    const ir::Scalar signed_word;
    const int precision;
    const int bias;
};

ir::Value exact_fma(ir::Value x, ir::Value y, ir::Value z);

// Gets a node and its operands as already replaced. It returns null to keep the operation.
using Replacement = std::function<ir::Value(ir::Value node, const ir::Values& operands)>;
void replace_nodes(ir::Block& block, const Replacement& replacement);
// Only those that threads compute. The rest will be the host's work.
void replace_in_launches(ir::Kernel& kernel, const Replacement& replacement);

}  // namespace lanefold::lower
