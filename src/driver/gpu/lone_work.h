// Notices much work on one thread of a GPU, which is far slower there than on a CPU.
#pragma once

#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "ir/kernel.h"

namespace lanefold::driver {

class LoneWork {
public:
    explicit LoneWork(const ir::Kernel& finished);  // which must outlive it

    void start_call() { iterations_.clear(); }
    void note_launch(const ir::Statement& launch, int64_t groups,
                     std::span<const uint64_t> arguments);
    // Of the calls since it was last asked. No line is named twice. Safe on any thread.
    std::vector<ir::Remark> take_warnings();

    // Corrects the remarks for a call with these arguments. It follows the host's part as far as
    // that needs nothing from the device, and elsewhere takes the usual way.
    void foresee(std::span<const uint64_t> arguments, std::vector<ir::Remark>& remarks) const;

private:
    class Walk;

    std::string reason_for(const ir::Statement& loop) const;

    const ir::Kernel& kernel_;
    // For the launches in which threads do not cooperate, and their outermost loops.
    std::unordered_set<const ir::Statement*> launches_;
    std::unordered_map<const ir::Statement*, ir::Value> work_;

    std::unordered_map<const ir::Statement*, double> iterations_;  // in this call, by loop
    std::vector<ir::Position> named_;
    std::mutex mutex_;
    std::vector<ir::Remark> warnings_;
};

}  // namespace lanefold::driver
