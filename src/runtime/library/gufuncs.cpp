#include "runtime/library/gufuncs.h"

#include <array>
#include <cerrno>
#include <cfenv>
#include <span>

#include "runtime/library/routines.h"
#include "runtime/library/tasks.h"

namespace lanefold::runtime {
namespace {

struct Operand {
    char* address;
    intptr_t outer_stride;
    intptr_t stride;
};

using GufuncLoop = void (*)(char** addresses, const intptr_t* sizes, const intptr_t* strides,
                            void* data);

// NumPy's transforms take this many rows at a time in vectors, with other roundings than one alone.
constexpr size_t rows_in_a_vector = 8;
constexpr size_t most_words = 32;

}  // namespace

int64_t run_gufunc(const uint64_t* words, int threads) {
    const Borrowed& loop = borrowed(words[0]);
    const size_t nanoseconds = words[1];
    const size_t outer = words[5];
    const size_t inner = words[6];
    const std::span operands(reinterpret_cast<const Operand*>(words + 7), words[2]);
    const std::span core_sizes(words + 7 + 3 * operands.size(), words[3]);
    const std::span core_strides(core_sizes.data() + core_sizes.size(), words[4]);

    std::array<intptr_t, most_words> strides{};
    std::ranges::copy(core_strides,
                      std::ranges::transform(operands, strides.begin(), &Operand::stride).out);
    std::atomic<bool> has_failed = false;
    const auto run = [&](size_t row, size_t first, size_t end) {
        std::array<intptr_t, most_words> sizes{static_cast<intptr_t>(end - first)};
        std::ranges::copy(core_sizes, sizes.begin() + 1);
        std::array<char*, most_words> addresses{};
        for (size_t k = 0; k < operands.size(); ++k)
            addresses[k] = operands[k].address + intptr_t(row) * operands[k].outer_stride +
                           intptr_t(first) * operands[k].stride;
        if (std::fetestexcept(FE_INVALID) != 0) std::feclearexcept(FE_INVALID);
        errno = 0;
        reinterpret_cast<GufuncLoop>(loop.function)(addresses.data(), sizes.data(), strides.data(),
                                                    loop.data);
        if (errno == ENOMEM) throw std::bad_alloc();
        if (std::fetestexcept(FE_INVALID) != 0) has_failed = true;
    };
    if (inner == 0) return 0;
    if (nanoseconds == 0) threads = 1;
    const bool has_many_rows = outer >= 4 * size_t(threads);
    for_each_run(
        has_many_rows ? threads : 1, outer, inner * nanoseconds, [&](size_t top, size_t bottom) {
            for (size_t row = top; row < bottom; ++row) {
                if (has_many_rows || threads == 1) {
                    run(row, 0, inner);
                    continue;
                }
                // Each call makes its plan and its workspace again.
                const size_t unit =
                    inner < rows_in_a_vector
                        ? 1
                        : (inner / (4 * threads * rows_in_a_vector) + 1) * rows_in_a_vector;
                for_each_run(
                    threads, inner, nanoseconds,
                    [&](size_t first, size_t end) { run(row, first, end); }, unit);
            }
        });
    return has_failed ? 1 : 0;
}

}  // namespace lanefold::runtime
