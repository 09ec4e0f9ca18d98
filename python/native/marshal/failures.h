// Makes the exception of a check that has failed.
#pragma once

#include "dispatch/call.h"

namespace lanefold::python {

struct Version;

// By the name that the kernel has for it.
nb::object exception_class(const Version& version, const std::string& name);

// What the user wrote keeps its arguments. If it leaves the kernel, it gains the place.
nb::object exception_of(const Version& version, const ir::Failure& failure, const Call& call,
                        const Exchange* exchange, ir::Outcome& outcome, bool leaves_kernel);

// Or raises the outcome's failure.
nb::object result_of(const Version& version, ir::Outcome& outcome, const Call& call,
                     const driver::ResidentResults& resident = {});

}  // namespace lanefold::python
