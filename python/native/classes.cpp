#include "classes.h"

#include "call.h"

namespace lanefold::python {
namespace {

nb::object ask(const char* question) { return support(question, "lanefold._classes"); }

}  // namespace

LiveClass::LiveClass(nb::handle python_type, Reader read)
    : type(python_type), read_(std::move(read)) {
    name = nb::str(nb::object(type.attr("__qualname__"))).c_str();
    avoids_float64 = nb::cast<bool>(ask("avoids_float64")(type));
    if (const nb::object found = ask("flags_of")(type); !found.is_none()) {
        flags = Flags{.keeps_other_bits = nb::cast<bool>(found[1])};
        if (const nb::object bits = found[0]; !bits.is_none())
            flags->bits = nb::cast<int64_t>(bits);
    }
}

std::optional<front::Datum> LiveClass::find(const std::string& attribute) {
    if (const auto known = known_.find(attribute); known != known_.end()) return known->second;
    std::optional<front::Datum> datum = read_(attribute);
    if (datum && datum->kind == front::Datum::Kind::Tuple) datum->kind = front::Datum::Kind::Getter;
    return known_[attribute] = datum;
}

bool LiveClass::departs_in(const std::string& use, bool has_arguments) {
    return nb::cast<bool>(ask("departs_in")(type, use.c_str(), has_arguments));
}

}  // namespace lanefold::python
