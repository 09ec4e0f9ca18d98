// The types that objects have in Python, and `isinstance`.
#pragma once

#include "front/values/object.h"

namespace lanefold::front {

class Lowering;

// The full names of its built-in type and then of that one's bases, without `object`. It is empty
// for an instance of a user's class, and where the compiler does not know.
std::vector<std::string> python_types_of(Lowering& in, const Object& object);

// What `type` gives, if that is one of Python's or NumPy's types of data and certain.
Object builtin_type_of(Lowering& in, const Object& object);

// Whether a value of a built-in type has the attribute, if that is known.
std::optional<bool> builtin_type_has(Lowering& in, const Object& object, const std::string& name);

Object isinstance(Lowering& in, const Objects& arguments);

// Raises AttributeError if the object's type in CPython has no such attribute.
void require_attribute(Lowering& in, const Object& object, const std::string& name);
// For an attribute that a kernel cannot use. If Python lacks it too, the error is AttributeError.
[[noreturn]] void refuse_attribute(Lowering& in, const Object& object, const std::string& name,
                                   std::string_view noun, std::string_view advice);

}  // namespace lanefold::front
