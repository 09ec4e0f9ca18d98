#include "schedule/dense.h"

#include <algorithm>

#include "analysis/polynomial.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

bool are_same(std::span<const Value> a, std::span<const Value> b) {
    return std::ranges::equal(a, b, std::equal_to<Value>());
}

class Walker {
public:
    Walker(PerfectNest loops, DependsOn& is_local) : loops_(loops), is_local_(is_local) {}

    DenseWalk run() {
        holds_ = loops_[0]->index().context().boolean(true);
        for (const Statement* loop : loops_) {
            if (loop != loops_[0] && loop->begin().as_integer() != 0) return {};
            if (is_local_(loop->begin()) || is_local_(loop->end()) || loop->marks != Marks{})
                return {};
            indices_.push_back(loop->index());
            moves_.add(loop->index());
            if (loop != loops_.back())
                std::ranges::for_each(loop->accumulators(),
                                      [&](Value value) { moves_.add(value); });
            holds_ = holds_ & (0 <= loop->end());
        }
        const Statement& last = *loops_.back();
        is_elementwise_ = loops_[0]->begin().as_integer() == 0;
        bool is_possible = last.end().is(Op::Variable) && !exits_early(last) &&
                           !last.body().statements.empty() && !any_moves(last.body().yields);
        walk(last.body(),
             [&](const Statement& statement) { is_possible = is_possible && suits(statement); });
        return is_possible ? DenseWalk{holds_, is_elementwise_} : DenseWalk{};
    }

private:
    bool any_moves(std::span<const Value> values) {
        return std::ranges::any_of(values, std::ref(moves_));
    }

    bool suits(const Statement& statement) {
        if (statement.is_access() && any_moves(statement.subscripts()))
            return suits_access(statement);
        is_elementwise_ &= statement.unordered;
        return !any_moves(statement.operands) &&
               std::ranges::none_of(statement.blocks,
                                    [&](const Block& block) { return any_moves(block.yields); });
    }

    bool suits_access(const Statement& access) {
        const size_t count = loops_.size();
        if (access.subscripts().size() < count) return false;
        const std::span<const Value> operands = access.operands;
        const Value array = access.array();
        const Value first = operands.last(count)[0];
        const analysis::Polynomial shift = analysis::Polynomial::of(first - indices_[0]);
        if (any_moves(operands.first(operands.size() - count)) || is_local_(array) ||
            any_moves(shift.atoms()) ||
            !are_same(operands.last(count - 1), std::span(indices_).subspan(1)) ||
            !extents_of(array).back().is(Op::Variable) ||
            strides_of(array).back().as_integer() != array.type().bytes())
            return false;
        is_elementwise_ &= first.is(indices_[0]);
        const auto strides = strides_of(array).last(count);
        for (size_t k = 1; k < count; ++k)
            holds_ = holds_ & eq(strides[k - 1], strides[k] * loops_[k]->end());
        if (access.gate().is_true() && is_elementwise_) return true;
        // The flat array will claim every element, though a gate may be all that keeps the loops
        // within this one.
        const auto extents = extents_of(array).last(count);
        for (size_t k = !first.is(indices_[0]); k < count; ++k)
            holds_ = holds_ & (loops_[k]->end() <= extents[k]);
        return true;
    }

    PerfectNest loops_;
    DependsOn& is_local_;
    DependsOn moves_{ValueSet{}};
    Values indices_;
    Value holds_;
    bool is_elementwise_ = true;
};

}  // namespace

std::vector<const Statement*> perfect_nest(const Statement& root) {
    std::vector<const Statement*> chain{&root};
    for (const Statement* outer = &root; outer->body().statements.size() == 1;
         outer = chain.back()) {
        const Statement& inner = outer->body().statements[0];
        if (!is_counted(inner) || !are_same(inner.initial(), outer->accumulators()) ||
            !are_same(inner.results, outer->body().yields))
            break;
        chain.push_back(&inner);
    }
    return chain;
}

DenseWalk dense_walk(PerfectNest loops, DependsOn& is_local) {
    return Walker(loops, is_local).run();
}

bool is_elementwise(const Statement& nest) {
    const std::vector<const Statement*> chain = perfect_nest(nest);
    if (chain.size() < 2) return false;
    Statement unchecked = *chain.back();
    std::erase_if(unchecked.body().statements,
                  [](const Statement& s) { return s.is(Kind::Check); });
    DependsOn is_local(defined_within(nest));
    const DenseWalk walk =
        dense_walk(std::array<const Statement*, 2>{chain[chain.size() - 2], &unchecked}, is_local);
    return walk.holds && walk.is_elementwise;
}

}  // namespace lanefold::schedule
