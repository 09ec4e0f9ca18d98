// What a run of nests over the same rows is made of.
#pragma once

#include <algorithm>

#include "schedule/rewrite.h"

namespace lanefold::schedule {

inline bool is_preamble(const ir::Statement& statement) {
    return statement.is(ir::Kind::Check) || statement.is(ir::Kind::Allocate);
}

// Visits the loops that a statement is, or has in its branches. False if it holds anything else.
template <class Statement, class Visit>
bool for_each_rows(Statement& statement, const Visit& visit) {
    if (!statement.results.empty()) return false;
    if (statement.is(ir::Kind::If)) {
        return std::ranges::all_of(statement.blocks, [&](auto& block) {
            return std::ranges::all_of(block.statements,
                                       [&](auto& inner) { return for_each_rows(inner, visit); });
        });
    }
    if (!is_counted(statement) || statement.marks != ir::Marks{} || exits_early(statement))
        return false;
    visit(statement);
    return true;
}

}  // namespace lanefold::schedule
