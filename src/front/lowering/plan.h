// What earlier attempts at lowering a kernel have learnt. An attempt that learns more is given up.
#pragma once

#include "front/lowering/catching.h"
#include "front/lowering/definitions.h"
#include "front/types/shape.h"
#include "front/values/arrays.h"

namespace lanefold::front {

struct Plan {
    FusionPlan fusion;
    int number(ExpressionSite site) { return fusion.number(site); }

    // By site, class and part.
    std::map<std::tuple<int, std::string, const void*, int>, Shape*> shapes;
    std::set<int> stepped_loops;             // the sites of loops that change what they run over
    std::set<ExpressionSite> varying_lists;  // comprehensions that start from a constant length
    std::set<int> long_tuples;               // calls of `tuple` whose lengths vary
    std::set<const Node*> with_cells;        // the functions whose closures are stored
    std::set<const Node*> outlined;          // those that are called, and not inlined
    std::set<int> drawing_in_turn;           // the sites of loops whose draws cannot be made ahead
    bool gives_generator = false;
    bool catches_recursion = false;
    std::vector<const void*> cached;  // the caller's functions under `functools.cache`
    bool may_outline = true;
    bool has_lazy_arguments = false;  // generators of a constant length, which a helper is given

    // One for each set of argument types. The fields of its shape are "arguments" and "result".
    struct Version {
        const Node* function;
        Shape* signature;
        // It is called under a `try`, so it gives its error as one more result. That numbers these.
        bool hands_errors_back = false;
        std::vector<Raiser> raisers;
    };
    std::vector<Version> versions;

    std::deque<Node> nodes;
    std::map<const Node*, const Node*> resumables;
    std::map<const Node*, Definitions> definitions;  // by the resumable

    bool has_changed = false;
};

// Ends an attempt that cannot go on without what it has just learnt.
struct Restart {};

}  // namespace lanefold::front
