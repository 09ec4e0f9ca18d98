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

// Whether it gives access to the module's names by their text, as "builtins.exec" does.
bool is_reflective(std::string_view path);

// Whether `from MODULE import *` is known to leave Python's builtins as they are.
bool exports_no_builtin(std::string_view module);

}  // namespace lanefold::front
