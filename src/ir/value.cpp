#include "ir/value.h"

#include <algorithm>
#include <deque>
#include <map>

#include "ir/cancellation.h"
#include "ir/evaluate.h"

namespace lanefold::ir {
namespace {

// Gives equal items one number.
template <class T>
class Pool {
public:
    uint64_t add(T item) {
        const auto [entry, is_new] = numbers_.try_emplace(std::move(item), items_.size());
        if (is_new) items_.push_back(&entry->first);
        return entry->second;
    }
    const T& operator[](uint64_t number) const { return *items_.at(number); }

private:
    std::map<T, uint64_t> numbers_;
    std::vector<const T*> items_;
};

uint64_t hash_of(Op op, Type type, std::span<const Value> operands, uint64_t payload) {
    const auto mix = [](uint64_t hash, uint64_t word) {
        hash = (hash ^ word) * 0x9e3779b97f4a7c15;
        return hash ^ (hash >> 32);
    };
    const uint64_t kind = static_cast<uint64_t>(op) << 24 | static_cast<uint64_t>(type.scalar)
                                                                << 16;
    uint64_t hash = mix(mix(0, kind | type.lanes), payload);
    for (Value operand : operands) hash = mix(hash, operand.id());
    return hash;
}

}  // namespace

struct Context::Storage {
    struct Variable {
        std::string name;
        Promise promise;
    };

    std::deque<Node> nodes;
    std::vector<const Node*> slots = std::vector<const Node*>(1024);  // open addressing
    std::deque<Variable> variables;
    Pool<std::string> tables;
    Pool<std::string> files;
    Pool<std::vector<int>> patterns;
    uint32_t lookups = 0;

    const Node*& slot(Op op, Type type, std::span<const Value> operands, uint64_t payload) {
        for (uint64_t at = hash_of(op, type, operands, payload);; ++at) {
            const Node*& node = slots[at & (slots.size() - 1)];
            if (node == nullptr) return node;
            if (node->op == op && node->type == type && node->payload == payload &&
                std::equal(operands.begin(), operands.end(), node->operands.begin(),
                           node->operands.end(), std::equal_to<Value>())) {
                return node;
            }
        }
    }

    void grow() {
        slots.assign(4 * slots.size(), nullptr);
        for (const Node& node : nodes)
            slot(node.op, node.type, node.operands, node.payload) = &node;
    }
};

Context::Context() : storage_(std::make_unique<Storage>()) { file(""); }
Context::~Context() = default;

Value Context::intern(Op op, Type type, std::span<const Value> operands, uint64_t payload) {
    if (++storage_->lookups % 4096 == 0) stop_if_cancelled();
    if (2 * node_count() >= storage_->slots.size()) storage_->grow();
    const Node*& node = storage_->slot(op, type, operands, payload);
    if (node == nullptr) {
        const auto id = static_cast<uint32_t>(node_count());
        storage_->nodes.push_back(
            {op, type, id, payload, Values(operands.begin(), operands.end()), position, this});
        node = &storage_->nodes.back();
        has_had_halves |= type.is_half();
    }
    return Value(node);
}

Value Context::variable(Type type, std::string name, Promise promise) {
    storage_->variables.push_back({std::move(name), promise});
    return intern(Op::Variable, type, {}, storage_->variables.size() - 1);
}

Value Context::literal(Type type, uint64_t bits) {
    return intern(Op::Literal, type, {}, normalize(type.scalar, bits));
}

Value Context::integer(Type type, int64_t value) {
    const uint64_t bits = value;
    return literal(type, evaluate(Op::Cast, type.scalar, Scalar::I64, {&bits, 1}));
}

Value Context::real(Type type, double value) {
    const uint64_t bits = encode_float(Scalar::F64, value);
    return literal(type, evaluate(Op::Cast, type.scalar, Scalar::F64, {&bits, 1}));
}

Value Context::table(std::string bytes) {
    return intern(Op::Table, Scalar::Pointer, {}, storage_->tables.add(std::move(bytes)));
}
const std::string& Context::table_bytes(Value table) const {
    return storage_->tables[table.payload()];
}

uint64_t Context::pattern(std::vector<int> lanes) {
    return storage_->patterns.add(std::move(lanes));
}
const std::vector<int>& Context::pattern_lanes(Value shuffle) const {
    return storage_->patterns[shuffle.payload()];
}

uint32_t Context::file(const std::string& name) { return storage_->files.add(name); }
const std::string& Context::file_name(uint32_t file) const { return storage_->files[file]; }

size_t Context::node_count() const { return storage_->nodes.size(); }

std::optional<int64_t> Value::as_integer() const {
    if (!is(Op::Literal) || !(type().is_integer() || type().is_bool())) return std::nullopt;
    const auto value = static_cast<int64_t>(payload());
    if (value < 0 && type().is_unsigned()) return std::nullopt;
    return value;
}

std::optional<double> Value::as_float() const {
    if (!is(Op::Literal) || !type().is_float()) return std::nullopt;
    return decode_float(type().scalar, payload());
}

const std::string& Value::name() const { return context().storage_->variables[payload()].name; }
const Promise& Value::promise() const { return context().storage_->variables[payload()].promise; }

}  // namespace lanefold::ir
