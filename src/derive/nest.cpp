#include "derive/nest.h"

#include <algorithm>
#include <set>

#include "derive/additions.h"

namespace lanefold::derive {
namespace {

using namespace ir;

constexpr size_t most_repeated_nodes = 32;
constexpr int most_peeled_nodes = 8;

bool is_quick(Value node) {
    return !node.is(Op::Variable) && !node.is(Op::Call) && !node.is(Op::Div) && !node.is(Op::Sqrt);
}

}  // namespace

std::vector<Statement*> Nest::loops_from(Statement& head) {
    if (!head.is(Kind::For) || !head.unordered) return {};
    DependsOn varies(defined_within(head));
    std::vector<Statement*> loops;
    for (Statement* loop = &head; loop != nullptr;) {
        if (!loop->is(Kind::For) || !loop->unordered || varies(loop->begin()) ||
            varies(loop->end()))
            return {};
        Statements& body = loops.emplace_back(loop)->body().statements;
        loop = nullptr;
        for (Statement& statement : body) {
            if (!statement.is_loop() && std::ranges::none_of(statement.blocks, has_loops)) continue;
            if (loop != nullptr) return {};
            loop = &statement;
        }
    }
    return loops;
}

Nest::Nest(std::vector<Statement*> loops, Pointers& pointers)
    : loops_(std::move(loops)), varies_(defined_within(*loops_[0])) {
    for (size_t level = 0; level < depth(); ++level) {
        levels_[loop(level).index()] = level;
        for (const Statement& statement : loop(level).body().statements) {
            for (const Value result : statement.results) levels_[result] = level;
        }
    }
    std::set<Pointers::Family> written;
    ValueMap<Pointers::Family> read;
    walk(loop(0).body(), [&](const Statement& access) {
        if (!access.is_access()) return;
        size_t width = 0;
        while (width < depth() &&
               std::ranges::any_of(access.subscripts(), DependsOn(loop(width).index())))
            ++width;
        if (rank_of(access.array()) >= width) widest_access_ = std::max(widest_access_, width);
        const Pointers::Family family = pointers.family_of(access);
        if (access.is(Kind::Store)) {
            if (!is_addition(access) || access.number < std::ssize(loops_)) written.insert(family);
        } else if (levels_.contains(access.results[0]) && !written.contains(family) &&
                   !varies_(base_of(access))) {
            loads_[access.results[0]] = {access.operands};
            read[access.results[0]] = family;
        }
    });
    for (auto& [result, load] : loads_) load.is_overwritten = written.contains(read.at(result));
}

size_t Nest::level_of(Value value) const {
    ValueSet nodes;
    collect(value, nodes);
    size_t level = 0;
    for (const Value node : nodes) {
        if (levels_.contains(node)) level = std::max(level, levels_.at(node));
    }
    return level;
}

bool Nest::is_cheap(Value value, bool is_ahead, ValueSet& seen) {
    const auto is_index = [&](const Statement* loop) { return loop->index().is(value); };
    if (!varies_(value) || std::ranges::any_of(loops_, is_index) || !seen.insert(value).second)
        return true;
    const auto load = loads_.find(value);
    const bool is_read = load != loads_.end() && (is_ahead || !load->second.is_overwritten);
    return seen.size() <= most_repeated_nodes && (is_read || is_quick(value)) &&
           std::ranges::all_of(is_read ? load->second.operands : value.operands(),
                               [&](Value operand) { return is_cheap(operand, is_ahead, seen); });
}

bool Nest::find_cuts(Amount amount, bool is_ahead, Values& cuts, int peeled) {
    const auto [value, is_product] = amount;
    if (!varies_(value)) return true;
    const size_t level = level_of(value);
    const bool is_factor = is_product && level + 1 < depth() && value.type().is_float();
    const bool has_factors = is_product && !is_factor && is_quick(value);
    ValueSet seen;
    if (!(is_factor ? !value.is(Op::Variable) : has_factors) && is_cheap(value, is_ahead, seen))
        return true;
    // Amounts that differ only by a sign or a scale share a buffer.
    const bool is_scaled = !is_factor && is_quick(value) &&
                           std::ranges::count_if(value.operands(), std::ref(varies_)) == 1;
    if ((has_factors || is_scaled) && peeled < most_peeled_nodes)
        return std::ranges::all_of(value.operands(), [&](Value operand) {
            return find_cuts({operand, is_product}, is_ahead, cuts, peeled + 1);
        });
    cuts.push_back(value);
    return level < widest_access_ && !value.type().is_pointer();
}

bool Nest::prepare(Value amount, bool is_product) {
    Values cuts;
    if (!find_cuts({amount, is_product}, false, cuts)) return false;
    extend(cuts_, cuts);
    amounts_.push_back({amount, is_product});
    return true;
}

bool Nest::can_run_ahead() {
    Values cuts;
    for (const Amount& amount : amounts_) find_cuts(amount, true, cuts);
    if (cuts.empty()) cuts_.clear();
    return cuts.empty();
}

void Nest::allocate(Builder& build) {
    for (const Value cut : cuts_) {
        if (buffers_.contains(cut)) continue;
        Values extents;
        Values at;
        for (size_t level = 0; level <= level_of(cut); ++level) {
            extents.push_back(trips_of(loop(level)));
            at.push_back(loop(level).index() - loop(level).begin());
        }
        const Value shape =
            row_major_array(cut.type().scalar, build.context().literal(Scalar::Pointer, 0), extents);
        buffers_[cut] = with_address(shape, build.allocate(bytes_in(shape)));
        Builder(build.context(), loop(at.size() - 1).body()).store(buffers_[cut], at, cut);
        loops_ = loops_from(loop(0));  // the inner ones have moved
    }
}

Value Nest::rebuild(Value amount, Value gate, ValueMap<Value>& known, Builder& build) {
    if (!varies_(amount)) return amount;
    if (const auto found = known.find(amount); found != known.end()) return found->second;
    Values parts;
    if (const auto buffer = buffers_.find(amount); buffer != buffers_.end()) {
        for (size_t level = 0; level < rank_of(buffer->second); ++level)
            parts.push_back(known.at(loop(level).index()) - loop(level).begin());
        return known[amount] = build.load(buffer->second, parts, gate);
    }
    const bool is_read = amount.is(Op::Variable);
    for (const Value operand : is_read ? loads_.at(amount).operands : amount.operands())
        parts.push_back(rebuild(operand, gate, known, build));
    if (!is_read) return known[amount] = remake(amount, parts);
    return known[amount] =
               build.load(parts[0], {parts.begin() + 3, parts.end()}, gate & parts[1], parts[2]);
}

}  // namespace lanefold::derive
