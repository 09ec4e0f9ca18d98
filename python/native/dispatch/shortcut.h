// Recognizes the commonest calls by comparing a few pointers, with no key built: those whose
// arguments are numbers, None, NumPy's arrays in C order and tuples of those, given by position.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "bindings.h"
#include "front/datum.h"
#include "ir/interpreter.h"

namespace lanefold::python {

class Shortcut {
public:
    using Lanes = std::array<uint64_t, 96>;
    using Objects = std::span<PyObject* const>;

    // For calls with arguments like these, if they are of those kinds.
    static std::optional<Shortcut> like(Objects arguments);

    // The lanes that Call would give the arguments, if they are like the first ones.
    std::optional<std::span<const uint64_t>> match(Objects arguments, Lanes& lanes) const;

    // Results that need no Call: numbers, a tuple of them, or an array. For an array that is not a
    // new one, `make` gives null.
    static bool can_make(const front::Datum& result);
    static nb::object make(const front::Datum& result, ir::Outcome& outcome);

private:
    // The version keeps its type alive.
    struct Pattern {
        const PyTypeObject* type;
        nb::object dtype;   // of an array
        nb::object fields;  // the names in a structured dtype, which can be replaced
        int count = 0;      // its axes, or the items of a tuple, whose patterns follow
        int flags = 0;
        std::optional<ir::Scalar> scalar;  // of one of NumPy's numbers
    };

    bool add(PyObject* object, size_t& lanes);
    static bool match(Objects objects, const Pattern*& patterns, uint64_t*& next);

    std::vector<Pattern> patterns_;
    size_t arguments_ = 0;
};

}  // namespace lanefold::python
