#include "schedule/stages.h"

#include <algorithm>

#include "schedule/cpu/cost.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {

using namespace ir;

constexpr size_t most_buffers = 8;

constexpr double cycles_of_a_gather = 2;  // beyond those of a scalar load

// What scalar code would compute whichever way its branches went.
static ValueSet always_computed(const Statement& loop) {
    Values pending = loop.body().yields;
    for (const Statement& it : loop.body().statements) {
        if (it.is_access() && it.gate().is_true()) {
            pending.insert(pending.end(), it.operands.begin(), it.operands.end());
        } else if (it.is_access()) {
            pending.push_back(it.gate());
        }
    }
    ValueSet nodes;
    while (!pending.empty()) {
        const Value node = pending.back();
        pending.pop_back();
        if (!nodes.insert(node).second) continue;
        const auto needed = node.operands().first(node.is(Op::Select) ? 1 : node.operands().size());
        pending.insert(pending.end(), needed.begin(), needed.end());
    }
    return nodes;
}

// The processor overlaps that much of the independent work by itself.
static double carried_latency(const Statement& loop, const target::Machine& machine) {
    DependsOn is_carried(ValueSet(loop.accumulators().begin(), loop.accumulators().end()));
    ValueMap<double> latencies;
    double longest = 0;
    for (Value yield : loop.body().yields) {
        post_order(
            yield,
            [&](Value node) {
                return latencies.contains(node) || node.operands().empty() || !is_carried(node);
            },
            [&](Value node) {
                double before = 0;
                for (Value operand : node.operands()) {
                    if (latencies.contains(operand)) before = std::max(before, latencies[operand]);
                }
                longest =
                    std::max(longest, latencies[node] = before + price_of(node, machine).latency);
            });
    }
    return machine.issue_width > 1 ? longest : 0;
}

Stages::Stages(const Statement& loop) : loop_(loop), is_local_(defined_within(loop)) {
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

bool Stages::suit(const Statement& loop) {
    return is_innermost(loop) && !exits_early(loop) && !contains(loop.body(), Kind::Allocate) &&
           (loop.no_overlap || !contains(loop.body(), Kind::Store));
}

// Errors keep their order only if all checks go to one side.
bool Stages::are_possible() const {
    const auto is_plain = [](Value value) {
        return !value.type().is_pointer() && !value.type().is_vector() && !value.is(Op::Array);
    };
    return !passed.empty() && passed.size() <= most_buffers &&
           std::all_of(passed.begin(), passed.end(), is_plain) &&
           std::none_of(rest.begin(), rest.end(),
                        [](const Statement* statement) { return statement->is(Kind::Check); });
}

double Stages::gain(const target::Machine& machine) {
    ValueSet work;
    for (Value value : passed) collect(value, work);
    // Scalar code makes one test of many checks, while lanes without mask registers gather masks.
    double checks = 0;
    for (const Statement* statement : ahead) {
        if (statement->is(Kind::Check) && !machine.has_mask_registers) {
            ++checks;
        } else {
            collect(statement->operands[statement->is(Kind::Check) ? 0 : 1], work);
        }
    }
    const ValueSet certain = always_computed(loop_);
    // Cheap work under a condition is as likely never to be needed.
    const bool has_dear_work = std::ranges::any_of(work, [&](Value value) {
        return is_local_(value) && (value.is(Op::Div) || value.is(Op::Sqrt) || value.is(Op::Call));
    });
    double cycles = -0.75 * static_cast<double>(passed.size()) - 0.25 * checks;
    for (Value value : work) {
        if (value.operands().empty() || !is_local_(value)) continue;
        const Price price = price_of(value, machine);
        const double own = (price.simple + price.multiply) / 3 + price.divide;
        cycles += certain.contains(value) ? own : has_dear_work ? 0.75 * own : 0;
    }
    for (const Statement* load : ahead) {
        if (load->is(Kind::Load) &&
            std::ranges::any_of(load->subscripts(), std::ref(is_loaded_ahead_)))
            cycles -= cycles_of_a_gather;
    }
    return cycles - carried_latency(loop_, machine);
}

void Stages::find_passed(Value root) {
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

}  // namespace lanefold::schedule
