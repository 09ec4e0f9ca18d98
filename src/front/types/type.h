// The types of values that are stored: in the fields and items of objects, and across calls.
//
// A Type holds no IR values, so it outlives one attempt at lowering, and tells the code that passes
// objects in and out how they lie in memory.
#pragma once

#include "front/values/object.h"

namespace lanefold::front {

// One scalar of a stored value.
struct Leaf {
    Scalar scalar;
    bool is_count = false;  // from 0 to ir::max_extent
    int offset = 0;         // in bytes, where the value is in memory
};
using Leaves = std::vector<Leaf>;

struct Variant;

// A value has one of the variants. If there are several, its first leaf is the number of that one,
// and the leaves of them all follow.
struct Type {
    static constexpr size_t max_variants = 255;

    std::vector<Variant> variants;  // Unbound comes first, so that zeros stand for it

    // Widens it to hold the other, and tells whether it had to. Their objects come to share shapes.
    bool include(const Type& other);
    int find(const Variant& like) const;  // or -1
    // Whether the two have like variants throughout, and if asked the very same shapes.
    bool matches(const Type& other, bool by_shape) const;
    int depth() const;
    // As `float` and `np.float64` do. Then they share one leaf, and most code is the same for both.
    bool differ_only_in_tag() const;

    void add_leaves(Leaves& leaves) const;
};

struct Variant {
    enum Kind : uint8_t {
        Number,
        Symbol,
        Tuple,
        Array,      // its address, extents and strides
        Reference,  // its address, and perhaps its count
        Function,
        Namespace,
    };
    Kind kind;

    Scalar scalar = Scalar::I64;  // Number and Array
    bool weak = false;            // Python's own scalar, or an array of those
    Class* subclass = nullptr;
    Object constant;  // Symbol, Function and Namespace: the value itself

    front::Tuple::Kind tuple = front::Tuple::Plain;
    Fields fields;
    std::vector<Type> items;

    size_t rank = 0;
    bool has_unit_stride = false;  // along its last axis
    Exporter exporter = Exporter::NumPy;
    Origins origins;
    std::string read_only;
    Order order;

    Shape* shape = nullptr;  // Reference, and a list that is a Tuple

    bool is_like(const Variant& other) const;
    bool is(front::Symbol::Kind symbol) const { return is_symbol(constant, symbol); }
    void add_leaves(Leaves& leaves) const;
};

Variant variant_of(front::Symbol symbol);
Variant variant_of(Shape& shape);
Variant variant_of_text();  // that is known only at run time
// An object of the caller's that a kernel can only pass on. Its one leaf numbers it for the caller.
Variant variant_of_opaque(std::string description);

// Gives each leaf the next free place from `bytes` on, and moves that past them.
void place(std::span<Leaf> leaves, int& bytes);

}  // namespace lanefold::front
