// Builds kernels from affine loops and indices, without Python. docs/affine.md is the manual.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace lanefold::affine {

// A kernel was built wrongly, or raised an error when it ran.
struct Error : std::runtime_error {
    using std::runtime_error::runtime_error;
};

enum class Type : uint8_t { I32, I64, F32, F64 };

class Builder;

namespace detail {

// Valid for as long as the Builder that made it.
struct Handle {
    const Builder* builder = nullptr;
    size_t number = 0;
};

}  // namespace detail

// A number of one Type. Integers wrap, and `/` is for floats.
class Value {
public:
    friend Value operator+(Value a, Value b);
    friend Value operator-(Value a, Value b);
    friend Value operator*(Value a, Value b);
    friend Value operator/(Value a, Value b);

private:
    friend class Builder;
    detail::Handle handle_;
};

// An opaque integer for loop counters and subscripts. A program promises that it never overflows.
class Index {
public:
    friend Index operator+(Index a, Index b);
    friend Index operator-(Index a, Index b);
    friend Index operator-(Index a);

private:
    friend class Builder;
    detail::Handle handle_;
};

// A row-major array that the caller passes by its address.
class Array {
    friend class Builder;
    detail::Handle handle_;
};

// A constant, or an I64 that is the same in every trip of every loop. It must not be negative.
using Natural = std::variant<int64_t, Value>;

using Values = std::vector<Value>;
using Indices = std::vector<Index>;
using Shape = std::vector<Natural>;

// An integer, a float or an array's address.
using Argument = std::variant<int64_t, double, void*>;

// A kernel as machine code. It may be called from several threads at once.
using Function = std::function<std::vector<Argument>(const std::vector<Argument>&)>;

inline Indices id(const Indices& indices) { return indices; }

class Builder {
public:
    explicit Builder(const std::string& kernel_name);
    ~Builder();
    Builder(const Builder&) = delete;
    Builder& operator=(const Builder&) = delete;

    // Each adds a parameter. A natural lies in [0, 2^48].
    Value natural(const std::string& name);
    Value scalar(const std::string& name, Type type);
    Array array(const std::string& name, Type type, const Shape& shape);

    Value integer(Type type, int64_t number);
    Value real(Type type, double number);
    Value convert(Type type, Index index);

    Index lit(const Natural& number);
    Index mul(Index index, const Natural& constant);  // refuses what is not a closed constant
    Index semimul(Index index, const Natural& factor);
    Index floordiv(Index index, const Natural& divisor);
    Index ceildiv(Index index, const Natural& divisor);
    Index rem(Index index, const Natural& divisor);
    Index linearize(const Indices& indices, const Shape& shape);
    Indices delinearize(Index index, const Shape& shape);
    // Each input and output is taken modulo its own modulus.
    Indices map(const std::function<Indices(const Indices&)>& function, const Indices& indices,
                const Shape& input_moduli, const Shape& output_moduli);

    // Subscripts are checked.
    Value load(Array array, const Indices& subscripts);
    void store(Array array, const Indices& subscripts, Value value);

    // Runs `body` for range(begin, end, step), and gives the last accumulators. More than one lane
    // marks the loop for vectors, and promises that its trips may run together.
    using Body = std::function<Values(Index index, const Values& accumulators)>;
    Values loop(Index begin, Index end, Index step, const Values& initial, const Body& body,
                int lanes = 1);

    // The kernel that yields `results`: as IR text after the named passes, or as machine code.
    std::string text(const Values& results, const std::vector<std::string>& passes = {}) const;
    Function compile(const Values& results) const;

private:
    friend Value operator+(Value a, Value b);
    friend Value operator-(Value a, Value b);
    friend Value operator*(Value a, Value b);
    friend Value operator/(Value a, Value b);
    friend Index operator+(Index a, Index b);
    friend Index operator-(Index a, Index b);
    friend Index operator-(Index a);

    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace lanefold::affine
