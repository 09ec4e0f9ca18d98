// The register tiles and threads that the cost model finds cheapest for each nest.
#include <set>

#include "schedule/cpu/binding.h"
#include "schedule/generators/generators.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

std::string step_for(const Binding& binding, const Statement& root, const Planning& planning) {
    const std::vector<const Statement*> loops = numbered_loops(root);
    const auto label = [&](int loop) { return planning.label(*loops[loop]); };
    std::string step = "bind " + label(0);
    for (const Tile& tile : binding.tiles) {
        step += " tile";
        if (tile.vector_loop >= 0)
            step += fmt::format(" lanes {} {}", label(tile.vector_loop), tile.lanes);
        if (tile.copies > 1) step += fmt::format(" copies {}", tile.copies);
        if (tile.jam_loop >= 0) step += fmt::format(" rows {} {}", label(tile.jam_loop), tile.rows);
        if (tile.packs) step += " packed";
    }
    for (int loop = 0; loop < std::ssize(loops); ++loop) {
        if ((binding.threaded & only(loop)) != 0) step += " threads " + label(loop);
    }
    return step;
}

// The loops that no plan has looked at.
void explain_the_rest(const Block& block, std::set<std::pair<uint32_t, uint32_t>>& explained,
                      std::vector<Remark>& remarks) {
    for (const Statement& it : block.statements) {
        if (it.is_loop() && !it.derived &&
            explained.emplace(it.position.file, it.position.line).second)
            remarks.push_back(
                {it.position,
                 it.plain    ? "runs as written, with all its checks"
                 : it.serial ? "in order: it calls, links objects, or may fail as it changes them"
                 : !is_counted(it) ? "in order: its number of iterations is not known ahead"
                                   : "in order: the loops inside it are planned one by one"});
        const size_t hot = it.is(Kind::Try) ? 1 : it.blocks.size();
        for (size_t k = it.rare ? 1 : 0; k < hot; ++k)
            explain_the_rest(it.blocks[k], explained, remarks);
    }
}

}  // namespace

// It binds each nest itself, since the primitive would survey the nest a second time.
void bind_nests(Planning& planning) {
    const target::Settings& settings = planning.settings;
    ValueSet under_threads;
    ValueSet repeated;
    walk(planning.kernel.body, [&](const Statement& loop) {
        if (loop.marks.threaded) under_threads.merge(defined_within(loop));
        if (!loop.is_loop()) return;
        walk(loop.body(), [&](const Statement& inner) {
            if (inner.is(Kind::For)) repeated.insert(inner.index());
        });
    });
    rewrite_loops(
        planning.kernel, Order::OuterFirst,
        [&](Statement& root, analysis::Facts& facts, Builder& build) -> std::optional<Values> {
            // Whoever marked a loop has chosen its plan.
            if (root.marks.lanes > 1 || root.marks.copies > 1) return build.append(root).results;
            if (!may_be_bound(root)) return std::nullopt;
            return bind_nest(
                root, facts, build, settings,
                [&](const Nest& nest) {
                    Binding binding = choose_binding(
                        nest, settings,
                        allowance_on(settings.machine, under_threads.contains(root.index())));
                    binding.is_repeated = repeated.contains(root.index());
                    if (!binding.tiles.empty() || binding.threaded != 0)
                        planning.plan.push_back({step_for(binding, root, planning)});
                    return binding;
                },
                &planning.kernel.remarks);
        });
    std::set<std::pair<uint32_t, uint32_t>> explained;
    for (const Remark& remark : planning.kernel.remarks)
        explained.emplace(remark.position.file, remark.position.line);
    explain_the_rest(planning.kernel.body, explained, planning.kernel.remarks);
}

}  // namespace lanefold::schedule
