// Asks isl whether linear constraints have an integer solution.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace lanefold::analysis {

// constant + the sum of coefficient * unknown
struct LinearForm {
    std::map<int, int64_t> coefficients;
    int64_t constant = 0;
};

struct IntegerSet {
    int unknowns = 0;
    std::vector<LinearForm> zero;
    std::vector<LinearForm> nonnegative;

    // True also when isl cannot tell within its budget of operations.
    bool may_have_a_point() const;
    // The most that a form is over those points. Nothing if it has no limit, or isl cannot tell.
    std::optional<int64_t> largest(const LinearForm& form) const;
};

}  // namespace lanefold::analysis
