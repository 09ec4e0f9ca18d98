#include "schedule/cpu/narrow_forms.h"

#include <algorithm>
#include <set>

#include "ir/operations.h"
#include "ir/walk.h"
#include "target/predication.h"

namespace lanefold::schedule {
namespace {

using namespace ir;
using analysis::Polynomial;

Polynomial bytes_into_array(const Statement& access) {
    Polynomial bytes;
    for (size_t axis = 0; axis < access.subscripts().size(); ++axis) {
        bytes = bytes + Polynomial::of(access.subscripts()[axis]) *
                            Polynomial::of(strides_of(access.array())[axis]);
    }
    return bytes;
}

bool has_packed_form(Op op) {
    return op == Op::Add || op == Op::Sub || op == Op::AddSaturating || op == Op::SubSaturating;
}

}  // namespace

bool is_in_a_record(const Loop& loop, const Access& access, const Loop& along) {
    const Statement& own = *access.statement;
    const int64_t item = own.array().type().bytes();
    const Polynomial place = bytes_into_array(own);
    const int64_t step = place.coefficient_of(along.statement->index()).as_constant().value_or(0);
    if (step != 2 * item && step != 4 * item) return false;
    std::set<int64_t> fields;
    for (const Access& other : loop.accesses) {
        const Statement& sibling = *other.statement;
        if (sibling.kind != own.kind || !sibling.array().is(own.array()) ||
            !sibling.gate().is_true() || other.masked_in != 0)
            continue;
        const int64_t distance = (bytes_into_array(sibling) - place).as_constant().value_or(step);
        if (std::abs(distance) < step) fields.insert(distance);
    }
    return std::ssize(fields) * item >= step;
}

int packed_lanes(const Nest& nest, int number) {
    const Loop& loop = nest[number];
    const auto varies = [&](LoopSet loops) { return (loops & only(number)) != 0; };
    if (!loop.children.empty() || !loop.branches.empty() || !loop.statement->is(Kind::For) ||
        exits_early(*loop.statement) || contains(loop.statement->body(), Kind::Check))
        return 0;
    int bytes = 0;
    for (const Access& access : loop.accesses) {
        const Statement& statement = *access.statement;
        const Type type = statement.array().type();
        if (!varies(access.varies_in)) continue;
        if (!type.is_integer() || type.bytes() > 2 || (bytes != 0 && bytes != type.bytes()) ||
            !statement.gate().is_true() || access.motion[number] != analysis::Motion::Contiguous ||
            bytes_into_array(statement).coefficient_of(loop.statement->index()) != type.bytes())
            return 0;
        bytes = type.bytes();
    }
    ValueSet in_sums;
    for (size_t k = 0; k < loop.accumulators.size(); ++k) {
        const Value sum = loop.accumulators[k].value;
        const Value next = loop.statement->body().yields[k];
        if (!next.is(Op::Add) || !sum.type().is_integer() || sum.type().bits() < 32) return 0;
        const Value term = next[next[0].is(sum) ? 1 : 0];
        const Values parts = target::absorbed_by_sum(term);
        if (parts.empty() || !target::is_exact_sum(term) || parts.back()[0].type() == Scalar::U16)
            return 0;
        in_sums.insert(parts.begin(), parts.end());
        in_sums.insert(next);
    }
    const bool are_packed = std::ranges::all_of(loop.operations, [&](const Operation& operation) {
        const Value value = operation.value;
        return !varies(operation.varies_in) || in_sums.contains(value) ||
               (has_packed_form(value.op()) && value.type().bytes() == bytes);
    });
    return are_packed && bytes != 0 ? 4 / bytes : 0;
}

}  // namespace lanefold::schedule
