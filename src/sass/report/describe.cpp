#include "sass/report/describe.h"

#include <fmt/core.h>

#include <algorithm>

#include "sass/check/passes.h"
#include "sass/check/stalls.h"

namespace lanefold::sass {
namespace {

constexpr const char* kind_names[] = {"read-after-write",
                                      "write-after-write",
                                      "write-after-read",
                                      "busy-read-barrier",
                                      "async-copy",
                                      "busy-stage",
                                      "busy-accumulator",
                                      "missing-fence",
                                      "async-copy",
                                      "tensor-memory",
                                      "tensor-memory",
                                      "reuse",
                                      "reuse",
                                      "short-stall",
                                      "early-wait",
                                      "minimum-stall"};
static_assert(std::size(kind_names) == int(Kind::MinimumStall) + 1);

std::string cycles(int count) { return count_of(count, "cycle"); }

class Describer {
public:
    Describer(const Kernel& kernel, const Finding& finding)
        : kernel_(kernel),
          finding_(finding),
          consumer_(kernel.code[finding.consumer]),
          barrier_(finding.barrier_to_wait_on(kernel)) {}

    Hazard run() const {
        return {kind_names[int(finding_.kind)], resource(), site(finding_.producer),
                site(finding_.consumer),        problem(),  fix()};
    }

private:
    std::string address(int index) const {
        return fmt::format("0x{:04x}", kernel_.code[index].address);
    }

    Site site(int index) const {
        const Instruction& instruction = kernel_.code[index];
        return {size_t(index) + 1,
                instruction.address,
                std::string(kernel_.text_of(instruction)),
                instruction.source_file < 0 ? "" : kernel_.source_files[instruction.source_file],
                instruction.source_line,
                instruction.listing_line};
    }

    std::string resource() const {
        if (finding_.reg != no_register) return register_name(finding_.reg);
        return barrier_ == no_barrier ? "" : fmt::format("SB{}", barrier_);
    }

    // What the consumer does with the register.
    const char* use() const {
        const auto operands = consumer_.named_operands();
        auto names = [&](bool as_result) {
            return std::any_of(operands.begin(), operands.end(), [&](const Operand& operand) {
                return operand.contains(finding_.reg) && operand.is_result() == as_result;
            });
        };
        const bool may_read =
            finding_.kind == Kind::ReadAfterWrite ||
            ((finding_.kind == Kind::ShortStall || finding_.kind == Kind::BusyAccumulator) &&
             kernel_.code[finding_.producer].writes(finding_.reg));
        if (may_read && names(false)) return "is read";
        return names(true)    ? "is overwritten"
               : names(false) ? "is read"
                              : "is left to code outside the kernel";
    }

    std::string problem() const {
        const std::string producer = address(finding_.producer);
        const std::string gap =
            fmt::format("{} after {}, and needs {}", cycles(finding_.distance(kernel_)), producer,
                        finding_.cycles);
        switch (finding_.kind) {
        case Kind::ReadAfterWrite:
        case Kind::WriteAfterWrite:
            return fmt::format("{} {} before {} has delivered it", resource(), use(), producer);
        case Kind::WriteAfterRead:
            return fmt::format("{} {} before {} has read it", resource(), use(), producer);
        case Kind::BusyReadBarrier:
            return fmt::format("read barrier {} is set again while {} holds it", resource(),
                               producer);
        case Kind::BusyStage:
            return fmt::format(
                "shared memory is {} before the product at {} has read it",
                consumer_.effect == Effect::ArrivesAtMbarrier ? "handed back" : "overwritten",
                producer);
        case Kind::BusyAccumulator:
            return fmt::format("{} {} while the product at {} is in flight", resource(), use(),
                               producer);
        case Kind::MissingFence:
            return fmt::format("{} goes from {} into a product with no fence between", resource(),
                               producer);
        case Kind::TensorProduct:
            return fmt::format("tensor memory is read before the product at {} has finished",
                               producer);
        case Kind::TensorStore:
            return fmt::format(
                "a product starts before the store to tensor memory at {} has finished", producer);
        case Kind::ReuseWithYield:
            return fmt::format(
                "{} is marked .reuse in an instruction that yields, which cannot be encoded",
                resource());
        case Kind::StaleReuse:
            return fmt::format(
                "{} comes from the reuse cache as {} kept it, and has been written since",
                resource(), producer);
        case Kind::AsyncCopy:
        case Kind::BulkCopy:
            return fmt::format("shared memory is read before the copy at {} has finished",
                               producer);
        case Kind::EarlyWait: return fmt::format("{} is waited on {}", resource(), gap);
        case Kind::ShortStall:
            if (finding_.reg == no_register) {
                return "the instruction follows a BAR: it issues " + gap;
            }
            return fmt::format("{} {} {}", resource(), use(), gap);
        case Kind::MinimumStall:
            if (consumer_.must_drain) return "the instruction must drain the pipeline";
            return fmt::format("the instruction stalls {}, and needs {}",
                               cycles(finding_.distance(kernel_)), finding_.cycles);
        }
        return {};
    }

    std::string fix() const {
        if (!finding_.path.empty()) return longer_stalls();
        const std::string consumer = address(finding_.consumer);
        switch (finding_.kind) {
        case Kind::AsyncCopy:
            return fmt::format(
                "{} for the copy's group (DEPBAR.LE, or cp.async.wait_group in PTX) before {}, and "
                "before any BAR that shares the data",
                barrier_ == no_barrier ? "commit (LDGDEPBAR) and wait" : "wait", consumer);
        case Kind::BusyStage:
        case Kind::BusyAccumulator:
            return "commit the product (gsb0) and wait for its group (WARPGROUP.DEPBAR.LE, or "
                   "wgmma.wait_group in PTX) before " +
                   consumer;
        case Kind::MissingFence:
            return "put WARPGROUP.ARRIVE (wgmma.fence in PTX) before " + consumer;
        case Kind::BulkCopy:
            return "wait on the copy's mbarrier (SYNCS.PHASECHK) before " + consumer;
        case Kind::TensorProduct:
            return "commit the product to an mbarrier (UTCBAR) and wait on that (SYNCS.PHASECHK) "
                   "before " +
                   consumer;
        case Kind::TensorStore:
            return "put FENCE.VIEW.ASYNC.T (tcgen05.wait::st in PTX) before " + consumer;
        case Kind::ReuseWithYield:
        case Kind::StaleReuse: return "remove .reuse at " + address(finding_.producer);
        default: break;
        }
        if (barrier_ == no_barrier) {
            return fmt::format("give {} a {} barrier, and wait on it at {}",
                               address(finding_.producer),
                               finding_.kind == Kind::WriteAfterRead ? "read" : "write", consumer);
        }
        return fmt::format("wait on SB{} at {}", barrier_, consumer);
    }

    std::string longer_stalls() const {
        const Lengthening change = lengthen(kernel_, finding_);
        if (change.missing > 0) {
            return fmt::format("insert a NOP before {}, since the longest stalls leave it {} short",
                               address(finding_.consumer), cycles(change.missing));
        }
        std::string text;
        for (const auto& [index, stall] : change.stalls) {
            text += fmt::format("{} the stall at {} to {}", text.empty() ? "set" : " and",
                                address(index), stall);
            if (stall == 0 || stall > 11) text += " (with yield)";
        }
        return text;
    }

    const Kernel& kernel_;
    const Finding& finding_;
    const Instruction& consumer_;
    int barrier_;
};

}  // namespace

std::string count_of(size_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

Hazard describe(const Kernel& kernel, const Finding& finding) {
    return Describer(kernel, finding).run();
}

KernelReport examine(const Kernel& kernel, bool strict) {
    KernelReport report{.name = kernel.name,
                        .architecture = kernel.architecture,
                        .instructions = kernel.code.size(),
                        .not_checked = kernel.not_checked};
    if (!kernel.not_checked.empty()) return report;
    Verdict verdict = strict ? Verdict{find_first_strict_hazard(kernel)}
                             : find_hazards(kernel, build_graph(kernel));
    for (const Finding& finding : verdict.findings)
        report.hazards.push_back(describe(kernel, finding));
    if (report.hazards.empty()) report.not_checked = std::move(verdict.undecided);
    return report;
}

}  // namespace lanefold::sass
