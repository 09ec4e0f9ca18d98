// The front end's entry: from a Python function and the types of its arguments to IR.
#pragma once

#include "front/datum.h"
#include "front/expected_layout.h"
#include "front/types/shape.h"
#include "ir/kernel.h"

namespace lanefold::front {

// A C function's result has one type, and only Python takes a list whose items differ in type.
enum class Caller : uint8_t { Cpp, C, Python };

struct Invocation {
    Datum function;
    std::vector<Datum> arguments;
    std::vector<std::string> keywords;  // the names of the last arguments
    bool bounds = true;
    // The lanes of a call, if there is one: the code is made fastest for the way that it
    // broadcasts, and is right only for the layouts that `Lowered` lists.
    const std::vector<uint64_t>* lanes = nullptr;
    // If set, it gains the arguments of each `raise` and `assert`, as a Tuple whose lanes number
    // the details of the check. The exception's name then ends with "@" and the place in this list.
    std::vector<Datum>* raised = nullptr;
    bool reproducible = false;          // no later pass will reorder a sum of floats
    bool fast = false;                  // Python's floats give inf and NaN where they would raise
    bool has_half_conversions = false;  // the machine has
    Caller caller = Caller::Cpp;
    bool may_overlap = true;  // false: the user promises that no written array overlaps
    // Whether the kernel runs on this process's CPU, where it has a traced heap and can call.
    bool is_in_process = false;
    bool is_on_gpu = false;
    bool small_code = false;
    bool has_slow_float64 = false;
    bool has_dot_products = false;  // of narrow integers, which it widens as it goes
    // Where the shapes of Shared data are, and those of the kernel's own objects go.
    std::shared_ptr<Shapes> shapes = std::make_shared<Shapes>();
    // If the process has NumPy: lends the runtime its sort, or the loop of a gufunc such as
    // "eigh_lo", for a dtype such as "float64". Gives its number.
    std::function<int(const std::string& name, const std::string& dtype)> borrow;
    // Tells whether one exception class derives from another, for those that are not built in.
    std::function<bool(const std::string& name, const std::string& base)> derives_from;
    // Tells that values of a type such as "builtins.int" have no attribute of a name.
    std::function<bool(const std::string& type, const std::string& name)> lacks_attribute;
};

struct Definition {
    std::shared_ptr<const Module> module;
    const Node* node;
};

// Two lengths that broadcast together. The code is right whether or not the first is stretched, but
// fast only for what `stretched` says.
struct Broadcast {
    int lane;
    int partner;  // -1 for a length that is not a lane
    bool stretched = false;

    bool is_stretched_in(std::span<const uint64_t> lanes) const {
        return lanes[lane] == 1 && (partner < 0 || lanes[partner] > 1);
    }
};

// What a kernel asks of Python while it runs: the function of this name in lanefold/_requests.py.
// Both shapes have one field, which holds the tuple of its arguments and its result.
struct Request {
    std::string name;
    Shape* arguments;
    Shape* answer;
    std::vector<ir::Statement>
        raisers;  // for "exception": the checks that its first argument numbers
};

// A kernel whose result is a generator runs once to make it, and then once for each item. Each of
// these runs gives a tuple of the item, or None at the end.
struct Resumption {
    size_t lane;    // it has the address of the holder, and the next one whether that is filled
    Shape* holder;  // of the generator, which the caller keeps on the heap between runs
};

struct Lowered {
    ir::Kernel kernel;  // its parameters are the lanes, up to the last one that it uses
    Datum result;       // its lanes number the kernel's results
    std::vector<Definition> functions;  // the kernel, then the helpers that it reaches
    std::vector<Broadcast> broadcasts;
    std::vector<ExpectedOrder> orders;
    std::vector<ExpectedRange> ranges;
    std::vector<Request> requests;
    std::optional<Resumption> resumption;
    std::shared_ptr<Shapes> shapes;
    bool needs_host = false;  // it has requests, or objects cross its edge
};

// Throws CompileError.
Lowered lower(const Invocation& invocation);

// Whether the language knows the module or function of this full name.
bool is_builtin(const std::string& name);

// The full name of the builtin that an Expression stands for, or an empty string.
std::string builtin_name(const Datum& expression);

}  // namespace lanefold::front
