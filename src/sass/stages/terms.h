// The values of integer registers and predicates, as formulas in the thread's index and in what
// the code cannot tell: parameters and loaded data. Equal formulas are one term.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <memory_resource>
#include <unordered_map>
#include <vector>

namespace lanefold::sass {

inline constexpr int warp_size = 32;
inline constexpr int max_warps = 32;
using Lanes = std::array<uint32_t, warp_size>;

// A term plus a constant. Term 0 is zero. A predicate is 0 or 1.
struct Value {
    uint32_t term = 0;
    uint32_t offset = 0;

    bool is_constant() const { return term == 0; }
    bool operator==(const Value&) const = default;
};
constexpr Value constant(uint32_t value) { return {0, value}; }

enum class Op : uint8_t {
    Zero,
    Thread,     // its index in the block
    Parameter,  // unknown, and the same throughout the kernel; `detail` tells which
    Data,       // unknown; `detail` tells which
    Add,
    Multiply,
    MultiplyHigh,  // `detail` is 1 for signed operands, here and in the next two
    Less,
    ShiftRight,  // of the 64 bits c:a, by b; the low half of that
    ShiftLeft,   // of the same; the high half
    Equal,
    Bits,     // the function of three bits whose truth table is `detail`
    Logic,    // the same for predicates
    Select,   // a ? b : c
    Permute,  // the bytes of c:a that b selects
    Shuffle,  // a, in lane b
};

struct Term {
    Op op = Op::Zero;
    uint32_t detail = 0;
    std::array<Value, 3> operands;

    bool operator==(const Term&) const = default;
};

constexpr uint64_t mix(uint64_t hash, uint64_t more) {
    hash = ((hash + 1) * 0xd6e8feb86659fd93 ^ more) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}
constexpr uint64_t mix(uint64_t hash, Value value) {
    return mix(hash, uint64_t{value.term} << 32 | value.offset);
}

class Terms {
public:
    Terms();

    // Folds constants, and moves them out of sums and products.
    Value make(Op op, Value a = {}, Value b = {}, Value c = {}, uint32_t detail = 0);
    Value add(Value a, Value b) { return make(Op::Add, a, b); }
    Value multiply(Value a, Value b) { return make(Op::Multiply, a, b); }
    Value both(Value a, Value b) { return make(Op::Logic, a, b, {}, 0xc0); }
    Value negation(Value a) { return make(Op::Logic, a, {}, {}, 0x0f); }
    Value fresh() { return make(Op::Data, {}, {}, {}, ++data_); }

    size_t size() const { return entries_.size(); }
    Term operator[](uint32_t term) const { return entries_[term].term; }
    // It depends on nothing but the thread's index.
    bool is_known(Value value) const { return entries_[value.term].is_known; }
    // It depends on no loaded data, so the code may compute it again.
    bool is_stable(uint32_t term) const { return entries_[term].is_stable; }

    // Of a known value.
    Lanes lanes(Value value, int warp);
    uint32_t in_thread(Value value, int thread) {
        return evaluate(value.term, thread / warp_size)[thread % warp_size] + value.offset;
    }

private:
    struct Entry {
        Term term;
        bool is_known = true;
        bool is_stable = true;
        int warp = -1;  // whose values `lanes` holds
        Lanes* lanes = nullptr;
    };
    struct Hash {
        size_t operator()(const Term& term) const;
    };

    Value intern(const Term& term);
    Value make_bitwise(Term term);
    const Lanes& evaluate(uint32_t term, int warp);

    std::vector<Entry> entries_;
    // Freed all at once.
    std::unique_ptr<std::pmr::monotonic_buffer_resource> memory_ =
        std::make_unique<std::pmr::monotonic_buffer_resource>();
    std::pmr::unordered_map<Term, uint32_t, Hash> numbers_{memory_.get()};
    std::deque<Lanes> storage_;
    std::vector<uint32_t> pending_;
    uint32_t data_ = 0;
};

}  // namespace lanefold::sass
