// A nest around a sum in three parts: start all the sums, add a few terms at a time to each, and
// finish them. Between the parts the accumulators wait in buffers.
#pragma once

#include "analysis/reduction.h"
#include "schedule/rewrite.h"
#include "target/settings.h"

namespace lanefold::schedule {

struct ColumnSum {
    const ir::Statement* terms = nullptr;
    int element_bytes = 0;  // of the matrices that it walks down
};

// The inner loop, if only loads precede it and it reads a matrix by columns.
ColumnSum find_column_sum(const ir::Statement& columns);

// All of the loop's accumulators, if threads may compute each in pieces. Else none.
std::vector<analysis::Fold> divisible_folds(const ir::Statement& terms,
                                            const target::Settings& settings);

// The part of a loop around the sum that the buffers cover, in `room` elements.
struct Extent {
    const ir::Statement* loop;
    ir::Value first;
    ir::Value end;
    ir::Value room;
};

// In both, the extents are outermost first, and their iterations are independent.
// Each sum sees its terms in order.
void build_sweeps(ir::Builder& build, const std::vector<Extent>& extents,
                  const ir::Statement& terms, int64_t terms_at_once);
// Threads take bands of the terms, which depend on the sizes alone and are merged in order.
void build_banded_sweeps(ir::Builder& build, const std::vector<Extent>& extents,
                         const ir::Statement& terms, int64_t terms_at_once,
                         const std::vector<analysis::Fold>& folds);

}  // namespace lanefold::schedule
