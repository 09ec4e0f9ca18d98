// Asynchronous work that is waited for in groups: cp.async copies, and warpgroup products.
//
// LDGDEPBAR closes a group of copies and counts it on a barrier, and DEPBAR waits until few enough
// groups are left. A product marked gsb0 and WARPGROUP.DEPBAR do the same for products.
#pragma once

#include <algorithm>

#include "sass/model/code.h"

namespace lanefold::sass {

struct Flight {
    int work = 0;  // the owner's name for it
    bool is_product = false;
    uint8_t barrier = no_barrier;  // of its group, once committed; 0 for a product's
    uint8_t younger = 0;           // groups committed since

    bool operator==(const Flight&) const = default;

    // Copies that signal an mbarrier are waited for in ways that are not followed.
    bool is_ended_by(const Instruction& instruction, bool runs) const {
        if (is_product) {
            return runs && instruction.effect == Effect::WaitsForProducts &&
                   barrier != no_barrier && younger >= instruction.products_left;
        }
        if (instruction.control.waits & only(barrier)) return true;
        const CountedWait counted = instruction.counted;
        return runs && (instruction.effect == Effect::SignalsCopies ||
                        (counted.others & only(barrier)) != 0 ||
                        (only(counted.barrier) != 0 && barrier == counted.barrier &&
                         younger >= counted.limit));
    }

    // For an instruction that runs. No wait tells apart groups older than `oldest`.
    void pass(const Instruction& instruction, int oldest) {
        if (is_product ? !instruction.commits_products
                       : instruction.effect != Effect::CommitsCopies)
            return;
        const uint8_t counter = is_product ? 0 : instruction.control.write_barrier;
        if (only(counter) == 0) return;
        if (barrier == counter) younger = std::min(younger + 1, oldest);
        if (barrier == no_barrier) barrier = counter;
    }
};

// The most groups that any wait of the kernel leaves in flight.
inline int deepest_wait(const Kernel& kernel) {
    int deepest = 0;
    for (const Instruction& instruction : kernel.code) {
        deepest = std::max<int>({deepest, instruction.counted.limit, instruction.products_left});
    }
    return deepest;
}

}  // namespace lanefold::sass
