// The `small-data` pass. It needs a simplified kernel, and leaves one.
//
// No test before a loop can tell the size of an int that it loads, or makes of a float. Where the
// excess of such ints costs much, one test in each trip lets their ranges prove it 0:
//
//     v = load k[i]                 v = load k[i]
//     rest                 ->       if not -2^29 <= v < 2^29: rest, as a rare branch
//                                   else: rest
#include <algorithm>
#include <cmath>

#include "ir/builder.h"
#include "ir/walk.h"
#include "simplify/nodes.h"
#include "simplify/passes.h"
#include "simplify/rewriter.h"

namespace lanefold::simplify {
namespace {

using namespace ir;

// For sums, for products with constants, for squares, and for cubes.
constexpr int widths_tried[] = {61, 40, 29, 19};
constexpr int least_saving = 4;  // in tests of a sum for overflow
constexpr size_t most_sources = 8;
constexpr size_t most_excesses = 200;

Values excesses_of(const auto& code) {
    Values found = nodes_used_by(code);
    std::erase_if(found, [](Value node) { return !is_excess(node.op()); });
    return found;
}

// The I64 variables that an excess is computed from, and the floats that `int` takes for it.
void add_sources(Value excess, ValueSet& seen, Values& sources) {
    const auto is_done = [&](Value node) { return node.type().is_float() || seen.contains(node); };
    post_order(excess, is_done, [&](Value node) {
        seen.insert(node);
        if (node.is(Op::Variable) && node.type() == Scalar::I64) sources.push_back(node);
        if (node.is(Op::Lt) && node[1].as_float() == 0x1p63) sources.push_back(node[0]);
    });
}

bool is_straight(const Statement& it) {
    const auto is_straight_block = [](const Block& block) {
        return std::ranges::all_of(block.statements, is_straight);
    };
    return it.is_access() || it.is(Kind::Check) ||
           (it.is(Kind::If) && std::ranges::all_of(it.blocks, is_straight_block));
}

class Tester {
public:
    Tester(Context& context, const target::Settings& settings)
        : context_(context), settings_(settings) {}

    bool has_changed = false;

    void visit(Block& block, bool is_in_a_loop) {
        for (const Statement& it : block.statements) {
            if (it.is(Kind::Load) && is_in_a_loop) loaded_.insert(it.results[0]);
        }
        const size_t untested = is_in_a_loop ? split(block) : block.statements.size();
        for (Statement& it : std::span(block.statements).first(untested)) {
            if (it.plain) continue;
            if (it.is_loop()) carried_.insert(it.accumulators().begin(), it.accumulators().end());
            for (size_t k = it.first_hot_block(); k < it.blocks.size(); ++k)
                visit(it.blocks[k], is_in_a_loop || it.is_loop());
        }
    }

private:
    // Those whose sources can be tested ahead of all that is `later`. An int that a loop carries is
    // left to `fit-ints`.
    Values testable(Values excesses, const ValueSet& later) const {
        DependsOn is_later(later);
        std::erase_if(excesses, [&](Value excess) {
            if (is_later(excess)) return true;
            ValueSet seen;
            Values sources;
            add_sources(excess, seen, sources);
            return std::ranges::any_of(sources, [&](Value it) {
                return !it.type().is_float() && (carried_.contains(it) || it.promise().is_excess);
            });
        });
        return excesses;
    }

    static Block tail_of(const Block& block, size_t first) {
        Block tail{.yields = block.yields};
        tail.statements.assign(block.statements.begin() + first, block.statements.end());
        return tail;
    }

    // Returns how many statements stay ahead of the test.
    size_t split(Block& block) {
        auto& statements = block.statements;
        if (const size_t count = excesses_of(block).size(); count == 0 || count > most_excesses)
            return statements.size();
        // The test goes ahead of the first use of an excess that is more than a check.
        size_t first = statements.size();
        while (first > 0 && is_straight(statements[first - 1])) --first;
        const size_t earliest = first;
        while (first < statements.size() &&
               (statements[first].is(Kind::Check) || excesses_of(statements[first]).empty()))
            ++first;
        const Block tail = tail_of(block, first);
        ValueSet later;
        walk(tail,
             [&](const Statement& it) { later.insert(it.results.begin(), it.results.end()); });
        const Value is_small = best_test(testable(excesses_of(tail), later), tail);
        if (!is_small) return statements.size();

        // The checks just before it often follow from it.
        while (first > earliest && statements[first - 1].is(Kind::Check)) --first;
        const Block rest = tail_of(block, first);
        statements.resize(first);
        Substitution fresh;
        context_.position = is_small.position();
        Builder build(context_, block);
        block.yields = build.compound(Kind::If, {~is_small}, {clone(rest, fresh), rest});
        build.last().rare = true;
        has_changed = true;
        return first;
    }

    // The widest that saves the most, or null if that is too little.
    Value best_test(const Values& excesses, const Block& tail) const {
        ValueSet seen;
        Values sources;
        for (const Value excess : excesses) add_sources(excess, seen, sources);
        const auto is_data = [&](Value it) { return it.type().is_float() || loaded_.contains(it); };
        if (sources.size() > most_sources || std::ranges::none_of(sources, is_data)) return {};
        Value best;
        int most = least_saving - 1;
        for (const int width : widths_tried) {
            Value test = context_.boolean(true);
            for (const Value it : sources) {
                const Value limit = it.type().is_float()
                                        ? context_.real(it.type(), std::ldexp(1, width))
                                        : context_.i64(int64_t{1} << width);
                test = test & (-limit <= it) & (it < limit);
            }
            if (const int saved = saving(test, excesses, tail); saved > most) {
                best = test;
                most = saved;
            }
        }
        return best;
    }

    int saving(Value test, const Values& excesses, const Block& tail) const {
        analysis::Facts facts;
        Trace trace;
        Rewriter rewriter(facts, settings_, trace);
        facts.assume(test);
        int saved = 0;
        ValueSet proved;
        for (const Value it : excesses) {
            if (rewriter(it).as_integer() != 0) continue;
            proved.insert(it);
            const bool is_by_constant = it[0].is(Op::Literal) || it[2].is(Op::Literal);
            saved += !it.is(Op::MulExcess) ? 1 : is_by_constant ? 2 : 4;
        }
        DependsOn is_settled(proved);
        walk(tail, [&](const Statement& it) {
            if (it.is(Kind::If) && it.rare && is_settled(it.condition())) saved += 3;
        });
        return saved;
    }

    Context& context_;
    const target::Settings& settings_;
    ValueSet loaded_;
    ValueSet carried_;
};

}  // namespace

void test_small_data(Kernel& kernel, const target::Settings& settings) {
    const Position outer = kernel.context->position;
    Tester tester(*kernel.context, settings);
    tester.visit(kernel.body, false);
    kernel.context->position = outer;
    if (tester.has_changed) simplify(kernel, settings);
}

}  // namespace lanefold::simplify
