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

class Class;
struct Shape;
struct Type;
class Resolver;

// What kind of object an array's memory belongs to. All but NumPy's have Python scalars as items.
enum class Exporter : uint8_t {
    NumPy,  // or a tensor
    Bytes,
    MemoryView,
    // Slices of the rest are copies.
    ByteArray,
    TypedArray,  // array.array
    CArray,      // of ctypes
    MappedFile,
    Other,
};

struct Datum {
    enum class Kind : uint8_t {
        None,
        Number,
        Array,
        Tuple,  // with a `text`, a record of the library's class of that name
        List,
        Slice,
        Complex,    // its real and imaginary parts: two numbers, or in results also two arrays
        Text,       // in `text`, or else in lanes: the address of its code points, and their number
        Builtin,    // `text` is its full name: "numpy", "math.exp", "builtins.range"
        Exception,  // a class; `text` is how a Failure names it
        Function,   // `node`; `resolver` has its free names, and `items` a method's `self`
        Namespace,  // a module or any other object; `resolver` finds its attributes
        Expression,   // whatever `node` evaluates to, with `resolver` for its names
        Unsupported,  // `text` says what it is
        Either,       // in results: the first item whose lane `lane + k` is true, or else the last
        Getter,  // an attribute that each read computes, by calling the first item on the others
        Format,  // in messages: the text or value that the step named `text` makes of the items
        // An object on the heap, of `shape`. Its lanes are its address and, for a list, its length.
        Shared,
        Stored,  // in results: a value of the type `stored`, with a lane for each of its leaves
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
    Exporter exporter = Exporter::NumPy;
    bool is_complex = false;  // each element is two of `scalar`
    // Empty, or one for each axis: its length, or -1 if that comes in its lane.
    std::vector<int64_t> fixed_extents;
    bool is_dense = false;  // in C order, so that its strides need no lanes
    // Of a dense Array without lanes, all of whose extents are fixed: its bytes.
    std::shared_ptr<const std::string> contents;

    // In results: this Array, or this Tuple of them, holds a list's items, an array for each field.
    bool is_list = false;
    bool is_dtype = false;  // a Builtin that is the dtype of the class that it names

    std::vector<Datum> items;
    std::vector<std::string> fields;  // of a named tuple
    // Of a Namespace, of a tensor, or of a value whose class derives from a built-in one. For a
    // Namespace that is a class, it is that class.
    Class* type = nullptr;
    bool is_precomputed = false;  // an attribute whose getter ran before the kernel

    Shape* shape = nullptr;
    std::shared_ptr<const Type> stored;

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

    // The same for resolvers that give one function the same answers.
    virtual const void* identity() const { return this; }

    virtual int owner() const { return -1; }  // how the caller numbers its object

    // Whether the program has put something else in a module that the language knows.
    virtual bool is_replaced(const std::string& /*module*/, const std::string& /*member*/) {
        return false;
    }
    // A module such as numpy.random, whose members only a running Python has.
    virtual std::optional<Datum> inner_module(const std::string& /*name*/) { return {}; }
    // Its owner, an instance or a list, has to be on the heap. If it can be, this abandons the
    // lowering, and in the next one the owner is Shared.
    virtual void share() {}
    // A Getter is outside the language. This abandons the lowering, and in the next one the
    // attribute is precomputed.
    virtual void cannot_follow(const std::string& /*name*/, const std::string& /*reason*/) {}
    // A precomputed attribute is read after a store. A call that could change it is refused.
    virtual void refuse_if_changed(const std::string& /*name*/, const CompileError& /*refusal*/) {}
};

// A class of the caller's. Each has one such object, which outlives the compiled kernel.
class Class {
public:
    virtual ~Class() = default;

    // What the class itself defines under a name: a Function that is not yet bound, a Getter that
    // lacks `self`, or None for anything else.
    virtual std::optional<Datum> find(const std::string& attribute) = 0;
    // How its instances come by an attribute that is not their own, looking past `after` if that is
    // set. It is a Tuple of a word and its objects: ("method", f), ("static", f), ("class", f,
    // class),
    // ("property", getter, setter) or ("value", v).
    virtual std::optional<Datum> member(const std::string& attribute,
                                        const Class* after = nullptr) = 0;
    // From a type such as "builtins.dict".
    virtual bool derives_from(const std::string& base) const = 0;
    // Whether `isinstance` takes every value of a class, or else of a type such as "builtins.int",
    // which is empty if unknown. It gives nothing if that does not decide it.
    virtual std::optional<bool> takes(const Class* own, const std::string& built_in) const = 0;
    // Whether an attribute, a special method or a function such as "numpy.mean" may do something
    // else with its instances than with NumPy's arrays.
    virtual bool departs_in(const std::string& use, bool has_arguments) = 0;

    std::string name;
    std::string why_not_on_heap;  // empty for a class whose instances a kernel can make and change
    bool is_frozen = false;       // as a dataclass can be
    bool avoids_float64 = false;  // its operators give float32 where NumPy's widen

    // Of an IntFlag.
    struct Flags {
        std::optional<Int128> bits;  // what `~` flips, if it is as simple as that
        bool keeps_other_bits = false;
    };
    std::optional<Flags> flags;
};

}  // namespace lanefold::front
