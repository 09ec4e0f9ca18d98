// Keeps track, while the host's version of a block is built, of which variables are on the device.
#pragma once

#include <functional>

#include "ir/builder.h"
#include "ir/walk.h"

namespace lanefold::schedule::gpu {

class Residence {
public:
    Residence(ir::Builder& host, const Residence* outer) : host_(host), outer_(outer) {}

    // Learns the block, so that only results with later uses get cells. `advance` follows each of
    // its statements.
    void foresee(const ir::Block& source);
    void advance() { ++now_; }

    // Whether the host has all that these use.
    bool is_known(std::span<const ir::Value> values) const;
    bool is_known(const ir::Statement& statement) const;
    // Whether it has them under their own names, and not as copies.
    bool is_hosts_own(ir::Value value) const { return variables_on_device({&value, 1}).empty(); }

    // Adds a statement to those that one thread will run in one launch.
    void defer(ir::Statement statement);
    // Launches what was deferred, unless it is only loads, which can wait for a host statement.
    void settle();

    // `build` appends launches, and returns the cells in which they leave `results`.
    void launch(const ir::Values& results, const std::function<ir::Value()>& build);

    // Launches what was deferred, and gives the host each value itself, or else the address of a
    // cell that holds it.
    ir::Values deliver(const ir::Values& values, const std::vector<bool>& as_cells);
    // The other end of that: replaces those of the variables that come as cells by addresses.
    void receive(std::span<ir::Value> variables, const std::vector<bool>& as_cells);
    // Which results of a host's loop or branch had better travel as cells.
    std::vector<bool> results_on_device(const ir::Statement& statement) const;

    // Makes the sizes that plans depend on use the host's copies of what is on the device: a nest's
    // bounds, its allocations, and the extents of the arrays that it updates atomically.
    void fetch_sizes(ir::Statement& nest);

private:
    struct Home {
        ir::Value cell;  // null until a deferred statement has been launched
        ir::Value copy;  // on the host, if it has been read
    };

    const Home* home_of(ir::Value variable) const;
    ir::Values variables_on_device(std::span<const ir::Value> values) const;
    ir::Substitution fetch(std::span<const ir::Value> values);
    // Returns the cells of `extra`, which the launch computes too.
    ir::Values flush(const ir::Values& extra = {});
    void read_cells(ir::Statement& launch) const;

    ir::Builder& host_;
    const Residence* outer_;
    ir::ValueMap<Home> homes_;
    ir::ValueMap<size_t> last_use_;
    size_t now_ = 0;
    std::vector<ir::Statement> deferred_;
};

}  // namespace lanefold::schedule::gpu
