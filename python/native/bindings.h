// How a file adds its part to the extension module, lanefold._native.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

namespace lanefold::python {

namespace nb = nanobind;

// A file with bindings defines one of these at namespace scope.
struct Registration {
    explicit Registration(void (*bind)(nb::module_&));
};

// Releases the GIL while it lives.
class Unlocked {
public:
    Unlocked() : state_(PyEval_SaveThread()) {}
    ~Unlocked() {
        try {
            PyEval_RestoreThread(state_);
        } catch (...) {
            // Python is shutting down and wants this thread to end. Unwinding would release
            // objects without the GIL, so it waits for the process to exit instead.
            for (;;) pause();
        }
    }
    Unlocked(const Unlocked&) = delete;

private:
    PyThreadState* state_;
};

}  // namespace lanefold::python
