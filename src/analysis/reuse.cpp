#include "analysis/reuse.h"

#include <algorithm>

#include "analysis/divergence.h"
#include "analysis/polynomial.h"
#include "ir/operations.h"

namespace lanefold::analysis {

using namespace ir;

Motion motion_of(const Statement& access, Value index, const std::function<bool(Value)>& varies) {
    if (varies(access.array())) return Motion::Irregular;
    Polynomial bytes;
    for (size_t axis = 0; axis < rank_of(access.array()); ++axis) {
        const Value subscript = access.subscripts()[axis];
        if (!varies(subscript)) continue;
        const Polynomial form = Polynomial::of(subscript);
        for (Value atom : form.atoms()) {
            if (!atom.is(index) && varies(atom)) return Motion::Irregular;
        }
        const Polynomial rate = form.coefficient_of(index);
        if (!(rate.coefficient_of(index) == 0)) return Motion::Irregular;
        bytes = bytes + rate * Polynomial::of(strides_of(access.array())[axis]);
    }
    const std::optional<int64_t> step = bytes.as_constant();
    const int element = access.array().type().bytes();
    if (!step || *step % element != 0) return Motion::Strided;
    const int64_t elements = *step / element;
    if (elements == 0) return Motion::Invariant;
    if (elements == 1 || elements == -1) return Motion::Contiguous;
    return elements > 0 && elements <= 4 ? Motion::Skipping : Motion::Strided;
}

Motion motion_of(const Statement& access, const Statement& loop) {
    Divergence divergence(loop);
    return motion_of(access, loop.index(), [&](Value value) { return divergence.varies(value); });
}

Value unwrapped(Value subscript) {
    const bool wraps = subscript.is(Op::Select) && subscript[0].is(Op::Lt) &&
                       subscript[0][0].is(subscript[2]) && subscript[0][1].as_integer() == 0;
    return wraps ? subscript[2] : subscript;
}

int unit_axis(Value array) {
    const auto strides = strides_of(array);
    for (size_t axis = strides.size(); axis-- > 0;) {
        if (strides[axis].as_integer() == array.type().bytes()) return static_cast<int>(axis);
    }
    return -1;
}

static bool same_subscripts(const Statement& a, const Statement& b) {
    return std::equal(a.subscripts().begin(), a.subscripts().end(), b.subscripts().begin(),
                      b.subscripts().end(), std::equal_to<Value>());
}

bool same_place(const Statement& a, const Statement& b) {
    return a.array().is(b.array()) && same_subscripts(a, b);
}

bool may_read_back(const Statement& load, const Statement& store) {
    return address_of(load.array()).is(address_of(store.array())) ||
           (load.array().type().bytes() == store.array().type().bytes() &&
            same_subscripts(load, store));
}

}  // namespace lanefold::analysis
