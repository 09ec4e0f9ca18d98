#include "simplify/excesses.h"

namespace lanefold::simplify {

using namespace ir;

bool stands_for_excess(Value value) {
    return is_excess(value.op()) || (value.is(Op::Variable) && value.promise().is_excess);
}

bool passes_on_excess(Value value) {
    while (value.is(Op::Select)) value = value[value[1].is(Op::Literal) ? 2 : 1];
    return stands_for_excess(value);
}

Substitution as_zeros(const Values& excesses) {
    Substitution zeros;
    for (const Value excess : excesses) zeros.set(excess, excess.context().i64(0));
    return zeros;
}

bool is_zero_on_every_path(Value excess) {
    ValueSet seen;
    bool holds = true;
    const auto is_done = [&](Value node) {
        if (!node.is(Op::Select) && node.type() == Scalar::I64) holds &= node.as_integer() == 0;
        return !node.is(Op::Select) || node.type() != Scalar::I64 || seen.contains(node);
    };
    post_order(excess, is_done, [&](Value node) { seen.insert(node); });
    return holds;
}

}  // namespace lanefold::simplify
