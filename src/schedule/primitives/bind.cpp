// bind i tile lanes j 8 copies 2 rows i 6 packed threads i
//
//     for i:                    for i, on threads, 6 at a time:
//         for j: BODY    ->         for j, in 2 vectors of 8: BODY, which reads packed panels
//
// It is the last step for a nest. The nest may have a tile in each of its branches.
#include <algorithm>

#include "schedule/cpu/binding.h"
#include "schedule/plan/primitive.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

Binding read_binding(Draft& draft, const Label& root, Words& words) {
    const std::vector<const Statement*> loops = numbered_loops(draft[root]);
    const auto number = [&] {
        const Label label = words.loop();
        const auto found = std::ranges::find(loops, &draft[label]);
        require(found != loops.end(), label + " is not in the nest");
        return static_cast<int>(found - loops.begin());
    };
    Binding binding;
    while (words.takes("tile")) {
        Tile& tile = binding.tiles.emplace_back();
        if (words.takes("lanes")) {
            tile.vector_loop = number();
            tile.lanes = words.number(max_lanes);
            tile.copies = words.takes("copies") ? words.number(8) : 1;
        }
        if (words.takes("rows")) {
            tile.jam_loop = number();
            tile.rows = words.number(16);
        }
        tile.packs = words.takes("packed");
    }
    while (words.takes("threads")) binding.threaded |= only(number());
    words.end();
    return binding;
}

void require_freedom(const Nest& nest, const Binding& binding) {
    const auto require_none = [](const std::string& obstacle) {
        require(obstacle.empty(), obstacle);
    };
    for (const Tile& tile : binding.tiles) {
        if (tile.vector_loop >= 0) require_none(nest[tile.vector_loop].freedom.against_lanes);
        if (tile.jam_loop >= 0) require_none(nest[tile.jam_loop].freedom.against_copies);
    }
    for (int loop = 0; loop < nest.size(); ++loop) {
        if ((binding.threaded & only(loop)) != 0) require_none(nest[loop].freedom.against_threads);
    }
}

void bind(Draft& draft, Words& words) {
    const Label root = words.loop();
    require(may_be_bound(draft[root]), "a part of it is already bound, or has versions of its own");
    const Binding wanted = read_binding(draft, root, words);
    require_scalar_surroundings(draft, root);
    const bool is_under_threads = std::ranges::any_of(
        path_to(draft, root), [](const Statement* around) { return around->marks.threaded; });
    Site site(draft, root);
    site.replace([&](Builder& build) {
        return bind_nest(site.loop(), site.facts, build, site.settings, [&](const Nest& nest) {
            require_freedom(nest, wanted);
            const auto binding = confirm_binding(
                nest, site.settings, allowance_on(site.settings.machine, is_under_threads), wanted);
            require(binding.has_value(), "the nest has no such tiles or threads on this machine");
            return *binding;
        });
    });
}

const Primitive bind_primitive(
    "bind LOOP [tile [lanes LOOP NUMBER [copies NUMBER]] [rows LOOP NUMBER] [packed]]... [threads "
    "LOOP]...",
    bind);

}  // namespace

}  // namespace lanefold::schedule
