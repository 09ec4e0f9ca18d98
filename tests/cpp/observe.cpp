#include "observe.h"

#include <cstring>
#include <random>

#include "ir/interpreter.h"

namespace lanefold {

using namespace ir;

Observed observe(const Kernel& kernel, const std::vector<front::Datum>& arrays, int64_t n) {
    Observed seen;
    std::vector<uint64_t> lanes;
    std::mt19937 random(n);
    for (const front::Datum& array : arrays) {
        const int64_t bytes = Type(array.scalar).bytes();
        const int64_t count = array.rank == 1 ? n : array.rank == 2 ? n * n : n * n * n;
        char* memory = reinterpret_cast<char*>(seen.memory.emplace_back(count + 1).data());
        for (int64_t k = 0; k < count; ++k) {
            const uint64_t bits =
                kernel.context->integer(array.scalar, static_cast<int>(random() % 9) - 4).payload();
            std::memcpy(memory + k * bytes, &bits, bytes);
        }
        lanes.push_back(reinterpret_cast<uint64_t>(memory));
        lanes.insert(lanes.end(), array.rank, n);
        if (array.rank == 3) lanes.push_back(n * n * bytes);
        if (array.rank >= 2) lanes.push_back(n * bytes);
        lanes.push_back(bytes);
    }
    lanes.resize(kernel.body.arguments.size());
    const Outcome outcome = interpret(kernel, lanes);
    if (outcome.failure)
        return {.error = outcome.failure->message + " at line " +
                         std::to_string(outcome.failure->position.line)};
    seen.results = outcome.results;
    return seen;
}

}  // namespace lanefold
