// A chain is a product, any loops along the rows of its result, and a product of that, as in
// attention or a network of dense layers. Its nests become one over those rows, in which each
// temporary is only a row long, and that runs in panels (panels.h).
#pragma once

#include "schedule/gpu/plans.h"
#include "schedule/gpu/prices.h"
#include "simplify/overlap.h"

namespace lanefold::schedule::gpu {

inline constexpr int most_products_in_a_chain = 6;

// Takes a block that the host runs, with the marks of `Independence`. Each chain becomes
//
//     if it applies and pays: the joined nest
//     if that has not run, or has met a failed check: the statements as they were
//
// The nest and both branches are marked `shared`. A branch's `number` is the most products of a
// chain that may still be looked for in it, and its results are for the host.
void join_chains(const Site& site, ir::Block& block, const simplify::Origins& origins,
                 int most_products);

struct Chain {
    ir::Block ahead;  // what stood among its nests, and needs none of them
    ir::Statement nest;
    size_t levels;
    ir::Value holds;
    // The same, for each iteration of the loop that enclosed all its nests.
    ir::Value holds_for_each;
    ir::ValueSet on_chip;  // the allocations that the nest has replaced by its own
    ir::Value flag;        // null, or the pointer to a U32 that notes a failed check
    Arrangement arrangement;
    int products;
    int passes_saved;  // loads and stores of whole temporaries
};

// `temporaries` are the allocations that no other statement uses, with whether each is zeroed.
std::optional<Chain> chain_of(const Site& site, const ir::Block& statements,
                              const ir::ValueMap<bool>& temporaries,
                              const simplify::Origins& origins);

// Whether the statement is of a kind that may stand in a chain.
bool may_be_a_link(const ir::Statement& statement);

}  // namespace lanefold::schedule::gpu
