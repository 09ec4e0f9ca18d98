// Pure values: a hash-consed graph, so equal expressions are one node and compare by address.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/op.h"
#include "ir/type.h"

namespace lanefold::ir {

class Context;
struct Node;

struct Position {
    uint32_t file = 0;  // see Context::file_name
    uint32_t line = 0;  // from 1; 0 when unknown
    uint32_t column = 0;
    bool operator==(const Position&) const = default;
};

// What is promised of an integer variable wherever it exists.
struct Promise {
    int64_t min = INT64_MIN;
    int64_t max = INT64_MAX;
    int64_t multiple_of = 1;
    // It holds the upper bits of a Python int, and is usually 0. As an excess (see Op::AddExcess)
    // it belongs to the variable that is defined just before it.
    bool is_excess = false;
    bool operator==(const Promise&) const = default;
};

// No array has an axis longer than this, which keeps sums of extents far from overflow.
inline constexpr int64_t max_extent = int64_t{1} << 48;

// A handle on a node. It has no operator==, since `a == b` would be ambiguous between building a
// comparison and testing identity: write `eq(a, b)` or `a.is(b)`.
class Value {
public:
    Value() = default;
    explicit Value(const Node* node) : node_(node) {}
    explicit operator bool() const { return node_ != nullptr; }
    bool is(Value other) const { return node_ == other.node_; }
    bool is(Op op) const;

    Op op() const;
    Type type() const;
    uint32_t id() const;  // dense; an operand's id is below its user's
    uint64_t payload() const;
    std::span<const Value> operands() const;
    Value operator[](size_t operand) const { return operands()[operand]; }
    Position position() const;  // where the node was first built
    Context& context() const;

    // The value of an integer or Bool literal. A U64 above INT64_MAX gives nothing.
    std::optional<int64_t> as_integer() const;
    std::optional<double> as_float() const;
    bool is_true() const { return type().is_bool() && as_integer() == 1; }
    bool is_false() const { return type().is_bool() && as_integer() == 0; }

    const std::string& name() const;  // of a Variable; a hint, not unique
    const Promise& promise() const;   // of a Variable

private:
    const Node* node_ = nullptr;
};

using Values = std::vector<Value>;

struct Node {
    Op op;
    Type type;
    uint32_t id;
    uint64_t payload;
    Values operands;
    Position position;
    Context* context;
};

inline bool Value::is(Op op) const { return node_->op == op; }
inline Op Value::op() const { return node_->op; }
inline Type Value::type() const { return node_->type; }
inline uint32_t Value::id() const { return node_->id; }
inline uint64_t Value::payload() const { return node_->payload; }
inline std::span<const Value> Value::operands() const { return node_->operands; }
inline Position Value::position() const { return node_->position; }
inline Context& Value::context() const { return *node_->context; }

// Owns the nodes of one kernel. Not thread-safe.
class Context {
public:
    Context();
    ~Context();
    Context(const Context&) = delete;
    Context& operator=(const Context&) = delete;

    // The one node with these parts. Nothing is folded: see `make` in operations.h.
    Value intern(Op op, Type type, std::span<const Value> operands, uint64_t payload = 0);

    Value variable(Type type, std::string name = {}, Promise promise = {});
    Value literal(Type type, uint64_t bits);
    Value integer(Type type, int64_t value);  // wraps to an integer type, rounds to a float one
    Value real(Type type, double value);
    Value boolean(bool value, int lanes = 1) { return literal({Scalar::Bool, lanes}, value); }
    Value i64(int64_t value) { return integer(Scalar::I64, value); }
    Value invalid(Type type) { return intern(Op::Invalid, type, {}); }

    Value table(std::string bytes);
    const std::string& table_bytes(Value table) const;
    uint64_t pattern(std::vector<int> lanes);
    const std::vector<int>& pattern_lanes(Value shuffle) const;

    uint32_t file(const std::string& name);
    const std::string& file_name(uint32_t file) const;

    size_t node_count() const;

    bool has_had_halves = false;
    Position position;  // given to the nodes and statements built next

private:
    friend class Value;
    struct Storage;
    std::unique_ptr<Storage> storage_;
};

}  // namespace lanefold::ir

template <>
struct std::hash<lanefold::ir::Value> {
    size_t operator()(lanefold::ir::Value value) const noexcept { return value.id(); }
};

template <>
struct std::equal_to<lanefold::ir::Value> {
    bool operator()(lanefold::ir::Value a, lanefold::ir::Value b) const { return a.is(b); }
};
