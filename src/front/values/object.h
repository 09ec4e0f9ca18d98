// What a Python expression is while it is being compiled: its type and whatever else is known now,
// around the IR values that hold the rest.
#pragma once

#include <set>
#include <variant>

#include "front/values/number.h"

namespace lanefold::front {

struct Shape;

// A handle on an immutable description. The null object is dead: nothing will read it.
class Object {
public:
    Object() = default;
    template <class T>
        requires requires { typename T::IsObject; }
    Object(T content);

    explicit operator bool() const { return content_ != nullptr; }
    bool is(const Object& other) const { return content_ == other.content_; }
    template <class T>
    const T* as() const;

private:
    struct Content;
    std::shared_ptr<const Content> content_;
};

using Objects = std::vector<Object>;

// Whatever is known whole at compile time and compares by name.
struct Symbol {
    using IsObject = void;
    enum Kind : uint8_t { None, Ellipsis, Unbound, Text, Builtin, Exception };
    Kind kind;
    std::string text;
    bool is_dtype = false;  // np.dtype("float32"), and not the class np.float32
    bool operator==(const Symbol&) const = default;
};

// What a subclass, such as a named tuple, adds to a tuple.
struct Fields {
    std::vector<std::string> names;
    Class* type = nullptr;
    std::string owner;  // of a record: its class in the library
    bool operator==(const Fields&) const = default;
};

// A fixed number of objects. A slice or range holds its start, stop and step, and an iterator what
// it was made from. A complex number or array holds its real and imaginary parts, of one type.
// A record is a value of one of the library's classes, such as a string that is made at run time.
// A list is one of these only for as long as nothing changes it or its length: see types/shape.h.
struct Tuple {
    using IsObject = void;
    enum Kind : uint8_t {
        Plain,
        List,
        Slice,
        Complex,
        Range,
        Record,
        Enumerate,
        Zip,
        Reversed,
        Indices,
        Product,
        Map
    };
    Objects items;
    Kind kind = Plain;
    Fields fields;
    Shape* shape = nullptr;  // of a list that the user's code has seen

    bool is_sequence() const { return kind <= List; }
    bool is_iterator() const { return kind >= Enumerate; }
};

struct Frame;
bool is_running(const Frame& frame);  // its function has not returned

struct Function {
    using IsObject = void;
    std::shared_ptr<const Module> module;
    const Node* node;
    std::shared_ptr<Resolver> resolver;
    const Frame* parent = nullptr;  // where it was defined, if that is inside the kernel
    Objects defaults;               // with a parent: one for each parameter, dead if it has none
    Objects self;                   // of a bound method
};

struct Namespace {
    using IsObject = void;
    std::shared_ptr<Resolver> resolver;
    std::string description;
    Class* type = nullptr;
};

struct Buffer;

struct Axis {
    Value extent;
    int base = -1;  // the buffer's axis that it moves along, if any
    Value step;
};

// An affine view: element i of an axis lies at origin[base] + i * step in the buffer.
struct Array {
    using IsObject = void;
    std::shared_ptr<Buffer> buffer;
    Values origin;
    std::vector<Axis> axes;
    bool has_python_items = false;  // an element is read as a Python scalar, as from `bytes`
    Exporter exporter = Exporter::NumPy;
    bool is_plain =
        false;  // known to be NumPy's own array, and no tensor or instance of a subclass

    size_t rank() const { return axes.size(); }
    Scalar dtype() const;
    Values shape() const;
};

// Names the allocations that memory may belong to. All that the caller passed in is one.
using Origins = std::set<int>;
inline constexpr int callers_memory = -1;

struct Recipe;

// How a buffer's axes lie in memory, or would if it were there: see order.h.
struct Order {
    enum Trust : uint8_t {
        Nested,     // a step along each axis passes all that the axes inside it reach
        Repeating,  // but any stride may be 0
        Usual,      // it only guides loops
    };
    std::vector<int> axes;  // outermost first
    Trust trust = Nested;
    Values depths;          // of a dense array whose order is computed at run time
    bool is_guess = false;  // NumPy's array may have another
    bool is_part = false;   // of a complex array, so that in NumPy the other part lies between
};

// The elements behind views: in memory, or else computed on demand from a recipe.
struct Buffer {
    Scalar dtype;
    Values shape;
    Value memory;  // an Op::Array
    std::shared_ptr<Recipe> recipe;
    Origins origins;
    std::string read_only;  // if not empty, says what it is that cannot be written
    Order order;
};

inline Scalar Array::dtype() const { return buffer->dtype; }

// An object on the heap, or with a count a run of items there.
struct Reference {
    using IsObject = void;
    Shape* shape;
    Value address;
    Value count;
};

struct Case {
    Value when;
    Object object;
};

// An object whose type depends on the path taken. Exactly one case holds; their types all differ.
struct Either {
    using IsObject = void;
    std::vector<Case> cases;
};

struct Object::Content {
    std::variant<Number, Symbol, Tuple, Function, Namespace, Array, Reference, Either> variant;
};

template <class T>
    requires requires { typename T::IsObject; }
Object::Object(T content) : content_(new Content{std::move(content)}) {}

template <class T>
const T* Object::as() const {
    return content_ ? std::get_if<T>(&content_->variant) : nullptr;
}

Object none();
Object python(Value value);  // a Bool, I64 or F64 as Python's own scalar
Object builtin(std::string name);
Object text(std::string value);
Object tuple_of(const Values& integers);
bool is_symbol(const Object& object, Symbol::Kind kind);
inline bool is_sequence(const Object& object) {
    return object.as<Tuple>() && object.as<Tuple>()->is_sequence();
}
inline bool is_complex(const Object& object) {
    return object.as<Tuple>() && object.as<Tuple>()->kind == Tuple::Complex;
}
inline bool is_record_of(const Object& object, std::string_view owner) {
    return object.as<Tuple>() && object.as<Tuple>()->fields.owner == owner;
}
bool is_list(const Object& object);  // of either kind
bool is_text(const Object& object);  // constant or not
// The class in the library that has its methods, or an empty string.
std::string_view library_class(const Object& object);
Number item_of(const Array& array, Value element);  // as Python code sees it
bool is_complex_dtype(const Object& object);
bool is_array(const Object& object);   // real or complex
bool is_buffer(const Object& object);  // an array that is not NumPy's, such as bytes
inline bool is_none(const Object& object) { return is_symbol(object, Symbol::None); }

// A dtype is the builtin that names its scalar type.
std::string_view dtype_name(Scalar scalar);  // "float32"
Object dtype_object(Scalar scalar);
Object dtype_named(std::string name);                  // by the full name of its class
std::optional<Scalar> dtype_of(const Object& object);  // also reads `float`, "float32" and "f4"

std::string describe(const Object& object);  // for errors: "a float32 array of rank 2"

}  // namespace lanefold::front
