// The syntax that changes a list, and the rule that makes a change safe.
//
// A list is a value like a tuple, and `x.append(v)` assigns a new one to `x`. That means the same
// as in Python only if nothing else refers to the list while it changes.
#pragma once

#include <set>

#include "front/syntax/tree.h"

namespace lanefold::front {

// The `x` of `x.append(v)`, `heappush(x, v)` and their kin, or null. This and the next two go by
// spelling, so they tell only what may be.
const Node* changed_by_call(const Node& call);

// The variables to which the function assigns a list display, a comprehension or the like.
std::set<std::string> list_variables(const Node& function);

// Calls `visit` with each variable that a call, or a write to an item, changes if it holds a list.
void for_each_change(const Node& root, const std::function<void(const std::string&)>& visit);

// Gives the full name of the builtin that a callee is, or an empty string.
using Callees = std::function<std::string(const Node& callee)>;

// A use of the variable through which another name might see it change, or null if there is none.
const Node* find_sharing(const Node& function, const std::string& variable, const Callees& callees);

}  // namespace lanefold::front
