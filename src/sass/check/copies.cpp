// The cp.async check. LDGSTS starts a copy into shared memory, LDGDEPBAR closes a group of copies
// and counts it on a barrier, and DEPBAR waits until few enough groups are left.
//
// Pipelined kernels rightly read one buffer while copies fill another, and addresses are not known
// here. So a read with a copy in flight is a hazard only where it cannot be such a read:
//   - it spells its address as the copy did, with the registers unchanged; or
//   - nothing else can have filled shared memory yet; or
//   - the kernel never waits, or a loop with the copy, a BAR and the read never does.
#include <algorithm>
#include <unordered_map>
#include <utility>

#include "sass/check/passes.h"
#include "sass/read/syntax.h"
#include "sass/scan.h"

namespace lanefold::sass {
namespace {

constexpr int unknown_address = -1;
constexpr size_t max_known_addresses = 32;

struct Copy {
    int address = unknown_address;
    uint8_t barrier = no_barrier;  // of its group, once committed
    uint8_t younger = 0;           // groups committed since
    int producer = 0;
};

struct State {
    std::vector<Copy> in_flight;
    bool filled = false;  // on some path, by a store or a finished copy
    int most_groups = 0;  // on any path, counted from the first that holds a copy

    // Tells whether that was news.
    bool add(Copy copy) {
        if (in_flight.size() >= max_known_addresses) copy.address = unknown_address;
        for (Copy& known : in_flight) {
            if (known.address != copy.address || known.barrier != copy.barrier) continue;
            if (known.younger <= copy.younger) return false;
            known = copy;
            return true;
        }
        in_flight.push_back(copy);
        return true;
    }
};

class CopyCheck {
public:
    explicit CopyCheck(const Kernel& kernel)
        : kernel_(kernel), address_of_(kernel.size(), unknown_address) {
        for (int index = 0; index < kernel.size(); ++index) {
            const Instruction& instruction = kernel.code[index];
            if (instruction.effect == Effect::CommitsCopies) {
                groups_ |= only(instruction.control.write_barrier);
            }
            highest_limit_ = std::max<int>(highest_limit_, instruction.counted.limit);
            if (instruction.effect == Effect::StartsCopy ||
                instruction.effect == Effect::ReadsShared) {
                address_of_[index] = number_address(kernel.text_of(instruction));
            }
        }
        find_stretches_without_waits();
    }

    void run(const Node& node, State& state, const FindingSink* sink) const {
        for (int index = node.begin; index < node.end; ++index) {
            const Instruction& instruction = kernel_.code[index];
            const bool some_end = std::erase_if(state.in_flight, [&](const Copy& copy) {
                                      return ends(instruction, copy);
                                  }) > 0;
            state.filled |=
                some_end || (is_wait(instruction) && state.most_groups > instruction.counted.limit);
            if (instruction.never_runs) continue;
            switch (instruction.effect) {
            case Effect::StartsCopy:
                state.add({.address = address_of_[index], .producer = index});
                break;
            case Effect::CommitsCopies: commit(state, instruction.control.write_barrier); break;
            case Effect::WritesShared: state.filled = true; break;
            case Effect::ReadsShared:
                if (sink) report(index, state, *sink);
                break;
            default: break;
            }
            for (Copy& copy : state.in_flight) {
                if (copy.address != unknown_address && moves(instruction, copy.address)) {
                    copy.address = unknown_address;
                }
            }
        }
    }

private:
    int number_address(std::string_view text) {
        const std::string_view address = before(after(text, "["), ']');
        const auto [entry, is_new] = numbers_.try_emplace(address, numbers_.size());
        if (!is_new) return entry->second;
        statement_.parse(text);
        std::vector<Register>& registers = registers_.emplace_back();
        for (const Field& field : statement_.fields()) {
            if (!field.is_address) continue;
            for (const Mention& mention : field.mentions()) {
                if (mention.index >= 0) {
                    registers.push_back(make_register(mention.file, mention.index));
                }
            }
            break;
        }
        return entry->second;
    }

    bool moves(const Instruction& instruction, int address) const {
        return std::any_of(registers_[address].begin(), registers_[address].end(),
                           [&](Register reg) { return instruction.writes(reg); });
    }

    bool is_wait(const Instruction& instruction) const {
        return instruction.effect == Effect::SignalsCopies ||
               ((instruction.clears() | only(instruction.counted.barrier)) & groups_) != 0;
    }

    // Copies that signal an mbarrier are waited for in ways that this check cannot follow.
    static bool ends(const Instruction& instruction, const Copy& copy) {
        const CountedWait counted = instruction.counted;
        return instruction.effect == Effect::SignalsCopies ||
               (instruction.clears() & only(copy.barrier)) != 0 ||
               (only(counted.barrier) != 0 && copy.barrier == counted.barrier &&
                copy.younger >= counted.limit);
    }

    void commit(State& state, uint8_t barrier) const {
        if (only(barrier) == 0 || state.in_flight.empty()) return;
        state.most_groups = std::min(state.most_groups, highest_limit_) + 1;
        for (Copy copy : std::exchange(state.in_flight, {})) {
            if (copy.barrier == barrier) copy.younger = std::min(copy.younger + 1, 63);
            if (copy.barrier == no_barrier) copy.barrier = barrier;
            state.add(copy);
        }
    }

    // Marks the whole kernel if it never waits, or else each loop that copies and shares the data
    // (BAR) but never waits. A loop with no BAR may be a pipeline's prologue.
    void find_stretches_without_waits() {
        const int size = kernel_.size();
        std::vector<int> waits(size + 1), copies(size + 1), syncs(size + 1);  // running totals
        for (int index = 0; index < size; ++index) {
            waits[index + 1] = waits[index] + int{is_wait(kernel_.code[index])};
            copies[index + 1] =
                copies[index] + int{kernel_.code[index].effect == Effect::StartsCopy};
            syncs[index + 1] =
                syncs[index] + int{kernel_.code[index].effect == Effect::BlockBarrier};
        }
        never_waits_.assign(size, waits[size] == 0);
        for (int index = size - 1, loop_start = size; index >= 0; --index) {
            const Instruction& branch = kernel_.code[index];
            if (branch.effect == Effect::Jump) {
                const int start = branch.targets[0];
                auto has = [&](const std::vector<int>& totals) {
                    return totals[start] < totals[index + 1];
                };
                if (has(copies) && has(syncs) && !has(waits)) {
                    loop_start = std::min(loop_start, start);
                }
            }
            if (index >= loop_start) never_waits_[index] = true;
        }
    }

    void report(int read, State& state, const FindingSink& sink) const {
        for (const Copy& copy : state.in_flight) {
            const bool same_address = copy.address == address_of_[read];
            if (!same_address && state.filled &&
                !(never_waits_[read] && never_waits_[copy.producer])) {
                continue;
            }
            sink({Kind::AsyncCopy, copy.producer, read, no_register, only(copy.barrier)});
            state.in_flight.clear();
            return;
        }
    }

    const Kernel& kernel_;
    BarrierSet groups_ = 0;  // the barriers that count groups of copies
    int highest_limit_ = 0;
    std::vector<int> address_of_;
    std::unordered_map<std::string_view, int> numbers_;
    std::vector<std::vector<Register>> registers_;  // of each address
    std::vector<bool> never_waits_;
    Statement statement_;
};

}  // namespace

void find_unawaited_copies(const Kernel& kernel, const Graph& graph, const FindingSink& sink) {
    auto copies = [](const Instruction& instruction) {
        return instruction.effect == Effect::StartsCopy;
    };
    if (std::none_of(kernel.code.begin(), kernel.code.end(), copies)) return;

    const CopyCheck check(kernel);
    std::vector<State> entry = solve<State>(
        graph, [&](const Node& node, State& state) { check.run(node, state, nullptr); },
        [](State& into, const State& from) {
            bool changed = (from.filled && !into.filled) || from.most_groups > into.most_groups;
            into.most_groups = std::max(into.most_groups, from.most_groups);
            into.filled |= from.filled;
            for (const Copy& copy : from.in_flight) changed |= into.add(copy);
            return changed;
        });
    // `filled` excuses a read, so nothing is reported until it has its final value.
    for (size_t node = 0; node < graph.size(); ++node) check.run(graph[node], entry[node], &sink);
}

}  // namespace lanefold::sass
