#include "schedule/cpu/nest.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "analysis/divergence.h"
#include "analysis/magnitude.h"
#include "ir/placement.h"
#include "schedule/cpu/cost.h"
#include "schedule/cpu/panels.h"
#include "schedule/cpu/triangle.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

// Code is compiled for all shapes at once, so the planner must guess at lengths.
constexpr double usual_trips = 128;
constexpr double usual_trips_in_firmware = 64;
constexpr double trips_read_from_data = 16;

// As the vectorizer will treat it: a subscript of a load is taken not to count from the end.
analysis::Motion usual_motion(const Statement& access, Value index,
                              const std::function<bool(Value)>& varies) {
    const analysis::Motion motion = analysis::motion_of(access, index, varies);
    if (motion != analysis::Motion::Irregular || !access.is(Kind::Load)) return motion;
    Statement plain = access;
    for (Value& subscript : std::span(plain.operands).subspan(3))
        subscript = analysis::unwrapped(subscript);
    const bool is_contiguous =
        analysis::motion_of(plain, index, varies) == analysis::Motion::Contiguous;
    return is_contiguous ? analysis::Motion::Contiguous : motion;
}

class Surveyor {
public:
    Surveyor(Block& holder, analysis::Facts& facts, const target::Settings& settings,
             std::vector<Loop>& loops)
        : facts_(facts), settings_(settings), loops_(loops), placement_(holder) {
        find_computed(holder);
        enter(holder.statements[0], -1, 0);
    }

private:
    // Subscripts that move regularly cost nothing, since addressing absorbs them.
    void find_computed(const Block& holder) {
        walk(holder, [&](const Statement& statement) {
            const size_t count = statement.is_access() ? 3 : statement.operands.size();
            for (size_t k = statement.is_access() ? 1 : 0; k < count; ++k)
                collect(statement.operands[k], computed_);
            for (size_t k = count; k < statement.operands.size(); ++k) {
                for (Value atom :
                     analysis::Polynomial::of(analysis::unwrapped(statement.operands[k])).atoms())
                    collect(atom, computed_);
            }
            for (const Block& block : statement.blocks) {
                for (Value yield : block.yields) collect(yield, computed_);
            }
            if (statement.is(Kind::Load)) loaded_.add(statement.results[0]);
        });
    }

    template <class Test>
    LoopSet open_loops_where(Test test) {
        LoopSet loops = 0;
        for (auto& [loop, divergence] : open_) loops |= test(divergence) ? only(loop) : 0;
        return loops;
    }

    LoopSet varies_in(std::span<const Value> values) {
        return open_loops_where(
            [&](analysis::Divergence& divergence) { return divergence.varies(values); });
    }

    // As the rows of a sparse matrix are. Counts that also hang on an extent tend to be as large.
    bool is_read_from_data(const Statement& loop) {
        ValueSet nodes;
        for (Value bound : {loop.begin(), loop.end()}) collect(bound, nodes);
        return (loaded_(loop.begin()) || loaded_(loop.end())) &&
               (loop.end().is(Op::Min) || std::ranges::none_of(nodes, analysis::looks_like_extent));
    }

    void estimate_trips(Loop& loop) {
        const Statement& statement = *loop.statement;
        loop.trips = settings_.machine.has_caches ? usual_trips : usual_trips_in_firmware;
        if (!statement.is(Kind::For)) return;
        const analysis::Interval range =
            facts_.interval(analysis::Polynomial::of(statement.end()) -
                            analysis::Polynomial::of(statement.begin()));
        loop.has_constant_trips = range.is_point();
        if (is_read_from_data(statement)) loop.trips = trips_read_from_data;
        loop.has_bounded_trips = range.is_point() || range.max < loop.trips;
        if (loop.has_bounded_trips) loop.trips = std::max(1.0, static_cast<double>(range.max));
    }

    // As it will be once `share-ranges` has run.
    analysis::Divergence divergence_of(const Statement& loop, int number) {
        const ValueSet sliding = sliding_sums(loop, facts_, settings_.machine);
        if (sliding.empty()) return analysis::Divergence(loop);
        Statement shared = loop;
        walk(shared.body(), [&](Statement& sum) {
            if (!sum.is(Kind::For) || !sliding.contains(sum.index())) return;
            sum.set_begin(loop.begin());
            sum.set_end(loop.begin());
            slides_in_[sum.index()] |= only(number);
        });
        return analysis::Divergence(shared);
    }

    static bool may_run_in_parts(Summary& summary) {
        const Statement& loop = summary.loop;
        return is_counted(loop) && sole_inner_loop(loop) != nullptr &&
               !overwrites_leading_loads(summary);
    }

    bool is_written_in(int number, const Statement& load) {
        const Statement& loop = *loops_[number].statement;
        if (!reads_own_writes(loop, load)) return false;
        bool meets = false;
        walk(loop.body(), [&](const Statement& store) {
            meets = meets || (store.is(Kind::Store) && analysis::may_read_back(load, store) &&
                              (!load.array().is(store.array()) || is_innermost(loop) ||
                               summaries_[number].dependences().may_meet(load, store)));
        });
        return meets || !loop.no_overlap;
    }

    void enter(Statement& statement, int parent, LoopSet masked_in) {
        const int number = static_cast<int>(loops_.size());
        if (parent >= 0) loops_[parent].children.push_back(number);
        // A loop that may have lanes has had its dependences found by now, under the right facts.
        Summary& summary = summaries_.emplace_back(statement, facts_);
        Loop& loop =
            loops_.emplace_back(Loop{&statement, parent, {}, freedom_of(summary, settings_)});
        estimate_trips(loop);
        loop.has_monotonic_range =
            parent >= 0 && is_counted(statement) && is_counted(*loops_[parent].statement) &&
            is_monotonic(statement.begin(), *loops_[parent].statement, facts_) &&
            is_monotonic(statement.end(), *loops_[parent].statement, facts_);
        loop.may_run_in_parts = may_run_in_parts(summary);
        loop.diverges_in = open_loops_where(
            [&](analysis::Divergence& divergence) { return divergence.diverges(statement); });
        if (statement.is(Kind::For)) loop.slides_in = slides_in_[statement.index()];
        loop.diverges_in &= ~loop.slides_in;
        loop.has_uneven_trips = loop.diverges_in != 0;
        loop.diverges_in |= masked_in;
        if (parent >= 0 && is_under_a_branch_on_data_) loop.share = share_under_a_branch;
        const bool outer = std::exchange(is_under_a_branch_on_data_, false);

        if (statement.is(Kind::For)) open_.emplace_back(number, divergence_of(statement, number));
        for (const Value& accumulator : statement.accumulators())
            loop.accumulators.push_back({accumulator, varies_in({&accumulator, 1})});
        const analysis::Facts::Scope scope(facts_);
        facts_.enter(statement);
        survey(statement.body(), number, loop.diverges_in);
        measure_latency(loops_[number]);
        find_gated(loops_[number]);
        if (statement.is(Kind::For)) open_.pop_back();
        is_under_a_branch_on_data_ = outer;
    }

    void survey(Block& block, int loop, LoopSet masked_in) {
        for (size_t index = 0; index <= block.statements.size(); ++index) {
            for (const Value& value : placement_.before(block, index)) {
                if (computed_.contains(value))
                    loops_[loop].operations.push_back({value, varies_in({&value, 1})});
            }
            if (index == block.statements.size()) break;
            survey(block.statements[index], loop, masked_in);
            facts_.pass(block.statements[index]);
        }
    }

    void survey(Statement& statement, int loop, LoopSet masked_in) {
        if (statement.is_loop()) {
            if (!statement.plain) enter(statement, loop, masked_in);
        } else if (statement.is_access()) {
            Access access{&statement, varies_in(statement.operands),
                          masked_in | varies_in(std::span(statement.operands).subspan(1, 1))};
            access.motion.resize(loops_.size(), analysis::Motion::Invariant);
            for (auto& [around, divergence] : open_) {
                const auto varies = [&divergence = divergence](Value value) {
                    return divergence.varies(value);
                };
                access.motion[around] =
                    usual_motion(statement, loops_[around].statement->index(), varies);
            }
            // Only a load that some loop repeats gains from a panel.
            const LoopSet around = open_loops_where([](analysis::Divergence&) { return true; });
            for (int outer = loop;
                 outer >= 0 && statement.is(Kind::Load) && access.varies_in != around;
                 outer = loops_[outer].parent) {
                if (loops_[outer].freedom.against_lanes.empty() &&
                    is_packable(*loops_[outer].statement, statement) &&
                    !is_written_in(outer, statement))
                    access.packable_in |= only(outer);
            }
            loops_[loop].accesses.push_back(std::move(access));
        } else if (statement.is(Kind::If)) {
            const LoopSet condition = varies_in(statement.operands);
            if (!statement.rare) loops_[loop].branches.push_back(condition);
            const bool outer = is_under_a_branch_on_data_;
            is_under_a_branch_on_data_ |= !statement.rare && loaded_(statement.condition());
            for (size_t k = statement.first_hot_block(); k < 2; ++k) {
                const analysis::Facts::Scope scope(facts_);
                facts_.enter(statement, k);
                survey(statement.blocks[k], loop, masked_in | condition);
            }
            is_under_a_branch_on_data_ = outer;
        }
    }

    void find_gated(Loop& loop) {
        ValueSet gates;
        for (Access& access : loop.accesses) {
            access.is_gated_by_data = loaded_(access.statement->gate());
            if (access.is_gated_by_data) gates.insert(access.statement->gate());
        }
        if (gates.empty()) return;
        Values pending(gates.begin(), gates.end());
        const Block& body = loop.statement->body();
        pending.insert(pending.end(), body.yields.begin(), body.yields.end());
        for (const Statement& it : body.statements) {
            if (it.is(Kind::Check)) {
                pending.push_back(analysis::clauses_of(it.condition(), Op::Or)[0]);
            } else if (!it.is_access() || !gates.contains(it.gate())) {
                for_each_use(it, [&](Value use) { pending.push_back(use); });
            }
        }
        for (const Operation& operation : loop.operations) loop.gated.insert(operation.value);
        for (ValueSet seen; !pending.empty();) {
            const Value needed = pending.back();
            pending.pop_back();
            if (!seen.insert(needed).second) continue;
            loop.gated.erase(needed);
            if (needed.is(Op::Select) && gates.contains(needed[0])) {
                pending.push_back(needed[2]);
            } else {
                pending.insert(pending.end(), needed.operands().begin(), needed.operands().end());
            }
        }
    }

    void measure_latency(Loop& loop) const {
        ValueMap<double> carried;
        ValueMap<double> path;
        for (Value accumulator : loop.statement->accumulators()) carried[accumulator] = 0;
        for (const auto& [value, varies] : loop.operations) {
            const double latency = price_of(value, settings_.machine).latency;
            for (Value operand : value.operands()) {
                path[value] = std::max(path[value], path[operand] + latency);
                if (carried.contains(operand))
                    carried[value] = std::max(carried[value], carried[operand] + latency);
            }
            loop.path_latency = std::max(loop.path_latency, path[value]);
        }
        for (Value yield : loop.statement->body().yields)
            loop.carried_latency = std::max(loop.carried_latency, carried[yield]);
    }

    analysis::Facts& facts_;
    const target::Settings& settings_;
    std::vector<Loop>& loops_;
    Placement placement_;
    ValueSet computed_;
    std::deque<Summary> summaries_;
    ValueMap<LoopSet> slides_in_;  // by the index of a sum
    DependsOn loaded_{ValueSet{}};
    std::vector<std::pair<int, analysis::Divergence>> open_;
    bool is_under_a_branch_on_data_ = false;  // within the innermost open loop
};

}  // namespace

Nest::Nest(Block& holder, analysis::Facts& facts, const target::Settings& settings) {
    const Surveyor surveyor(holder, facts, settings, loops_);
    for (int loop = 0; loop < size(); ++loop)
        loops_[loop].may_block_outside = may_block_outside(*this, loop);
}

bool Nest::encloses(int outer, int inner) const {
    while (inner > outer) inner = loops_[inner].parent;
    return inner == outer && outer >= 0;
}

std::vector<int> Nest::within(int loop) const {
    std::vector<int> inside;
    for (int next = loop; next < size() && encloses(loop, next); ++next) inside.push_back(next);
    return inside;
}

}  // namespace lanefold::schedule
