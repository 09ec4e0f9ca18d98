// Rewrites a generator as a function that runs it on to its next `yield`, and tells whether there
// was one. All its variables outlive a call. `<at>` is 0 while it runs, the number of the `yield`
// at which it waits, or -1 once it has ended.
//
//     def count(n):            def resume():
//         k = 0                    if <at> < 0: return False
//         while k < n:             if <at> == 0: k = 0
//             yield k      ->      while k < n if <at> == 0 else True:
//             k += 1                   if <at> == 1: <at> = 0
//                                      else: <value> = k; <at> = 1; return True
//                                      k += 1
//                                  <at> = -1; return False
#pragma once

#include "front/syntax/tree.h"

namespace lanefold::front {

// The one parameter of the result, which is the object that has the variables.
inline constexpr std::string_view generator_parameter = "<generator>";
inline constexpr std::string_view first_iterable = "<items>";

// It takes a Function that yields, or a Generator, whose first iterable it leaves in a variable.
// The new nodes go to `arena`.
const Node& resumable(const Node& generator, std::deque<Node>& arena);

}  // namespace lanefold::front
