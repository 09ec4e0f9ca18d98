// Tells what each top-level statement of a module may do to its names, without running it.
//
// It follows calls of the module's own functions, and tracks which objects each name may refer to,
// so that a change through one name shows in all its aliases. It errs towards "may change".
#pragma once

#include <set>

#include "front/syntax/tree.h"

namespace lanefold::front {

using Names = std::set<std::string>;

struct Effects {
    // Names that it may rebind other than by its own targets, or whose older objects it may modify.
    Names changed;
    // Globals that functions read while it runs, or that the lambdas in it will read.
    Names read_by_functions;
    bool may_change_anything = false;  // it uses `exec`, `globals()` or the like
};

// `if __name__ == "__main__":`, which an import does not run.
bool is_main_guard(const Node& statement);

bool has_walrus(const Node& statement);

// One for each statement of the module's body. Throws CompileError if that is too much work.
std::vector<Effects> effects_of(const Module& module);

}  // namespace lanefold::front
