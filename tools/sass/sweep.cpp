// Measures `lanefold sass` on the listings that corpus.py saves.
//
//   sass_sweep check LISTING...       false alarms, kernels not checked, and speed
//   sass_sweep mutate LISTING...      how many damaged control words are caught
//   sass_sweep loosen LISTING...      how many waits for one group too few are caught
//   sass_sweep tighten LISTING...     pads the control words, and tightens them again
//   sass_sweep fix LISTING...         strips the control words, and repairs them
//   sass_sweep latencies LISTING...   where the closest pairs differ from the tables
#include <fmt/core.h>

#include <ctime>
#include <map>
#include <random>

#include "lanefold/sass.h"
#include "sass/check/stalls.h"
#include "sass/model/latency.h"
#include "sass/mutations.h"
#include "sass/read/listing.h"
#include "sass/repair/repair.h"
#include "sass/report/describe.h"
#include "sass/scan.h"
#include "support/files.h"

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
    std::string_view name = kernel.name;
    consume(name, "_5x_cudnn_");
    return name.starts_with("ampere_") || name.starts_with("turing_") || name.starts_with("volta_");
}

std::string group_of(const Kernel& kernel) {
    return is_hand_scheduled(kernel) ? kernel.architecture + ", by hand" : kernel.architecture;
}

void for_each_kernel(Files files, const KernelSink& sink) {
    for (const char* file : files) {
        ListingReader reader({.origin = file}, sink);
        support::read_pieces(file, [&](std::string_view piece) {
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
    std::map<std::pair<int, std::string>, int> seen;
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
        for (const mutations::Mutation& site : mutations::dropped_waits_at_first_readers(kernel)) {
            // The rarer producers are all tried.
            if (++seen[{kernel.sm, site.producer}] > 200) continue;
            const bool caught = mutations::is_caught(kernel, graph, site);
            tally.add("first 200 of each opcode's first readers: " + kernel.architecture, caught);
            if (!caught)
                fmt::print("missed: {} {:.60} 0x{:04x}\n", site.producer, kernel.name,
                           kernel.code[site.index].address);
        }
        run("any wait dropped", mutations::dropped_waits(kernel));
        run("stall before a dependent shortened by 1", mutations::shortened_stalls(kernel));
    });
    tally.print();
}

void sweep_loosen(Files files) {
    Tally tally;
    for_each_kernel(files, [&](const Kernel& kernel) {
        const std::vector<int> sites = mutations::group_waits(kernel);
        if (sites.empty() || is_hand_scheduled(kernel)) return;
        const bool is_clean = examine(kernel, false).clean();
        tally.add("clean as it is", is_clean);
        if (!is_clean)
            return fmt::print("not clean: {} {:.80}\n", kernel.architecture, kernel.name);
        const Graph graph = build_graph(kernel);
        for (const int index : sites) {
            const Verdict verdict = mutations::loosened(kernel, graph, index);
            const std::string wait = kernel.code[index].effect == Effect::WaitsForProducts
                                         ? "warpgroup wait"
                                         : "cp.async wait";
            tally.add(wait + ": flagged", !verdict.findings.empty());
            tally.add(wait + ": not checked",
                      verdict.findings.empty() && !verdict.undecided.empty());
            if (verdict.findings.empty())
                fmt::print("missed: {} {:.80} 0x{:04x}\n", kernel.architecture, kernel.name,
                           kernel.code[index].address);
        }
    });
    tally.print();
}

void compare_controls(const std::string& heading, const Kernel& kernel, const Kernel& original,
                      Tally& tally) {
    for (int index = 0; index < kernel.size(); ++index) {
        const Control ours = kernel.code[index].control;
        const Control theirs = original.code[index].control;
        tally.add(heading + ": stall cycles against ptxas's", std::max<int>(ours.stall, 1),
                  std::max<int>(theirs.stall, 1));
        tally.add(heading + ": waits against ptxas's", std::popcount(ours.waits),
                  std::popcount(theirs.waits));
    }
}

bool is_repaired(Kernel& kernel, bool tighten) {
    try {
        return repair(kernel, false, tighten).empty() && examine(kernel, false).clean();
    } catch (const CannotFix& error) {
        fmt::print("{:.80}: {}\n", kernel.name, error.what());
        return false;
    }
}

void sweep_tighten(Files files) {
    Tally tally;
    for_each_clean_kernel(files, [&](const Kernel& original) {
        Kernel kernel = original;
        for (Instruction& instruction : kernel.code) {
            if (instruction.control.stall != 0) instruction.control.set_stall(max_stall);
            instruction.control.waits = all_barriers;
        }
        tally.add("clean once tightened", is_repaired(kernel, true));
        compare_controls("tightened", kernel, original, tally);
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
            tally.add(damage + ": repaired", is_repaired(kernel, false));
            compare_controls(damage, kernel, original, tally);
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
    std::map<std::tuple<int, File, Role, Unit, Unit>, Closest> classes;
    for_each_kernel(files, [&](const Kernel& kernel) {
        if (is_hand_scheduled(kernel) || !kernel.not_checked.empty()) return;
        for_each_dependence(kernel, build_graph(kernel), max_latency, [&](const Dependence& use) {
            if (use.role == Role::Result || use.role == Role::Clobber) return;
            const Instruction& consumer = kernel.code[use.consumer];
            Closest& closest = classes[{kernel.sm / 10 == 8 ? 80 : kernel.sm, file_of(use.reg),
                                        use.role, use.writer, consumer.unit}];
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
    const std::map<std::string_view, void (*)(Files)> sweeps = {
        {"check", sweep_check},     {"mutate", sweep_mutate}, {"loosen", sweep_loosen},
        {"tighten", sweep_tighten}, {"fix", sweep_fix},       {"latencies", sweep_latencies}};
    if (argc < 3 || !sweeps.contains(argv[1])) {
        fmt::print(stderr,
                   "usage: sass_sweep check|mutate|loosen|tighten|fix|latencies LISTING...\n");
        return 2;
    }
    try {
        sweeps.at(argv[1])({argv + 2, argv + argc});
    } catch (const Error& error) {
        fmt::print(stderr, "{}\n", error.what());
        return 2;
    }
}
