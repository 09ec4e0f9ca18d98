// A recurrence or a scattered update keeps a loop sequential, though most of its work may be
// independent. That work moves to a loop of its own, which can be vectorized, and reaches the
// sequential rest through small buffers, one strip of iterations at a time.
#include <algorithm>

#include "schedule/canonical/gate_branches.h"
#include "schedule/cpu/cost.h"
#include "schedule/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr size_t most_buffers = 8;

// A flat body, divided into what is independent of earlier iterations and what is not.
class Split {
public:
    explicit Split(const Statement& loop) : is_local_(defined_within(loop)) {
        ValueSet written;
        for (const Statement& store : loop.body().statements) {
            if (store.is(Kind::Store)) written.insert(address_of(store.array()));
        }
        for (Value accumulator : loop.accumulators()) is_sequential_.add(accumulator);
        for (const Statement& statement : loop.body().statements) {
            const bool stays =
                std::any_of(statement.operands.begin(), statement.operands.end(),
                            std::ref(is_sequential_)) ||
                (statement.is_access() && written.contains(address_of(statement.array())));
            (stays ? rest : ahead).push_back(&statement);
            if (stays && statement.is(Kind::Load)) is_sequential_.add(statement.results[0]);
            if (!stays && statement.is(Kind::Load)) is_loaded_ahead_.add(statement.results[0]);
        }
        for (const Statement* statement : rest) {
            for (Value operand : statement->operands) find_passed(operand);
        }
        for (Value yield : loop.body().yields) find_passed(yield);
    }

    // Errors keep their order only if all checks go to one side.
    bool is_possible() const {
        const auto is_plain = [](Value value) {
            return !value.type().is_pointer() && !value.type().is_vector() && !value.is(Op::Array);
        };
        return !passed.empty() && passed.size() <= most_buffers &&
               std::all_of(passed.begin(), passed.end(), is_plain) &&
               std::none_of(rest.begin(), rest.end(),
                            [](const Statement* statement) { return statement->is(Kind::Check); });
    }

    // The scalar cycles of the independent work, less those of reading its results back.
    double gain(const target::Machine& machine) {
        ValueSet work;
        for (Value value : passed) collect(value, work);
        for (const Statement* statement : ahead)
            collect(statement->operands[statement->is(Kind::Check) ? 0 : 1], work);
        double cycles = -0.75 * static_cast<double>(passed.size());
        for (Value value : work) {
            if (value.operands().empty() || !is_local_(value)) continue;
            const Price price = price_of(value, machine);
            cycles += (price.simple + price.multiply) / 3 + price.divide;
        }
        return cycles;
    }

    std::vector<const Statement*> ahead;
    std::vector<const Statement*> rest;
    Values passed;

private:
    void find_passed(Value root) {
        const auto is_done = [&](Value value) {
            if (is_sequential_(value)) return seen_.contains(value);
            // Arithmetic on the index alone is cheaper to repeat than to pass.
            const bool is_dear =
                is_loaded_ahead_(value) || (is_local_(value) && value.type().is_float());
            if (is_dear && seen_.insert(value).second) passed.push_back(value);
            return true;
        };
        post_order(root, is_done, [&](Value value) { seen_.insert(value); });
    }

    Dependence is_local_;
    Dependence is_sequential_{ValueSet{}};
    Dependence is_loaded_ahead_{ValueSet{}};
    ValueSet seen_;
};

// The loop with a flat body, if it has enough independent work to be worth splitting.
std::optional<Statement> flat_if_promising(const Statement& loop,
                                           const target::Settings& settings) {
    if (!is_innermost(loop) || exits_early(loop) || contains(loop.body(), Kind::Allocate) ||
        (contains(loop.body(), Kind::Store) && !loop.no_overlap))
        return std::nullopt;
    Statement flat = without_branches(loop);
    Split split(flat);
    if (!split.is_possible() || (split.gain(settings.machine) < 3 && !settings.eager_schedule))
        return std::nullopt;
    return flat;
}

Values build_strips(Builder& build, const Statement& loop, const Split& split, int64_t strip) {
    Context& context = build.context();
    // A condition travels as an integer as wide as the data, since narrowing a mask is slow.
    int bits = 32;
    for (Value value : split.passed) bits = std::max(bits, value.type().bits());
    Values buffers;
    for (Value value : split.passed) {
        const Type type = value.type().is_bool() ? integer_scalar(bits, true) : value.type();
        buffers.push_back(row_major_array(type.scalar,
                                          build.allocate(context.i64(strip * type.bytes())),
                                          Values{context.i64(strip)}));
    }
    const Value strips = ceildiv(maximum(loop.end(), loop.begin()) - loop.begin(), strip);
    return loop_like(
        build, loop, context.i64(0), strips, Values(loop.initial().begin(), loop.initial().end()),
        [&](Value number, const Values& so_far) {
            const Value first = loop.begin() + number * strip;
            const Value end = end_of_strip(first, strip, loop.end());
            loop_like(build, loop, first, end, {}, [&](Value index, const Values&) {
                Substitution renaming;
                renaming.set(loop.index(), index);
                for (const Statement* statement : split.ahead)
                    build.append(clone(*statement, renaming));
                for (size_t k = 0; k < buffers.size(); ++k)
                    build.store(buffers[k], {index - first},
                                cast(buffers[k].type().scalar, renaming(split.passed[k])));
                return Values{};
            });
            build.last().position = loop.position;
            Statement rest = loop;
            rest.body().statements.clear();
            Builder body(context, rest.body());
            Substitution buffered;
            for (size_t k = 0; k < buffers.size(); ++k)
                buffered.set(split.passed[k], cast(split.passed[k].type().scalar,
                                                   body.load(buffers[k], {loop.index() - first})));
            for (const Statement* statement : split.rest) buffered.apply(body.append(*statement));
            rest.body().yields = buffered(rest.body().yields);
            return copy_over(build, rest, first, end, so_far);
        });
}

}  // namespace

void stage(Kernel& kernel, const target::Settings& settings) {
    rewrite_loops(
        kernel, Order::OuterFirst,
        [&](Statement& loop, analysis::Facts& facts, Builder& build) -> std::optional<Values> {
            if (loop.marks.lanes > 1) return build.append(std::move(loop)).results;
            if (!is_innermost(loop)) {
                bool has_candidate = false;
                walk(loop.body(), [&](const Statement& inner) {
                    has_candidate =
                        has_candidate || (is_counted(inner) && flat_if_promising(inner, settings));
                });
                // Under a parallel loop, lanes are better spent on that loop.
                const bool is_left =
                    !has_candidate ||
                    (!loop.marks.threaded && freedom_of(loop, facts, settings).lanes.empty());
                return is_left ? std::optional(build.append(std::move(loop)).results)
                               : std::nullopt;
            }
            const std::optional<Statement> flat = flat_if_promising(loop, settings);
            if (!flat || !facts.is_exact(loop.end() - loop.begin() + 256) ||
                freedom_of(loop, facts, settings).lanes.empty())
                return std::nullopt;
            kernel.remarks.push_back({loop.position,
                                      "split in two: the independent work runs ahead of the "
                                      "sequential part, a strip at a time"});
            return build_strips(build, *flat, Split(*flat), settings.eager_schedule ? 11 : 128);
        });
}

}  // namespace lanefold::schedule
