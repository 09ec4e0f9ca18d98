// Where lowering departs from Python in a function with static types. docs/front-end.md explains
// it, and values/static_rules.h has the rules for numbers.
//
// The function's resolver says what holds in it, under names that no program can write:
//
//   <division>   that it has static types. It is "raises" or "quiet", for a divisor of zero.
//   (x)          the type to which the argument x is cast: see library/static_builtins.py
//   <x>          likewise for all that the variable x is given
//   <return>     likewise for the result
//   <threads>    a function that gives the number of threads
//   .x and .x()  a function that is asked first for the attribute or the method x of any object
#pragma once

#include "front/values/numbers.h"

namespace lanefold::front {

struct Arguments;
class Lowering;

class StaticTyping {
public:
    explicit StaticTyping(Lowering& in) : in_(in) {}

    // static_typing.cpp
    void enter(Frame& frame, const Frame* around) const;
    static bool is_folded_by_python(const Node& expression);
    Object value_of(const Node& expression, const Object& value);
    Object with_one_type(const Object& value) const;
    Object declared(const Frame& frame, const std::string& key, const Object& value) const;
    Value undecided(const Node& test, Value holds);
    void decide(ir::Block& block) const;  // what `undecided` has left open

    bool may_extend(const std::string& key) const;

    // These give nothing where Python's rules serve.
    Object call_builtin(const std::string& name, Arguments& arguments) const;
    Object extension(const std::string& key, const Object& self, Arguments arguments) const;

    // static_operators.cpp
    Object apply(const Ufunc& ufunc, Objects operands, bool as_operator);
    Object update(std::string_view symbol, const Object& target, const Object& operand);
    Object extreme(ir::Op op, const Object& a, const Object& b) const;
    Value identical(const Object& a, const Object& b) const;
    // What `compute` gives, in a type that also holds what it gives for the operands' first types.
    Object over_all_rounds(const Objects& operands,
                           const std::function<Object(const Objects&)>& compute) const;
    void end_expression(const Object& value);

private:
    Object apply_to_complex(const Ufunc& ufunc, Objects operands, bool as_operator) const;
    Object apply_to_arrays(const Ufunc& ufunc, const Objects& operands);

    Lowering& in_;
    Values undecided_;
    // Within one array expression, elements follow the rules of scalars and so do not wrap. These
    // are the arrays that have wrapped, each with its elements as they were before.
    std::vector<std::pair<std::shared_ptr<Buffer>, Object>> unwrapped_;
};

// generics.cpp. A generic function is an object that names a function for each list of argument
// types. Where it may decline, it gives nothing if it has none for these.
bool is_generic(const Namespace& object);
Object call_generic(Lowering& in, const Namespace& generic, Arguments arguments,
                    bool may_decline = false);
Object as_pythons(Lowering& in, const Object& result);

}  // namespace lanefold::front
