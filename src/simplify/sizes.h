// Bounds the integers in a nest by expressions that can be evaluated before it.
#pragma once

#include <optional>

#include "analysis/facts.h"
#include "ir/walk.h"

namespace lanefold::simplify {

// At least the magnitude of a value.
struct Size {
    double most;    // whatever the arguments are
    double usual;   // for ordinary ones; it only guides choices
    ir::Value now;  // an F32, for the present ones
};

// The magnitude that a block's checks and conditions leave to each integer that it yields.
using YieldedSizes =
    std::unordered_map<const ir::Block*, std::vector<std::pair<ir::Value, double>>>;
YieldedSizes yielded_sizes(const ir::Statement& nest);

class Sizes {
public:
    // `known` replaces the values that the caller will make constants.
    Sizes(ir::Context& context, const ir::Statement& nest, const YieldedSizes& yielded,
          ir::Substitution& known);

    Size of(ir::Value integer);
    Size of_exact_result(ir::Value excess);  // whose operands have no excess

    // What an accumulator or a result of a branch or loop may be given. Empty for other variables.
    ir::Values sources_of(ir::Value variable);

private:
    struct Definition {
        const ir::Statement* statement;
        size_t position;
    };
    // |value| <= max(|base|, reset) + step + once, or without the base if it does not follow it.
    // `once` counts for all the trips of all loops together.
    struct Flow {
        bool follows;
        Size reset;
        Size step;
        Size once;
    };

    Size constant(double size) const;
    Size operation(ir::Value value);
    Size variable(ir::Value value);
    Size shifted(const Size& a, ir::Value count);
    Flow fixed(const Size& size) const;
    static Flow either(const Flow& a, const Flow& b);
    Flow trace(ir::Value value, ir::Value base);
    Flow trace_yield(const ir::Block& block, size_t position, ir::Value base);
    Flow trace_operation(ir::Value value, ir::Value base);
    Flow whole_loop(const ir::Statement& loop, size_t accumulator);

    ir::Context& context_;
    const YieldedSizes& yielded_;
    const ir::Block* place_ = nullptr;  // whose yield is being traced
    ir::Substitution& known_;
    ir::DependsOn varies_;
    analysis::Facts facts_;
    ir::ValueMap<Definition> definitions_;
    ir::ValueMap<const ir::Statement*> loops_by_index_;
    ir::ValueMap<Size> sizes_;
    ir::Values unbounded_;  // perhaps only until an accumulator has its size
    int budget_ = 0;
    int depth_ = 0;
};

}  // namespace lanefold::simplify
