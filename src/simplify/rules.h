// Rewrite rules, as named data. One table drives the rewriter, the trace, the listing and the
// proofs.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "simplify/pattern.h"

namespace lanefold::simplify {

class Rewriter;

// The types on which a rule holds. For a comparison this is the type of its operands.
enum Domain : uint8_t {
    Bools = 1,
    Signed = 2,
    Unsigned = 4,
    Floats = 8,
    Pointers = 16,
    Integers = Signed | Unsigned,
    Numbers = Integers | Floats,
    AllTypes = Bools | Numbers | Pointers,
};

Domain domain_of(ir::Type type);

// before -> after, provided that the facts in scope prove `condition`.
struct Identity {
    Pattern before;
    Pattern after;
    std::optional<Pattern> condition;
};

// For a rule that has to look at a whole sum or conjunction. It declines with a null value.
using Procedure = ir::Value (*)(ir::Value, Rewriter&);

struct Rule {
    Rule(std::string_view title, Domain types, Pattern before, Pattern after,
         std::optional<Pattern> condition = std::nullopt);
    // No roots stands for every operation. `example` shows the rule in listings.
    Rule(std::string_view title, Domain types, std::vector<ir::Op> operations, Procedure body,
         std::string_view example);

    std::string_view name;
    Domain domain;
    std::vector<ir::Op> roots;
    std::optional<Identity> identity;
    Procedure procedure = nullptr;
    std::string text;
    bool understands_invalid = false;  // no other rule sees a value that may be invalid
    bool changes_rounding = false;
    // Its result has the canonical form of other facts, which the next rules may well undo.
    bool supposes = false;
};

using Rules = std::vector<Rule>;

Rules gate_rules();
Rules algebra_rules();
Rules sum_rules();
Rules division_rules();
Rules condition_rules();
Rules cast_rules();
Rules power_rules();

// All of the above, in the order in which they are tried.
const Rules& value_rules();

// The rules of `simplify` that change statements.
enum class Step : uint8_t {
    DropCheck,
    DropExit,
    EndAtExit,
    DropAccess,
    InlineTry,
    InlineBranch,
    SwapBranches,
    BranchToSelect,
    BranchToGates,
    MergeStores,
    ShareLoad,
    StoreOfLoad,
    OverwrittenStore,
    GateFromValue,
    SelectToStoreGate,
    StoreGateToSelect,
    SelectToLoadGate,
    WidenLoadGate,
    EmptyLoop,
    SingleTrip,
    RebaseWindow,
    CountedWhile,
    ConstantAccumulator,
    Induction,
    LastValue,
    FirstTrip,
    Improved,
    FactorOutOfSum,
    FactorOutOfMaximum,
    GateOutOfLoop,
    DeadCode,
};

struct StepDescription {
    std::string_view name;
    std::string_view text;
};
std::span<const StepDescription> statement_rules();  // in the order of Step

}  // namespace lanefold::simplify
