// What `explain` says about index checks. A check is known by its place in the source, so copies
// of one count once.
#pragma once

#include "ir/kernel.h"

namespace lanefold::simplify {

// These leave a remark for `summarize_checks` to count. Once it has run they do nothing.
void note_proved(ir::Kernel& kernel, const ir::Statement& check);
void note_hoisted(ir::Kernel& kernel, const ir::Statement& check);

// Replaces the notes with their counts, and adds a remark on each check left outside rare code.
void summarize_checks(ir::Kernel& kernel);

}  // namespace lanefold::simplify
