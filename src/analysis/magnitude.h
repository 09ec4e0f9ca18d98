// Bounds integers by polynomials in the magnitudes of a kernel's parameters, with no negative
// coefficient. The bounds are loose, and assume that no arithmetic wraps.
#pragma once

#include "analysis/polynomial.h"
#include "ir/walk.h"

namespace lanefold::analysis {

using Bound = std::optional<Polynomial>;

// The longest axis where addresses have 32 bits.
inline constexpr int64_t max_short_extent = int64_t{1} << 28;

// Whether it is a variable that has an extent's promise. This only guides choices.
inline bool looks_like_extent(ir::Value value) {
    return value.is(ir::Op::Variable) && (value.promise().max == ir::max_extent ||
                                          value.promise() == ir::Promise{0, max_short_extent});
}

// At least as large as both.
Polynomial covering(const Polynomial& a, const Polynomial& b);

class Magnitudes {
public:
    explicit Magnitudes(const ir::Kernel& kernel);

    // value <= above(value)
    Bound above(ir::Value value) { return range(value).above; }

private:
    // -below <= value <= above
    struct Range {
        Bound below;
        Bound above;
    };

    static Range hull(const Range& a, const Range& b);
    void learn(const ir::Block& block);
    void learn_accumulators(const ir::Statement& loop, const Bound& trips);
    Range range(ir::Value root);
    Range operation(ir::Value value) const;

    ir::ValueMap<Range> ranges_;
    int rounds_left_ = 1000;  // nested loops multiply them
};

}  // namespace lanefold::analysis
