// Random plans. Whatever steps the primitives accept must leave a kernel's meaning as it was.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>
#include <set>

#include "driver/pipeline.h"
#include "driver/signature.h"
#include "driver/source_kernel.h"
#include "effort.h"
#include "front/module_resolver.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "observe.h"
#include "schedule/plan/draft.h"
#include "target/cpu_targets.h"

namespace lanefold {
namespace {

using namespace ir;

// Most of them have dependences that forbid some steps and allow others.
constexpr std::string_view program = R"(
import numpy as np
from lanefold import i64

def product(a: i64[:, ::1], b: i64[:, ::1], out: i64[:, ::1]):
    for i in range(len(a)):
        for j in range(len(a)):
            s = out[i, j]
            for k in range(len(a)):
                s += a[k, i] * b[k, j]
            out[i, j] = s * 3

def eliminate(a: i64[:, ::1]):
    for k in range(len(a)):
        for i in range(k + 1, len(a)):
            a[i, k] ^= a[k, k]
            for j in range(k + 1, len(a)):
                a[i, j] -= a[i, k] * a[k, j]

def factor(a: i64[:, ::1], low: i64[:, ::1]):
    for i in range(len(a)):
        for j in range(i + 1):
            s = a[i, j]
            for k in range(j):
                s -= low[i, k] * low[j, k]
            low[i, j] = s ^ low[j, j]

def routes(d: i64[:, ::1], via: i64[:, ::1]):
    for k in range(len(d)):
        for i in range(len(d)):
            for j in range(len(d)):
                if d[i, k] + d[k, j] < d[i, j]:
                    d[i, j] = d[i, k] + d[k, j]
                    via[i, j] = k

def align(s: i64[::1], score: i64[:, ::1]):
    best = s[0]
    for i in range(1, len(s)):
        for j in range(1, len(s)):
            score[i, j] = max(score[i - 1, j - 1] + s[i] * s[j], score[i - 1, j] - 1, score[i, j - 1] - 1)
            best = max(best, score[i, j])
    return best

def looks_right(a: i64[:, ::1]):
    for i in range(1, len(a)):
        for j in range(1, len(a) - 1):
            a[i, j] += a[i - 1, j + 1] * 3 + a[i, j - 1]

def looks_ahead(a: i64[:, ::1]):
    for i in range(1, len(a) - 1):
        for j in range(1, len(a) - 1):
            a[i, j] += a[i + 1, j] * 3 + a[i, j - 1] - a[i - 1, j] * 5 + a[i, j + 1]

def running_rows(a: i64[:, ::1], out: i64[:, ::1]):
    for i in range(1, len(a)):
        run = a[i, 0]
        for j in range(len(a)):
            run = run * 3 + a[i, j]
            out[i, j] = run + out[i - 1, j]

def one_row(x: i64[::1], row: i64[::1]):
    for i in range(len(x)):
        corner, left = row[0], x[i]
        for j in range(1, len(x)):
            left, corner = min(corner + x[i] * x[j], row[j] + 1, left + 1), row[j]
            row[j] = left

def two_rows(x: i64[::1], above: i64[::1], row: i64[::1]):
    for i in range(len(x)):
        row[0] = i
        for j in range(1, len(x)):
            row[j] = x[i] * x[j] + min(above[j - 1], above[j], row[j - 1])
        above, row = row, above

def columns(a: i64[:, ::1], out: i64[::1]):
    for j in range(len(a)):
        s = out[j]
        for i in range(len(a)):
            s += a[i, j]
        out[j] = s

def chosen_rows(wanted: i64[::1], a: i64[:, ::1], b: i64[:, ::1]):
    for i in range(len(a)):
        for j in range(len(a)):
            if wanted[i] > 0:
                a[i, j] += b[j, i]
            else:
                b[i, j] = a[i, j] * 2

def shifted(a: i64[:, :, ::1], out: i64[:, :, ::1]):
    for y in range(len(a)):
        for x in range(len(a) - 1):
            for c in range(a.shape[2]):
                out[y, x, c] = a[y, x, c] - a[y, x + 1, c]

def layers(x: i64[:, ::1], w: i64[:, ::1]):
    return (np.maximum(x @ w, 0) @ w).sum(axis=0).max()

def tally(labels: i64[::1], a: i64[:, ::1], totals: i64[:, ::1]):
    for i in range(len(a)):
        for j in range(len(a)):
            totals[abs(labels[i]) % len(a), j] += a[i, j] * 3

def smooth(a: i64[:, ::1], b: i64[:, ::1]):
    for t in range(3):
        for i in range(1, len(a) - 1):
            for j in range(len(a)):
                b[i, j] = a[i - 1, j] - a[i + 1, j] + t
        for i in range(1, len(a) - 1):
            for j in range(len(a)):
                a[i, j] = b[i - 1, j] ^ b[i, j]

def scratch(a: i64[:, ::1], out: i64[:, ::1]):
    for s in range(len(a)):
        t = np.zeros(len(a), np.int64)
        for i in range(1, len(a)):
            t[i] = t[i - 1] * a[s, i] + 1
        for i in range(len(a)):
            out[s, i] = t[len(a) - 1 - i]

def passes(a: i64[::1], b: i64[::1], c: i64[::1]):
    for i in range(1, len(a)):
        b[i] = a[i] * 3
    for i in range(1, len(a)):
        c[i] += b[i] - a[i - 1]
    for i in range(1, len(a)):
        a[i] = c[i - 1] ^ b[i]

def gather(where: i64[::1], a: i64[:, ::1], out: i64[:, ::1]):
    for i in range(len(a)):
        for j in range(len(a)):
            out[i, j] = a[where[j] * 2, i] // where[i]
)";

// A and B stand for loops, and N for a small number.
constexpr std::string_view forms[] = {
    "cache B in A",
    "coalesce A to B",
    "coalesce A to B in A",
    "cut A at pivot",
    "cut B from A",
    "cut B from A first",
    "cut B until A",
    "fission A after B",
    "fission A before B",
    "fuse A to B by N",
    "join A to B",
    "bind A tile lanes A 4 copies N threads A",
    "bind A tile lanes B 4 rows A N",
    "bind A tile lanes B 4 rows A N packed",
    "bind A tile rows A N threads B",
    "reorder A",
    "split A by N",
    "split A into N",
    "split B by N outside A",
    "split B into N outside A when B > 6",
    "threads A into N",
    "threads B into N of 2 outside A",
    "unswitch A 1",
    "version A when A > 7",
    "wavefront A into 200",
    "skew A 2",
    "skew A 4",
    "jam A N",
    "privatize A",
    "expand A by N",
    "tile-time A",
    "stage A by N",
};

const char* const kernels[] = {"product",     "eliminate",   "factor",       "routes",  "align",
                               "looks_right", "looks_ahead", "running_rows", "one_row", "two_rows",
                               "columns",     "chosen_rows", "shifted",      "layers",  "tally",
                               "scratch",     "smooth",      "gather",       "passes"};

std::string random_step(schedule::Draft& draft, std::mt19937& random) {
    schedule::Labels loops;
    walk(draft.block, [&](const Statement& loop) {
        if (schedule::is_counted(loop)) loops.push_back(draft.label(loop));
    });
    const size_t first = random() % loops.size();
    const size_t second = std::min<size_t>(first + 1 + random() % 3, loops.size() - 1);
    std::string step;
    for (const char letter : forms[random() % std::size(forms)]) {
        step += letter == 'A'   ? loops[first]
                : letter == 'B' ? loops[second]
                : letter == 'N' ? std::to_string(2 + random() % 3)
                                : std::string(1, letter);
    }
    return step;
}

schedule::Plan apply_random_plan(Kernel& kernel, const target::Settings& settings,
                                 std::mt19937& random) {
    schedule::Planning planning(kernel, settings);
    analysis::Facts facts;
    schedule::Draft draft(planning, kernel.body, facts);
    const size_t length = 1 + random() % 5;
    for (int tries = 0; tries < 60 && planning.plan.size() < length; ++tries)
        draft.may("{}", random_step(draft, random));
    return planning.plan;
}

TEST(Plans, KeepTheMeaningOfAKernel) {
    const auto module = front::parse_module("kernels.py", std::string(program));
    target::Settings settings{target::find_cpu_target("x86-64-v3")->machine};
    settings.machine.has_threads = true;
    const auto passes = driver::cpu_pipeline();
    const auto place_of = [&](std::string_view name) {
        return std::ranges::find(passes, name, &driver::Pass::name) - passes.begin();
    };
    std::set<std::string> taken;
    for (const char* name : kernels) {
        const front::Invocation invocation =
            driver::invocation_of(driver::SourceKernel(module, name).function(), "");
        Kernel plain = front::lower(invocation).kernel;
        driver::run_passes(driver::interpreter_pipeline(), plain, {});
        for (const char* stage : {"shape", "divide"}) {
            Kernel start = front::lower(invocation).kernel;
            for (const driver::Pass& pass : passes.first(place_of(stage))) {
                if (pass.plan == nullptr) driver::run_passes({&pass, 1}, start, settings);
            }
            const std::string text = print(start, true);
            for (int seed = 0; seed < effort(10); ++seed) {
                std::mt19937 random(seed * 1000 + text.size() % 1000);
                Kernel kernel = parse(text);
                const schedule::Plan plan = apply_random_plan(kernel, settings, random);
                SCOPED_TRACE(fmt::format("{} before {}:\n{}", name, stage, print(plan)));
                for (const schedule::Step& step : plan)
                    taken.insert(step.text.substr(0, step.text.find(' ')));
                ASSERT_NO_THROW(verify(kernel));

                Kernel replayed = parse(text);
                schedule::replay(schedule::parse_plan(print(plan)), replayed, settings);
                ASSERT_EQ(print(replayed), print(kernel));

                // The later passes give the marks their effect.
                ASSERT_NO_THROW(
                    driver::run_passes(passes.subspan(place_of("schedule")), kernel, settings));
                for (const int64_t n : {0, 1, 3, 9, 14})
                    ASSERT_EQ(observe(kernel, invocation.arguments, n),
                              observe(plain, invocation.arguments, n))
                        << "n = " << n;
            }
        }
    }
    EXPECT_GE(taken.size(), effort(10) >= 10 ? 10 : 1);
}

}  // namespace
}  // namespace lanefold
