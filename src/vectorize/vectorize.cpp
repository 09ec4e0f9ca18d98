// Lays out a marked loop as a main loop of whole steps, then the tail that its mark asks for.
#include "vectorize/vectorize.h"

#include <algorithm>
#include <utility>

#include "analysis/raising.h"
#include "analysis/speculation.h"
#include "vectorize/alignment.h"
#include "vectorize/partial_results.h"
#include "vectorize/write_back.h"

namespace lanefold::vectorize {
namespace {

using namespace ir;

// A short body gets a loop of single unmasked vectors before its tail. A long one is not worth
// compiling a third time.
constexpr size_t most_statements_worth_a_middle_loop = 12;

// In a shorter run, aligning costs more than it saves.
constexpr int fewest_vectors_to_align = 32;

constexpr int64_t longest_step = 1 << 20;

class LoopVectorizer {
public:
    LoopVectorizer(const Statement& loop, Builder& builder, analysis::Facts& facts,
                   const target::Settings& settings, const ValueSet& allocations, bool has_replay)
        : loop_(loop),
          build_(builder),
          machine_(settings.machine),
          is_small_(settings.small_code),
          divergence_(loop),
          reductions_(analysis::find_reductions(loop)),
          shape_{loop.marks.lanes, loop.marks.copies},
          tail_(loop.marks.tail) {
        // A folded loop's index passes its count by up to a step.
        if (tail_ == Tail::Folded &&
            (shape_.lanes == 1 || !facts.is_exact(loop.end() - loop.begin() + longest_step)))
            tail_ = Tail::Masked;
        if (tail_ == Tail::Folded && !reductions_.choices.empty() &&
            facts.interval(loop.end() - loop.begin()).max > longest_run_with_choices)
            tail_ = Tail::Masked;
        if (shape_.lanes == 1) return;
        unconditional_ = analysis::unconditional_accesses(loop, facts);
        std::erase_if(unconditional_, [&](const Statement* access) {
            return access->is(Kind::Store) &&
                   !may_write_back(*access, loop, divergence_, allocations);
        });
        repeatable_ = analysis::repeatable_start(loop);
        if (repeatable_.empty()) return;
        repeats_on_failure_ =
            !has_replay && !analysis::has_one_error(loop) && !analysis::has_adjacent_checks(loop);
        repeats_on_long_wait_ = analysis::depth_of_wait_before_check(loop) == 0;
    }

    const char* obstacle() {
        if (loop_.step().as_integer() != 1) return "its step is not 1";
        const auto needs_order = [&](const analysis::Fold& fold) {
            return analysis::needs_order(fold, loop_);
        };
        if (!reductions_.recurrences.empty() ||
            std::any_of(reductions_.folds.begin(), reductions_.folds.end(), needs_order)) {
            return "an accumulator is not a reduction";
        }
        if (shape_.lanes == 1 && contains(loop_.body(), Kind::Try))
            return "a loop inside it is already scheduled";
        return shape_.lanes > 1 ? divergence_.obstacle(loop_) : nullptr;
    }

    Values emit() {
        const Values initial(loop_.initial().begin(), loop_.initial().end());
        // Unsigned, since the distance between the bounds may not fit their type.
        const Value trips = unsigned_(maximum(loop_.end(), loop_.begin()) - loop_.begin());
        if (exits_early(loop_)) return search(trips, initial);
        if (tail_ == Tail::Folded) return folded(initial);
        if (reductions_.choices.empty()) return run(loop_.begin(), trips, initial);
        return build_.loop(
            index_(0), index_(steps_to_cover(trips, longest_run_with_choices)), initial,
            [&](Value number, const Values& so_far) {
                const Value done = number * longest_run_with_choices;
                return run(loop_.begin() + done,
                           minimum(trips - unsigned_(done), longest_run_with_choices), so_far);
            });
    }

private:
    Value index_(Operand number) const {
        return cast(loop_.index().type().scalar, number.typed_like(loop_.index()));
    }
    static Value unsigned_(Value value) { return cast(Scalar::U64, value); }
    static Value steps_to_cover(Value trips, int64_t size) {
        return floordiv(trips, size) + cast(Scalar::U64, ne(mod(trips, size), 0));
    }

    // Emits the body once, for the iterations from begin + done.
    void step(Shape shape, Value begin, Value done, const Parts& in_range, PartialResults& partial,
              const Values& on_exit = {}) {
        Parts indices;
        for (int copy = 0; copy < shape.copies; ++copy)
            indices.push_back(ramp(begin + done + copy * shape.lanes, 1, shape.lanes));
        widen_body(shape, indices, in_range, done, partial, on_exit);
    }

    Parts all_lanes(Shape shape) const {
        return Parts(shape.copies, build_.context().boolean(true, shape.lanes));
    }

    void widen_body(Shape shape, const Parts& indices, const Parts& in_range, Value done,
                    PartialResults& partial, const Values& on_exit = {}) {
        Widener widener(build_, divergence_, shape, unconditional_);
        widener.avoids_masked_stores = !machine_.has_mask_registers && !machine_.folds_tails();
        widener.skips_dear_arms = machine_.has_caches && !machine_.folds_tails();
        widener.bind(loop_.index(), indices);
        widener.restrict_to(in_range);
        const auto in_order = [&] { repeat_checks(shape.lanes == 1 ? indices[0] : indices[0][0]); };
        if (repeats_on_failure_) widener.on_failure = in_order;
        if (repeats_on_long_wait_) widener.on_long_wait = in_order;
        partial.enter(widener);
        const auto& body = loop_.body().statements;
        const auto is_exit = [](const Statement& statement) { return statement.is(Kind::Exit); };
        const auto is_check = [](const Statement& statement) { return statement.is(Kind::Check); };
        for (auto next = body.begin(); next != body.end();) {
            const Statement& statement = *next++;
            if (is_exit(statement) ||
                (is_check(statement) && std::any_of(next, body.end(), is_exit))) {
                const Value stops =
                    is_exit(statement) ? statement.condition() : ~statement.condition();
                build_.exit_if(widener.any(widener.wide(stops)), on_exit);
            } else if (is_check(statement) && next != body.end() && is_check(*next)) {
                next = std::find_if_not(next, body.end(), is_check);
                widener.check({&statement, std::to_address(next)});
            } else {
                widener.emit(statement);
            }
        }
        partial.advance(widener, done, in_range);
    }

    // It may go on past the step, since the iterations are independent.
    void repeat_checks(Value first) {
        constexpr int largest_vector_scale = 16;
        const int size = shape_.size() * (machine_.is_scalable() ? largest_vector_scale : 1);
        Statement start = loop_;
        start.body().statements.resize(repeatable_.size());
        start.body().yields.assign(start.accumulators().begin(), start.accumulators().end());
        Substitution renaming;
        Statement& copy = build_.append(clone(start, renaming));
        copy.set_begin(first);
        copy.set_end(first + index_(minimum(unsigned_(loop_.end() - first), size)));
        copy.marks = {};
        copy.plain = true;
    }

    // Without masks of the machine's own, it compares in lanes as wide as the data's.
    Value lanes_below(Value first, Value count, int lanes) const {
        if (machine_.folds_tails()) return active_lanes(first, count, lanes);
        const Scalar scalar = integer_scalar(std::clamp(256 / lanes, 16, 64), true);
        return ramp(first.context().integer(scalar, 0), 1, lanes) <
               splat(cast(scalar, count - first), lanes);
    }

    // Runs steps over the `left` last iterations while they fit. With `masked`, single vectors go
    // on until all are covered.
    void steps(Shape shape, Value begin, Value trips, Value& left, PartialResults& partial,
               bool masked) {
        const Value count = masked ? ceildiv(left, shape.size()) : floordiv(left, shape.size());
        partial.assign(build_.loop(
            index_(0), index_(count), partial.flat(), [&](Value number, const Values& state) {
                partial.assign(state);
                const Value offset = number * shape.size();
                step(shape, begin, index_(trips - left) + offset,
                     masked ? Parts{lanes_below(offset, index_(left), shape.lanes)}
                            : all_lanes(shape),
                     partial);
                return partial.flat();
            }));
        inherit_flags();
        left = mod(left, shape.size());
    }

    void step_if_any(Value count, Shape shape, Value begin, Value done, const Parts& in_range,
                     PartialResults& partial) {
        const Values before = partial.flat();
        const auto masked = [&] {
            step(shape, begin, done, in_range, partial);
            return partial.flat();
        };
        partial.assign(build_.branch(ne(count, 0), masked, [&] { return Values(before); }));
    }

    // A few iterations, in the last lanes of a step.
    void first_step(Value begin, Value count, PartialResults& partial) {
        Parts in_range(shape_.copies, build_.context().boolean(false, shape_.lanes));
        in_range.back() = ~lanes_below(index_(count), index_(shape_.lanes), shape_.lanes);
        step_if_any(count, shape_, begin, index_(count) - shape_.size(), in_range, partial);
    }

    // For fewer iterations than a step has.
    void last_step(Shape shape, Value begin, Value trips, Value left, PartialResults& partial) {
        Parts in_range;
        for (int copy = 0; copy < shape.copies; ++copy)
            in_range.push_back(lanes_below(index_(copy * shape.lanes), index_(left), shape.lanes));
        step_if_any(left, shape, begin, index_(trips - left), in_range, partial);
    }

    void inherit_flags() {
        build_.last().position = loop_.position;
        build_.last().no_overlap = loop_.no_overlap;
    }

    Values one_by_one(Value begin, Value end, const Values& initial) {
        Substitution renaming;
        Statement rest = clone(loop_, renaming);
        rest.operands = {begin, end, loop_.step()};
        rest.operands.insert(rest.operands.end(), initial.begin(), initial.end());
        rest.marks = {};
        return build_.append(std::move(rest)).results;
    }

    // Then starting the loop would take as long as running it.
    bool is_a_few_whole_steps(Value count) const {
        constexpr int64_t most_accesses = 32;
        const int64_t trips = count.as_integer().value_or(-1);
        const int64_t steps = trips / shape_.size();
        return !machine_.is_scalable() && trips > 0 && trips % shape_.size() == 0 &&
               (steps == 1 || (!is_small_ && steps <= 8 &&
                               steps * std::ssize(loop_.body().statements) <= most_accesses));
    }

    // Its range tells both the number of elements and the number of vector steps.
    Values folded(const Values& initial) {
        const auto elements = [&](int count) {
            return machine_.is_scalable() && count > 0 ? scaled(index_(count)) : index_(count);
        };
        const Value count = loop_.end() - loop_.begin();
        PartialResults partial(loop_, reductions_, initial, shape_, machine_);
        const auto body = [&](Value done, const Values& state) {
            partial.assign(state);
            Parts indices;
            Parts in_range;
            for (int copy = 0; copy < shape_.copies; ++copy) {
                const Value first = done + elements(copy * shape_.lanes);
                indices.push_back(ramp(loop_.begin() + first, 1, shape_.lanes));
                in_range.push_back(active_lanes(first, count, shape_.lanes));
            }
            widen_body(shape_, indices, in_range, done, partial);
            return partial.flat();
        };
        if (is_a_few_whole_steps(count)) {
            for (int64_t done = 0; done < count.as_integer(); done += shape_.size())
                step(shape_, loop_.begin(), index_(done), all_lanes(shape_), partial);
            return partial.finish();
        }
        partial.assign(
            build_.loop(index_(0), count, elements(shape_.size()), partial.flat(), body));
        inherit_flags();
        build_.last().marks.tail = Tail::Folded;
        return partial.finish();
    }

    Values run(Value begin, Value trips, const Values& initial) {
        if (tail_ == Tail::Overlapping && initial.empty()) return overlapped(begin, trips);
        PartialResults partial(loop_, reductions_, initial, shape_, machine_);
        Value left = trips;
        const Statement* aligned = access_to_align(loop_, reductions_, machine_);
        if (aligned != nullptr) {
            const Value head = select(trips < fewest_vectors_to_align * shape_.lanes, 0,
                                      steps_to_alignment(loop_, *aligned, begin));
            first_step(begin, head, partial);
            left = trips - head;
        }
        steps(shape_, begin, trips, left, partial, false);
        const auto rounds = [&](const analysis::Fold& fold) {
            return analysis::changes_rounding(fold, loop_);
        };
        if (aligned != nullptr && std::ranges::any_of(reductions_.folds, rounds)) {
            // Each term must keep its lane up to the end.
            last_step(shape_, begin, trips, left, partial);
            return partial.finish();
        }

        const bool is_masked = tail_ == Tail::Masked && shape_.lanes > 1;
        const bool is_short =
            loop_.body().statements.size() <= most_statements_worth_a_middle_loop &&
            !contains(loop_.body(), Kind::For) && !contains(loop_.body(), Kind::While) &&
            !contains(loop_.body(), Kind::If);
        partial.narrow_to(shape_.lanes);
        if (shape_.copies > 1 && shape_.lanes > 1 && is_short)
            steps({shape_.lanes, 1}, begin, trips, left, partial, false);
        if (is_masked) {
            if (shape_.copies == 1 || is_short) {
                last_step({shape_.lanes, 1}, begin, trips, left, partial);
            } else {
                steps({shape_.lanes, 1}, begin, trips, left, partial, true);
            }
            return partial.finish();
        }
        if (shape_.lanes >= 16) {
            partial.narrow_to(shape_.lanes / 4);
            steps({shape_.lanes / 4, 1}, begin, trips, left, partial, false);
        }
        return one_by_one(begin + index_(trips - left), begin + index_(trips), partial.finish());
    }

    Values overlapped(Value begin, Value trips) {
        const auto too_few = [&] { return one_by_one(begin, begin + index_(trips), {}); };
        build_.branch(trips < shape_.size(), too_few, [&] {
            PartialResults nothing(loop_, reductions_, {}, shape_, machine_);
            build_.loop(
                index_(0), index_(steps_to_cover(trips, shape_.size())), {},
                [&](Value number, const Values&) {
                    step(shape_, begin,
                         index_(minimum(unsigned_(number) * shape_.size(), trips - shape_.size())),
                         all_lanes(shape_), nothing);
                    return Values{};
                });
            inherit_flags();
            return Values{};
        });
        build_.last().rare = true;
        return {};
    }

    // Whole steps run until one holds a lane that would leave; the plain loop goes on from there.
    Values search(Value trips, const Values& initial) {
        const Value limit =
            reductions_.choices.empty() ? trips : minimum(trips, longest_run_with_choices);
        PartialResults partial(loop_, reductions_, initial, shape_, machine_);
        Values state = partial.flat();
        state.push_back(index_(0));
        state = build_.loop(index_(0), index_(floordiv(limit, shape_.size())), state,
                            [&](Value number, const Values& before) {
                                partial.assign(before);
                                Values on_exit = before;
                                on_exit.back() = number * shape_.size();
                                step(shape_, loop_.begin(), on_exit.back(), all_lanes(shape_),
                                     partial, on_exit);
                                Values after = partial.flat();
                                after.push_back(on_exit.back() + shape_.size());
                                return after;
                            });
        inherit_flags();
        partial.assign(state);
        return one_by_one(loop_.begin() + state.back(), loop_.end(), partial.finish());
    }

    const Statement& loop_;
    Builder& build_;
    const target::Machine& machine_;
    bool is_small_;
    analysis::Divergence divergence_;
    analysis::Reductions reductions_;
    Shape shape_;
    Tail tail_;

    StatementSet unconditional_;
    std::span<const Statement> repeatable_;
    bool repeats_on_failure_ = false;
    bool repeats_on_long_wait_ = false;
};

ValueSet allocations_in(const Block& block) {
    ValueSet found;
    walk(block, [&](const Statement& statement) {
        if (statement.is(Kind::Allocate)) found.insert(statement.results[0]);
    });
    return found;
}

// Expands the loops that are marked for lanes, or those marked for scalar copies alone.
class Expander {
public:
    Expander(Kernel& kernel, const target::Settings& settings, bool with_lanes)
        : kernel_(kernel),
          settings_(settings),
          with_lanes_(with_lanes),
          allocations_(allocations_in(kernel.body)) {}

    void expand(Block& block) {
        std::vector<Statement> pending = std::move(block.statements);
        block.statements.clear();
        for (Statement& statement : pending) {
            statement.operands = results_(statement.operands);
            if (!is_marked(statement) || !expand_loop(statement, block))
                descend(block.statements.emplace_back(std::move(statement)));
        }
        block.yields = results_(block.yields);
    }

private:
    bool is_marked(const Statement& statement) const {
        const Marks& marks = statement.marks;
        return statement.is(Kind::For) &&
               (with_lanes_ ? marks.lanes > 1 : marks.lanes == 1 && marks.copies > 1);
    }

    void descend(Statement& statement) {
        for (size_t k = 0; k < statement.blocks.size(); ++k) {
            const analysis::Facts::Scope scope(facts_);
            if (statement.is(Kind::For)) {
                analysis::assume_clamped_range(statement, facts_);
            } else {
                facts_.enter(statement, k);
            }
            const bool had_replay =
                std::exchange(has_replay_, has_replay_ || statement.is(Kind::Try));
            // Other iterations may write what was allocated outside such a loop.
            ValueSet outer;
            if (statement.independent)
                outer = std::exchange(allocations_, allocations_in(statement.body()));
            expand(statement.blocks[k]);
            if (statement.independent) allocations_ = std::move(outer);
            has_replay_ = had_replay;
        }
    }

    bool expand_loop(Statement& loop, Block& into) {
        results_.apply(loop.body());
        Block made;
        Builder builder(*kernel_.context, made);
        kernel_.context->position = loop.position;
        LoopVectorizer vectorizer(loop, builder, facts_, settings_, allocations_, has_replay_);
        if (const char* obstacle = vectorizer.obstacle()) {
            kernel_.remarks.push_back({loop.position, std::string("not vectorized: ") + obstacle});
            loop.marks = {};
            return false;
        }
        made.yields = vectorizer.emit();
        expand(made);
        results_.set(loop.results, made.yields);
        std::move(made.statements.begin(), made.statements.end(),
                  std::back_inserter(into.statements));
        return true;
    }

    Kernel& kernel_;
    const target::Settings& settings_;
    bool with_lanes_;
    bool has_replay_ = false;
    ValueSet allocations_;
    analysis::Facts facts_;
    Substitution results_;
};

}  // namespace

void vectorize(Kernel& kernel, const target::Settings& settings) {
    // Jamming first leaves one loop for the lanes to widen, wherever the two marks sit.
    for (const bool with_lanes : {false, true})
        Expander(kernel, settings, with_lanes).expand(kernel.body);
}

}  // namespace lanefold::vectorize
