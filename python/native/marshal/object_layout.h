// How the objects of one compiled kernel lie in memory, in a form that is quick to follow.
#pragma once

#include <cstring>
#include <unordered_map>

#include "bindings.h"
#include "front/types/shape.h"

namespace lanefold::python {

template <class T>
T field_at(const char* base, int offset) {
    T value;
    std::memcpy(static_cast<void*>(&value), base + offset, sizeof value);
    return value;
}

// Python's containers, and the other classes that the front end's library knows by these names.
enum class Sort : uint8_t {
    List,
    Dict,
    DefaultDict,
    OrderedDict,
    Counter,
    Set,
    FrozenSet,
    Deque,
    Items,
    Parcel,
    Instance,
    Other,
};
inline constexpr std::string_view sort_names[] = {
    "List",      "Dict",  "DefaultDict", "OrderedDict", "Counter", "Set",
    "FrozenSet", "Deque", "Items",       "Parcel",      ""};

// Of the sorts up to Deque.
PyTypeObject* class_of(Sort sort);
inline bool is_table(Sort sort) { return Sort::Dict <= sort && sort <= Sort::FrozenSet; }
inline bool has_values(Sort sort) { return Sort::Dict <= sort && sort <= Sort::Counter; }

// Of a dict of any sort, in its order.
nb::object values_of(nb::handle table);

// "builtins.int" for `int`, "math.sin" and so on, if kernels have that class or function; or empty.
std::string builtin_name_of(PyObject* object);

struct ObjectLayout;

// Where the leaves of a value are. Each is so many bytes from the start of what holds the value.
struct ValueLayout {
    struct Case {
        const front::Variant* variant;
        std::vector<int> leaves;  // but for those of its items
        std::vector<ValueLayout> items;
        const ObjectLayout* target = nullptr;  // of a Reference
        bool is_text = false;
        bool is_opaque = false;
    };
    int tag = -1;  // if there are several cases
    std::vector<Case> cases;

    const Case& case_at(const char* base) const {
        return cases.at(tag < 0 ? 0 : uint8_t(base[tag]));
    }
};

struct ObjectLayout {
    struct Field {
        std::string name;
        ValueLayout value;
        bool is_used;
        bool is_written;
        mutable nb::object interned;

        PyObject* key() const;  // the name, for Python
    };
    Sort sort;
    front::Class* type;
    int bytes;
    bool has_pointers;
    bool has_count;
    bool may_be_callers;
    bool is_changed;
    bool is_yielded;
    bool deletes;  // of a table
    std::vector<Field> fields;

    const ValueLayout& operator[](std::string_view name) const;
};

class Layouts {
public:
    const ObjectLayout& of(front::Shape& shape);
    ValueLayout in_lanes(const front::Type& type);

private:
    ValueLayout lay_out(const front::Type& type, const front::Leaf*& next);

    std::unordered_map<const front::Shape*, ObjectLayout> known_;
};

}  // namespace lanefold::python
