#include "marshal/classes.h"

#include "dispatch/call.h"

namespace lanefold::python {
namespace {

nb::object ask(const char* question) { return support(question, "lanefold._classes"); }

}  // namespace

LiveClass::LiveClass(nb::handle python_type, Reader read)
    : type(python_type), read_(std::move(read)) {
    name = nb::str(nb::object(type.attr("__qualname__"))).c_str();
    const auto about_instances = [&](const char* question) {
        return support(question, "lanefold._instances")(type);
    };
    why_not_on_heap = nb::str(about_instances("why_not_on_heap")).c_str();
    is_frozen = nb::cast<bool>(about_instances("is_frozen"));
    is_enum = nb::cast<bool>(about_instances("has_plain_members"));
    has_dict_ = nb::cast<int64_t>(type.attr("__dictoffset__")) != 0;
    for (const nb::handle slot : about_instances("slots_of")) slots_.push_back(nb::borrow(slot));
    if (nb::cast<bool>(ask("is_named_tuple_class")(type))) {
        for (const nb::handle field : type.attr("_fields"))
            tuple_fields.emplace_back(nb::str(field).c_str());
    }
    avoids_float64 = nb::cast<bool>(ask("avoids_float64")(type));
    if (const nb::object found = ask("flags_of")(type); !found.is_none()) {
        flags = Flags{.keeps_other_bits = nb::cast<bool>(found[1])};
        if (const nb::object bits = found[0]; !bits.is_none())
            flags->bits = nb::cast<int64_t>(bits);
    }
}

std::optional<front::Datum> LiveClass::find(const std::string& attribute) {
    if (const auto known = known_.find(attribute); known != known_.end()) return known->second;
    std::optional<front::Datum> datum = read_(attribute, {});
    if (datum && datum->kind == front::Datum::Kind::Tuple) datum->kind = front::Datum::Kind::Getter;
    return known_[attribute] = datum;
}

std::optional<front::Datum> LiveClass::member(const std::string& attribute, const Class* after) {
    if (const auto known = members_.find({attribute, after}); known != members_.end())
        return known->second;
    std::optional<front::Datum> datum =
        read_(attribute, after ? python_type(*after) : nb::handle(Py_None));
    if (datum && datum->kind == front::Datum::Kind::None) datum.reset();
    return members_[{attribute, after}] = datum;
}

bool LiveClass::derives_from(const std::string& base) const {
    return nb::cast<bool>(ask("derives_from")(type, base.c_str()));
}

std::optional<bool> LiveClass::takes(const Class* own, const std::string& built_in) const {
    const nb::object answer = own ? ask("takes")(type, python_type(*own))
                                  : ask("takes")(type, ask("type_named")(built_in.c_str()));
    return answer.is_none() ? std::nullopt : std::optional(nb::cast<bool>(answer));
}

nb::dict LiveClass::attributes_of(nb::handle instance) const {
    auto own = has_dict_ ? nb::steal<nb::dict>(
                               checked(PyObject_GenericGetDict(instance.ptr(), nullptr)).release())
                         : nb::dict();
    if (slots_.empty()) return nb::steal<nb::dict>(snapshot(own).release());
    nb::dict all;
    all.update(own);
    for (const nb::object& slot : slots_) {
        if (const nb::object value = nb::getattr(instance, slot, nb::handle())) all[slot] = value;
    }
    return all;
}

bool LiveClass::departs_in(const std::string& use, bool has_arguments) {
    return nb::cast<bool>(ask("departs_in")(type, use.c_str(), has_arguments));
}

}  // namespace lanefold::python
