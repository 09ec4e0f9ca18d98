// The GPU passes with no driver: the interpreter runs their output, and the kernel as written.
// It faults on any subscript out of range, and on any barrier that a group does not reach as one.
#include <gmock/gmock.h>

#include "driver/pipeline.h"
#include "driver/signature.h"
#include "driver/source_kernel.h"
#include "front/module_resolver.h"
#include "ir/evaluate.h"
#include "ir/interpreter.h"
#include "ir/text.h"
#include "ir/walk.h"
#include "observe.h"

namespace lanefold {
namespace {

using namespace ir;
using testing::ElementsAre;

constexpr std::string_view program = R"(
import numpy as np
from lanefold import f32, f64, i32, i64

def product(a: f32[:, ::1], b: f32[:, ::1], out: f32[:, ::1]):
    out[:] = a @ b.T + out

def upper_gram(a: f64[:, ::1], out: f64[:, ::1]):
    for i in range(len(a)):
        for j in range(i + 1, len(a)):
            for k in range(a.shape[1]):
                out[i, j] += a[i, k] * a[j, k]

def normalize_rows(a: f64[:, ::1], out: f64[:, ::1]):
    for i in range(len(a)):
        if a[i, 0] > 0:
            peak = a[i, 0]
            for j in range(a.shape[1]):
                peak = max(peak, a[i, j])
            for j in range(a.shape[1]):
                out[i, j] = a[i, j] - peak
            for j in range(a.shape[1]):
                a[i, j] = out[i, -1 - j]

def extremes(a: f32[:, ::1]):
    return a.argmin(), a.max(), a.sum(), (a > 2).any()

def centre(x: f64[::1], out: f64[::1]):
    out[:] = x - x.sum()

def tally(labels: i64[::1], weights: f64[::1], totals: f64[::1]):
    for i in range(len(labels)):
        totals[labels[i]] += weights[i]

def gather_twice(x: i32[::1], where: i64[::1], out: i32[::1]):
    total = 0
    for i in range(len(x)):
        total += int(x[where[i] * 4])
    for i in range(len(x)):
        out[i] = x[where[i] * 9]
    return total

def solve(lower: i64[:, ::1], x: i64[::1]):
    for i in range(len(x)):
        x[i] -= lower[i, :i] @ x[:i]

def first_peak(x: i32[::1]):
    for i in range(len(x)):
        if x[i] > 3:
            return i
    return -1

def private_arrays(a: i64[:, ::1], out: i64[::1]):
    for i in range(len(a)):
        counts = np.zeros(5, np.int64)
        for j in range(a.shape[1]):
            counts[a[i, j] % 5] += 1
        out[i] = counts.argmax()

def running_totals(x: i64[::1], peaks: i64[::1]):
    total, peak = 1, -3
    for i in range(len(x)):
        total += int(x[i])
        peak = max(peak, int(x[i]))
        x[i], peaks[i] = total, peak
    return total

def compact(a: i64[:, ::1], out: i64[::1]):
    n = 0
    for i in range(len(a)):
        for j in range(a.shape[1] // 4):
            if a[i, j] > 2:
                out[n] = i - j
                n += 1
    return n

def overwrite(x: i64[::1], out: i64[::1]):
    n = 0
    for i in range(len(x)):
        out[n] = i
        if x[i] > 2:
            n += 1

def transpose(a: f32[:, ::1], out: f32[:, ::1]):
    out[:] = a.T + 1

def chain(a: i64[:, ::1], b: i64[:, ::1], out: i64[:, ::1]):
    s = a @ b.T
    out[:] = (s - s.max(axis=1, keepdims=True)) @ b

def smooth(grid: i64[:, ::1], other: i64[:, ::1]):
    for _ in range(len(grid) // 3):
        other[1:-1] = (grid[2:] + grid[:-2]) // 2
        grid[1:-1] = other[1:-1]
)";

front::Invocation invocation_for(const std::string& name) {
    static const auto module = front::parse_module("kernels.py", std::string(program));
    return driver::invocation_of(driver::SourceKernel(module, name).function(), "");
}

Kernel after(std::string_view last_pass, std::span<const driver::Pass> passes,
             const std::string& name, const target::Settings& settings) {
    Kernel kernel = front::lower(invocation_for(name)).kernel;
    while (passes.back().name != last_pass) passes = passes.first(passes.size() - 1);
    driver::run_passes(passes, kernel, settings);
    return kernel;
}

const target::Gpu devices[] = {
    {.threads = 16, .subgroup_size = 4},
    {.threads = 8,
     .subgroup_size = 1,
     .shared_bytes = 256,
     .has_int64_atomics = false,
     .loop_budget = 64},
    {.threads = 64, .subgroup_size = 32},
};

class Kernels : public testing::TestWithParam<const char*> {};

TEST_P(Kernels, KeepTheirMeaning) {
    const std::vector<front::Datum> arrays = invocation_for(GetParam()).arguments;
    const Kernel plain = after("lower-math", driver::interpreter_pipeline(), GetParam(), {});
    for (const target::Gpu& gpu : devices) {
        target::Settings settings{.eager_schedule = gpu.threads < 64};
        settings.machine.gpu = gpu;
        for (const char* pass : {"schedule", "close-launches"}) {
            const Kernel scheduled =
                parse(print(after(pass, driver::gpu_pipeline(), GetParam(), settings), true));
            ASSERT_FALSE(launches_of(scheduled).empty());
            for (const int64_t n : {0, 1, 2, 5, 8, 19, 37})
                EXPECT_EQ(observe(scheduled, arrays, n), observe(plain, arrays, n))
                    << gpu.threads << " threads, n = " << n << ", " << pass;
        }
    }
}

INSTANTIATE_TEST_SUITE_P(Gpu, Kernels,
                         testing::Values("product", "upper_gram", "normalize_rows", "extremes",
                                         "centre", "tally", "gather_twice", "solve", "first_peak",
                                         "private_arrays", "running_totals", "compact", "overwrite",
                                         "transpose", "chain", "smooth"));

// How often the host reads the device's memory, outside rare blocks.
int waits_in(const Block& block) {
    int count = 0;
    for (const Statement& statement : block.statements) {
        count += statement.is(Kind::Load);
        for (size_t k = statement.rare ? 1 : 0;
             k < statement.blocks.size() && !statement.is(Kind::Launch); ++k)
            count += waits_in(statement.blocks[k]);
    }
    return count;
}

TEST(GpuScheduler, TheHostWaitsOnlyForResults) {
    const auto waits = [](const char* name) {
        return waits_in(after("close-launches", driver::gpu_pipeline(), name, {}).body);
    };
    EXPECT_THAT((std::array{waits("centre"), waits("solve"), waits("smooth"), waits("product")}),
                ElementsAre(0, 0, 0, 0));
    EXPECT_GT(waits("extremes"), 0);
}

TEST(GpuScheduler, AScanIsSplitUnlessItsIterationsShareElements) {
    const auto is_split = [](const char* name) {
        const Kernel kernel = after("schedule", driver::gpu_pipeline(), name, {});
        return std::ranges::any_of(launches_of(kernel), [](const Statement* launch) {
            return contains(launch->body(), Kind::Barrier);
        });
    };
    EXPECT_THAT(
        (std::array{is_split("running_totals"), is_split("compact"), is_split("overwrite")}),
        ElementsAre(true, true, false));
}

TEST(GpuScheduler, ALaunchUsesOnlyItsParameters) {
    const Kernel kernel = after("close-launches", driver::gpu_pipeline(), "gather_twice", {});
    for (const Statement* launch : launches_of(kernel))
        EXPECT_THAT(free_variables(launch->body()), testing::IsEmpty());
}

}  // namespace
}  // namespace lanefold
