#include "schedule/model.h"

#include <algorithm>
#include <cmath>

namespace lanefold::schedule {
namespace {

constexpr int64_t cycles_per_dispatch = 10000;
constexpr int64_t shared_cache_bytes = 24 << 20;
// A tile does this many multiply-adds in the time that one element is copied, at any width.
constexpr double price_of_a_copy = 12;

}  // namespace

// The path is widened along with the vectors.
double Model::bytes_per_cycle() const { return std::max(24, machine_.vector_bytes * 3 / 4); }

int64_t Model::block_bytes() const { return machine_.l2_bytes / 2; }
int64_t Model::near_bytes() const { return least(machine_.l2_bytes); }
int64_t Model::far_bytes() const { return least(shared_cache_bytes); }
int64_t Model::stream_bytes() const { return 32 * int64_t{machine_.cache_line_bytes}; }

// Of a footprint F, a cache of size C misses the share 1 - C / F.
int64_t Model::bytes_that_repay(double overhead) const {
    return least(std::llround(static_cast<double>(machine_.l2_bytes) / (1 - overhead)));
}

int64_t Model::reuses_that_hide_a_copy(double share) const {
    return least(std::llround(price_of_a_copy / share));
}

// A copy is cleared and merged. Regular updates run in vectors, as those two passes do.
Model::Privacy Model::privacy(bool is_scattered) const {
    if (is_eager_) return {0, 3};
    return is_scattered ? Privacy{4, 8192} : Privacy{2 * price_of_a_copy, 16384};
}

double Model::cycles_per_chunk() const { return is_eager_ ? 0x1p-6 : cycles_per_dispatch; }
int64_t Model::cycles_per_handed_chunk() const { return least(20 * cycles_per_dispatch); }

int64_t Model::size(int64_t usual) const {
    return is_eager_ ? std::min<int64_t>(usual, std::llround(2 * std::cbrt(usual))) : usual;
}

double Model::noise(std::minstd_rand& random, double favour) const {
    return is_eager_ ? std::exp2(favour * std::uniform_real_distribution<>(-200, 0)(random)) : 1;
}

}  // namespace lanefold::schedule
