// Traversal, substitution and copying. Nothing here recurses on the depth of an expression.
#pragma once

#include <array>
#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "ir/kernel.h"

namespace lanefold::ir {

using ValueSet = std::unordered_set<Value>;
template <class T>
using ValueMap = std::unordered_map<Value, T>;

// Calls `visit` on the nodes under `root`, operands first, skipping those that are `done`.
// Visiting a node must make it done.
void post_order(Value root, const std::function<bool(Value)>& done,
                const std::function<void(Value)>& visit);

// Adds `root` and all nodes under it to `seen`.
void collect(Value root, ValueSet& seen);

// Visits statements in program order, each before those nested in it.
void walk(const Block& block, const std::function<void(const Statement&)>& visit);
void walk(Block& block, const std::function<void(Statement&)>& visit);
bool contains(const Block& block, Kind kind);
bool exits_early(const Statement& loop);
// Marks every loop in it as plain.
void leave_plain(Block& block);
void leave_plain(Statement& statement);
std::vector<const Statement*> launches_of(const Kernel& kernel);  // in program order

// Visits every operand and yield in the statement or block, nested ones included.
void for_each_use(const Statement& statement, const std::function<void(Value)>& visit);
void for_each_use(const Block& block, const std::function<void(Value)>& visit);

// Visits each list of values in it, in program order: definitions as well as uses.
void for_each_list(Block& block, const std::function<void(Values&)>& visit);

// The variables that the statement binds inside itself, at any depth. Its results are not.
ValueSet defined_within(const Statement& statement);
// What the two arms yield, for each result of an If at any depth.
ValueMap<std::array<Value, 2>> choices_in(const Block& block);
// The variables that the block uses and does not define, in a stable order.
Values free_variables(const Block& block);

// Answers whether values depend on any of a set of variables, remembering what it has seen.
class DependsOn {
public:
    explicit DependsOn(const ValueSet& variables);
    explicit DependsOn(Value variable) : DependsOn(ValueSet{variable}) {}
    bool operator()(Value value);
    // Adds a variable, unless an answer has already been given without it.
    bool add(Value variable) { return known_.try_emplace(variable, true).first->second; }

private:
    ValueMap<bool> known_;
};

// Replaces nodes by others. Add an entry before asking for any value that uses it.
class Substitution {
public:
    void set(Value from, Value to) { map_[from] = to; }
    void set(std::span<const Value> from, std::span<const Value> to);
    Value operator()(Value value);
    Values operator()(std::span<const Value> values);
    // Rewrites every use in place, and leaves definitions alone.
    void apply(Block& block);
    void apply(Statement& statement);

private:
    ValueMap<Value> map_;
};

// A new variable with the type, name and promise of another.
Value fresh_like(Value variable);

// A copy that defines fresh variables, which `substitution` learns.
Statement clone(const Statement& statement, Substitution& substitution);
Block clone(const Block& block, Substitution& substitution);
// Appends copies of the statements of `block` to `into`, and returns its yields. The caller has
// put the block's arguments in `substitution`.
Values splice(const Block& block, Substitution& substitution, Block& into);

}  // namespace lanefold::ir
