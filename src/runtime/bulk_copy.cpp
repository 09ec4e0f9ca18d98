#include "runtime/bulk_copy.h"

#include <algorithm>

#include "runtime/thread_pool.h"

namespace lanefold::runtime {
namespace {

constexpr size_t piece_bytes = 128 << 10;
constexpr int most_threads = 12;

struct Copy {
    char* to;
    const char* from;
    size_t bytes;
};

void copy_piece(void* data, int64_t piece) {
    const auto& [to, from, bytes] = *static_cast<const Copy*>(data);
    const size_t first = piece * piece_bytes;
    std::copy_n(from + first, std::min(piece_bytes, bytes - first), to + first);
}

}  // namespace

void bulk_copy(void* to, const void* from, size_t bytes) {
    Copy copy{static_cast<char*>(to), static_cast<const char*>(from), bytes};
    if (bytes <= 2 * piece_bytes) return void(std::copy_n(copy.from, bytes, copy.to));
    static const int threads = std::min(default_thread_count(), most_threads);
    run_in_parallel(threads, (bytes + piece_bytes - 1) / piece_bytes, copy_piece, &copy);
}

}  // namespace lanefold::runtime
