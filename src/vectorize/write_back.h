// Without mask registers, the quickest conditional store writes back what it read in the lanes that
// are off. That would undo what another thread of the program has stored there in the meantime.
#pragma once

#include "analysis/divergence.h"

namespace lanefold::vectorize {

// Whether no other thread has any business with those elements: the kernel allocated them, or each
// iteration of the loop stores to them on some path.
bool may_write_back(const ir::Statement& store, const ir::Statement& loop,
                    analysis::Divergence& divergence, const ir::ValueSet& allocations);

}  // namespace lanefold::vectorize
