// The `split-borders` pass. It cuts a loop into a first border, an interior and a last border, so
// that conditions such as 0 <= x + dx < n have one outcome throughout the interior.
//
// It changes only ranges, and they partition the old one whatever the cuts are. The next `simplify`
// removes the conditions. Choosing the cuts is therefore a matter of speed alone, and is done by
// looking at a sample in which extents are large and filters small.
//
// A subscript such as (i + shift) % n has no interior. It is cut where it wraps: see pieces.h.
#include <algorithm>
#include <utility>

#include "analysis/facts.h"
#include "analysis/magnitude.h"
#include "ir/operations.h"
#include "ir/walk.h"
#include "simplify/invariant_loads.h"
#include "simplify/passes.h"
#include "simplify/pieces.h"

namespace lanefold::simplify {
namespace {

using analysis::Facts;
using analysis::looks_like_extent;
using analysis::Polynomial;
using ir::Block;
using ir::Kind;
using ir::Op;
using ir::Statement;
using ir::Value;
using ir::Values;

constexpr int64_t large_sample = 1000;
constexpr int64_t small_sample = 3;
constexpr int64_t min_trips = 16;
constexpr size_t max_cuts_per_side = 4;
constexpr size_t max_statements_copied = 500;
constexpr int max_nested_clamps = 4;

using Loops = std::vector<const Statement*>;

Values variables_in(Value value) {
    ir::ValueSet nodes;
    ir::collect(value, nodes);
    Values variables;
    std::copy_if(nodes.begin(), nodes.end(), std::back_inserter(variables),
                 [](Value node) { return node.is(Op::Variable) && node.type().is_integer(); });
    return variables;
}

Loops loops_in(const Statement& loop) {
    Loops inside;
    ir::walk(loop.body(), [&](const Statement& inner) {
        if (inner.is(Kind::For) && !inner.plain) inside.push_back(&inner);
    });
    return inside;
}

bool picks_stored_element(const Statement& loop) {
    ir::DependsOn follows(loop.index());
    bool found = false;
    ir::walk(loop.body(), [&](const Statement& statement) {
        if (!statement.is(Kind::Store)) return;
        for (const Value subscript : statement.subscripts()) found |= follows(subscript);
    });
    return found;
}

// The interior is where index >= each of `lower` and index < each of `upper`.
struct Side {
    std::vector<Polynomial> cuts;
    bool is_short = true;
};

class CutFinder {
public:
    CutFinder(const Statement& loop, const Loops& outer, const Loops& taps, Facts& facts)
        : loop_(loop),
          taps_(taps),
          facts_(facts),
          varies_(defined_within(loop)),
          follows_(loop.index()) {
        Loops ranges = outer;
        ranges.push_back(&loop);
        // The lengths of filters are small, unless the loop itself is as long as they are.
        for (const Statement* range : ranges) {
            for (const Value variable : variables_in(range->end())) {
                const auto slope =
                    Polynomial::of(range->end()).coefficient_of(variable).as_constant();
                if (!(slope < 0)) sizes_.try_emplace(variable, large_sample);
            }
            loops_[range->index()] = range;
        }
        for (const Statement* tap : taps) {
            // An extent in a window's bounds is the image's, unless it is added to the index.
            ir::ValueSet nodes;
            ir::collect(tap->end() - tap->begin(), nodes);
            for (const Value sum : nodes) {
                if (!sum.is(Op::Add) || !follows_(sum)) continue;
                for (const Value term : sum.operands()) {
                    if (term.is(Op::Variable) && looks_like_extent(term) && !follows_(term))
                        sizes_.try_emplace(term, small_sample);
                }
            }
            const bool is_window = follows_(tap->end() - tap->begin());
            for (const Value variable : variables_in(tap->end() - tap->begin())) {
                if (!is_window || !looks_like_extent(variable))
                    sizes_.try_emplace(variable, small_sample);
            }
            loops_[tap->index()] = tap;
        }
    }

    void run() {
        wraps_ = wraps_of(loop_, facts_);
        const Facts::Scope scope(facts_);
        facts_.enter(loop_);
        analysis::walk_with_facts(loop_.body(), facts_, [&](const Statement& statement) {
            const size_t used = statement.is(Kind::Check) ? 1 : statement.operands.size();
            for (size_t k = 0; k < used; ++k) {
                const bool is_control =
                    statement.is_access()
                        ? k != 2
                        : statement.is(Kind::If) || (statement.is(Kind::For) && k < 2);
                inspect(statement.operands[k], is_control);
            }
            return !statement.rare && !statement.plain;
        });
        for (const Value yield : loop_.body().yields) inspect(yield, false);
    }

    Side lower;
    Side upper;

private:
    std::optional<int64_t> sample(Value value) {
        ir::Substitution numbers;
        for (const Value variable : variables_in(value)) {
            numbers.set(variable,
                        variable.context().integer(variable.type(), sample_variable(variable)));
        }
        return numbers(value).as_integer();
    }

    int64_t sample_variable(Value variable) {
        if (const auto known = middles_.find(variable); known != middles_.end())
            return known->second;
        if (const auto loop = loops_.find(variable); loop != loops_.end()) {
            const Statement& range = *loop->second;
            const int64_t middle =
                sample(range.begin()).value_or(0) / 2 + sample(range.end()).value_or(0) / 2;
            return middles_[variable] = middle;
        }
        if (const auto size = sizes_.find(variable); size != sizes_.end()) return size->second;
        return looks_like_extent(variable) ? large_sample : small_sample;
    }

    // Whether a gap shrinks as the loop runs, from the length of an array that the loop does not
    // run over. That array is long enough for most of the loop, at any stride.
    bool is_room_in_an_array(const Polynomial& gap) const {
        return gap.coefficient_of(loop_.index()).as_constant() < 0 &&
               std::ranges::any_of(
                   gap.atoms(),
                   [&](Value atom) {
                       return looks_like_extent(atom) && !sizes_.contains(atom) &&
                              gap.coefficient_of(atom) == 1;
                   });
    }

    bool is_wrap(Value node) const {
        return std::ranges::any_of(wraps_,
                                   [&](const Wrap& wrap) { return wrap.remainder.is(node); });
    }

    // A condition that only chooses between values is worth a thin border, but not a second loop.
    void inspect(Value root, bool is_control) {
        ir::ValueSet& seen = seen_[is_control];
        const auto is_done = [&](Value node) { return seen.contains(node) || !follows_(node); };
        ir::post_order(root, is_done, [&](Value node) {
            seen.insert(node);
            if (node.operands().empty() || !node[0].type().is_integer() || node.type().is_vector())
                return;
            const auto form = [&](size_t k) { return facts_.exact_form(node[k]); };
            if (node.is(Op::Lt) || node.is(Op::Le)) {
                consider(form(1) - form(0) - node.is(Op::Lt), is_control);
            } else if (node.is(Op::Eq) || node.is(Op::Ne)) {
                consider(form(1) - form(0), false);
                consider(form(0) - form(1), false);
            } else if (is_control && (node.is(Op::Min) || node.is(Op::Max))) {
                // Where the two are equal either will do, so the tie goes to the interior.
                const Polynomial lead = follows_(node[0]) ? form(0) - form(1) : form(1) - form(0);
                consider(node.is(Op::Max) ? lead : -lead, true);
            } else if (is_control && node.is(Op::Abs)) {
                consider(form(0), true);
            } else if (is_control && node.is(Op::Mod) && !is_wrap(node) &&
                       sample(node[1]) >= sample(loop_.end() - loop_.begin())) {
                consider(form(0), true);
                consider(form(1) - 1 - form(0), true);
            }
        });
    }

    // In min(max(x, 0), n - 1), the inner clamp is x wherever the interior is.
    Polynomial without_clamps(Polynomial gap) {
        for (int round = 0; round < max_nested_clamps; ++round) {
            for (const Value atom : gap.atoms()) {
                if (atom.operands().empty() || !follows_(atom)) continue;
                for (const Facts::Case& one : facts_.cases_of(atom)) {
                    if (one.value.is_valid() &&
                        sample(one.value.to_value(atom.context())) == sample(atom)) {
                        gap = gap.substitute(atom, one.value);
                    }
                }
            }
        }
        return gap;
    }

    // The least that the polynomial is over all trips of the inner loops.
    Polynomial over_taps(Polynomial gap) {
        for (auto tap = taps_.rbegin(); tap != taps_.rend(); ++tap) {
            const Statement& loop = **tap;
            const auto slope = gap.coefficient_of(loop.index()).as_constant();
            if (slope.value_or(0) == 0 || !(loop.step().as_integer() > 0)) continue;
            if (sample(loop.end() - loop.begin()) > max_border_width) continue;
            gap = gap.substitute(loop.index(), slope > 0 ? facts_.exact_form(loop.begin())
                                                         : facts_.exact_form(loop.end()) - 1);
        }
        return gap;
    }

    // Finds where gap >= 0 changes its outcome.
    void consider(const Polynomial& condition, bool may_be_long) {
        ir::Context& context = loop_.index().context();
        Polynomial gap = without_clamps(condition);
        const int64_t slope = gap.coefficient_of(loop_.index()).as_constant().value_or(0);
        if (slope == 0 || !gap.is_valid()) return;
        const auto at_middle = sample(gap.to_value(context));
        if (!at_middle) return;
        const bool holds =
            is_room_in_an_array(gap) || (*at_middle >= 0 && !is_room_in_an_array(-gap));
        const bool is_lower = holds == (slope > 0);
        gap = over_taps(holds ? gap : -gap - 1);
        const Polynomial rest = gap.without(loop_.index());
        const Values atoms = rest.atoms();
        if (!rest.is_valid() || std::any_of(atoms.begin(), atoms.end(), std::ref(varies_)) ||
            gap.coefficient_of(loop_.index()).as_constant() !=
                (is_lower ? 1 : -1) * std::abs(slope)) {
            return;
        }
        const Value reach = floordiv(rest.to_value(context), std::abs(slope));
        const Value cut = is_lower ? -reach : reach + 1;
        if (facts_.proves(is_lower ? cut <= loop_.begin() : loop_.end() <= cut)) return;

        const Value width = is_lower ? cut - loop_.begin() : loop_.end() - cut;
        const Values variables = variables_in(Polynomial::of(width).to_value(context));
        const bool is_short = sample(width) <= max_border_width &&
                              std::all_of(variables.begin(), variables.end(), [&](Value variable) {
                                  return !loops_.contains(variable) &&
                                         (looks_like_extent(variable) || sizes_.contains(variable));
                              });
        if (is_short || may_be_long)
            add(is_lower ? lower : upper, Polynomial::of(cut), is_lower, is_short);
    }

    static void add(Side& side, const Polynomial& cut, bool is_lower, bool is_short) {
        for (Polynomial& other : side.cuts) {
            const auto distance = (cut - other).as_constant();
            if (!distance) continue;
            if ((*distance > 0) == is_lower) other = cut;
            side.is_short &= is_short;
            return;
        }
        if (side.cuts.size() == max_cuts_per_side) return;
        side.cuts.push_back(cut);
        side.is_short &= is_short;
    }

    const Statement& loop_;
    const Loops& taps_;
    Facts& facts_;
    ir::DependsOn varies_;
    ir::DependsOn follows_;
    ir::ValueMap<const Statement*> loops_;
    ir::ValueMap<int64_t> sizes_;
    ir::ValueMap<int64_t> middles_;
    std::array<ir::ValueSet, 2> seen_;
    std::vector<Wrap> wraps_;
};

class BorderSplitter {
public:
    explicit BorderSplitter(ir::Kernel& kernel) : kernel_(kernel) {}

    void run(Block& block) {
        for (Statement& statement : std::exchange(block.statements, {})) {
            for (Statement& piece : pieces_of(std::move(statement), block)) {
                if (!piece.plain) descend(piece);
                facts_.pass(piece);
                block.statements.push_back(std::move(piece));
            }
        }
    }

private:
    void descend(Statement& statement) {
        if (statement.is(Kind::For)) outer_.push_back(&statement);
        for (size_t side = 0; side < statement.blocks.size(); ++side) {
            const Facts::Scope scope(facts_);
            facts_.enter(statement, side);
            run(statement.blocks[side]);
        }
        if (statement.is(Kind::For)) outer_.pop_back();
    }

    // The loop to cut is the one most likely to become vectors: the innermost that picks the
    // stored element, with the loops of a filter inside it, or else an innermost loop. Conditions
    // on outer loops stay, and cost one predictable branch for each vector.
    bool is_candidate(const Statement& loop) {
        if (!loop.is(Kind::For) || loop.plain || loop.index().type() != ir::Scalar::I64 ||
            loop.step().as_integer() != 1 || loop.marks != ir::Marks{} || exits_early(loop) ||
            facts_.rough_interval(loop.end() - loop.begin()).max < min_trips) {
            return false;
        }
        size_t size = 0;
        ir::walk(loop.body(), [&](const Statement&) { ++size; });
        const Loops taps = loops_in(loop);
        const auto picks = [](const Statement* inner) { return picks_stored_element(*inner); };
        return size <= max_statements_copied &&
               (taps.empty() || (picks(&loop) && std::none_of(taps.begin(), taps.end(), picks)));
    }

    Value strictest(const Side& side, Op op) const {
        Value all;
        for (const Polynomial& cut : side.cuts) {
            const Value value = cut.to_value(*kernel_.context);
            all = all ? ir::binary(op, all, value) : value;
        }
        return all;
    }

    std::vector<Statement> pieces_of(Statement loop, Block& before) {
        std::vector<Statement> pieces;
        if (!is_candidate(loop)) {
            pieces.push_back(std::move(loop));
            return pieces;
        }
        const ir::Position position = kernel_.context->position = loop.position;
        if (moving_remainders(loop).empty()) return split_at_borders(std::move(loop));

        lift_invariant_loads(*kernel_.context, loop, before);
        bool has_wraps = false;
        for (Statement& piece : split_at_borders(std::move(loop))) {
            const std::vector<Wrap> wraps =
                piece.plain ? std::vector<Wrap>() : wraps_of(piece, facts_);
            has_wraps |= !wraps.empty();
            if (wraps.empty()) {
                pieces.push_back(std::move(piece));
            } else {
                std::ranges::move(split_at_wraps(piece, wraps, facts_), std::back_inserter(pieces));
            }
        }
        if (has_wraps) kernel_.remarks.push_back({position, "split where its subscripts wrap"});
        return pieces;
    }

    std::vector<Statement> split_at_borders(Statement loop) {
        std::vector<Statement> pieces;
        const Loops taps = loops_in(loop);
        CutFinder finder(loop, outer_, taps, facts_);
        finder.run();
        const Side& lower = finder.lower;
        const Side& upper = finder.upper;
        const Value first_cut = strictest(lower, Op::Max);
        const Value last_cut = strictest(upper, Op::Min);
        if (!first_cut && !last_cut) {
            pieces.push_back(std::move(loop));
            return pieces;
        }

        const Value inside = first_cut ? maximum(loop.begin(), first_cut) : loop.begin();
        if (first_cut)
            add_piece(pieces, loop, loop.begin(), minimum(loop.end(), first_cut), lower.is_short);
        add_piece(pieces, loop, inside, last_cut ? minimum(loop.end(), last_cut) : loop.end(),
                  false);
        if (last_cut)
            add_piece(pieces, loop, maximum(inside, last_cut), loop.end(), upper.is_short);
        pieces.back().results = loop.results;
        kernel_.remarks.push_back(
            {loop.position, "split at its borders, so the interior tests none of them"});
        return pieces;
    }

    ir::Kernel& kernel_;
    Facts facts_;
    Loops outer_;
};

}  // namespace

void split_borders(ir::Kernel& kernel, const target::Settings& settings) {
    if (!settings.small_code) BorderSplitter(kernel).run(kernel.body);
}

}  // namespace lanefold::simplify
