#include "sass/stages/terms.h"

#include <algorithm>

namespace lanefold::sass {
namespace {

uint32_t look_up(uint32_t table, uint32_t a, uint32_t b, uint32_t c) {
    auto choose = [](uint32_t by, uint32_t one, uint32_t zero) {
        return (by & one) | (~by & zero);
    };
    auto pair = [&](int row) { return choose(c, -(table >> (row + 1) & 1), -(table >> row & 1)); };
    return choose(a, choose(b, pair(6), pair(4)), choose(b, pair(2), pair(0)));
}

uint32_t permute(uint64_t bytes, uint32_t selector) {
    uint32_t result = 0;
    for (int place = 0; place < 4; ++place, selector >>= 4) {
        const uint32_t byte = bytes >> 8 * (selector & 7) & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * place;
    }
    return result;
}

// Calls `use` with the function that `op` computes, so that a loop over lanes has no switch in it.
template <class Use>
void with_function(Op op, uint32_t detail, Use use) {
    using U = uint32_t;
    auto joined = [](U low, U high) { return uint64_t{high} << 32 | low; };
    switch (op) {
    case Op::Add: return use([](U a, U b, U) { return a + b; });
    case Op::Multiply: return use([](U a, U b, U) { return a * b; });
    case Op::MultiplyHigh:
        return use([=](U a, U b, U) -> U {
            return detail != 0 ? int64_t{int32_t(a)} * int32_t(b) >> 32 : uint64_t{a} * b >> 32;
        });
    case Op::Less:
        return use([=](U a, U b, U) -> U { return (a ^ detail << 31) < (b ^ detail << 31); });
    case Op::ShiftRight:
        return use([=](U a, U b, U c) -> U {
            b = std::min(b, 63u);
            return detail != 0 ? int64_t(joined(a, c)) >> b : joined(a, c) >> b;
        });
    case Op::ShiftLeft:
        return use([=](U a, U b, U c) -> U { return b > 63 ? 0 : joined(a, c) << b >> 32; });
    case Op::Equal: return use([](U a, U b, U) -> U { return a == b; });
    case Op::Bits: return use([=](U a, U b, U c) { return look_up(detail, a, b, c); });
    case Op::Logic: return use([=](U a, U b, U c) { return look_up(detail, a, b, c) & 1; });
    case Op::Select: return use([](U a, U b, U c) { return a != 0 ? b : c; });
    case Op::Permute: return use([=](U a, U b, U c) { return permute(joined(a, c), b); });
    default: return use([](U a, U, U) { return a; });
    }
}

}  // namespace

size_t Terms::Hash::operator()(const Term& term) const {
    uint64_t hash = uint64_t{term.detail} << 8 | int(term.op);
    for (const Value operand : term.operands) hash = mix(hash, operand);
    return hash;
}

Terms::Terms() {
    constexpr size_t usual_terms = 512;
    entries_.reserve(usual_terms);
    numbers_.reserve(usual_terms);
    intern({});
}

Value Terms::intern(const Term& term) {
    const auto [found, is_new] = numbers_.try_emplace(term, entries_.size());
    if (is_new) {
        Entry entry{term, term.op != Op::Parameter && term.op != Op::Data, term.op != Op::Data};
        for (const Value operand : term.operands) {
            entry.is_known &= operand.is_constant() || is_known(operand);
            entry.is_stable &= operand.is_constant() || is_stable(operand.term);
        }
        entries_.push_back(entry);
    }
    return {found->second};
}

Value Terms::make(Op op, Value a, Value b, Value c, uint32_t detail) {
    if (op >= Op::Add && a.is_constant() && b.is_constant() && c.is_constant()) {
        uint32_t result = 0;
        with_function(op, detail, [&](auto f) { result = f(a.offset, b.offset, c.offset); });
        return constant(result);
    }
    if ((op == Op::Add || op == Op::Multiply) && a.term < b.term) std::swap(a, b);
    switch (op) {
    case Op::Add:
        return {b.is_constant() ? a.term : intern({op, 0, {{{a.term}, {b.term}}}}).term,
                a.offset + b.offset};
    case Op::Multiply:
        if (!b.is_constant()) break;
        if (b.offset <= 1) return b.offset == 0 ? b : a;
        return {intern({op, 0, {{{a.term}, b}}}).term, a.offset * b.offset};
    case Op::Select:
        if (a.is_constant() || b == c) return a.offset != 0 ? b : c;
        break;
    case Op::Shuffle:
        if (a.is_constant()) return a;
        break;
    case Op::Bits:
    case Op::Logic: return make_bitwise({op, detail, {a, b, c}});
    default: break;
    }
    return intern({op, detail, {a, b, c}});
}

// Operands that are all zeros or all ones go into the table, and those that it ignores go away.
Value Terms::make_bitwise(Term term) {
    constexpr uint32_t columns[] = {0xf0, 0xcc, 0xaa};
    const uint32_t ones = term.op == Op::Logic ? 1 : ~0u;
    for (int at = 0; at < 3; ++at) {
        auto table_with = [&](uint32_t column) {
            uint32_t inputs[] = {columns[0], columns[1], columns[2]};
            inputs[at] = column;
            return look_up(term.detail, inputs[0], inputs[1], inputs[2]) & 0xff;
        };
        Value& operand = term.operands[at];
        if (operand == constant(0) || operand == constant(ones) ||
            table_with(0) == table_with(0xff)) {
            term.detail = table_with(operand == constant(ones) ? 0xff : 0);
            operand = {};
        }
    }
    if (term.detail == 0 || term.detail == 0xff) return constant(term.detail == 0 ? 0 : ones);
    for (int at = 0; at < 3; ++at) {
        if (term.detail == columns[at]) return term.operands[at];
        if (term.op == Op::Bits && term.detail == (columns[at] ^ 0xff)) {
            return add(multiply(term.operands[at], constant(-1)), constant(-1));
        }
    }
    return intern(term);
}

Lanes Terms::lanes(Value value, int warp) {
    Lanes result = evaluate(value.term, warp);
    for (uint32_t& lane : result) lane += value.offset;
    return result;
}

// With a stack of its own, since a loop makes terms as deep as it is long.
const Lanes& Terms::evaluate(uint32_t root, int warp) {
    if (entries_[root].warp != warp) pending_.assign(1, root);
    while (!pending_.empty()) {
        Entry& entry = entries_[pending_.back()];
        const Term& term = entry.term;
        const size_t waiting = pending_.size();
        for (const Value operand : term.operands) {
            if (term.op >= Op::Add && entries_[operand.term].warp != warp)
                pending_.push_back(operand.term);
        }
        if (pending_.size() > waiting) continue;
        pending_.pop_back();
        if (entry.warp == warp) continue;
        entry.warp = warp;
        if (!entry.lanes) entry.lanes = &storage_.emplace_back();

        Lanes result{};
        if (term.op == Op::Thread) {
            for (int lane = 0; lane < warp_size; ++lane) result[lane] = warp * warp_size + lane;
        } else if (term.op >= Op::Add) {
            auto in = [&](int at, uint32_t lane) {
                return (*entries_[term.operands[at].term].lanes)[lane] + term.operands[at].offset;
            };
            with_function(term.op, term.detail, [&](auto f) {
                for (int lane = 0; lane < warp_size; ++lane)
                    result[lane] = f(in(0, lane), in(1, lane), in(2, lane));
            });
            for (int lane = 0; term.op == Op::Shuffle && lane < warp_size; ++lane) {
                result[lane] = in(0, in(1, lane) % warp_size);
            }
        }
        *entry.lanes = result;
    }
    return *entries_[root].lanes;
}

}  // namespace lanefold::sass
