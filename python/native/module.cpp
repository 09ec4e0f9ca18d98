#include <vector>

#include "bindings.h"

namespace lanefold::python {
namespace {

std::vector<void (*)(nb::module_&)>& registry() {
    static std::vector<void (*)(nb::module_&)> binders;
    return binders;
}

}  // namespace

Registration::Registration(void (*bind)(nb::module_&)) { registry().push_back(bind); }

}  // namespace lanefold::python

NB_MODULE(_native, module) {
    module.attr("version") = LANEFOLD_VERSION;
    for (const auto bind : lanefold::python::registry()) bind(module);
}
