// Recognizes the commonest calls by comparing a few pointers, with no key built: those whose
// arguments are Python's ints and floats and NumPy's arrays in C order, given by position.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "bindings.h"

namespace lanefold::python {

class Shortcut {
public:
    using Lanes = std::array<uint64_t, 96>;

    // For calls with arguments like these, if they are of those kinds.
    static std::optional<Shortcut> like(std::span<PyObject* const> arguments);

    // The lanes that Call would give the arguments, if they are like the first ones.
    std::optional<std::span<const uint64_t>> match(std::span<PyObject* const> arguments,
                                                   Lanes& lanes) const;

private:
    // Its pointers are to objects that live as long as Python does.
    struct Pattern {
        const PyTypeObject* type;
        const void* dtype = nullptr;  // of an array
        int rank = 0;
        int flags = 0;
    };
    std::vector<Pattern> patterns_;
};

}  // namespace lanefold::python
