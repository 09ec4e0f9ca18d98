// Measures `lanefold sass` on the listings that corpus.py saves.
//
//   sass_sweep check LISTING...       false alarms, kernels not checked, and speed
//   sass_sweep mutate LISTING...      how many damaged control words are caught
//   sass_sweep fix LISTING...         strips the control words, and repairs them
//   sass_sweep latencies LISTING...   where the closest pairs differ from the tables
#include <fmt/core.h>

#include <ctime>
#include <map>
#include <random>

#include "lanefold/sass.h"
#include "sass/check/stalls.h"
#include "sass/files.h"
#include "sass/model/latency.h"
#include "sass/mutations.h"
#include "sass/read/listing.h"
#include "sass/repair/repair.h"
#include "sass/report/describe.h"

namespace lanefold::sass {
namespace {

using Files = std::span<char*>;

// Counts, as "part of whole" under a heading.
class Tally {
public:
    void add(const std::string& heading, int64_t part, int64_t whole = 1) {
        rows_[heading].first += part;
        rows_[heading].second += whole;
    }
    void print() const {
        for (const auto& [heading, row] : rows_) {
            fmt::print("{:<56} {:>9} of {:>9}  {:6.2f}%\n", heading, row.first, row.second,
                       100.0 * row.first / row.second);
        }
    }

private:
    std::map<std::string, std::pair<int64_t, int64_t>> rows_;
};

// Kernels with these names have forms that ptxas does not emit, such as LEPC before CALL.REL.
bool is_hand_scheduled(const Kernel& kernel) {
    return kernel.name.starts_with("ampere_") || kernel.name.starts_with("_5x_cudnn_ampere_");
}

std::string group_of(const Kernel& kernel) {
    return is_hand_scheduled(kernel) ? "hand-scheduled" : kernel.architecture;
}

void for_each_kernel(Files files, const KernelSink& sink) {
    for (const char* file : files) {
        ListingReader reader({.origin = file}, sink);
        read_pieces(file, [&](std::string_view piece) {
            reader.feed(piece);
            return true;
        });
        reader.finish();
    }
}

void for_each_clean_kernel(Files files, const KernelSink& sink) {
    for_each_kernel(files, [&](Kernel& kernel) {
        if (!is_hand_scheduled(kernel) && examine(kernel, false).clean()) sink(kernel);
    });
}

void sweep_check(Files files) {
    Tally tally;
    double instructions = 0;
    std::clock_t checking = 0, strict = 0;
    const std::clock_t start = std::clock();
    for_each_kernel(files, [&](Kernel& kernel) {
        const std::clock_t before = std::clock();
        const KernelReport report = examine(kernel, false);
        const std::clock_t after = std::clock();
        tally.add(group_of(kernel) + ": rejected by --strict",
                  !examine(kernel, true).hazards.empty());
        checking += after - before;
        strict += std::clock() - after;
        instructions += kernel.size();
        tally.add(group_of(kernel) + ": flagged", !report.hazards.empty());
        tally.add(group_of(kernel) + ": not checked", !report.not_checked.empty());
        if (!report.clean()) {
            fmt::print("{} {:.80}: {}\n", kernel.architecture, kernel.name,
                       report.hazards.empty() ? report.not_checked : report.hazards[0].problem);
        }
    });
    auto rate = [&](std::clock_t ticks) { return instructions / 1e6 * CLOCKS_PER_SEC / ticks; };
    tally.print();
    fmt::print(
        "{} instructions; millions a CPU second: {:.1f} checked, {:.1f} parsed and checked\n",
        instructions, rate(checking), rate(std::clock() - start - strict));
}

void sweep_mutate(Files files) {
    Tally tally;
    std::mt19937 random(1);
    for_each_clean_kernel(files, [&](Kernel& kernel) {
        const Graph graph = build_graph(kernel);
        // Every site has the same chance, whatever the size of its kernel.
        auto run = [&](const char* name, const std::vector<mutations::Mutation>& sites) {
            for (const mutations::Mutation& site : sites) {
                if (random() % 32 != 0) continue;
                tally.add(fmt::format("{}: {}", name, kernel.architecture),
                          mutations::is_caught(kernel, graph, site));
            }
        };
        run("wait dropped at a first reader", mutations::dropped_waits_at_first_readers(kernel));
        run("any wait dropped", mutations::dropped_waits(kernel));
        run("stall before a dependent shortened by 1", mutations::shortened_stalls(kernel));
    });
    tally.print();
}

void sweep_fix(Files files) {
    Tally tally;
    for_each_clean_kernel(files, [&](const Kernel& original) {
        for (const bool keep_barriers : {true, false}) {
            const std::string damage =
                keep_barriers ? "no waits, stalls of 1" : "no barriers either";
            Kernel kernel = original;
            for (Instruction& instruction : kernel.code) {
                instruction.control = mutations::stripped(instruction.control, keep_barriers);
            }
            try {
                repair(kernel, false);
            } catch (const CannotFix& error) {
                fmt::print("{}\n", error.what());
            }
            tally.add(damage + ": repaired", examine(kernel, false).clean());
            for (int index = 0; index < kernel.size(); ++index) {
                const Control ours = kernel.code[index].control;
                const Control theirs = original.code[index].control;
                tally.add(damage + ": stall cycles against ptxas's", ours.stall,
                          std::max<int>(theirs.stall, 1));
                tally.add(damage + ": waits against ptxas's", std::popcount(ours.waits),
                          std::popcount(theirs.waits));
            }
        }
    });
    tally.print();
}

void sweep_latencies(Files files) {
    struct Closest {
        int distance = max_latency;
        int table = 0;
        int64_t pairs = 0;
        std::string example;
    };
    std::map<std::tuple<bool, File, Role, Unit, Unit>, Closest> classes;
    for_each_kernel(files, [&](const Kernel& kernel) {
        if (is_hand_scheduled(kernel) || !kernel.not_checked.empty()) return;
        for_each_dependence(kernel, build_graph(kernel), max_latency, [&](const Dependence& use) {
            if (use.role == Role::Result || use.role == Role::Clobber) return;
            const Instruction& consumer = kernel.code[use.consumer];
            Closest& closest =
                classes[{kernel.sm == 90, file_of(use.reg), use.role, use.writer, consumer.unit}];
            ++closest.pairs;
            if (use.distance >= closest.distance) return;
            closest.distance = use.distance;
            closest.table =
                latency(kernel.sm, file_of(use.reg), use.writer, consumer.unit, use.role);
            closest.example =
                fmt::format("{} {}: {} -> {}", kernel.architecture, register_name(use.reg),
                            kernel.text_of(kernel.code[use.producer]), kernel.text_of(consumer));
        });
    });
    Tally tally;
    for (const auto& [key, closest] : classes) {
        const bool agrees = closest.distance == closest.table;
        tally.add("classes whose closest pair equals the table", agrees);
        tally.add("dependences in those classes", agrees ? closest.pairs : 0, closest.pairs);
        if (!agrees) {
            fmt::print("table {}, closest {} of {}: {}\n", closest.table, closest.distance,
                       closest.pairs, closest.example);
        }
    }
    tally.print();
}

}  // namespace
}  // namespace lanefold::sass

int main(int argc, char** argv) {
    using namespace lanefold::sass;
    const std::map<std::string_view, void (*)(Files)> sweeps = {{"check", sweep_check},
                                                                {"mutate", sweep_mutate},
                                                                {"fix", sweep_fix},
                                                                {"latencies", sweep_latencies}};
    if (argc < 3 || !sweeps.contains(argv[1])) {
        fmt::print(stderr, "usage: sass_sweep check|mutate|fix|latencies LISTING...\n");
        return 2;
    }
    try {
        sweeps.at(argv[1])({argv + 2, argv + argc});
    } catch (const Error& error) {
        fmt::print(stderr, "{}\n", error.what());
        return 2;
    }
}
