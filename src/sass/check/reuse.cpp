// The check of `.reuse` flags. A flag keeps a source's value in a cache of its operand slot, and
// the next instruction to read the same register there gets that value, even if the register has
// been written since.
#include "sass/check/passes.h"

namespace lanefold::sass {
namespace {

// To the next use of the slot, or the next branch, which empties the cache.
void follow(const Kernel& kernel, int keeper, const Operand& kept, const FindingSink& sink) {
    Register stale = no_register;
    for (int index = keeper; index + 1 < kernel.size() && !kernel.code[index].transfers();
         ++index) {
        for (const Operand& result : kernel.code[index].operands()) {
            if (result.is_result() && result.first < kept.end() && kept.first < result.end())
                stale = std::max(result.first, kept.first);
        }
        const Instruction& next = kernel.code[index + 1];
        for (const Operand& use : next.operands()) {
            if (use.is_result() || file_of(use.first) != File::R || use.slot != kept.slot) continue;
            if (use.contains(stale) && !kernel.code[keeper].guard.excludes(next.guard))
                sink({Kind::StaleReuse, keeper, index + 1, stale});
            return;
        }
    }
}

}  // namespace

void find_bad_reuse(const Kernel& kernel, const FindingSink& sink) {
    for (int index = 0; index < kernel.size(); ++index) {
        const Instruction& instruction = kernel.code[index];
        if (instruction.control.reuse == 0) continue;
        for (const Operand& operand : instruction.operands()) {
            if (!operand.reused) continue;
            if (instruction.control.yield) {
                sink({Kind::ReuseWithYield, index, index, operand.first});
            } else {
                follow(kernel, index, operand, sink);
            }
        }
    }
}

}  // namespace lanefold::sass
