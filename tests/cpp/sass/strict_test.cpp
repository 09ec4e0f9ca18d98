// Compares --strict, on random programs, with a second statement of the same rules. The model
// shares no code with the checker: each of its instructions lists its own registers.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "effort.h"
#include "lanefold/sass.h"

namespace lanefold::sass {
namespace {

constexpr int none = 7;  // as a barrier; nothing can wait for it
constexpr int first_predicate = 1000, first_barrier = 2000;

struct Line {
    std::string text;
    std::vector<int> reads, writes;
    bool is_variable = false;
    int needs = 4;  // cycles after the float arithmetic whose result it touches
    int minimum = 1;
    int predicate = -1;  // that it writes
    int guard = -1;
    int stall = 1, read_barrier = none, write_barrier = none, waits = 0;
};

std::vector<int> run_of(int first, int count) {
    std::vector<int> registers(count);
    for (int& reg : registers) reg = first++;
    return registers;
}

Line random_form(std::mt19937& random) {
    auto quad = [&] { return 4 * int(random() % 16); };
    const int a = quad(), b = quad(), c = quad(), part = int(random() % 4), p = int(random() % 2);
    std::vector<int> factors = run_of(b, 4);
    for (const int reg : {c, c + 1, a, a + 1, a + 2, a + 3}) factors.push_back(reg);
    const Line forms[] = {
        {fmt::format("FADD R{}, R{}, RZ", a + part, b + part), {b + part}, {a + part}},
        {fmt::format("FMUL R{}, R{}, R{}", a, b + part, c), {b + part, c}, {a}},
        {fmt::format("FSETP.LT.AND P{}, PT, R{}, RZ, PT", p, b), {b}, {}, false, 5, 1, p},
        {"BAR.SYNC 0x0", {}, {}, false, 5, 6},
        {fmt::format("S2R R{}, SR_TID.X", a + part), {}, {a + part}, true},
        {fmt::format("LDG.E.64 R{}, [R{}.64]", a, b), run_of(b, 2), run_of(a, 2), true, 5},
        {fmt::format("LDS.128 R{}, [RZ]", a), {}, run_of(a, 4), true, 5},
        {fmt::format("STG.E [R{}.64], R{}", b, c + part), {b, b + 1, c + part}, {}, true, 5},
        {fmt::format("SHFL.BFLY PT, R{}, R{}, 0x1, 0x1f", a, b), {b}, {a}, true, 5},
        {fmt::format("HMMA.16816.F32 R{0}, R{1}, R{2}, R{0}", a, b, c), factors, run_of(a, 4), true,
         7},
    };
    return forms[random() % std::size(forms)];
}

// Mostly careful, so that first hazards fall all over the program.
Line random_line(std::mt19937& random) {
    Line line = random_form(random);
    auto barrier = [&] {
        return int((random() % 8 != 0) == line.is_variable ? random() % 7 : none);
    };
    line.read_barrier = barrier();
    line.write_barrier = barrier();
    line.waits = random() % 3 == 0 ? int(random() % 64) : 63;
    line.stall = int(random() % 4 == 0 ? random() % 16 : 6 + random() % 10);
    if (random() % 6 == 0) line.guard = int(random() % 2);
    return line;
}

std::string text_of(const Line& line) {
    std::string waits = "------";
    for (int barrier = 0; barrier < 6; ++barrier) {
        if (line.waits >> barrier & 1) waits[barrier] = char('0' + barrier);
    }
    auto name = [](int barrier) { return barrier == none ? '-' : char('0' + barrier); };
    return fmt::format("[B{}:R{}:W{}:Y:S{:02}] {}{} ;\n", waits, name(line.read_barrier),
                       name(line.write_barrier), line.stall,
                       line.guard < 0 ? "" : fmt::format("@P{} ", line.guard), line.text);
}

size_t first_barrier_hazard(const std::vector<Line>& lines) {
    using Pending = std::map<int, std::set<int>>;  // registers, by barrier
    Pending results, sources;
    auto holds = [](const Pending& pending, const std::vector<int>& registers) {
        return std::ranges::any_of(pending, [&](const auto& one) {
            return std::ranges::any_of(registers,
                                       [&](int reg) { return one.second.contains(reg); });
        });
    };
    for (size_t at = 0; at < lines.size(); ++at) {
        const Line& line = lines[at];
        for (int barrier = 0; barrier < 6; ++barrier) {
            if (line.waits >> barrier & 1) results[barrier] = sources[barrier] = {};
        }
        const bool is_busy =
            !line.reads.empty() && line.read_barrier < 6 && !sources[line.read_barrier].empty();
        if (holds(results, line.reads) || holds(results, line.writes) ||
            holds(sources, line.writes) || is_busy)
            return at + 1;
        auto issue = [&](Pending& pending, int barrier, const std::vector<int>& registers) {
            if (barrier < 6 || (barrier == none && line.is_variable))
                pending[barrier].insert(registers.begin(), registers.end());
        };
        issue(results, line.write_barrier, line.writes);
        issue(sources, line.read_barrier, line.reads);
    }
    return 0;
}

size_t first_stall_hazard(const std::vector<Line>& lines) {
    std::map<int, int>
        issued;  // when each register, predicate or barrier was last set with a fixed latency
    int now = 0;
    for (size_t at = 0; at < lines.size(); ++at) {
        const Line& line = lines[at];
        auto is_late = [&](int key, int latency) {
            return issued.contains(key) && now < issued[key] + latency;
        };
        bool late = std::max(line.stall, 1) < line.minimum ||
                    is_late(first_predicate + line.guard, 13) ||
                    is_late(first_predicate + line.predicate, 4);
        for (const int reg : line.reads) late |= is_late(reg, line.needs);
        for (const int reg : line.writes) late |= is_late(reg, line.needs);
        for (int barrier = 0; barrier < 6; ++barrier)
            late |= (line.waits >> barrier & 1) && is_late(first_barrier + barrier, 2);
        if (late) return at + 1;

        issued[first_barrier + line.read_barrier] = issued[first_barrier + line.write_barrier] =
            now;
        if (line.predicate >= 0) issued[first_predicate + line.predicate] = now;
        for (const int reg : line.writes) {
            if (!line.is_variable) issued[reg] = now;
        }
        now += std::max(line.stall, 1);
    }
    return 0;
}

TEST(Strict, AgreesWithAModelOfTheRules) {
    std::mt19937 random(11);
    const int rounds = effort(4000);
    int clean = 0, by_barriers = 0, by_stalls = 0;
    for (int round = 0; round < rounds; ++round) {
        std::vector<Line> lines(16);
        std::string text;
        for (Line& line : lines) text += text_of(line = random_line(random));
        const size_t barriers = first_barrier_hazard(lines), stalls = first_stall_hazard(lines);
        const size_t expected =
            barriers == 0 || (stalls != 0 && stalls < barriers) ? stalls : barriers;
        ASSERT_EQ(check_text(text, {.strict = true}).kernels.at(0).first_hazard(), expected)
            << text;
        ++(expected == 0 ? clean : expected == barriers ? by_barriers : by_stalls);
    }
    EXPECT_GT(std::min({clean, by_barriers, by_stalls}), rounds / 10);
}

}  // namespace
}  // namespace lanefold::sass
