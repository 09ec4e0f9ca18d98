// The caller's classes, as the front end asks about them. lanefold/_classes.py has the answers.
#pragma once

#include <functional>
#include <map>

#include "bindings.h"
#include "front/datum.h"

namespace lanefold::python {

class LiveClass final : public front::Class {
public:
    // Reads what the class defines under a name, and records that it did. With `after`, which may
    // be None, it reads what `member` gives.
    using Reader =
        std::function<std::optional<front::Datum>(const std::string& attribute, nb::handle after)>;

    // Someone else keeps the type alive. The reader is called only while the kernel compiles.
    LiveClass(nb::handle python_type, Reader read);

    std::optional<front::Datum> find(const std::string& attribute) override;
    bool departs_in(const std::string& use, bool has_arguments) override;
    std::optional<front::Datum> member(const std::string& attribute, const Class* after) override;
    bool derives_from(const std::string& base) const override;
    std::optional<bool> takes(const Class* own, const std::string& built_in) const override;

    // Those in its `__dict__` and its slots.
    nb::dict attributes_of(nb::handle instance) const;

    nb::handle type;
    std::vector<std::string> tuple_fields;  // of a named tuple
    bool is_enum = false;                   // whose members are plain ints or plain instances

private:
    std::vector<nb::object> slots_;
    bool has_dict_;
    std::map<std::pair<std::string, const Class*>, std::optional<front::Datum>> members_;
    Reader read_;
    std::map<std::string, std::optional<front::Datum>> known_;
};

inline const LiveClass& live(const front::Class& type) {
    return static_cast<const LiveClass&>(type);
}
inline nb::handle python_type(const front::Class& type) { return live(type).type; }

}  // namespace lanefold::python
