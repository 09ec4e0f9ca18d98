// A Python function compiled for one set of argument types.
#pragma once

#include <algorithm>

#include "driver/jit/short_axes.h"
#include "driver/jit/short_calls.h"
#include "driver/program.h"
#include "front/lower.h"

namespace lanefold::driver {

// Tells the invocation what the settings mean for the front end. Throws front::CompileError.
front::Lowered lower_with(front::Invocation& invocation, const target::Settings& settings);

class Specialization {
public:
    // Throws front::CompileError.
    Specialization(front::Invocation invocation, Backend backend, const target::Settings& settings,
                   bool cached = false);
    Specialization(front::Invocation invocation, std::shared_ptr<const GpuEmitter> emitter,
                   const target::Settings& settings);

    // `lanes` holds every lane that the arguments and free names were given.
    ir::Outcome run(std::span<const uint64_t> lanes, int threads,
                    runtime::Host* host = nullptr) const {
        return program_.run(lanes.first(lane_count_), threads, host);
    }
    ir::Outcome run(runtime::DeviceHeap& heap, std::span<const uint64_t> lanes) const {
        return program_.run(heap, lanes.first(lane_count_));
    }

    // Whether a call broadcasts the axes that the code expects, and has them in the order that it
    // expects. To NumPy both are part of the layout.
    bool suits(std::span<const uint64_t> lanes) const {
        for (const front::Broadcast& broadcast : lowered_.broadcasts) {
            if (broadcast.is_stretched_in(lanes) != broadcast.stretched) return false;
        }
        const auto holds = [&](const auto& expected) { return expected.holds_in(lanes); };
        return std::ranges::all_of(lowered_.orders, holds) &&
               std::ranges::all_of(lowered_.ranges, holds) && short_axes_.suit(lanes);
    }

    bool is_short(std::span<const uint64_t> lanes) const { return short_calls_.include(lanes); }

    const Program& program() const { return program_; }
    const front::Lowered& lowered() const { return lowered_; }  // but for its kernel
    const front::Datum& result() const { return lowered_.result; }

    // "file.py, line 12"
    std::string place_of(const ir::Failure& failure) const;

    // The source of the kernel and its helpers, with what became of each loop beside its line.
    // A GPU's plans are those that a call with these lanes would take.
    std::string explain(std::span<const uint64_t> lanes = {}) const;

private:
    std::string signature_;
    front::Lowered lowered_;
    size_t lane_count_;
    ShortCalls short_calls_;
    ShortAxes short_axes_;
    Program program_;
};

// The case that holds of a result that is an Either.
const front::Datum& chosen_case(const front::Datum& result, std::span<const uint64_t> lanes);

}  // namespace lanefold::driver
