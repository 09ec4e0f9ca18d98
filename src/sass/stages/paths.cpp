#include "sass/stages/paths.h"

namespace lanefold::sass {
namespace {

// Beyond the deepest wait.
constexpr int extra_rounds = 5;
// This many rounds that could not have been the last count as one.
constexpr int certain_rounds = 128;

}  // namespace

bool absorb(Path& path, const Path& other, const Slice& slice) {
    auto agrees = [&](Register reg) { return path.registers[reg] == other.registers[reg]; };
    if (path.node != other.node || path.facts != other.facts ||
        path.has_copied != other.has_copied || path.waited_idly != other.waited_idly ||
        path.branches != other.branches ||
        !std::ranges::all_of(slice.nodes[path.node].live, agrees)) {
        return false;
    }
    for (const Flight flight : other.flights) {
        if (std::ranges::find(path.flights, flight) == path.flights.end())
            path.flights.push_back(flight);
    }
    return true;
}

// Only rounds that a guess could have ended count in full.
bool PathFilter::may_go_round(Path& path, int start) const {
    bool might_have_left = false;
    std::erase_if(path.guesses, [&](int node) {
        might_have_left |=
            node >= start && (slice_.nodes[node].join > path.node || slice_.nodes[node].may_stop);
        return node >= start;
    });
    auto loop = std::find_if(path.rounds.begin(), path.rounds.end(),
                             [&](const auto& one) { return one.first == start; });
    if (loop == path.rounds.end()) loop = path.rounds.emplace(loop, start, 0);
    loop->second += might_have_left ? certain_rounds : 1;
    return loop->second <= (deepest_ + extra_rounds) * certain_rounds;
}

// The unknowns that a value is made of, as far down as `depth`.
template <class Visit>
void PathFilter::for_each_part(Value value, int depth, Visit& visit) const {
    if (terms_.is_known(value)) return;
    const Term term = terms_[value.term];
    if (depth == 0 || term.op < Op::Add) return visit(value.term);
    const bool is_plain = term.op == Op::Add || term.op == Op::Logic || term.op == Op::Less ||
                          term.op == Op::Equal || term.op == Op::Select ||
                          (term.op == Op::Multiply && term.operands[1].is_constant());
    if (!is_plain) return visit(value.term);
    for (const Value operand : term.operands) for_each_part(operand, depth - 1, visit);
}

// Facts about values that are gone are dropped, unless the code can compute those again.
// Returns the facts about values that it holds.
std::vector<Fact> PathFilter::tidy_facts(Path& path) {
    if (path.facts.empty()) return {};
    ++tidying_;
    held_at_.resize(terms_.size());
    auto hold = [&](uint32_t term) { held_at_[term] = tidying_; };
    for (const Register reg : slice_.nodes[path.node].live)
        for_each_part(path.registers[reg], 10, hold);
    std::vector<Fact> held;
    std::erase_if(path.facts, [&](Fact fact) {
        bool is_held = true, may_return = true;
        auto check = [&](uint32_t term) {
            is_held &= held_at_[term] == tidying_ || terms_[term].op == Op::Parameter;
            may_return &= held_at_[term] == tidying_ || terms_.is_stable(term);
        };
        for_each_part({fact.term}, 10, check);
        if (is_held) held.push_back(fact);
        return !may_return;
    });
    return held;
}

// A path is news if its values are, or one of its flights, or if it is free of an assumption
// that bound all the others.
bool PathFilter::is_news(Path& path) {
    const SliceNode& node = slice_.nodes[path.node];
    uint64_t key = mix(path.node, path.has_copied << 1 | path.waited_idly);
    for (const Register reg : node.live) {
        const Value value = path.registers[reg];
        key = mix(key, terms_.is_known(value) ? terms_.in_thread(value, thread_) : ~uint64_t{0});
    }
    std::vector<Fact> held = tidy_facts(path);
    const auto [found, is_first] = arrivals_.try_emplace(key);
    Arrivals& arrivals = found->second;
    if (is_first) arrivals.facts = std::move(held);
    bool is_new = std::erase_if(arrivals.facts, [&](Fact fact) {
                      return std::count(path.facts.begin(), path.facts.end(), fact) == 0;
                  }) > 0;
    auto brings = [&](uint64_t item) {
        const auto place = std::ranges::lower_bound(arrivals.brought, item);
        if (place != arrivals.brought.end() && *place == item) return false;
        arrivals.brought.insert(place, item);
        return true;
    };
    for (const Fact fact : path.facts) {
        if (slice_.detail != Detail::Exact || !terms_.is_stable(fact.term)) continue;
        is_new |= brings(mix(mix(fact.term, fact.first), fact.more));
    }
    for (const Flight flight : path.flights) {
        is_new |= brings(uint64_t(flight.work) << 16 | flight.barrier << 8 | flight.younger);
    }
    return is_first || is_new;
}

}  // namespace lanefold::sass
