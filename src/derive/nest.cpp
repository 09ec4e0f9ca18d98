#include "derive/nest.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "derive/additions.h"

namespace lanefold::derive {
namespace {

using namespace ir;

constexpr size_t most_repeated_nodes = 32;
constexpr int most_peeled_nodes = 8;

bool is_quick(Value node) {
    return !node.is(Op::Variable) && !node.is(Op::Call) && !node.is(Op::Div) && !node.is(Op::Sqrt);
}

void find_paths(const Statement& loop, Values path, DependsOn& varies, std::vector<Values>& found) {
    if (!loop.is(Kind::For) || !loop.unordered || varies(loop.begin()) || varies(loop.end()))
        return;
    path.push_back(loop.index());
    if (!has_loops(loop.body())) found.push_back(path);
    for (const Statement& inner : loop.body().statements) find_paths(inner, path, varies, found);
}

}  // namespace

std::vector<Values> Nest::paths_from(const Statement& head) {
    std::vector<Values> paths;
    if (!head.unordered) return paths;
    DependsOn varies(defined_within(head));
    find_paths(head, {}, varies, paths);
    return paths;
}

Nest::Nest(Statement& head, Values path, Pointers& pointers)
    : path_(std::move(path)), loops_{&head}, varies_(defined_within(head)) {
    find_loops();
    for (size_t level = 0; level < depth(); ++level) {
        levels_[path_[level]] = level;
        for (const Statement& statement : loop(level).body().statements) {
            for (const Value result : statement.results) levels_[result] = level;
        }
    }
    survey(head.body(), 1, pointers);
}

void Nest::find_loops() {
    loops_.resize(1);
    for (const Value index : std::span(path_).subspan(1)) {
        loops_.push_back(
            &*std::ranges::find_if(loops_.back()->body().statements, [&](const Statement& inner) {
                return inner.is(Kind::For) && inner.index().is(index);
            }));
    }
}

void Nest::survey(const Block& block, int depth, Pointers& pointers) {
    for (const Statement& access : block.statements) {
        for (const Block& inner : access.blocks) survey(inner, depth + access.is_loop(), pointers);
        if (!access.is_access()) continue;
        size_t width = 0;
        while (width < std::min(path_.size(), rank_of(access.array())) &&
               std::ranges::any_of(access.subscripts(), DependsOn(path_[width])))
            ++width;
        widest_access_ = std::max(widest_access_, width);
        const Pointers::Family family = pointers.family_of(access);
        if (access.is(Kind::Store)) {
            if (!is_addition(access) || access.number < depth) written_.insert(family);
        } else if (levels_.contains(access.results[0]) && !written_.contains(family) &&
                   !varies_(base_of(access))) {
            loads_[access.results[0]] = {access.operands, family};
        }
    }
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
    const bool is_read =
        load != loads_.end() && (is_ahead || !written_.contains(load->second.family));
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
    return (level < widest_access_ || is_factor) && !value.type().is_pointer();
}

bool Nest::prepare(Value amount, bool is_product) {
    Values cuts;
    if (!find_cuts({amount, is_product}, false, cuts)) return false;
    extend(cuts_, cuts);
    amounts_.push_back({amount, is_product});
    return true;
}

bool Nest::can_follow(const Statement& addition) {
    ValueSet seen;
    const bool is_ahead = can_run_ahead();
    return std::ranges::all_of(addition.operands,
                               [&](Value operand) { return is_cheap(operand, is_ahead, seen); });
}

bool Nest::can_run_ahead() {
    Values cuts;
    for (const Amount& amount : amounts_) find_cuts(amount, true, cuts);
    if (cuts.empty()) cuts_.clear();
    return cuts.empty();
}

Value Nest::allocate(Builder& build) {
    Value widest_row;
    for (const Value cut : cuts_) {
        if (buffers_.contains(cut)) continue;
        Values extents;
        Values at;
        for (size_t level = 0; level <= level_of(cut); ++level) {
            extents.push_back(trips_of(loop(level)));
            at.push_back(loop(level).index() - loop(level).begin());
        }
        const Value shape = row_major_array(cut.type().scalar,
                                            build.context().literal(Scalar::Pointer, 0), extents);
        buffers_[cut] = with_address(shape, build.allocate(bytes_in(shape)));
        Builder(build.context(), loop(at.size() - 1).body()).store(buffers_[cut], at, cut);
        find_loops();  // the inner ones have moved
        if (extents.size() <= std::max<size_t>(widest_access_, 1)) continue;
        Value row = extents[1];
        for (const Value extent : std::span(extents).subspan(2)) row = row * extent;
        widest_row = widest_row ? maximum(widest_row, row) : row;
    }
    return widest_row;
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
    if (is_read && !cuts_.empty() && written_.contains(loads_.at(amount).family))
        throw std::logic_error("a gather would read what its nest has overwritten");
    for (const Value operand : is_read ? loads_.at(amount).operands : amount.operands())
        parts.push_back(rebuild(operand, gate, known, build));
    if (!is_read) return known[amount] = remake(amount, parts);
    return known[amount] =
               build.load(parts[0], {parts.begin() + 3, parts.end()}, gate & parts[1], parts[2]);
}

}  // namespace lanefold::derive
