// What all the objects that one place in a program makes have in common: their class, and the type
// of each field. Objects that meet in a variable or a field come to share a shape.
//
// A field's type is all that is ever stored in it, wherever in the kernel. So shapes only grow, and
// if one grows after something has relied on it, the kernel is lowered again.
//
// A list starts as a tuple of values, with no memory. Once it is seen to change, or its length to
// vary, it is a run of items on the heap. Once it is seen to be resized, it is an object that has
// such a run and a length.
#pragma once

#include <deque>
#include <map>

#include "front/types/type.h"

namespace lanefold::front {

class Shapes;

struct Shape {
    struct Field {
        std::string name;
        Type type;
        bool is_read = false;
        bool is_written = false;
    };

    // Notes that the compiler keeps. The library has others of its own.
    static constexpr std::string_view in_memory = "in memory";
    static constexpr std::string_view resized = "resized";
    static constexpr std::string_view callers = "caller's";  // some such objects come from outside
    static constexpr std::string_view yielded = "yielded";   // by a generator that goes on using it
    // Some exist outside the iterations of a loop that is promised to be parallel.
    static constexpr std::string_view shared = "shared";

    Shapes& shapes;
    int number;
    // A class of the library's, or "Items" for a run of them, whose one field is "item".
    std::string owner;
    Class* type = nullptr;       // else one of the user's
    const Node* code = nullptr;  // of a generator

    Shape& root();  // the one that stands for all that have been merged
    bool is_like(const Shape& other) const {
        return owner == other.owner && type == other.type && code == other.code;
    }
    void merge(Shape& other);
    void merge_later(Shape& other);  // by Shapes::settle, when no type is half-way changed

    const std::deque<Field>& fields();
    Field* find(std::string_view name);
    Field& field(const std::string& name);  // which is added if it is new
    void include(const std::string& name, const Type& type);

    void note(std::string_view what);
    bool is_noted(std::string_view what);

    // Whether a reference to it is an address and a count.
    bool has_count() { return owner == "Items" || (owner == "List" && !is_noted(resized)); }
    bool is_changed();  // by the kernel, after it is made
    Shape& items();     // of a list

    // Its bytes, or for Items those of each one, and the leaves of each field.
    struct Layout {
        int bytes = 0;
        bool has_pointers = false;
        std::map<std::string, Leaves, std::less<>> leaves;
    };
    const Layout& layout();

    // These count only in a root.
    Shape* merged_into = nullptr;
    std::deque<Field> own_fields;
    std::set<std::string, std::less<>> notes;
    // What this attempt has relied on.
    std::set<std::string, std::less<>> denied;
    std::optional<Layout> laid_out;
    bool is_relied_on = false;
};

class Shapes {
public:
    Shape& make(std::string owner, Class* type = nullptr, const Node* code = nullptr);

    void begin_attempt();
    void settle();
    bool has_fields() const;
    bool is_held(Shape& shape) const;  // by another object, or by one of its own
    bool has_changed_callers();        // whether the kernel changes an object from outside
    // Its notes are about the kernel as a whole.
    Shape& kernel() { return kernel_; }
    bool has_changed = false;  // in something that this attempt has relied on

private:
    friend Shape;

    std::deque<Shape> all_;
    Shape kernel_{*this, -1};
    std::vector<std::pair<Shape*, Shape*>> merges_;
};

// Removes the lists that are no longer tuples.
void forget_tuples_now_in_memory(Type& type);

}  // namespace lanefold::front
