#include "vectorize/alignment.h"

#include <algorithm>
#include <bit>

#include "analysis/polynomial.h"
#include "analysis/reuse.h"
#include "ir/operations.h"
#include "ir/walk.h"

namespace lanefold::vectorize {
namespace {

using namespace ir;

constexpr int line_bytes = 64;
constexpr size_t most_accesses = 6;
constexpr int most_operations_per_access = 4;

bool only_moves_data(const Statement& loop, DependsOn& is_local) {
    const auto& body = loop.body().statements;
    if (body.size() > most_accesses || !std::ranges::all_of(body, &Statement::is_access))
        return false;
    ValueSet nodes;
    for_each_use(loop.body(), [&](Value use) { collect(use, nodes); });
    return std::ranges::count_if(nodes, std::ref(is_local)) <=
           most_operations_per_access * std::ssize(body);
}

// The first step shifts each term to another lane, the same for all. Lanes are merged by folding
// one half onto the other, again and again, which gives the same bits however they are rotated.
bool may_rotate(const Statement& loop, const analysis::Reductions& reductions) {
    return reductions.choices.empty() &&
           std::ranges::none_of(reductions.folds, [&](const analysis::Fold& fold) {
               return analysis::changes_rounding(fold, loop) &&
                      (analysis::loose_term(loop, fold.accumulator) ||
                       !std::has_single_bit(static_cast<unsigned>(loop.marks.copies)));
           });
}

}  // namespace

const Statement* access_to_align(const Statement& loop, const analysis::Reductions& reductions,
                                 const target::Machine& machine) {
    DependsOn is_local(defined_within(loop));
    if (machine.vector_bytes != line_bytes || loop.marks.tail != Tail::Masked ||
        !only_moves_data(loop, is_local) || !may_rotate(loop, reductions))
        return nullptr;
    ValueSet others = defined_within(loop);
    others.erase(loop.index());
    const Statement* best = nullptr;
    for (const Statement& access : loop.body().statements) {
        const int axis = analysis::unit_axis(access.array());
        if (axis < 0 || loop.marks.lanes * access.array().type().bytes() < line_bytes ||
            analysis::motion_of(access, loop) != analysis::Motion::Contiguous ||
            std::ranges::any_of(access.subscripts(), DependsOn(others)) ||
            analysis::Polynomial::of(access.subscripts()[axis])
                    .coefficient_of(loop.index())
                    .as_constant() != 1)
            continue;
        // A store in two lines costs more than a load.
        if (best == nullptr || (access.is(Kind::Store) && best->is(Kind::Load))) best = &access;
    }
    return best;
}

Value steps_to_alignment(const Statement& loop, const Statement& access, Value begin) {
    Substitution at_first;
    at_first.set(loop.index(), begin);
    Value address = cast(Scalar::I64, address_of(access.array()));
    for (size_t axis = 0; axis < rank_of(access.array()); ++axis)
        address = address + at_first(access.subscripts()[axis]) * strides_of(access.array())[axis];
    return floordiv(cast(Scalar::U64, -address & (line_bytes - 1)), access.array().type().bytes());
}

}  // namespace lanefold::vectorize
