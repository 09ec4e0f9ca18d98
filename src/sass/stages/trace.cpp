#include "sass/stages/trace.h"

#include <map>
#include <utility>

#include "sass/read/syntax.h"
#include "sass/stages/paths.h"

namespace lanefold::sass {
namespace {

constexpr int max_nesting = 32;
constexpr size_t max_threads_followed = 8;
class Tracer {
public:
    Tracer(const Kernel& kernel, const Graph& graph, Slice& slice,
           const std::vector<bool>& suspects, int max_steps, Trace& trace)
        : kernel_(kernel),
          graph_(graph),
          slice_(slice),
          suspects_(suspects),
          trace_(trace),
          terms_(trace.terms),
          deepest_(deepest_wait(kernel)),
          budget_(max_steps),
          reached_(kernel.size()),
          entered_(graph.size()) {}

    void run() {
        std::vector<int> threads = {0};
        for (size_t next = 0; next < threads.size(); ++next) {
            follow(threads[next]);
            if (!first_unreached() || threads.size() == max_threads_followed) break;
            if (const std::optional<int> other = thread_for_another_way(threads))
                threads.push_back(*other);
        }
        const bool skipped_some =
            std::any_of(not_taken_.begin(), not_taken_.end(),
                        [&](const auto& way) { return !entered_[way.first]; });
        // Code that no values lead to is dead.
        if (skipped_some || was_cut_short_ || slice_.has_rows || slice_.detail != Detail::Exact)
            trace_.unreached = first_unreached();
        for (int index = 0; budget_ <= 0 && !trace_.unreached; ++index) {
            if (slice_.exposures[index].matters()) trace_.unreached = index;
        }
        trace_.is_too_long = budget_ <= 0;
    }

private:
    std::optional<int> first_unreached() const {
        for (const SliceNode& node : slice_.nodes) {
            for (const Step step : node.steps) {
                const Effect effect = kernel_.code[step.index].effect;
                const bool is_needed =
                    effect == Effect::StartsCopy || slice_.exposures[step.index].matters();
                if (step.touches && is_needed && suspects_[step.index] && !reached_[step.index])
                    return step.index;
            }
        }
        return std::nullopt;
    }

    std::optional<int> thread_for_another_way(const std::vector<int>& followed) {
        for (int warp = 0; warp < max_warps; ++warp) {
            for (const auto& [node, who] : not_taken_) {
                if (entered_[node]) continue;
                const Lanes lanes = terms_.lanes(who, warp);
                const int thread = warp * warp_size +
                                   int(std::find(lanes.begin(), lanes.end(), 1) - lanes.begin());
                if (thread < (warp + 1) * warp_size &&
                    std::count(followed.begin(), followed.end(), thread) == 0)
                    return thread;
            }
        }
        return std::nullopt;
    }

    // Breadth first, so that of the paths that meet, the one with the fewest rounds goes on.
    void follow(int thread) {
        thread_ = thread;
        filter_.emplace(slice_, terms_, thread, deepest_);
        Path start{.node = entry_of(graph_),
                   .registers = Registers(slice_.places, slice_.place_count)};
        for (Register reg = 0; reg < no_register; ++reg) {
            if (start.registers.holds(reg)) start.registers.set(reg, terms_.fresh());
        }
        paths_.push_back(std::move(start));
        for (; !paths_.empty() && budget_ > 0; paths_.pop_front()) {
            while (run_node(paths_.front()) && budget_ > 0) {
            }
        }
        paths_.clear();
    }

    // False when the path has ended, or has been queued again with more facts.
    bool run_node(Path& path) {
        knows_flights_ = false;
        const std::vector<Step>& steps = slice_.nodes[path.node].steps;
        for (; path.step < steps.size(); ++path.step) {
            budget_ -= 1 + int(path.flights.size()) / 16;
            if (!run_step(path, steps[path.step])) return false;
        }
        return leave(path);
    }

    Value guard_of(const Instruction& instruction, const Path& path) {
        if (!instruction.guard.exists()) return constant(!instruction.never_runs);
        const Value predicate = path.registers[instruction.guard.predicate];
        return instruction.guard.negated ? terms_.negation(predicate) : predicate;
    }

    // Makes `predicate` known, or else splits the path in two and returns false.
    bool decide(Path& path, Value& predicate) {
        Resolver resolver{path.facts, terms_};
        predicate = resolver.predicate(predicate);
        return !split(path, resolver.open);
    }

    bool split(Path& path, std::optional<Fact> open) {
        if (!open) return false;
        budget_ -= 32;
        path.facts.push_back(*open);
        paths_.push_back(path);
        path.facts.back() = open->opposite();
        paths_.push_back(std::move(path));
        return true;
    }

    bool run_step(Path& path, Step step) {
        const Instruction& instruction = kernel_.code[step.index];
        const bool counts = step.counts;
        Value guard =
            step.guarded ? guard_of(instruction, path) : constant(!instruction.never_runs);
        if (counts && !decide(path, guard)) return false;
        if (step.touches) guard = Resolver{path.facts, terms_}.predicate(guard);
        assignments_.clear();
        if (step.computes && guard != constant(0) && !prepare_results(path, step, guard))
            return false;

        const bool runs = counts && terms_.in_thread(guard, thread_) != 0;
        end_flights(path, instruction, runs);
        if (step.touches) touch(path, step.index, guard);
        if (runs) {
            for (Flight& flight : path.flights) {
                flight.pass(instruction, deepest_);
                if (!flight.is_product && flight.barrier != no_barrier)
                    trace_.accesses[flight.work].barrier = flight.barrier;
            }
        }
        for (const auto& [reg, value] : assignments_) path.registers.set(reg, value);
        return true;
    }

    // Fills `assignments_`. An address must not hang on an open choice, so that splits the path.
    bool prepare_results(Path& path, Step step, Value guard) {
        computed_.clear();
        compute(slice_.operation(step.index), path.registers, terms_, computed_);
        std::optional<Fact> open;
        slice_.for_each_result(step.index, [&](Register reg) {
            if (!path.registers.holds(reg)) return;
            const auto given = std::find_if(computed_.begin(), computed_.end(),
                                            [&](const auto& one) { return one.first == reg; });
            if (given == computed_.end())
                return void(assignments_.emplace_back(reg, terms_.fresh()));
            Value value = guard == constant(1) ? given->second
                                               : merged(reg, guard, given->second,
                                                        path.registers[reg], step.addresses);
            if (step.addresses && !is_predicate(reg) && slice_.detail != Detail::Rough) {
                Resolver resolver{path.facts, terms_, open};
                value = resolver.number(value);
                open = resolver.open;
                if (!open) value = resolver.pinned(value).value_or(value);
            }
            assignments_.emplace_back(reg, value);
        });
        return !split(path, open);
    }

    Value merged(Register reg, Value guard, Value value, Value old, bool is_address) {
        if (is_predicate(reg)) return terms_.make(Op::Logic, guard, value, old, 0xca);
        if (terms_.is_known(guard) && terms_.is_known(value) != terms_.is_known(old)) {
            // The threads that go the other way are taken not to use it.
            return terms_.in_thread(guard, thread_) != 0 ? value : old;
        }
        // To follow two unknown values would cost more than it tells.
        if (!is_address && !terms_.is_known(value) && !terms_.is_known(old) && !guard.is_constant())
            return terms_.fresh();
        return terms_.make(Op::Select, guard, value, old);
    }

    void end_flights(Path& path, const Instruction& instruction, bool runs) {
        if (!runs && (instruction.control.waits & slice_.copy_barriers) == 0) return;
        knows_flights_ = false;
        const size_t ended = std::erase_if(path.flights, [&](Flight flight) {
            if (!flight.is_ended_by(instruction, runs)) return false;
            path.has_copied |= !flight.is_product;
            return true;
        });
        if (runs && instruction.effect == Effect::WaitsForProducts) path.waited_idly = ended == 0;
    }

    void gather_flights(const Path& path) {
        copies_.clear();
        products_.clear();
        for (const Flight flight : path.flights)
            (flight.is_product ? products_ : copies_).insert(flight.work);
    }

    void touch(Path& path, int index, Value guard) {
        reached_[index] = true;
        if (guard == constant(0)) return;
        const Effect effect = kernel_.code[index].effect;
        if (effect == Effect::ArrivesAtMbarrier) return arrive(path, index);
        Value when = path.branches.empty() ? constant(1) : path.branches.back().second;
        if (terms_.is_known(guard)) when = terms_.both(when, guard);
        const bool reads = effect == Effect::ReadsShared || effect == Effect::StartsProduct;

        for (const SharedAddress& address : slice_.operation(index).addresses) {
            const int number = number_of(
                {index, thread_,
                 slice_.needs_addresses ? value_of(address, path.registers, terms_) : Value{}, when,
                 address.bytes, address.lanes, reads});
            Access& access = trace_.accesses[number];
            access.is_sure =
                (slice_.detail == Detail::Exact || !kernel_.code[index].guard.exists()) &&
                (slice_.detail == Detail::Exact || slice_.nodes[path.node].is_common ||
                 (slice_.detail == Detail::Branches && path.untested_until == 0));
            if (effect == Effect::WritesShared) continue;
            if (!std::exchange(knows_flights_, true)) gather_flights(path);
            access.meets.insert(reads ? copies_ : products_);
            access.finds_nothing |= reads && !path.has_copied && !copies_.empty();
            if (effect == Effect::StartsCopy) access.joins.insert(copies_);
            if (effect != Effect::StartsCopy && effect != Effect::StartsProduct) continue;
            // The same work, started again, outlasts the earlier. But a wait for products must be
            // seen to finish one.
            std::erase_if(path.flights, [&](Flight flight) {
                return flight.work == number &&
                       (!reads || flight.barrier == no_barrier || flight.younger == deepest_);
            });
            path.flights.push_back({number, reads});
            (reads ? products_ : copies_).insert(number);
        }
        if (effect == Effect::StartsProduct) path.waited_idly = false;
    }

    // An arrival that expects no bytes hands a stage back to whoever fills it.
    void arrive(const Path& path, int index) {
        if (!path.waited_idly || !has_part(slice_.operation(index).modifiers, "A1T0")) return;
        const auto product = std::find_if(path.flights.begin(), path.flights.end(),
                                          [](Flight flight) { return flight.is_product; });
        if (product != path.flights.end())
            trace_.early_releases.emplace_back(trace_.accesses[product->work].index, index);
    }

    // Different formulas often give the same addresses.
    uint64_t fingerprint(uint64_t hash, Value value) {
        if (value.is_constant() || !terms_.is_known(value)) return mix(hash, value);
        for (const int lane : {0, 1, 10, 21, 31})
            hash = mix(hash, terms_.in_thread(value, thread_ ^ lane));
        return hash;
    }

    int number_of(Access access) {
        const uint64_t key =
            fingerprint(fingerprint(mix(access.index, thread_), access.address), access.when);
        const auto [found, is_new] = numbers_.try_emplace(key, trace_.accesses.size());
        if (is_new) trace_.accesses.push_back(std::move(access));
        return found->second;
    }

    // The first successor of a conditional transfer is the way past it.
    bool leave(Path& path) {
        const Node& node = graph_[path.node];
        std::span<const int> ways = node.successors;
        auto matters = [&](int next) { return slice_.nodes[next].matters; };
        if (std::none_of(ways.begin(), ways.end(), matters)) return false;
        const Instruction* last = node.begin == node.end ? nullptr : &kernel_.code[node.end - 1];
        if (last && last->effect == Effect::Call && last->targets.empty()) {
            for (Register reg = 2; reg < 16; ++reg) path.registers.set(reg, terms_.fresh());
        } else if (ways.size() > 1 && !slice_.nodes[path.node].chooses) {
            return enter(path, slice_.nodes[path.node].join);
        } else if (!slice_.tests(path.node)) {
            if (ways.size() > 1)
                path.untested_until = std::max(path.untested_until, slice_.nodes[path.node].join);
            if (ways.size() == 2 && slice_.nodes[path.node].only_skips && nesting_ < max_nesting)
                return go_both_ways(path, ways);
            if (slice_.nodes[path.node].may_stop) path.guesses.push_back(path.node);
        } else if (last && last->transfers() && last->conditional) {
            Value taken = condition_of(path, node.end - 1);
            const bool is_guess = !terms_.is_known(taken);
            if (!decide(path, taken)) return false;
            if (is_guess) path.guesses.push_back(path.node);
            const size_t past = node.end < kernel_.size() ? 1 : 0;
            const bool is_taken = terms_.in_thread(taken, thread_) != 0;
            if (!taken.is_constant())
                part(path, is_taken ? taken : terms_.negation(taken),
                     is_taken ? ways.first(past) : ways.subspan(past));
            ways = is_taken ? ways.subspan(past) : ways.first(past);
        }
        if (ways.empty()) return false;
        if (ways.size() > 1) path.guesses.push_back(path.node);
        for (const int next : ways.subspan(1)) {
            Path other = path;
            if (enter(other, next)) paths_.push_back(std::move(other));
        }
        return enter(path, ways[0]);
    }

    // A row of optional copies would otherwise be followed once for each of them.
    bool go_both_ways(Path& path, std::span<const int> ways) {
        const int join = slice_.nodes[path.node].join;
        auto arrives = [&](Path& one, int way) {
            bool is_alive = enter(one, way);
            while (is_alive && one.node < join) is_alive = budget_ > 0 && run_node(one);
            return is_alive;
        };
        Path other = path;
        ++nesting_;
        const bool first = arrives(path, ways[0]), second = arrives(other, ways[1]);
        --nesting_;
        if (!first)
            path = std::move(other);
        else if (second && !absorb(path, other, slice_))
            paths_.push_back(std::move(other));
        return first || second;
    }

    Value condition_of(const Path& path, int index) {
        const Operation& operation = slice_.operation(index);
        // Warps are taken to be converged.
        if (has_part(operation.modifiers, "DIV")) return constant(0);
        const Value guard = guard_of(kernel_.code[index], path);
        return operation.arguments.empty()
                   ? guard
                   : terms_.both(guard, value_of(operation.arguments[0], path.registers, terms_));
    }

    // The threads for which `stays` does not hold go the other ways.
    void part(Path& path, Value stays, std::span<const int> others) {
        const Value here = path.branches.empty() ? constant(1) : path.branches.back().second;
        for (const int other : others) {
            if (slice_.nodes[other].matters)
                not_taken_.try_emplace(other, terms_.both(here, terms_.negation(stays)));
        }
        const int join = slice_.nodes[path.node].join;
        if (!path.branches.empty() && path.branches.back().first == join) path.branches.pop_back();
        path.branches.emplace_back(join, terms_.both(here, stays));
    }

    bool enter(Path& path, int next) {
        if (!slice_.nodes[next].matters) return false;
        if (next <= path.node && !filter_->may_go_round(path, next)) {
            was_cut_short_ = true;
            return false;
        }
        if (next >= path.untested_until) path.untested_until = 0;
        path.node = next;
        path.step = 0;
        entered_[next] = true;
        // Choices are written in before the facts that made them are dropped.
        for (const Register reg : slice_.nodes[next].live) {
            if (path.facts.empty() || is_predicate(reg) || terms_.is_known(path.registers[reg]))
                continue;
            path.registers.set(reg, Resolver{path.facts, terms_}.number(path.registers[reg]));
        }
        std::erase_if(path.branches, [&](const auto& branch) { return branch.first == next; });
        budget_ -= 4 + int(slice_.nodes[next].live.size() + path.flights.size()) / 4;
        return filter_->is_news(path);
    }

    const Kernel& kernel_;
    const Graph& graph_;
    Slice& slice_;
    const std::vector<bool>& suspects_;
    Trace& trace_;
    Terms& terms_;
    const int deepest_;
    int budget_;
    int thread_ = 0;
    int nesting_ = 0;
    bool was_cut_short_ = false;
    std::deque<Path> paths_;
    std::optional<PathFilter> filter_;
    std::unordered_map<uint64_t, int> numbers_;
    std::vector<bool> reached_;       // by instruction
    std::vector<bool> entered_;       // by node
    std::map<int, Value> not_taken_;  // nodes, and the threads that would go there
    // The current path's flights, by access.
    bool knows_flights_ = false;
    NumberSet copies_, products_;
    Assignments computed_;
    Assignments assignments_;
};

}  // namespace

Trace trace_accesses(const Kernel& kernel, const Graph& graph, Slice& slice,
                     const std::vector<bool>& suspects, int max_steps) {
    Trace trace;
    Tracer(kernel, graph, slice, suspects, max_steps, trace).run();
    return trace;
}

}  // namespace lanefold::sass
