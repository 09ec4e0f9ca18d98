// Objects that a kernel sees as records of its library: see lanefold/_adapters.py.
#pragma once

#include "call.h"

namespace lanefold::python {

// A Record, or null. Random generators that it needs join the call's loans.
nb::object record_of(PyObject* object, Call& call);

// Lends the call's random generators to the kernel while it lives, or takes them back meanwhile.
class Lending {
public:
    Lending(const Call& call, bool lends);
    ~Lending();
    Lending(const Lending&) = delete;

private:
    void undo() noexcept;

    bool lends_;
    std::vector<nb::object> done_;
};

}  // namespace lanefold::python
