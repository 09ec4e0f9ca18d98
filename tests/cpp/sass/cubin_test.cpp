// Real code: the PTX in kernels/, assembled by ptxas for each architecture, then damaged.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cstring>
#include <set>

#include "sass/mutations.h"
#include "sass/read/cubin.h"
#include "sass/repair/repair.h"
#include "sass/report/describe.h"
#include "sass/tools.h"
#include "support/files.h"

namespace lanefold::sass {
namespace {

namespace fs = std::filesystem;

class Assembled : public testing::TestWithParam<const char*> {
protected:
    // nvdisasm takes a while to start, so the sources become one cubin.
    void SetUp() override {
        std::string ptx = support::read_file("kernels/loops.ptx");
        for (const char* name : {"kernels/tiles.ptx", "kernels/assorted.ptx"}) {
            const std::string more = support::read_file(name);
            ptx += more.substr(more.find(".visible"));
        }
        support::write_file(path("all.ptx"), ptx);
        run_tool("ptxas", {"-arch", GetParam(), path("all.ptx"), "-o", path("all.cubin")});
        bytes_ = support::read_file(path("all.cubin"));
        cubin_ = read_cubin(bytes_, "all.cubin");
    }

    fs::path path(const char* name) const { return folder_.path() / name; }

    template <class Change>
    std::string with_controls(std::string bytes, Change change) const {
        for (const CodeSection& section : cubin_.sections) {
            for (uint64_t at = section.offset + 8; at < section.offset + section.size;
                 at += instruction_bytes) {
                uint64_t high = 0;
                std::memcpy(&high, &bytes[at], sizeof high);
                high = with_control(high, change(decode_control(high)));
                std::memcpy(&bytes[at], &high, sizeof high);
            }
        }
        return bytes;
    }

    support::TemporaryFolder folder_;
    std::string bytes_;
    Cubin cubin_;
};

TEST_P(Assembled, IsCleanUntilItIsDamaged) {
    struct Score {
        double caught = 0;
        double tried = 0;
    } first_readers, waits, stalls;
    int kernels = 0;
    disassemble(path("all.cubin"), cubin_, "all.cubin", [&](Kernel& kernel) {
        ++kernels;
        ASSERT_EQ(kernel.not_checked, "");
        const Graph graph = build_graph(kernel);
        ASSERT_THAT(find_hazards(kernel, graph).findings, testing::IsEmpty()) << kernel.name;
        auto run = [&](Score& score, const std::vector<mutations::Mutation>& sites) {
            score.tried += sites.size();
            for (const mutations::Mutation& site : sites) {
                score.caught += mutations::is_caught(kernel, graph, site);
            }
        };
        run(first_readers, mutations::dropped_waits_at_first_readers(kernel));
        run(waits, mutations::dropped_waits(kernel));
        run(stalls, mutations::shortened_stalls(kernel));
    });
    EXPECT_EQ(kernels, 8);
    EXPECT_GT(first_readers.tried, 50);
    EXPECT_EQ(first_readers.caught, first_readers.tried);
    EXPECT_GE(waits.caught / waits.tried, 0.8);
    // Stalls at matrix products also pace the pipe, and these kernels are mostly made of them.
    EXPECT_GE(stalls.caught / stalls.tried, 0.85);
}

TEST_P(Assembled, IsRepairedInItsControlBitsAlone) {
    for (const bool keep_barriers : {true, false}) {
        const std::string damaged = with_controls(
            bytes_, [&](Control control) { return mutations::stripped(control, keep_barriers); });
        support::write_file(path("damaged.cubin"), damaged);
        const Options options{.strict = !keep_barriers};
        EXPECT_GT(fix(path("damaged.cubin"), path("fixed.cubin"), options), 300);
        EXPECT_EQ(support::read_file(path("damaged.cubin")), damaged);

        const Report report = check(path("fixed.cubin"), options);
        EXPECT_TRUE(report.clean()) << report.text();
        auto blank = [](Control) { return Control{}; };
        EXPECT_EQ(with_controls(support::read_file(path("fixed.cubin")), blank),
                  with_controls(bytes_, blank));
    }
}

INSTANTIATE_TEST_SUITE_P(Architectures, Assembled,
                         testing::Values("sm_80", "sm_86", "sm_89", "sm_90"),
                         [](const auto& test) { return std::string(test.param); });

struct Sample {
    const char* architecture;
    const char* source;
    std::vector<std::string> producers;  // whose results are waited for
};

class Newer : public testing::TestWithParam<Sample> {};

TEST_P(Newer, IsCleanUntilAWaitIsDroppedAndIsRepaired) {
    const auto& [architecture, source, producers] = GetParam();
    const support::TemporaryFolder folder;
    const fs::path file = folder.path() / "sample.cubin";
    run_tool("ptxas",
             {"-arch", architecture, fmt::format("kernels/newer/{}.ptx", source), "-o", file});
    std::set<std::string> caught;
    disassemble(file, read_cubin(support::read_file(file), file), file, [&](Kernel& kernel) {
        const KernelReport report = examine(kernel, false);
        ASSERT_TRUE(report.clean()) << Report{.kernels = {report}}.text();
        const Graph graph = build_graph(kernel);
        for (const mutations::Mutation& site : mutations::dropped_waits_at_first_readers(kernel)) {
            EXPECT_TRUE(mutations::is_caught(kernel, graph, site)) << site.producer;
            caught.insert(site.producer);
        }
        for (const int wait : mutations::group_waits(kernel)) {
            if (!mutations::loosened(kernel, graph, wait).findings.empty())
                caught.insert("a group");
        }
        for (Instruction& instruction : kernel.code)
            instruction.control = mutations::stripped(instruction.control, false);
        EXPECT_EQ(repair(kernel, false), "");
        EXPECT_TRUE(examine(kernel, false).clean());
    });
    EXPECT_THAT(caught, testing::IsSupersetOf(producers));
}

INSTANTIATE_TEST_SUITE_P(
    Architectures, Newer,
    testing::Values(Sample{"sm_75", "turing", {"TXD", "BMMA", "IMMA", "DFMA"}},
                    Sample{"sm_90a", "hopper", {"SYNCS", "a group"}},
                    Sample{"sm_100a", "blackwell", {"SYNCS", "LDTM", "LDCU", "UTCATOMSWS"}},
                    Sample{"sm_120a", "geforce", {"LDG", "LDCU", "DFMA"}}),
    [](const auto& test) { return std::string(test.param.architecture); });

}  // namespace
}  // namespace lanefold::sass
