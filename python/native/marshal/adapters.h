// Objects that a kernel sees as records of its library: see lanefold/_adapters.py.
#pragma once

#include "dispatch/call.h"

namespace lanefold::python {

// A Record, or null. The locks of its random generators join those of the call.
nb::object record_of(PyObject* object, Call& call);

// The call's `random.Random` objects. They have no lock but the interpreter's.
std::vector<nb::object> python_generators(const Call& call);

// Holds the call's locks while it lives, or gives them up meanwhile.
class Locking {
public:
    Locking(const Call& call, bool acquires);
    ~Locking();
    Locking(const Locking&) = delete;

private:
    void undo() noexcept;

    bool acquires_;
    std::vector<nb::object> done_;
};

}  // namespace lanefold::python
