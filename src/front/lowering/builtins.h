// The functions that the language knows, by their full names.
//
// A few are written in C++: Python's own, and the intrinsics. The library, which is written in the
// kernel language (src/front/library), builds the rest from those.
#pragma once

#include "front/values/object.h"

namespace lanefold::front {

inline const std::string& symbol_text(const Object& object) { return object.as<Symbol>()->text; }

class Lowering;

struct Native {
    std::string_view name;
    size_t min_arguments;
    size_t max_arguments;
    Object (*call)(Lowering&, const Objects&);
    bool takes_either = false;  // otherwise it is called once for each case of each argument
};

std::span<const Native> python_natives();
std::span<const Native> intrinsics();
std::span<const Native> integer_intrinsics();
std::span<const Native> routine_intrinsics();
std::span<const Native> derivative_intrinsics();
std::span<const Native> mask_intrinsics();
std::span<const Native> object_natives();
std::span<const Native> reflection_natives();
std::span<const Native> heap_intrinsics();
std::span<const Native> static_intrinsics();
const Native* find_native(std::string_view name);

// The library defines "numpy.linalg.norm" as `numpy_linalg_norm`, and a method as `ndarray_NAME`.
const Datum* find_in_library(std::string name);
// A method of one of its classes, or of that one's base. One with a decorator is a property.
const Datum* find_method(std::string_view owner, std::string_view name);
bool is_library(const Module& module);
bool is_pythons(const Module& library_file);  // it defines Python's functions, and not NumPy's

bool is_known_module(std::string_view name);

}  // namespace lanefold::front
