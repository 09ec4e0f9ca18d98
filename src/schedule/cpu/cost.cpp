// A step of a loop takes as long as its busiest resource: a kind of port, the divider, the path
// from the caches, or a chain of latencies. Work counts once for each copy in which it differs.
#include "schedule/cpu/cost.h"

#include <algorithm>
#include <cmath>

#include "analysis/reduction.h"
#include "ir/walk.h"
#include "math/lower_math.h"
#include "schedule/cpu/narrow_forms.h"
#include "target/predication.h"

namespace lanefold::schedule {
namespace {

using namespace ir;
using analysis::Motion;

constexpr double instructions_in_flight = 96;
constexpr double mispredicted_share = 3;  // cycles that a data-dependent branch loses on average
// On Cortex-M, which also needs a register for the pointer of each.
constexpr double most_scalar_sums = 4;
constexpr double cycles_out_of_a_vector = 16;
constexpr double price_of_a_ragged_step = 3;  // in steps that all lanes take alike
constexpr double round_length = 32;

bool is_in_line(Motion motion) {
    return motion == Motion::Contiguous || motion == Motion::Skipping;
}

struct PricedStep {
    double simple = 0;
    double multiply = 0;
    double divide = 0;
    double loads = 0;
    double stores = 0;
    double bytes = 0;
    double stalls = 0;
    double registers = 0;
    double scalar_sums = 0;

    double instructions() const { return simple + multiply + loads + stores; }

    void add_under_a_branch(const PricedStep& arm) {
        for (const auto part : {&PricedStep::simple, &PricedStep::multiply, &PricedStep::divide,
                                &PricedStep::loads, &PricedStep::stores})
            this->*part += share_under_a_branch * arm.*part;
        bytes += arm.bytes;
        stalls += mispredicted_share;
    }
};

class Pricer {
public:
    Pricer(const Nest& nest, const Tile& tile, const Model& model)
        : nest_(nest), tile_(tile), model_(model), machine_(model.machine()) {}

    Estimate run(int number) const {
        const Loop& loop = nest_[number];
        Estimate body = step(number);
        for (int child : loop.children) {
            const Estimate inner = run(child);
            // Some lane nearly always takes a branch.
            body.cycles +=
                inner.cycles * (in_lanes(nest_[child].diverges_in) ? 1 : nest_[child].share);
            if (inner.hottest > body.hottest) body = {body.cycles, inner.bound, inner.hottest};
        }
        const double steps = steps_of(number);
        return {steps * body.cycles + entry_cycles(number), body.bound, steps * body.hottest};
    }

    // Scalar code gets branches for its gates where those are faster. See `form-branches`.
    Estimate step(int number) const {
        const Estimate with_gates = step(number, false);
        if (tile_.lanes > 1 || tile_.rows > 1 || !machine_.has_caches ||
            nest_[number].gated.empty())
            return with_gates;
        return std::ranges::min(with_gates, step(number, true), {}, &Estimate::cycles);
    }

    Estimate step(int number, bool has_branches) const {
        const Loop& loop = nest_[number];
        PricedStep step;
        PricedStep skipped;
        const ValueSet absorbed = absorbed_in(number);
        for (const Operation& operation : loop.operations) {
            if (!absorbed.contains(operation.value)) {
                add(operation,
                    has_branches && loop.gated.contains(operation.value) ? skipped : step);
                // Lanes that wait for each other also wait while a value leaves its vector and
                // returns.
                if (in_lanes(loop.diverges_in) && in_lanes(operation.varies_in) &&
                    price_of(operation.value, machine_).is_lane_by_lane)
                    step.stalls += cycles_out_of_a_vector * copies_of(operation.varies_in);
            } else if (operation.value.is(Op::Add)) {
                step.multiply += copies_of(operation.varies_in);
            }
        }
        for (const auto& [accumulator, varies_in] : loop.accumulators) {
            if (is_count(number, accumulator)) step.simple += copies_of(varies_in);
            if (is_loose_sum(number, accumulator))
                step.simple += 5 * copies_of(varies_in) / tile_.copies;
        }
        for (const Access& access : loop.accesses) {
            const bool is_skipped = has_branches && access.is_gated_by_data;
            add(access, number, is_skipped ? skipped : step);
            // A gate picks the address, and then the result.
            if (tile_.lanes == 1 && !is_skipped && !access.statement->gate().is_true())
                step.simple += 3 * copies_of(access.varies_in);
        }
        if (has_branches) step.add_under_a_branch(skipped);
        for (LoopSet condition : loop.branches)
            step.stalls += in_lanes(condition) ? 0.5 : mispredicted_share * copies_of(condition);
        count_registers(number, step);

        const double ports = machine_.arithmetic_ports;
        const double carried_latency =
            loop.carried_latency * (has_branches ? share_under_a_branch : 1);
        const double overlap =
            std::max(1.0, instructions_in_flight / std::max(1.0, step.instructions()));
        const std::pair<double, const char*> bounds[] = {
            {std::max(step.multiply / ports, (step.simple + step.multiply) / (1.5 * ports)),
             "arithmetic"},
            {step.divide, "division"},
            {step.loads / machine_.load_ports, "loads"},
            {step.stores, "stores"},
            {machine_.has_caches ? step.bytes / model_.bytes_per_cycle() : 0, "cache traffic"},
            {step.instructions() / machine_.issue_width, "instruction issue"},
            // The chain of a short loop overlaps that of its next run.
            {std::max(carried_latency * (loop.trips <= 16 ? 0.6 : 1.25),
                      loop.path_latency / overlap),
             "latency"},
        };
        auto [cycles, bound] =
            *std::max_element(std::begin(bounds), std::end(bounds),
                              [](auto& a, auto& b) { return a.first < b.first; });
        // The lesser resources still tip a close choice.
        for (const auto& other : bounds) cycles += 0.04 * other.first;
        cycles += step.stalls + upkeep(number);
        cycles *= 1 + 0.12 * std::max(0.0, step.registers - machine_.vector_registers);
        cycles *= 1 + 0.4 * std::max(0.0, step.scalar_sums - most_scalar_sums);
        cycles *= Model::weight_of_code(step.instructions()) * weight_of_rows(number);
        return {cycles, bound, cycles};
    }

    // Iterations of the original loops in one step of this one.
    double iterations_per_step(int number) const {
        return (nest_.encloses(tile_.vector_loop, number) ? tile_.lanes * tile_.copies : 1) *
               (nest_.encloses(tile_.jam_loop, number) ? tile_.rows : 1);
    }

private:
    bool in_lanes(LoopSet varies_in) const { return (varies_in & only(tile_.vector_loop)) != 0; }
    bool in_rows(LoopSet varies_in) const { return (varies_in & only(tile_.jam_loop)) != 0; }
    double copies_of(LoopSet varies_in) const {
        return (in_lanes(varies_in) ? tile_.copies : 1) * (in_rows(varies_in) ? tile_.rows : 1);
    }

    // Where instructions go one at a time, so does the branch, and each pointer's long stride.
    double upkeep(int number) const {
        if (machine_.issue_width > 1) return 0.25;
        const Loop& loop = nest_[number];
        return (loop.children.empty() ? 1 : 5) +
               static_cast<double>(std::ranges::count_if(loop.accesses, [&](const Access& access) {
                   return access.motion[number] == Motion::Strided;
               }));
    }

    // Rows that share nothing only add streams, each with its pointers and its prefetching.
    double weight_of_rows(int number) const {
        if (tile_.rows == 1) return 1;
        if (rows_help_each_other(number)) return 1.08;
        return machine_.has_caches ? 1.2 + 0.05 * tile_.rows : 1.3;
    }

    bool rows_help_each_other(int number) const {
        const Loop& loop = nest_[number];
        return loop.carried_latency > 0 || !loop.children.empty() ||
               std::ranges::any_of(loop.accesses, [&](const Access& access) {
                   return !in_rows(access.varies_in) || (nest_.encloses(tile_.jam_loop, number) &&
                                                         is_in_line(access.motion[tile_.jam_loop]));
               });
    }

    // Helium has no cheap way to spread one register over two.
    bool fits_a_lane(Type type) const {
        if (machine_.has_packed_words) return true;  // see packed_lanes
        return type.bytes() <= machine_.widest_lane_bytes &&
               (!machine_.has_scalar_operands ||
                tile_.lanes * type.bytes() <= machine_.vector_bytes);
    }

    double registers_for(Type type, LoopSet varies_in) const {
        return in_lanes(varies_in) ? std::max(1, tile_.lanes * type.bytes() / machine_.vector_bytes)
                                   : 1;
    }

    static size_t place_of(Value accumulator, const Statement& loop) {
        const auto all = loop.accumulators();
        return std::ranges::find_if(all, [&](Value other) { return other.is(accumulator); }) -
               all.begin();
    }

    bool is_count(int number, Value accumulator) const {
        const Statement& loop = *nest_[number].statement;
        return number == tile_.vector_loop &&
               machine_.counts_in_scalar(tile_.lanes, accumulator.type().bytes()) &&
               analysis::counted_condition(loop, place_of(accumulator, loop));
    }

    bool is_gathered_sum(int number, Value accumulator) const {
        return is_count(number, accumulator) ||
               (number == tile_.vector_loop && accumulator.type().is_integer() &&
                machine_.lanes_of_sum(tile_.lanes, accumulator.type().bytes()) < tile_.lanes);
    }

    // It widens once for all its copies. See vectorize::PartialResults.
    bool is_loose_sum(int number, Value accumulator) const {
        const Statement& loop = *nest_[number].statement;
        return number == tile_.vector_loop && !machine_.folds_tails() &&
               analysis::loose_term(loop, place_of(accumulator, loop));
    }

    // What other instructions do in passing: a load widens, and a sum widens and multiplies.
    ValueSet absorbed_in(int number) const {
        ValueSet absorbed;
        const Statement& loop = *nest_[number].statement;
        for (size_t k = 0; k < loop.results.size(); ++k) {
            const Value next = loop.body().yields[k];
            if (is_loose_sum(number, loop.accumulators()[k]))
                absorbed.insert({next, next[next[0].is(Op::Cast) ? 0 : 1]});
            if (!is_count(number, loop.accumulators()[k])) continue;
            absorbed.insert(next);
            for (const Value part : next.operands()) {
                if (!part.type().is_bool()) absorbed.insert(part);
            }
        }
        if (!machine_.folds_tails() && !machine_.has_packed_words) return absorbed;
        for (const auto& [value, varies_in] : nest_[number].operations) {
            const auto is_its_load = [&value = value](const Access& access) {
                return access.statement->is(Kind::Load) &&
                       access.statement->results[0].is(value[0]);
            };
            if (machine_.has_scalar_operands && value.is(Op::Cast) && value.type().is_integer() &&
                value[0].type().is_integer() && fits_a_lane(value.type()) &&
                std::any_of(nest_[number].accesses.begin(), nest_[number].accesses.end(),
                            is_its_load))
                absorbed.insert(value);
        }
        for (size_t k = 0; k < loop.results.size(); ++k) {
            const Value sum = loop.accumulators()[k];
            const Value next = loop.body().yields[k];
            if (!is_gathered_sum(number, sum) || !next.is(Op::Add)) continue;
            const Value term = next[next[0].is(sum) ? 1 : 0];
            const Values parts = target::absorbed_by_sum(term);
            absorbed.insert(parts.begin(), parts.end());
            absorbed.insert(next);
        }
        return absorbed;
    }

    void add(const Operation& operation, PricedStep& step) const {
        const auto& [value, varies_in] = operation;
        const Price price = price_of(value, machine_);
        const Type widest =
            value[0].type().bytes() > value.type().bytes() ? value[0].type() : value.type();
        // Helium converts the even or the odd float16 of a register, which `vst2` and `vld2` sort.
        const bool is_by_halves =
            tile_.lanes == 8 && (value.is(Op::FromHalf) || value.is(Op::ToHalf));
        const bool is_split = in_lanes(varies_in) &&
                              (price.is_lane_by_lane || !(fits_a_lane(widest) || is_by_halves) ||
                               (machine_.has_scalar_operands && price.divide > 0));
        const double count =
            copies_of(varies_in) * (is_split ? tile_.lanes : registers_for(widest, varies_in));
        // Scalar integers have ports of their own.
        const double share =
            in_lanes(varies_in) || widest.is_float() || machine_.issue_width == 1 ? 1 : 0.6;
        step.simple += count * (share * price.simple + (is_split ? 3 : 0));
        // A mask that spans registers is packed after a comparison, and unpacked for a select.
        const bool has_mask = is_comparison(value.op()) || value.is(Op::Select);
        if (has_mask && !machine_.has_mask_registers && registers_for(widest, varies_in) > 1)
            step.simple += 2 * count;
        step.multiply += count * price.multiply;
        step.divide += count * price.divide;
    }

    // How an access moves from lane to lane, from row to row of a tile, and from step to step.
    struct Motions {
        Motion along_lanes, along_rows, along_steps;
        bool is_packed;
    };

    void add(const Access& access, int owner, PricedStep& step) const {
        const bool is_packed = tile_.packs && access.statement->is(Kind::Load) &&
                               wants_panel(nest_, access, owner, tile_.vector_loop);
        const auto motion_in = [&](int loop) {
            return nest_.encloses(loop, owner) ? access.motion[loop] : Motion::Invariant;
        };
        const Motions motions{is_packed ? Motion::Contiguous : motion_in(tile_.vector_loop),
                              motion_in(tile_.jam_loop),
                              is_packed ? Motion::Contiguous : access.motion[owner], is_packed};
        add_instructions(access, owner, motions, step);
        step.bytes += bytes_moved(access, owner, motions);
    }

    void add_instructions(const Access& access, int owner, const Motions& motions,
                          PricedStep& step) const {
        const auto [along_lanes, along_rows, along_steps, is_packed] = motions;
        const Type type = access.statement->array().type();
        const bool is_load = access.statement->is(Kind::Load);
        const double count = copies_of(access.varies_in);
        const double registers = registers_for(type, access.varies_in);
        const bool is_masked = in_lanes(access.masked_in) && tile_.lanes > 1;
        const bool can_mask =
            machine_.masked_access_bytes != 0 && type.bytes() >= machine_.masked_access_bytes;
        // See vectorize::interleave.
        const int segment = 16 / type.bytes();
        const bool is_transposed = along_lanes == Motion::Strided &&
                                   along_rows == Motion::Contiguous && !is_masked &&
                                   tile_.rows % segment == 0 && tile_.lanes >= segment;
        double& ports = is_load ? step.loads : step.stores;

        if (tile_.lanes == 1 || along_lanes == Motion::Invariant) {
            ports += count;
        } else if (along_lanes == Motion::Contiguous) {
            // Half of all unaligned vectors straddle two cache lines.
            ports += count * registers * (is_packed || !machine_.has_caches ? 1 : 1.3) *
                     (!is_masked ? 1
                      : can_mask ? 2
                                 : 4);
        } else if (machine_.has_record_access && !machine_.is_scalable() && !is_masked &&
                   is_in_a_record(nest_[owner], access, nest_[tile_.vector_loop])) {
            ports += 1.5 * count * registers;
        } else if (machine_.folds_tails()) {
            // A gather or scatter: Helium's reaches far only in 32-bit lanes.
            const bool is_near =
                along_lanes == Motion::Skipping || tile_.lanes == 4 || machine_.is_scalable();
            ports += count * tile_.lanes * (is_near ? 1 : 5);
        } else if (along_lanes == Motion::Skipping && !is_masked) {
            ports += 1.5 * count * registers;
            step.simple += 5 * count * registers;
        } else if (along_lanes == Motion::Skipping && machine_.has_mask_registers) {
            ports += 3 * count * registers;
            step.simple += 8 * count * registers;
        } else if (is_transposed) {
            ports += count * tile_.lanes / segment;
            step.simple += count * registers * (1 + std::log2(segment));
        } else {
            ports += count * tile_.lanes;
            // Each lane takes its subscript, or else its whole address, out of a vector.
            const auto axes = static_cast<double>(access.statement->subscripts().size());
            const bool is_irregular = along_lanes == Motion::Irregular;
            step.simple += count * tile_.lanes * (is_irregular || is_masked ? 4 : 1.5);
            // A subscript that may count from the end is wrapped in lanes.
            for (const Value subscript : access.statement->subscripts()) {
                if (is_irregular && !analysis::unwrapped(subscript).is(subscript))
                    step.simple += 3 * count * registers_for(Scalar::I64, access.varies_in);
            }
            // The step is skipped if no lane is on.
            if (is_irregular && access.is_gated_by_data) step.stalls += mispredicted_share * count;
            if (is_masked || (is_irregular && axes > 1))
                step.simple += (machine_.has_int64_vector_multiply ? 3 : 5) * axes * count *
                               registers_for(Scalar::I64, access.varies_in);
        }
    }

    // Elements that lie side by side form a run. A run that the next step continues costs its
    // bytes; any other costs whole cache lines.
    double bytes_moved(const Access& access, int owner, const Motions& motions) const {
        const auto [along_lanes, along_rows, along_steps, is_packed] = motions;
        const Type type = access.statement->array().type();
        double run = type.bytes();
        double runs = 1;
        for (const auto& [motion, length] :
             {std::pair{along_lanes, tile_.lanes * tile_.copies}, {along_rows, tile_.rows}}) {
            if (motion == Motion::Invariant) continue;
            if (is_in_line(motion) && run > type.bytes())
                continue;  // a shifted copy of the same run
            (is_in_line(motion) ? run : runs) *= length;
        }
        if (is_packed && tile_.rows == 1 && stays_in_first_cache(access, owner)) return 0;
        const bool slides = is_in_line(along_steps) && owner != tile_.vector_loop &&
                            run > type.bytes() && !is_packed;
        // Scattered elements may well be in cache, and no plan changes whether they are.
        if (along_steps == Motion::Invariant || along_steps == Motion::Irregular) return 0;
        return runs * (slides                    ? type.bytes()
                       : is_in_line(along_steps) ? run
                                                 : run + machine_.cache_line_bytes);
    }

    // A loop inside the vector loop reads the same slice of each panel again and again.
    bool stays_in_first_cache(const Access& load, int owner) const {
        const int reusing = reuse_loop(nest_, load, owner, tile_.vector_loop);
        double bytes = 0;
        for (const Access& it : nest_[owner].accesses) {
            if (wants_panel(nest_, it, owner, tile_.vector_loop))
                bytes += 1.0 * tile_.lanes * tile_.copies * it.statement->array().type().bytes();
        }
        for (int loop = owner; loop > reusing; loop = nest_[loop].parent)
            bytes *= nest_[loop].trips;
        return reusing > tile_.vector_loop && bytes <= static_cast<double>(machine_.l1_bytes);
    }

    void count_registers(int number, PricedStep& step) const {
        const Loop& loop = nest_[number];
        if (!loop.children.empty()) return;
        for (const auto& [accumulator, varies_in] : loop.accumulators) {
            if (is_gathered_sum(number, accumulator)) {
                if (!machine_.has_caches)
                    step.scalar_sums += copies_of(varies_in) * accumulator.type().bytes() / 4;
                continue;
            }
            if (is_loose_sum(number, accumulator)) {
                step.registers += (2 + tile_.copies / 2.0) * copies_of(varies_in) / tile_.copies;
            } else if (in_lanes(varies_in) || accumulator.type().is_float())
                step.registers +=
                    copies_of(varies_in) * registers_for(accumulator.type(), varies_in);
        }
        if (in_lanes(loop.diverges_in)) {
            // A mask and a result for each copy, and their upkeep.
            step.registers +=
                tile_.copies * std::max(1, tile_.lanes * 8 / machine_.vector_bytes) * 2 +
                step.registers / 2;
            step.simple += 4 * tile_.copies + 2;
            // Without mask registers, a blend sets each result aside in each step.
            if (!machine_.has_mask_registers && !machine_.folds_tails())
                step.simple += 4.0 * tile_.copies * static_cast<double>(loop.accumulators.size());
        }
        // What rows share stays in registers while the rows go by.
        if (tile_.rows > 1 &&
            std::any_of(loop.accesses.begin(), loop.accesses.end(), [&](const Access& a) {
                return in_lanes(a.varies_in) && !in_rows(a.varies_in);
            })) {
            step.registers += tile_.copies;
            // An in-order machine loads the next row while it works on this one.
            if (machine_.issue_width == 1) step.registers += 1;
        }
        // A broadcast that neighbouring rows share stays live between its uses.
        const auto slides = [&](const Access& a) {
            return in_rows(a.varies_in) && !in_lanes(a.varies_in) &&
                   is_in_line(a.motion[tile_.jam_loop]);
        };
        if (std::count_if(loop.accesses.begin(), loop.accesses.end(), slides) > 1)
            step.registers += tile_.rows;
        // Each copy of a math function keeps values of its own, and a long one more.
        double in_calls = 0;
        for (const auto& [value, varies_in] : loop.operations) {
            if (value.is(Op::Call) && in_lanes(varies_in))
                in_calls += price_of(value, machine_).simple / 5;
        }
        if (in_calls > 0)
            step.registers += std::clamp(in_calls, 3.5, 6.5) * tile_.copies * tile_.rows;
        const auto is_temporary = [&](const Operation& operation) {
            return !operation.value.is(Op::Fma);
        };
        // Copies advance together, so each has its own temporaries, but not in frugal_order_of.
        const int together = machine_.has_caches ? tile_.copies * tile_.rows : 1;
        const auto temporaries =
            std::count_if(loop.operations.begin(), loop.operations.end(), is_temporary);
        step.registers +=
            1 + std::min<long>(2, temporaries / 2) + std::min<long>(3, temporaries / 5) * together;
    }

    double steps_of(int number) const {
        const Loop& loop = nest_[number];
        // Lanes that finish early wait for the last one.
        // How long a search takes has little to do with how long its neighbour's does.
        const bool is_search =
            loop.statement->is(Kind::For) && exits_early(*loop.statement) && !loop.accesses.empty();
        if (in_lanes(loop.diverges_in) && is_search)
            return loop.trips * std::sqrt(tile_.lanes * tile_.copies);
        const double spread =
            loop.statement->is(Kind::While) && !loop.accesses.empty() ? 0.25 : 0.08;
        if (in_lanes(loop.diverges_in))
            return loop.trips * (1 + spread * std::log2(tile_.lanes * tile_.copies));
        const int size = number == tile_.vector_loop ? tile_.lanes * tile_.copies
                         : number == tile_.jam_loop  ? tile_.rows
                                                     : 1;
        if (in_lanes(loop.slides_in) && !machine_.has_mask_registers)
            return loop.trips + price_of_a_ragged_step * tile_.lanes * tile_.copies;
        if (size == 1) return loop.trips;
        // What is left over runs in smaller steps, each at least half the price of a whole one.
        const int smaller = number == tile_.vector_loop ? tile_.lanes : 1;
        const auto steps_for = [&](double trips) {
            return std::floor(trips / size) + std::ceil(std::fmod(trips, size) / smaller) *
                                                  std::max(0.5, 1.5 * smaller / size);
        };
        if (loop.has_constant_trips) return steps_for(loop.trips);
        if (number != tile_.vector_loop) return loop.trips / size + 0.1;
        // The channels and blocks of firmware are few, and mostly a power of two.
        return (machine_.has_caches || loop.trips < 2 * round_length
                    ? loop.trips / size
                    : steps_for(round_length) * loop.trips / round_length) +
               0.3;
    }

    double entry_cycles(int number) const {
        if (number != tile_.vector_loop) return machine_.issue_width > 1 ? 2 : 6;
        // Each row has a pointer to set up, and a sum that is in a scalar already.
        const auto is_scalar_sum = [&](const Operation& accumulator) {
            return !machine_.has_caches && is_gathered_sum(number, accumulator.value);
        };
        const std::vector<Operation>& accumulators = nest_[number].accumulators;
        if (!accumulators.empty() && std::ranges::all_of(accumulators, is_scalar_sum))
            return 12 + 2.0 * tile_.rows * static_cast<double>(accumulators.size());
        double merging = 0;
        for (const Operation& accumulator : nest_[number].accumulators) {
            merging += (in_rows(accumulator.varies_in) ? tile_.rows : 1) *
                       (tile_.copies +
                        (is_count(number, accumulator.value) ? 0 : 2 * std::log2(tile_.lanes)));
        }
        // The tail is a second loop, whose end is one more branch to mispredict.
        return (nest_[number].has_uneven_trips ? 30 : 6) + merging;
    }

    const Nest& nest_;
    const Tile& tile_;
    const Model& model_;
    const target::Machine& machine_;
};

}  // namespace

int reuse_loop(const Nest& nest, const Access& load, int owner, int vector_loop) {
    if (!nest.encloses(vector_loop, owner) || (load.packable_in & only(vector_loop)) == 0)
        return -1;
    const auto reuses = [&](int loop) {
        return (load.varies_in & only(loop)) == 0 && nest[loop].statement->is(Kind::For);
    };
    for (int loop = owner; loop != vector_loop; loop = nest[loop].parent) {
        if (reuses(loop)) return loop;
    }
    const int around = nest[vector_loop].parent;
    return around >= 0 && reuses(around) && nest[vector_loop].may_block_outside ? around : -1;
}

bool wants_panel(const Nest& nest, const Access& load, int owner, int vector_loop) {
    if (reuse_loop(nest, load, owner, vector_loop) < 0) return false;
    // Either its lanes are far apart, or its successive vectors are.
    return load.motion[vector_loop] != Motion::Contiguous ||
           (owner != vector_loop && load.motion[owner] == Motion::Strided);
}

Estimate estimate(const Nest& nest, int loop, const Tile& tile, const Model& model) {
    return Pricer(nest, tile, model).run(loop);
}

double cycles_per_iteration(const Nest& nest, int loop, const Tile& tile, const Model& model) {
    const Pricer pricer(nest, tile, model);
    return pricer.step(loop).cycles / pricer.iterations_per_step(loop);
}

}  // namespace lanefold::schedule
