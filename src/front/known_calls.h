// What the functions of well-known modules, and the methods of arrays and lists, do to their
// arguments.
#pragma once

#include <string_view>

namespace lanefold::front {

struct CallEffects {
    static constexpr size_t no_output = -1;
    // It may write the positional arguments from this one on, the receiver of a method being 0.
    size_t first_output = 0;
    enum Result : uint8_t {
        Shared,  // may be an argument, a view of one or a container of them
        Held,    // like Shared, but none of them is called
        View,    // an array, which may be a view of an argument
        Fresh,   // a new array
        Scalar,
    } result = Shared;

    bool is_known() const { return first_output > 0; }
};

// The function has its full name, such as "numpy.clip".
CallEffects effects_of_function(std::string_view function);
CallEffects effects_of_method(std::string_view method);

// Whether it gives a number when it is given only numbers, as np.sqrt and np.float32 do.
bool maps_numbers_to_numbers(std::string_view function);

// Whether passing this keyword lets such a call write an argument that it otherwise only reads.
bool permits_writes(std::string_view keyword);

// Whether it is a decorator, or makes one, that neither calls nor changes what it is given.
bool only_wraps(std::string_view function);

// Whether it calls its first argument with the items of the others, as `map` does.
bool calls_first_argument(std::string_view function);

// Whether it gives the module that its first argument names.
bool finds_module(std::string_view function);

// Whether anything is known here about an attribute of this module or object.
bool has_known_members(std::string_view path);

// Whether PATH.NAME is worth telling apart, where the path is not that of a top-level module.
bool is_known_attribute(std::string_view path, std::string_view name);

// Whether Python calls a method of this name with the other operand, or with an index.
bool is_operator_method(std::string_view name);

// Whether `from MODULE import *` is known to leave Python's builtins as they are.
bool exports_no_builtin(std::string_view module);

}  // namespace lanefold::front
