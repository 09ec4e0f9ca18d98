// Finds the accumulators that can be computed in pieces and merged afterwards.
#pragma once

#include <optional>

#include "ir/kernel.h"
#include "target/settings.h"

namespace lanefold::analysis {

// An accumulator that is only ever updated by one associative operation, at any depth and under
// any conditions that do not read it: `total += x`, `peak = max(peak, x)`.
struct Fold {
    size_t accumulator;
    ir::Op op;
    ir::Values updates;  // operands first

    ir::Value start_of_piece(ir::Value initial) const;
};

// Accumulators that are overwritten together when a condition holds: the last value to pass a
// test, or the best key with what came with it, as in argmin.
struct Choice {
    std::vector<size_t> members;
    ir::Value taken;  // true in the iterations that overwrite
    // With a key, which is members[0], `taken` includes a comparison of its old and new values.
    std::optional<ir::Op> comparison;
    bool seeks_largest = false;

    // Whether what a later piece took replaces what an earlier one took.
    ir::Value prefers(ir::Value earlier_key, ir::Value later_key) const;
};

struct Reductions {
    std::vector<Fold> folds;
    std::vector<Choice> choices;
    ir::Values recurrences;  // the accumulators that are neither

    // Throws unless each of so many accumulators is in a fold or a choice. A merge would drop the
    // rest.
    void require_all(size_t accumulators) const;

    // Merges two pieces of the loop's work. A piece is the accumulators, and then for each choice
    // the rank in source order of the iteration that last took it.
    ir::Values merge(const ir::Values& a, const ir::Values& b) const;
};

// The results that the loop's own Exits give do not count as reads.
Reductions find_reductions(const ir::Statement& loop);

// For a Bool accumulator that is set just when a minimum or maximum improves: its last value, which
// the two ends of that extreme show. Otherwise null. The loop has no Exit.
ir::Value flag_from_extreme(const ir::Statement& loop, size_t flag);

// The F32 term, if all that an iteration does to an accumulator is to add a `loose_cast` of it.
ir::Value loose_term(const ir::Statement& loop, size_t accumulator);

// The condition, if all that an iteration does to an integer accumulator is to add 1 when that
// holds.
ir::Value counted_condition(const ir::Statement& loop, size_t accumulator);

// Float sums and products round differently in pieces.
bool changes_rounding(const Fold& fold, const ir::Statement& loop);
bool must_keep_order(const Fold& fold, const ir::Statement& loop, target::MathMode math);
const char* why_it_keeps_order(const Fold& fold);  // for `explain`
// A float minimum or maximum keeps the first of two zeros, so its pieces must merge in order.
bool needs_order(const Fold& fold, const ir::Statement& loop);

}  // namespace lanefold::analysis
