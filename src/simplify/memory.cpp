#include "simplify/memory.h"

#include <algorithm>

#include "ir/operations.h"

namespace lanefold::simplify {
namespace {

using analysis::Polynomial;
using ir::Op;
using ir::Value;

// Older entries are dropped, which keeps each access's cost bounded.
constexpr size_t max_entries = 128;

}  // namespace

bool same_values(std::span<const Value> a, std::span<const Value> b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end(), std::equal_to<Value>());
}

bool same_element(const ir::Statement& a, const ir::Statement& b) {
    return a.array().is(b.array()) && same_values(a.subscripts(), b.subscripts());
}

bool is_dense(Value array) {
    const auto extents = extents_of(array);
    const auto strides = strides_of(array);
    if (strides.size() == 1 && strides[0].is(Op::Literal)) {
        const int64_t stride = *strides[0].as_integer();
        return stride >= array.type().bytes() || stride <= -array.type().bytes();
    }
    const auto is_packed = [&](bool rows_first) {
        Polynomial expected = array.type().bytes();
        for (size_t k = 0; k < strides.size(); ++k) {
            const size_t axis = rows_first ? strides.size() - 1 - k : k;
            if (!(Polynomial::of(strides[axis]) == expected)) return false;
            expected = expected * Polynomial::of(extents[axis]);
        }
        return true;
    };
    return is_packed(true) || is_packed(false);
}

std::optional<Memory::Content> Memory::find(const ir::Statement& access) const {
    std::optional<Content> found;
    for (const Entry& entry : entries_) {
        const Content& content = entry.content;
        if (!entry.array.is(access.array()) ||
            !same_values(entry.subscripts, access.subscripts()) ||
            content.value.type() != access.operands[2].type()) {
            continue;
        }
        if (content.gate.is_true()) return content;
        if (content.gate.is(access.gate()) ||
            (!content.gate.type().is_vector() && facts_.proves(content.gate))) {
            found = content;
        }
    }
    return found;
}

void Memory::record(const ir::Statement& access, const Content& content) {
    if (entries_.size() == max_entries) entries_.erase(entries_.begin(), entries_.begin() + 16);
    const auto subscripts = access.subscripts();
    entries_.push_back({access.array(), {subscripts.begin(), subscripts.end()}, content, depth_});
}

void Memory::forget_overwritten(const ir::Statement& store) {
    std::erase_if(entries_, [&](const Entry& entry) {
        return may_alias(entry.array, entry.subscripts, store);
    });
}

void Memory::forget_array(Value root) {
    std::erase_if(entries_, [&](const Entry& entry) {
        return !are_apart(root_of(address_of(entry.array)), root);
    });
}

void Memory::forget_class(uint64_t owner) {
    std::erase_if(entries_,
                  [&](const Entry& entry) { return owner_of(address_of(entry.array)) == owner; });
}

bool Memory::are_apart(Value root, Value other_root) const {
    if (root.is(other_root)) return false;
    if (owner_of(root) != owner_of(other_root)) return true;
    if (no_overlap_ || root.is(Op::Table) || other_root.is(Op::Table)) return true;
    if (are_parameters_apart_ && parameters_.contains(root) && parameters_.contains(other_root))
        return true;
    // Any other pointer, such as an accumulator, may be either of these.
    const auto is_original = [&](Value pointer) {
        return allocations_.contains(pointer) || parameters_.contains(pointer);
    };
    return (allocations_.contains(root) && is_original(other_root)) ||
           (allocations_.contains(other_root) && is_original(root));
}

bool Memory::may_alias(const ir::Statement& a, const ir::Statement& b) const {
    return may_alias(a.array(), a.subscripts(), b);
}

bool Memory::may_alias(Value array, std::span<const Value> subscripts,
                       const ir::Statement& access) const {
    if (!array.is(access.array())) {
        return !are_apart(root_of(address_of(array)), root_of(address_of(access.array())));
    }
    for (size_t axis = 0; axis < subscripts.size(); ++axis) {
        const Value a = subscripts[axis];
        const Value b = access.subscripts()[axis];
        if (a.is(b) || a.type().is_vector() || b.type().is_vector()) continue;
        const Polynomial distance = Polynomial::of(a) - Polynomial::of(b);
        if (distance.as_constant().value_or(0) != 0) return !no_overlap_ && !is_dense(array);
    }
    return true;
}

Memory::Scope::Scope(Memory& memory, const ir::Statement& owner)
    : memory_(memory), outer_no_overlap_(memory.no_overlap_), was_shared_(memory.is_shared_) {
    memory_.is_shared_ |= owner.independent;
    memory_.no_overlap_ |= owner.is_loop() && owner.no_overlap;
    ++memory_.depth_;
}

Memory::Scope::~Scope() {
    memory_.no_overlap_ = outer_no_overlap_;
    memory_.is_shared_ = was_shared_;
    --memory_.depth_;
    std::erase_if(memory_.entries_,
                  [&](const Entry& entry) { return entry.depth > memory_.depth_; });
}

}  // namespace lanefold::simplify
