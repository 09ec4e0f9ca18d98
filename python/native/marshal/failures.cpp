#include "marshal/failures.h"

#include "dispatch/versions.h"
#include "marshal/exchange.h"

namespace lanefold::python {

nb::object exception_class(const Version& version, const std::string& name) {
    const auto own = version.exceptions.find(name);
    if (own != version.exceptions.end()) return own->second;
    return support(name.c_str(), name == "LinAlgError" ? "numpy.linalg" : "builtins");
}

nb::object exception_of(const Version& version, const ir::Failure& failure, const Call& call,
                        const Exchange* exchange, ir::Outcome& outcome, bool leaves_kernel) {
    std::string name = ir::exception_name(failure);
    const size_t mark = name.rfind('@');
    const bool has_arguments =
        mark != std::string::npos && name.find('#', mark) == std::string::npos;
    front::Datum arguments{front::Datum::Kind::Tuple};
    if (has_arguments) {
        arguments = version.raised.at(std::stoul(name.substr(mark + 1)));
        name.erase(mark);
    }
    const nb::object type = exception_class(version, name);
    const std::string place = leaves_kernel ? version.code->place_of(failure) : "";
    outcome.results.assign(failure.details.begin(), failure.details.end());
    nb::list keywords;
    for (const std::string& keyword : std::exchange(arguments.fields, {}))
        keywords.append(keyword.c_str());
    const nb::object values = make_result(arguments, outcome, call, exchange);
    if (!has_arguments && !version.exceptions.contains(name) &&
        failure.error != ir::Error::Assertion)
        return type(
            (leaves_kernel ? failure.message + " (" + place + ")" : failure.message).c_str());
    return support("raised_by_user", "lanefold._messages")(type, values, keywords, place.c_str());
}

nb::object result_of(const Version& version, ir::Outcome& outcome, const Call& call,
                     const driver::ResidentResults& resident) {
    Exchange* exchange = call.exchange.get();
    if (exchange != nullptr && !exchange->pin) {
        for (runtime::Heap::Block& block : exchange->heap.take())
            outcome.allocations.push_back({{block.memory.release(), {}}, block.bytes});
    }
    if (!outcome.failure)
        return make_result(version.code->result(), outcome, call, exchange, resident);
    const nb::object raised =
        exception_of(version, *outcome.failure, call, exchange, outcome, true);
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
    throw nb::python_error();
}

}  // namespace lanefold::python
