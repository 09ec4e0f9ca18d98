#include "schedule/cpu/binding.h"

#include <algorithm>

#include "schedule/cpu/narrow_forms.h"
#include "schedule/cpu/panels.h"
#include "schedule/cpu/report.h"
#include "schedule/cpu/triangle.h"
#include "schedule/replay.h"
#include "schedule/threads.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

Tail vector_tail(const Nest& nest, const Tile& tile, const target::Machine& machine) {
    if (exits_early(*nest[tile.vector_loop].statement)) return Tail::Narrowing;
    if (machine.is_scalable()) return Tail::Folded;
    // Only an innermost loop is predicated by the hardware; elsewhere each mask has a price.
    // Nor can a load or store of records be masked.
    const Loop& own = nest[tile.vector_loop];
    const bool has_records = std::ranges::any_of(
        own.accesses, [&](const Access& access) { return is_in_a_record(own, access, own); });
    if (machine.folds_tails())
        return own.children.empty() && !has_records && tile.copies == 1 ? Tail::Folded
                                                                        : Tail::Masked;
    // Without mask registers, one masked store costs more than a few short iterations.
    const bool is_short_store = own.children.empty() &&
                                contains(own.statement->body(), Kind::Store) &&
                                own.operations.size() <= 4;
    bool can_mask =
        machine.masked_access_bytes != 0 && (machine.has_mask_registers || !is_short_store);
    for (int loop : nest.within(tile.vector_loop)) {
        for (const Access& access : nest[loop].accesses) {
            if ((access.varies_in & only(tile.vector_loop)) != 0)
                can_mask &= access.statement->array().type().bytes() >= machine.masked_access_bytes;
        }
    }
    return can_mask ? Tail::Masked : Tail::Narrowing;
}

// What becomes of one loop, beyond its marks. It holds no pointers into the nest, which changes.
struct Decision {
    bool is_tile_root = false;
    bool is_triangle = false;
    std::optional<Panels> panels;
    std::optional<Threading> threading;
};

int64_t granule_of(int loop, const Tile& tile) {
    return loop == tile.vector_loop ? tile.lanes * tile.copies
           : loop == tile.jam_loop  ? tile.rows
                                    : 1;
}

std::vector<InnerCut> inner_cuts(const Nest& nest, const Binding& binding, int threaded) {
    std::vector<InnerCut> cuts;
    for (int number = threaded + 1; number < nest.size() && (binding.cut_too & only(number)) != 0;
         ++number) {
        const Statement& loop = *nest[number].statement;
        Context& context = loop.index().context();
        cuts.push_back({{Kind::For, {}, {}, {{{loop.index()}}}},
                        granule_of(number, binding.tile_around(nest, number)),
                        context.variable(Scalar::I64),
                        context.variable(Scalar::I64)});
    }
    return cuts;
}

// The bounds are read only now, since they may use results of loops that have been replaced.
void open_bounds(Statement& root, std::vector<InnerCut>& cuts) {
    Statement* loop = &root;
    for (InnerCut& cut : cuts) {
        loop = &loop->body().statements.back();
        cut.loop.operands = loop->operands;
        loop->set_begin(cut.begin);
        loop->set_end(cut.end);
    }
}

class Scheduler {
public:
    Scheduler(const Nest& nest, const Binding& binding, const target::Settings& settings)
        : settings_(settings), model_(settings) {
        for (int number = 0; number < nest.size(); ++number) {
            const Statement& loop = *nest[number].statement;
            if (loop.body().arguments.empty()) continue;
            const Tile tile = binding.tile_around(nest, number);
            own_cycles_[loop.body().arguments[0]] =
                cycles_per_iteration(nest, number, tile, model_);
            if ((binding.threaded & only(number)) == 0) continue;
            decisions_[loop.index()].threading =
                Threading{{},
                          granule_of(number, tile),
                          (number > 0 || binding.is_repeated) && nest[number].children.empty(),
                          {},
                          inner_cuts(nest, binding, number)};
        }
        for (const Tile& tile : binding.tiles) decide(nest, tile);
    }

    void carry_out(Context& context, Block& block, analysis::Facts& facts) {
        rewrite_loops(
            context, block, facts, Order::OuterFirst,
            [&](Statement& loop, analysis::Facts&, Builder& build) -> std::optional<Values> {
                const auto found = decisions_.find(loop.index());
                if (found == decisions_.end()) return std::nullopt;
                Decision& decision = found->second;
                if (decision.threading) {
                    decision.threading->cycles = cycles_by_sample(build, loop);
                    decision.threading->reductions = analysis::find_reductions(loop);
                    open_bounds(loop, decision.threading->inner);
                }
                if (decision.panels) return build_blocked(loop, decision, facts, build);
                {
                    const analysis::Facts::Scope scope(facts);
                    facts.enter(loop);
                    carry_out(context, loop.body(), facts);
                }
                const auto range = [&](Value begin, Value end, const Values& initial) {
                    return build_range(build, loop, decision, begin, end, initial);
                };
                if (decision.threading)
                    return build_threaded(build, loop, *decision.threading, model_, range);
                return range(loop.begin(), loop.end(),
                             Values(loop.initial().begin(), loop.initial().end()));
            });
    }

private:
    // Inner bounds that are read from data are taken from the middle iteration, if that is longer
    // than the guess.
    Value cycles_by_sample(Builder& build, const Statement& loop) const {
        const Value guess = cycles_of(loop, own_cycles_);
        ValueSet loaded;
        for (const Statement& load : leading_loads(loop)) loaded.insert(load.results[0]);
        DependsOn is_loaded(loaded);
        bool has_loaded_bounds = false;
        walk(loop.body(), [&](const Statement& inner) {
            has_loaded_bounds |= inner.is(Kind::For) && is_loaded(inner.end());
        });
        if (!has_loaded_bounds) return guess;
        const Value middle = loop.begin() + ((loop.end() - loop.begin()) >> 1);
        Substitution there = repeat_leading_loads(build, loop, middle,
                                                  (loop.begin() <= middle) & (middle < loop.end()));
        Statement sample = loop;
        there.apply(sample.body());
        return maximum(guess, cycles_of(sample, own_cycles_));
    }

    void decide(const Nest& nest, const Tile& tile) {
        const int root = root_of(nest, tile);
        Decision& decision = decisions_[nest[root].statement->index()];
        decision.is_tile_root = true;
        if (tile.vector_loop >= 0)
            nest[tile.vector_loop].statement->marks = {tile.lanes, tile.copies,
                                                       vector_tail(nest, tile, settings_.machine)};
        if (tile.jam_loop >= 0) {
            const Loop& jammed = nest[tile.jam_loop];
            const bool may_overlap = jammed.freedom.is_idempotent && !jammed.has_constant_trips &&
                                     settings_.machine.issue_width > 1;
            jammed.statement->marks = {1, tile.rows,
                                       may_overlap ? Tail::Overlapping : Tail::Narrowing};
            decision.is_triangle = tile.jam_loop == root && tile.vector_loop >= 0 &&
                                   (nest[tile.vector_loop].diverges_in & only(root)) != 0;
        }
        if (!tile.packs) return;
        decision.panels = Panels{{}, root != tile.vector_loop};
        for (const Statement* load : packed_loads(nest, tile))
            decision.panels->loads.insert(load->results[0]);
    }

    static Values build_range(Builder& build, const Statement& loop, const Decision& decision,
                              Value begin, Value end, const Values& initial) {
        Block body = build.nested({}, [&] { return copy_over(build, loop, begin, end, initial); });
        std::optional<Block> replay = decision.is_tile_root && has_ordered_effects(loop)
                                          ? replay_of(body.statements[0])
                                          : std::nullopt;
        if (replay) merge_checks(body);
        if (decision.is_triangle) {
            body = build.nested({}, [&] {
                build_jammed_triangle(build, body.statements[0]);
                return Values{};
            });
        }
        if (replay) return build.compound(Kind::Try, {}, {std::move(body), std::move(*replay)});
        build.append(std::move(body.statements[0]));
        return body.yields;
    }

    Values build_blocked(const Statement& root, Decision& decision, analysis::Facts& facts,
                         Builder& build) {
        if (decision.threading) decision.panels->cycles = decision.threading->cycles;
        const auto unpacked = [&] {
            Statement plain = root;
            plain.marks = {};
            walk(plain.body(), [](Statement& inner) { inner.marks = {}; });
            return bind_nest(plain, facts, build, settings_, [&](const Nest& nest) {
                return choose_binding(nest, settings_, {false, decision.threading.has_value()});
            });
        };
        build.branch(~is_worth_packing(root, *decision.panels, model_), unpacked, [&] {
            build_with_panels(build, root, *decision.panels, model_, [&](const Statement& block) {
                build_range(build, block, decision, block.begin(), block.end(), {});
            });
            return Values{};
        });
        build.last().rare = true;
        return {};
    }

    const target::Settings& settings_;
    Model model_;
    ValueMap<Decision> decisions_;  // by the loop's index
    ValueMap<double> own_cycles_;
};

// The planner does not look into a rare block, so it would leave such a nest without a plan.
bool holds_a_rare_nest(const Statement& statement) {
    return statement.rare && std::ranges::any_of(statement.blocks[0].statements, is_counted);
}

}  // namespace

bool may_be_bound(const Statement& root) {
    size_t loops = 1;
    bool is_planned_in_parts = root.marks != Marks{};
    walk(root.body(), [&](const Statement& inner) {
        loops += inner.is_loop() && !inner.plain;
        is_planned_in_parts |= inner.marks != Marks{} || holds_a_rare_nest(inner);
    });
    return !is_planned_in_parts && loops <= most_loops_in_a_nest;
}

Values bind_nest(const Statement& root, analysis::Facts& facts, Builder& build,
                 const target::Settings& settings,
                 const std::function<Binding(const Nest&)>& choose, std::vector<Remark>* remarks) {
    Substitution renaming;
    Block holder{{}, {clone(root, renaming)}, renaming(root.results)};
    const Nest nest(holder, facts, settings);
    const Binding binding = choose(nest);
    Scheduler scheduler(nest, binding, settings);
    if (remarks != nullptr) report(nest, binding, Model(settings), *remarks);
    scheduler.carry_out(build.context(), holder, facts);
    for (Statement& statement : holder.statements) build.append(std::move(statement));
    return holder.yields;
}

std::vector<const Statement*> numbered_loops(const Statement& root) {
    std::vector<const Statement*> loops;
    const auto add = [&](const auto& self, const Statement& statement) -> void {
        if (statement.plain) return;
        if (statement.is_loop()) loops.push_back(&statement);
        if (!statement.is_loop() && !statement.is(Kind::If)) return;
        for (const Block& block :
             std::span(statement.blocks).subspan(statement.first_hot_block())) {
            for (const Statement& inner : block.statements) self(self, inner);
        }
    };
    add(add, root);
    return loops;
}

}  // namespace lanefold::schedule
