// Helpers for passes that replace loops.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "analysis/facts.h"
#include "ir/builder.h"
#include "ir/walk.h"
#include "schedule/summary/summary.h"

namespace lanefold::schedule {

// A For with a unit step and an I64 index, which is worth optimizing and is not serial.
bool is_counted(const ir::Statement& statement);

// Gets a counted loop and the facts just before it. It either leaves the loop in place, perhaps
// changed, and returns nothing, or builds its replacement and returns the results.
using LoopRewrite = std::function<std::optional<ir::Values>(
    ir::Statement& loop, analysis::Facts& facts, ir::Builder& replacement)>;

enum class Order : uint8_t { InnerFirst, OuterFirst };

// Skips plain loops, and drops the remarks made about rare blocks. Outer first, it does not look
// inside a replacement.
void rewrite_loops(ir::Kernel& kernel, Order order, const LoopRewrite& rewrite);
void rewrite_loops(ir::Context& context, ir::Block& block, analysis::Facts& facts, Order order,
                   const LoopRewrite& rewrite);

// Appends a copy of a loop, flags and marks included, over another range.
ir::Values copy_over(ir::Builder& build, const ir::Statement& loop, ir::Value begin, ir::Value end,
                     const ir::Values& initial, ir::Substitution renaming = {});

// Appends the statement itself, and gives it results that no other has.
ir::Values append_with_new_results(ir::Builder& build, ir::Statement statement);

// Appends a derived loop with the position and flags of `like`, but no marks.
ir::Values loop_like(ir::Builder& build, const ir::Statement& like, ir::Value begin, ir::Value end,
                     const ir::Values& initial, const ir::Builder::ForBody& body);

// Gives the index of a loop another name, which its label then has.
void name_index(ir::Statement& loop, const std::string& name);

// min(first + size, end) for a `first` that is not beyond `end`, even where that sum would wrap.
ir::Value end_of_strip(ir::Value first, ir::Operand size, ir::Value end);

// Whether a loop runs from `least` to `most` times, for a positive `least`. Then end - begin is
// exact.
ir::Value runs_between(const ir::Statement& loop, int64_t least, int64_t most);

// Builds both: `usual`, and where `is_usual` fails the loop as it stands, compiled on first use.
ir::Values build_versions(ir::Builder& build, const ir::Statement& loop, ir::Value is_usual,
                          const ir::Builder::Branch& usual);

// The other way round: `special` is compiled on first use, where `is_special` holds.
ir::Values build_rare_version(ir::Builder& build, const ir::Statement& loop, ir::Value is_special,
                              const ir::Builder::Branch& special);

// Whether a loop's iterations each read the same two-dimensional data, as the rows of a matrix
// product do. Such a nest wants to stand alone; any other only streams through memory.
bool has_deep_reuse(const ir::Statement& loop);

// The loop that a statement is, or runs when its guards hold, if that is free of checks and
// overlap. Else null.
const ir::Statement* guarded_loop(const ir::Statement& statement);

bool is_innermost(const ir::Statement& loop);

// The one loop in a body that otherwise holds only loads ahead of it, or null.
const ir::Statement* sole_inner_loop(const ir::Statement& loop);

// Whether that loop may write what those loads read, so that they cannot be made again later.
bool overwrites_leading_loads(Summary& summary);

// Whether a load in the loop may see what the loop has written.
bool reads_own_writes(const ir::Statement& loop, const ir::Statement& load);

// As a histogram does.
bool stores_at_loaded_places(const ir::Statement& loop);

bool may_raise(const ir::Statement& loop);
bool has_ordered_effects(const ir::Statement& loop);  // as a check has, unless it is unordered

// How many statements and nodes use each value.
ir::ValueMap<int> count_uses(const ir::Block& block);

// For `explain`.
std::string name_of_array(ir::Value array);

}  // namespace lanefold::schedule
