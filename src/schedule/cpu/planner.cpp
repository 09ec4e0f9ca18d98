#include "schedule/cpu/planner.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "schedule/cpu/narrow_forms.h"
#include "schedule/cpu/triangle.h"
#include "schedule/threads.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int copy_counts[] = {1, 2, 3, 4, 6, 8};
constexpr int row_counts[] = {2, 3, 4, 6, 8, 16};

template <class Visit>
void for_each_packable(const Nest& nest, const Tile& tile, Visit visit) {
    if (!tile.packs) return;
    for (int owner : nest.within(tile.vector_loop)) {
        for (const Access& access : nest[owner].accesses) {
            if (wants_panel(nest, access, owner, tile.vector_loop)) visit(access, owner);
        }
    }
}

class Planner {
public:
    Planner(const Nest& nest, const target::Settings& settings, Allowance allowance,
            const Binding* wanted = nullptr)
        : nest_(nest),
          settings_(settings),
          model_(settings),
          allowance_(allowance),
          wanted_(wanted),
          random_(nest[0].statement->index().id()) {}

    Binding run() {
        Binding binding{best_for(0).tiles};
        if (allowance_.threads) choose_threads(0, binding);
        return binding;
    }

private:
    struct Option {
        double cycles;
        std::vector<Tile> tiles;
    };

    // Small code has one scalar copy of each.
    bool calls_a_function(int loop) const {
        return std::ranges::any_of(nest_.within(loop), [&](int inner) {
            return std::ranges::any_of(nest_[inner].operations, [](const Operation& operation) {
                return operation.value.is(Op::Call) &&
                       operation.value.payload() != uint64_t(Function::PowInt);
            });
        });
    }

    // A register's worth of each width of element that varies in the loop.
    std::set<int> lane_counts(int loop) const {
        std::set<int> counts;
        if (settings_.machine.has_packed_words) {
            if (const int lanes = packed_lanes(nest_, loop); lanes > 0) counts.insert(lanes);
            return counts;
        }
        if (settings_.small_code && calls_a_function(loop)) return counts;
        const auto note = [&](Type type, LoopSet varies_in) {
            if ((varies_in & only(loop)) != 0 && !type.is_bool() &&
                type.bytes() <= settings_.machine.widest_lane_bytes)
                counts.insert(settings_.machine.vector_bytes / type.bytes());
        };
        for (int inner : nest_.within(loop)) {
            for (const Operation& operation : nest_[inner].operations)
                note(operation.value.type(), operation.varies_in);
            for (const Access& access : nest_[inner].accesses) {
                const Type type = access.statement->array().type();
                note(type.is_bool() ? Scalar::U8 : type, access.varies_in);
            }
        }
        return counts;
    }

    // Jamming merges the loops inside, so they must run alike for all rows.
    bool may_jam(int loop, int vector_loop) const {
        const Loop& jammed = nest_[loop];
        if (!jammed.freedom.against_copies.empty() || !jammed.accumulators.empty() ||
            jammed.children.empty())
            return false;
        const std::vector<int> inside = nest_.within(loop);
        return std::all_of(inside.begin() + 1, inside.end(), [&](int inner) {
            return (nest_[inner].diverges_in & only(loop)) == 0 ||
                   (nest_.encloses(vector_loop, inner) && is_triangle(nest_, loop, vector_loop));
        });
    }

    // Such a loop keeps its predication only with one vector in a step.
    bool has_one_mask(int loop) const {
        const target::Predication predication = settings_.machine.predication;
        return predication == target::Predication::VectorLength ||
               (predication == target::Predication::ElementCount && nest_[loop].children.empty());
    }

    void consider(int root, const Tile& tile, Option& best) {
        double cycles =
            estimate(nest_, root, tile, model_).cycles *
            model_.noise(random_, (tile.packs ? 1.05 : 1) / (1 + 0.01 * tile.copies * tile.rows));
        // Each copy of a body must repay its bytes.
        if (settings_.small_code) cycles *= 1 + 0.15 * (tile.copies * tile.rows - 1);
        if (wanted_ != nullptr)
            cycles = std::ranges::count(wanted_->tiles, tile) > 0 ? -1e30 : INFINITY;
        if (cycles < best.cycles) best = {cycles, {tile}};
    }

    void consider_sizes(int root, int vector_loop, int jam_loop, Option& best) {
        if (!nest_[vector_loop].freedom.against_lanes.empty() ||
            (jam_loop >= 0 && !may_jam(jam_loop, vector_loop)))
            return;
        for (const bool packs : {false, true}) {
            Tile tile{vector_loop, 1, 1, jam_loop, 1, packs};
            if (root_of(nest_, tile) != root || (packs && !may_pack(root, tile))) continue;
            for (const int lanes : lane_counts(vector_loop)) {
                for (const int copies : copy_counts) {
                    if (nest_[vector_loop].has_constant_trips &&
                        lanes * (copies - 1) >= nest_[vector_loop].trips)
                        break;
                    if (copies > 1 && has_one_mask(vector_loop)) break;
                    tile.lanes = lanes;
                    tile.copies = copies;
                    consider_rows(root, tile, best);
                }
            }
        }
    }

    void consider_rows(int root, Tile tile, Option& best) {
        if (tile.jam_loop < 0) return consider(root, tile, best);
        for (const int rows : row_counts) {
            if (rows * tile.copies > settings_.machine.vector_registers) break;
            tile.rows = rows;
            consider(root, tile, best);
        }
    }

    // Panels are cut where the tile starts, and only a loop with no results is cut into blocks.
    bool may_pack(int root, const Tile& tile) const {
        const Loop& loop = nest_[tile.vector_loop];
        if (!allowance_.panels || !loop.accumulators.empty() ||
            !loop.freedom.against_copies.empty() || packed_loads(nest_, tile).empty())
            return false;
        if (root == tile.vector_loop) return true;
        // Every panel is filled outside the root, so none may differ between its iterations.
        bool is_shared = root == loop.parent && loop.may_block_outside;
        for_each_packable(nest_, tile, [&](const Access& access, int) {
            is_shared &= (access.varies_in & only(root)) == 0;
        });
        return is_shared;
    }

    Option best_for(int loop) {
        const Loop& own = nest_[loop];
        Option best{cycles_per_iteration(nest_, loop, {}, model_)};
        for (int child : own.children) {
            const Option inner = best_for(child);
            best.cycles += inner.cycles * nest_[child].share;
            best.tiles.insert(best.tiles.end(), inner.tiles.begin(), inner.tiles.end());
        }
        best.cycles =
            (best.cycles * own.trips + 2) * model_.noise(random_, best.tiles.empty() ? 0 : 2);

        consider_sizes(loop, loop, -1, best);
        for (int inner : nest_.within(loop)) {
            if (inner != loop) consider_sizes(loop, loop, inner, best);
        }
        if (own.children.size() == 1) consider_sizes(loop, own.children[0], -1, best);
        for (int inner = loop; nest_[inner].children.size() == 1;) {
            inner = nest_[inner].children[0];
            consider_sizes(loop, inner, loop, best);
        }
        // Scalar copies overlap only where no branch parts them.
        const std::vector<int> inside = nest_.within(loop);
        const bool is_straight = std::all_of(
            inside.begin(), inside.end(), [&](int inner) { return nest_[inner].branches.empty(); });
        if (is_straight && may_jam(loop, -1)) consider_rows(loop, {.jam_loop = loop}, best);
        return best;
    }

    bool is_always_small(int loop, const Binding& binding) const {
        const std::vector<int> inside = nest_.within(loop);
        return std::all_of(inside.begin(), inside.end(),
                           [&](int inner) { return nest_[inner].has_bounded_trips; }) &&
               estimate(nest_, loop, binding.tile_around(nest_, loop), model_).cycles <
                   2 * model_.cycles_per_chunk();
    }

    // A loop under a test of data may never run.
    bool holds_work_for_threads(int loop) const {
        return std::ranges::any_of(nest_[loop].children, [&](int inner) {
            return nest_[inner].share == 1 &&
                   (nest_[inner].freedom.against_threads.empty() || holds_work_for_threads(inner));
        });
    }

    // The outermost loop that allows it, since each dispatch has a price.
    void choose_threads(int loop, Binding& binding) const {
        const Loop& own = nest_[loop];
        if (wanted_ == nullptr && is_always_small(loop, binding)) return;
        const Tile tile = binding.tile_around(nest_, loop);
        const bool is_short =
            own.has_constant_trips && own.trips < 8 && holds_work_for_threads(loop);
        const bool is_in_tile = tile.vector_loop >= 0 || tile.jam_loop >= 0;
        const bool is_wanted =
            wanted_ != nullptr ? (wanted_->threaded & only(loop)) != 0 : !is_short || is_in_tile;
        if (own.freedom.against_threads.empty() && is_wanted) {
            binding.threaded |= only(loop);
            choose_inner_cuts(loop, binding);
        } else if (loop != tile.vector_loop && loop != tile.jam_loop && !tile.packs) {
            for (int child : own.children) choose_threads(child, binding);
        }
    }

    // The loops that threads may share too, each being all that the one before holds.
    void choose_inner_cuts(int threaded, Binding& binding) const {
        constexpr int most_cuts = 2;
        const Statement& root = *nest_[threaded].statement;
        DependsOn is_local(defined_within(root));
        for (int outer = threaded; outer < threaded + most_cuts && nest_[outer].may_run_in_parts;
             ++outer) {
            const Statement& around = *nest_[outer].statement;
            const Loop& inner = nest_[outer + 1];
            const Statement& loop = *inner.statement;
            const Tile tile = binding.tile_around(nest_, outer + 1);
            const bool hands_on =
                std::ranges::equal(loop.initial(), around.accumulators(), std::equal_to<Value>()) &&
                std::ranges::equal(loop.results, around.body().yields, std::equal_to<Value>());
            const bool is_in_steps = outer == tile.vector_loop || outer == tile.jam_loop;
            if (!inner.freedom.against_threads.empty() || inner.has_constant_trips || !hands_on ||
                tile.packs || is_local(loop.begin()) || is_local(loop.end()) ||
                has_ordered_effects(root) || (is_in_steps && !loop.results.empty()))
                return;
            binding.cut_too |= only(outer + 1);
        }
    }

    const Nest& nest_;
    const target::Settings& settings_;
    Model model_;
    Allowance allowance_;
    const Binding* wanted_;  // it takes the place of the cost model
    std::minstd_rand random_;
};

}  // namespace

std::vector<const Statement*> packed_loads(const Nest& nest, const Tile& tile) {
    std::vector<const Statement*> loads;
    for_each_packable(nest, tile,
                      [&](const Access& access, int) { loads.push_back(access.statement); });
    return loads;
}

int root_of(const Nest& nest, const Tile& tile) {
    int root = tile.vector_loop < 0 || tile.jam_loop < 0
                   ? std::max(tile.vector_loop, tile.jam_loop)
                   : std::min(tile.vector_loop, tile.jam_loop);
    for_each_packable(nest, tile, [&](const Access& access, int owner) {
        root = std::min(root, reuse_loop(nest, access, owner, tile.vector_loop));
    });
    return root;
}

Tile Binding::tile_around(const Nest& nest, int loop) const {
    for (const Tile& tile : tiles) {
        if (nest.encloses(root_of(nest, tile), loop)) return tile;
    }
    return {};
}

Binding choose_binding(const Nest& nest, const target::Settings& settings, Allowance allowance) {
    return Planner(nest, settings, allowance).run();
}

std::optional<Binding> confirm_binding(const Nest& nest, const target::Settings& settings,
                                       Allowance allowance, const Binding& wanted) {
    Binding found = Planner(nest, settings, allowance, &wanted).run();
    if (found.threaded != wanted.threaded ||
        !std::ranges::is_permutation(found.tiles, wanted.tiles))
        return std::nullopt;
    return found;
}

}  // namespace lanefold::schedule
