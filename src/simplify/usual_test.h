// One cheap test that stands for several checks, and for the wrapping of their subscripts.
#pragma once

#include "ir/walk.h"

namespace lanefold::simplify {

class UsualTest {
public:
    void add_check(ir::Value condition);
    // If the select is `k < 0 ? k + n : k`, the test makes sure that it is k.
    bool add_if_wrap(ir::Value select);

    // Where it holds, so does every check. It may fail although they all hold.
    ir::Value condition() const;

private:
    struct Subscript {
        ir::Value base;
        int64_t least;  // from which no sum of it and a constant wraps
    };

    ir::Values clauses_;
    std::vector<Subscript> subscripts_;
};

}  // namespace lanefold::simplify
