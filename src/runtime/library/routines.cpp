#include "runtime/library/routines.h"

#include <array>
#include <optional>
#include <stdexcept>

#include "runtime/library/gufuncs.h"
#include "runtime/library/ranker.h"
#include "runtime/library/short_rows.h"
#include "runtime/stack.h"

namespace lanefold::runtime {
namespace {

enum LibraryRoutine : uint8_t { Sort, Argsort, Partition, Argpartition, Loop, Stack };

// More than generated code leaves spare, so that a kernel learns of it before a call fails.
constexpr size_t least_stack_bytes = 640 << 10;

std::array<Borrowed, most_borrowed> all_borrowed;

template <class T>
void arrange_rows(LibraryRoutine routine, const uint64_t* words, int threads) {
    constexpr size_t nanoseconds_for_an_item = 3;
    const size_t rows = words[2];
    const size_t length = words[3];
    if (length == 0) return;
    // Threads take whole rows if there are enough of them.
    const int within = rows < 2 * size_t(threads) && length > 1 << 13 ? threads : 1;
    const bool gives_places = routine == Argsort || routine == Argpartition;
    const auto items_of = [&](size_t row) { return reinterpret_cast<T*>(words[1]) + row * length; };
    const auto places_of = [&](size_t row) {
        return reinterpret_cast<uint64_t*>(words[5]) + row * length;
    };
    const auto arrange_one = [&](size_t row) {
        const std::span items(items_of(row), length);
        if (gives_places) {
            const Ranker<T> ranker(items, borrowed(words[4]), within);
            const std::span places(places_of(row), length);
            return routine == Argsort ? ranker.sort(places) : ranker.partition(places, words[6]);
        }
        const Sorter<T> sorter(borrowed(words[0]), within);
        if (routine == Sort) return sorter.sort(items);
        sorter.partition(items, {reinterpret_cast<const int64_t*>(words[4]), words[5]});
    };

    // Runs start at multiples of a group, so its rows are the same on any number of threads.
    constexpr size_t group = ShortRows<T>::at_once;
    std::optional<ShortRows<T>> short_rows;
    if (rows >= 2 * group &&
        length <= (gives_places ? ShortRows<T>::longest_ranked : ShortRows<T>::longest_sorted))
        short_rows.emplace(length);
    const auto arrange = [&](size_t row, size_t end) {
        while (row < end) {
            const size_t next = std::min(row + group, end);
            if (short_rows && next == row + group &&
                !Sorter<T>::has_equals_that_differ({items_of(row), group * length})) {
                gives_places ? short_rows->rank(items_of(row), places_of(row))
                             : short_rows->sort(items_of(row));
                row = next;
            }
            for (; row < next; ++row) arrange_one(row);
        }
    };
    for_each_run(threads / within, rows, (length + 8) * nanoseconds_for_an_item, arrange,
                 short_rows ? group : 1);
}

template <class Narrow, class Wide>
void arrange_rows(LibraryRoutine routine, const uint64_t* words, int threads) {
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
    const auto routine = static_cast<LibraryRoutine>(number);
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
