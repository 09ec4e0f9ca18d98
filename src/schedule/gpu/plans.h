// The ways to run a nest on a grid of threads. Each appends launches, and the host statements that
// they need, to a builder. The bounds of the nest's loops depend on no value that is on the device.
#pragma once

#include "schedule/gpu/band.h"
#include "schedule/model.h"

namespace lanefold::schedule::gpu {

struct Site {
    ir::Builder& build;
    const target::Settings& settings;
    std::vector<ir::Remark>& remarks;
    std::function<bool(ir::Value)> is_on_host;  // for a value from outside the nest

    const target::Gpu& gpu() const { return settings.machine.gpu; }
    Model model() const { return Model(settings); }
    ir::Value thread_bits() const;
    void remark(const ir::Statement& about, std::string text) const {
        remarks.push_back({about.position, std::move(text)});
    }
};

// A way that suits some sizes only. Of those that suit, the last listed is taken.
struct Version {
    ir::Value suits;  // for the host to test
    std::function<void()> build;
};

// Picks among the versions below for a band with no results.
void build_map(const Site& site, const Band& band);

// Each thread of a bounded grid folds a share of the band, a tree merges each group's threads, and
// a second launch merges the groups. Returns the cells of the results.
ir::Value build_reduction(const Site& site, const Band& band);

// One thread for each iteration. The launch is the builder's last statement.
void build_threads(const Site& site, const Band& band);

// A few iterations in each thread, for a band that only moves memory.
std::vector<Version> plan_streams(const Site& site, const Band& band);

// Atomic sums into several copies of a small array.
std::vector<Version> plan_spread_sums(const Site& site, const Band& band);

// A team of threads for each iteration of the band, which share out the loops inside it.
std::vector<Version> plan_teams(const Site& site, const Band& band);

// A team that keeps a row in its registers, from one of the loops over it to the next.
std::vector<Version> plan_rows(const Site& site, const Band& band);

// Each thread runs several iterations side by side, so that they share loads, and the loads that
// threads share go through shared memory.
std::vector<Version> plan_tiles(const Site& site, const Band& band);

// Tiles for tensor cores, where an inner loop sums products of 8- or 16-bit numbers.
std::vector<Version> plan_tensor_tiles(const Site& site, const Band& band);

// One group runs a sequential loop, and shares out the loops inside it, with barriers in place of
// launches. Returns the cells of the results.
bool suits_one_group(const ir::Statement& loop, const target::Settings& settings);
ir::Value build_in_one_group(const Site& site, const ir::Statement& loop);

}  // namespace lanefold::schedule::gpu
