// What crosses the edge of a kernel: its arguments, the free names that it uses, and its result.
//
// Whatever is known only at run time travels in numbered 64-bit lanes (see ir/evaluate.h). A number
// takes one lane. An array takes its address, then its extents, then its strides in bytes.
#pragma once

#include <optional>

#include "front/syntax/tree.h"
#include "ir/type.h"

namespace lanefold::front {

__extension__ using Int128 = __int128;

class Resolver;

struct Datum {
    enum class Kind : uint8_t {
        None,
        Number,
        Array,
        Tuple,
        List,
        Slice,
        Complex,  // its real and imaginary parts: two numbers, or in results also two arrays
        Text,
        Builtin,      // `text` is its full name: "numpy", "math.exp", "builtins.range"
        Exception,    // a class; `text` is how a Failure names it
        Function,     // `node`; `resolver` has its free names, and `items` a method's `self`
        Namespace,    // a module or any other object; `resolver` finds its attributes
        Expression,   // whatever `node` evaluates to, with `resolver` for its names
        Unsupported,  // `text` says what it is
        Either,       // in results: the first item whose lane `lane + k` is true, or else the last
    };

    Kind kind = Kind::None;
    std::string text;
    int lane = -1;

    ir::Scalar scalar = ir::Scalar::F64;  // Number and Array
    bool weak = false;  // a Python scalar, not a NumPy one; or an Array whose items are, like bytes
    // A Number without a lane: an integer's value, or a float's bits.
    Int128 constant = 0;

    int rank = 0;
    int unit_axis = -1;  // an axis whose stride is the item size
    bool read_only = false;
    bool slices_are_copies = false;  // as those of a bytearray are
    bool is_complex = false;         // each element is two of `scalar`

    // In results: this Array, or this Tuple of them, holds a list's items, an array for each field.
    bool is_list = false;

    std::vector<Datum> items;
    std::vector<std::string> fields;  // of a named tuple

    std::shared_ptr<const Module> module;
    const Node* node = nullptr;
    std::shared_ptr<Resolver> resolver;

    static Datum named(Kind kind, std::string text) { return {kind, std::move(text)}; }
};

// Tells what names stand for. It must give the same answer whenever it is asked again.
class Resolver {
public:
    virtual ~Resolver() = default;
    virtual std::optional<Datum> find(const std::string& name) = 0;
    // The default of a Function's parameter that has one.
    virtual Datum default_of(const Node& parameter) = 0;
};

}  // namespace lanefold::front
