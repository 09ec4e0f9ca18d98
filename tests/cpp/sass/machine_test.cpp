// Runs random programs on a model of the hardware that finishes work as late as it may. Whatever
// `check` passes or `fix` writes must never touch a register too soon on it.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <regex>

#include "effort.h"
#include "lanefold/sass.h"
#include "sass/model/latency.h"
#include "sass/mutations.h"
#include "sass/read/listing.h"

namespace lanefold::sass {
namespace {

std::string random_program(std::mt19937& random) {
    constexpr int length = 24;
    auto reg = [&] { return 2 * (random() % 5); };
    std::string text;
    for (int index = 0; index < length; ++index) {
        const uint64_t a = reg(), b = reg(), c = reg();
        const std::string forms[] = {
            fmt::format("LDG.E.64 R{}, [R{}.64]", a, b),
            fmt::format("LDS R{}, [R{}]", a, b),
            fmt::format("LDS R{}, [RZ]", a),
            fmt::format("STS [R{}], R{}", a, b),
            fmt::format("MUFU.RCP R{}, R{}", a, b),
            fmt::format("FADD R{}, R{}, R{}", a, b, c),
            fmt::format("IMAD.WIDE R{}, R{}, 0x4, R{}", a, b, c),
            fmt::format("ISETP.LT.AND P{}, PT, R{}, RZ, PT", random() % 2, b),
            fmt::format("BRA at{}", random() % length),
        };
        const char* guards[] = {"", "", "", "@P0 ", "@!P0 ", "@P1 ", "@!P1 "};
        const char* guard = guards[random() % std::size(guards)];
        text += fmt::format("at{}: {}{} ;\n", index, guard, forms[random() % std::size(forms)]);
    }
    return text + "EXIT ;\n";
}

// One warp, on one random path.
class Machine {
public:
    Machine(const Kernel& kernel, std::mt19937& random) : kernel_(kernel), random_(random) {
        for (bool& predicate : predicates_) predicate = random() % 2 == 0;
    }

    bool touches_too_soon() {
        for (int index = 0; issued_.size() < 100 && index < kernel_.size();) {
            const Instruction& next = kernel_.code[index];
            const bool runs =
                !next.guard.exists() || predicates_[next.guard.predicate % 2] != next.guard.negated;
            wait(next.control.waits);
            if (runs && conflicts(next)) return true;
            issued_.push_back({&next, now_, runs});
            now_ += next.control.cycles();
            for (const int predicate : {0, 1}) {
                if (runs && next.writes(make_register(File::P, predicate))) {
                    predicates_[predicate] = random_() % 2 == 0;
                }
            }
            index = runs && !next.targets.empty() ? next.targets[0] : index + 1;
        }
        return false;
    }

private:
    struct Issued {
        const Instruction* instruction;
        int time;
        bool runs;
        bool has_read = false;
        bool has_landed = false;
    };

    // Youngest first, since finishing one member of a queue finishes those before it.
    void wait(BarrierSet waits) {
        std::vector<Queue> read, landed;
        auto has = [](const std::vector<Queue>& queues, Queue queue) {
            return queue != Queue::None && std::count(queues.begin(), queues.end(), queue) > 0;
        };
        for (auto work = issued_.rbegin(); work != issued_.rend(); ++work) {
            const Instruction& instruction = *work->instruction;
            work->has_landed |= (only(instruction.control.write_barrier) & waits) != 0 ||
                                has(landed, instruction.lands_in);
            work->has_read |= work->has_landed ||
                              (only(instruction.control.read_barrier) & waits) != 0 ||
                              has(read, instruction.reads_in);
            if (work->has_landed) landed.push_back(instruction.lands_in);
            if (work->has_read) read.push_back(instruction.reads_in);
        }
    }

    bool conflicts(const Instruction& next) const {
        for (const Operand& use : next.operands()) {
            for (Register reg = use.first; reg < use.end(); ++reg) {
                bool overwritten = false;
                for (auto work = issued_.rbegin(); work != issued_.rend(); ++work) {
                    if (!work->runs) continue;
                    if (conflicts(*work, overwritten, next, use, reg)) return true;
                    overwritten |= work->instruction->writes(reg);
                }
            }
        }
        return false;
    }

    bool conflicts(const Issued& work, bool overwritten, const Instruction& next,
                   const Operand& use, Register reg) const {
        const Instruction& earlier = *work.instruction;
        auto is_behind = [](Queue a, Queue b) { return a != Queue::None && a == b; };
        return std::any_of(
            earlier.operands().begin(), earlier.operands().end(), [&](const Operand& operand) {
                if (!operand.contains(reg)) return false;
                if (!earlier.variable_latency) {
                    return operand.is_result() && !overwritten &&
                           now_ - work.time < latency(86, file_of(reg),
                                                      writer_of(earlier, operand, reg), next.unit,
                                                      use.role);
                }
                if (operand.is_result()) {
                    return !work.has_landed &&
                           !(use.is_result() && is_behind(earlier.lands_in, next.lands_in));
                }
                return file_of(reg) == File::R && use.is_result() && !work.has_read &&
                       !is_behind(earlier.reads_in, next.reads_in);
            });
    }

    const Kernel& kernel_;
    std::mt19937& random_;
    std::vector<Issued> issued_;
    bool predicates_[2] = {};
    int now_ = 0;
};

bool fails_on_some_run(const Kernel& kernel, std::mt19937& random) {
    for (int run = 0; run < 6; ++run) {
        if (Machine(kernel, random).touches_too_soon()) return true;
    }
    return false;
}

TEST(Machine, RunsWhatFixWritesAndWhatCheckPasses) {
    std::mt19937 random(7);
    const std::regex control("B.{6}(:R.:W.:).:S..");
    int failures_seen = 0;
    int harmless_seen = 0;
    for (int round = 0; round < effort(300); ++round) {
        const Options options{.strict = round % 4 == 0};
        const std::string text = fix_text(random_program(random), options);
        ASSERT_TRUE(check_text(text).clean()) << text;
        ASSERT_TRUE(check_text(text, options).clean()) << text;
        ASSERT_EQ(fix_text(text, options), text);

        const std::string padded = std::regex_replace(text, control, "B012345$1Y:S15");
        const std::string tight = fix_text(padded, {.strict = options.strict, .tighten = true});
        ASSERT_NE(tight, padded);
        ASSERT_TRUE(check_text(tight, options).clean()) << tight;
        ASSERT_FALSE(fails_on_some_run(read_listing(tight).at(0), random)) << tight;

        Kernel kernel = read_listing(text).at(0);
        ASSERT_FALSE(fails_on_some_run(kernel, random)) << text;
        const Graph graph = build_graph(kernel);
        std::vector<mutations::Mutation> sites = mutations::dropped_waits(kernel);
        for (int index = 0; index < kernel.size(); ++index) {
            Control control = kernel.code[index].control;
            control.stall = 1 + control.stall / 2;
            sites.push_back({index, control});
        }
        std::shuffle(sites.begin(), sites.end(), random);
        for (auto [index, control, producer] : std::span(sites).first(6)) {
            const bool caught = mutations::is_caught(kernel, graph, {index, control});
            std::swap(kernel.code[index].control, control);
            const bool fails = fails_on_some_run(kernel, random);
            std::swap(kernel.code[index].control, control);
            ASSERT_TRUE(caught || !fails) << "at" << index << ": " << to_string(control) << " in\n"
                                          << text;
            failures_seen += int{fails};
            harmless_seen += int{!caught};
        }
    }
    // Neither side of the comparison is empty.
    EXPECT_GT(failures_seen, effort(100));
    EXPECT_GT(harmless_seen, effort(100));
}

}  // namespace
}  // namespace lanefold::sass
