// Which assignments reach each read of a variable, for a generator with static types.
//
// A generator's variables are fields, and a field has one type: all that is ever stored in it. So
// reads that different assignments reach get fields of their own, and each assignment fills all
// those that it reaches.
//
//     x = 1            x@0 = x = 1
//     yield x // 2     yield x@0 // 2
//     x = 0.5          x@1 = x = 0.5
//     use(x)           use(x@1)
#pragma once

#include <map>
#include <set>

#include "front/syntax/tree.h"

namespace lanefold::front {

// By a Name or a Parameter. One that is missing has only the variable's own field.
struct Definitions {
    std::map<const Node*, std::string> read_from;
    std::map<const Node*, std::set<std::string>> written_to;
};

Definitions definitions_in(const Node& function);

}  // namespace lanefold::front
