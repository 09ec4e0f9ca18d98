// The caller's classes, as the front end asks about them. lanefold/_classes.py has the answers.
#pragma once

#include <functional>
#include <map>

#include "bindings.h"
#include "front/datum.h"

namespace lanefold::python {

class LiveClass final : public front::Class {
public:
    // Reads what the class defines under a name, and records that it did.
    using Reader = std::function<std::optional<front::Datum>(const std::string& attribute)>;

    // Someone else keeps the type alive. The reader is called only while the kernel compiles.
    LiveClass(nb::handle python_type, Reader read);

    std::optional<front::Datum> find(const std::string& attribute) override;
    bool departs_in(const std::string& use, bool has_arguments) override;

    nb::handle type;

private:
    Reader read_;
    std::map<std::string, std::optional<front::Datum>> known_;
};

inline nb::handle python_type(const front::Class& type) {
    return static_cast<const LiveClass&>(type).type;
}

}  // namespace lanefold::python
