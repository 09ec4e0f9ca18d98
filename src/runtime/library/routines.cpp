#include "runtime/library/routines.h"

#include <array>
#include <stdexcept>

#include "runtime/library/gufuncs.h"
#include "runtime/library/ranker.h"
#include "runtime/stack.h"

namespace lanefold::runtime {
namespace {

enum Routine : uint8_t { Sort, Argsort, Partition, Argpartition, Loop, Stack };

// More than generated code leaves spare, so that a kernel learns of it before a call fails.
constexpr size_t least_stack_bytes = 640 << 10;

std::array<Borrowed, most_borrowed> all_borrowed;

template <class T>
void arrange_rows(Routine routine, const uint64_t* words, int threads) {
    constexpr size_t nanoseconds_for_an_item = 3;
    const size_t rows = words[2];
    const size_t length = words[3];
    if (length == 0) return;
    // Threads take whole rows if there are enough of them.
    const int within = rows < 2 * size_t(threads) && length > 1 << 13 ? threads : 1;
    const auto arrange = [&](size_t first, size_t end) {
        const Sorter<T> sorter(borrowed(words[0]), within);
        for (size_t row = first; row < end; ++row) {
            const std::span items(reinterpret_cast<T*>(words[1]) + row * length, length);
            if (routine == Sort) {
                sorter.sort(items);
            } else if (routine == Partition) {
                sorter.partition(items, {reinterpret_cast<const int64_t*>(words[4]), words[5]});
            } else {
                const Ranker<T> ranker(items, borrowed(words[4]), within);
                const std::span places(reinterpret_cast<uint64_t*>(words[5]) + row * length,
                                       length);
                routine == Argsort ? ranker.sort(places) : ranker.partition(places, words[6]);
            }
        }
    };
    for_each_run(threads / within, rows, (length + 8) * nanoseconds_for_an_item, arrange);
}

template <class Narrow, class Wide>
void arrange_rows(Routine routine, const uint64_t* words, int threads) {
    if (borrowed(words[0]).bytes == sizeof(Wide))
        return arrange_rows<Wide>(routine, words, threads);
    arrange_rows<Narrow>(routine, words, threads);
}

}  // namespace

void lend(int number, const Borrowed& loop) {
    if (all_borrowed.at(number).function == nullptr) all_borrowed[number] = loop;
}

const Borrowed& borrowed(uint64_t number) {
    if (number >= most_borrowed || all_borrowed[number].function == nullptr)
        throw std::invalid_argument("the kernel needs a loop of NumPy's, and has not borrowed it");
    return all_borrowed[number];
}

int64_t run_routine(int number, const uint64_t* words, int threads) {
    const auto routine = static_cast<Routine>(number);
    if (routine == Loop) return run_gufunc(words, threads);
    if (routine == Stack) return stack_left().value_or(SIZE_MAX) >= least_stack_bytes ? 1 : 0;
    switch (borrowed(words[0]).kind) {
    case 'i': arrange_rows<int32_t, int64_t>(routine, words, threads); break;
    case 'u': arrange_rows<uint32_t, uint64_t>(routine, words, threads); break;
    default: arrange_rows<float, double>(routine, words, threads);
    }
    return 0;
}

}  // namespace lanefold::runtime
