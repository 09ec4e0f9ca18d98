// The C conventions of x86-64 and AArch64 give integers and floats registers of their own, in
// order, and let a function ignore arguments that it does not take.
#include "ir/foreign.h"

#include <array>
#include <bit>
#include <tuple>

#include "ir/evaluate.h"

namespace lanefold::ir {
namespace {

template <class Result, class... Words>
__attribute__((no_sanitize("function"))) Result invoke(uint64_t address, Words... words) {
    return reinterpret_cast<Result (*)(Words...)>(address)(words...);
}

}  // namespace

uint64_t call_foreign(const Statement& call, std::span<const uint64_t> words) {
    std::array<double, max_foreign_floats> floats{};
    std::array<uint64_t, max_foreign_integers> integers{};
    for (size_t k = 1, reals = 0, whole = 0; k < words.size(); ++k) {
        if (call.operands[k].type().is_float()) {
            floats.at(reals++) = std::bit_cast<double>(words[k]);
        } else {
            integers.at(whole++) = words[k];
        }
    }
    const Type type = call.results.empty() ? Type(Scalar::I64) : call.results[0].type();
    const uint64_t bits = std::apply(
        [&](auto... arguments) {
            return type.is_float() ? std::bit_cast<uint64_t>(invoke<double>(words[0], arguments...))
                                   : invoke<uint64_t>(words[0], arguments...);
        },
        std::tuple_cat(floats, integers));
    if (type == Scalar::F32) return static_cast<uint32_t>(bits);
    return type.is_bool() ? static_cast<uint8_t>(bits) != 0 : normalize(type.scalar, bits);
}

}  // namespace lanefold::ir
