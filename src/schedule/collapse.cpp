// Elementwise work on dense arrays is one long loop, however short the last axes are. Whether the
// arrays are dense is known only at run time, so the nest stays as a second version.
#include <algorithm>

#include "schedule/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;
using Chain = std::span<const Statement* const>;

bool are_same(std::span<const Value> a, std::span<const Value> b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end(), std::equal_to<Value>());
}

// The loops from the root inward that hold nothing but the next one, and hand it their
// accumulators.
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

// When the loops together walk every array in one straight line. Null if they cannot, or if the
// arrays look like windows on larger ones.
Value walks_densely(Chain loops, Dependence& is_local) {
    Values indices;
    ValueSet changing;
    Value is_dense = loops[0]->index().context().boolean(true);
    for (const Statement* loop : loops) {
        if (loop->begin().as_integer() != 0 || is_local(loop->end()) || loop->marks != Marks{})
            return {};
        indices.push_back(loop->index());
        changing.insert(loop->index());
        if (loop != loops.back())
            changing.insert(loop->accumulators().begin(), loop->accumulators().end());
        is_dense = is_dense & (0 <= loop->end());
    }
    Dependence moves(changing);
    const auto any_moves = [&](std::span<const Value> values) {
        return std::any_of(values.begin(), values.end(), std::ref(moves));
    };
    const Block& body = loops.back()->body();
    if (!loops.back()->end().is(Op::Variable) || any_moves(body.yields) || body.statements.empty())
        return {};
    for (const Statement& access : body.statements) {
        if (access.unordered && !any_moves(access.operands)) continue;
        if (!access.is_access() || access.subscripts().size() < loops.size()) return {};
        const std::span<const Value> operands = access.operands;
        const Value array = access.array();
        if (any_moves(operands.first(operands.size() - loops.size())) || is_local(array) ||
            !are_same(operands.last(loops.size()), indices) ||
            !extents_of(array).back().is(Op::Variable) ||
            strides_of(array).back().as_integer() != array.type().bytes())
            return {};
        const auto strides = strides_of(array).last(loops.size());
        for (size_t k = 1; k < loops.size(); ++k)
            is_dense = is_dense & eq(strides[k - 1], strides[k] * loops[k]->end());
        if (access.gate().is_true()) continue;
        // The flat array will claim every element, though a gate may be all that keeps the loops
        // within this one.
        const auto extents = extents_of(array).last(loops.size());
        for (size_t k = 0; k < loops.size(); ++k)
            is_dense = is_dense & (loops[k]->end() <= extents[k]);
    }
    return is_dense;
}

Statement as_one_loop(Chain loops) {
    Statement flat = *loops.back();
    Value count = flat.end();
    for (const Statement* loop : loops.first(loops.size() - 1)) count = count * loop->end();
    count = minimum(maximum(count, 0), max_extent);
    flat.operands = loops[0]->operands;
    flat.operands[1] = count;
    flat.results = loops[0]->results;
    flat.no_overlap = loops[0]->no_overlap;
    for (Statement& access : flat.body().statements) {
        if (!access.is_access()) continue;
        const Value whole = access.array();
        const size_t kept = rank_of(whole) - loops.size();
        Values extents(extents_of(whole).begin(), extents_of(whole).begin() + kept);
        Values strides(strides_of(whole).begin(), strides_of(whole).begin() + kept);
        extents.push_back(count);
        strides.push_back(strides_of(whole).back());
        access.operands[0] = array(whole.type().scalar, address_of(whole), extents, strides);
        access.operands.resize(3 + kept);
        access.operands.push_back(flat.index());
    }
    return flat;
}

}  // namespace

bool is_elementwise(const Statement& nest) {
    const std::vector<const Statement*> chain = perfect_nest(nest);
    Statement unchecked = *chain.back();
    std::erase_if(unchecked.body().statements,
                  [](const Statement& s) { return s.is(Kind::Check); });
    Dependence is_local(defined_within(nest));
    return chain.size() > 1 && walks_densely(std::array{chain[chain.size() - 2],
                                                        static_cast<const Statement*>(&unchecked)},
                                             is_local);
}

void collapse(Kernel& kernel, const target::Settings&) {
    // Only whole nests: a sweep inside a time loop keeps its rows, for `tile-time`.
    rewrite_loops(kernel, Order::OuterFirst,
                  [&](Statement& root, analysis::Facts&, Builder& build) -> std::optional<Values> {
                      const std::vector<const Statement*> chain = perfect_nest(root);
                      Dependence is_local(defined_within(root));
                      for (size_t first = 0; first + 1 < chain.size(); ++first) {
                          const Chain loops = std::span(chain).subspan(first);
                          const Value is_dense = walks_densely(loops, is_local);
                          if (!is_dense) continue;
                          Statement collapsed = root;
                          Statement* place = &collapsed;
                          for (size_t depth = 0; depth < first; ++depth)
                              place = place->body().statements.data();
                          *place = as_one_loop(loops);
                          kernel.remarks.push_back(
                              {loops[0]->position,
                               "one loop with those inside it, when the arrays are dense"});
                          return build_versions(build, root, is_dense, [&] {
                              Substitution renaming;
                              return build.append(clone(collapsed, renaming)).results;
                          });
                      }
                      return build.append(std::move(root)).results;
                  });
}

}  // namespace lanefold::schedule
