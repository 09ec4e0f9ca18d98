// The `schedule` pass for GPUs. The host keeps the control flow around parallel loops, allocation,
// and scalar work. Each band becomes launches, and each run of other statements that touch memory
// one launch of one thread.
//
// What a launch computes stays in a cell on the device, where later launches read it. The host
// waits for a cell only if its own control flow, or a result, depends on it.
#include <algorithm>
#include <utility>

#include "schedule/gpu/cells.h"
#include "schedule/gpu/chains.h"
#include "schedule/gpu/grid.h"
#include "schedule/gpu/independence.h"
#include "schedule/gpu/panels.h"
#include "schedule/gpu/passes.h"
#include "schedule/gpu/plans.h"
#include "schedule/gpu/residence.h"
#include "schedule/gpu/scans.h"
#include "schedule/gpu/scatters.h"
#include "schedule/gpu/strips.h"
#include "schedule/summary/work.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

// Inner iterations in one step of a sequential loop, up to which a launch for it would not pay.
constexpr int64_t most_work_for_one_thread = 32;
constexpr int64_t most_work_for_one_emulated_thread = 2048;
constexpr int64_t most_work_for_one_group = 8192;
constexpr int64_t least_work_for_a_launch = 1 << 18;
constexpr double fewest_iterations_for_a_grid = 16;

bool holds(const Statement& statement, const std::function<bool(const Statement&)>& test) {
    bool found = false;
    for (const Block& block : statement.blocks)
        walk(block, [&](const Statement& inner) { found |= test(inner); });
    return found;
}

void clear_marks(Block& block) {
    walk(block, [](Statement& statement) {
        if (statement.is_loop()) statement.marks = {};
    });
}

struct Scheduling {
    Kernel& kernel;
    const target::Settings& settings;
    Independence independence;
    simplify::Origins origins;
};

// Builds the host's version of one block.
class Placer {
public:
    // A way of placing a statement, which may leave it gutted.
    using Way = void (Placer::*)(Statement&);

    Placer(Scheduling& shared, Block& into, const Residence* outer)
        : shared_(shared),
          context_(*shared.kernel.context),
          settings_(shared.settings),
          build_(context_, into),
          site_{build_, settings_, shared.kernel.remarks,
                [this](Value value) { return residence_.is_hosts_own(value); }},
          residence_(build_, outer) {}

    // `first` places the first statement. `as_cells` tells which yields stay on the device.
    void place_all(Block& source, const std::vector<bool>& as_cells, Way first = &Placer::place) {
        as_cells_ = as_cells;
        if (first == &Placer::place) join_chains(site_, source, shared_.origins, most_products_);
        residence_.foresee(source);
        for (Statement& statement : source.statements) {
            context_.position = statement.position;
            (this->*std::exchange(first, &Placer::place))(statement);
            residence_.advance();
        }
        build_.block().yields = residence_.deliver(source.yields, as_cells);
    }

private:
    void place(Statement& statement) {
        if (statement.shared)
            return statement.is_loop() ? in_panels(statement) : on_host(statement);
        if (statement.is_loop() && !scratch_fits_ && contains(statement.body(), Kind::Allocate)) {
            residence_.fetch_sizes(statement);
            const Scratch scratch = scratch_of(context_, statement);
            if (!scratch.bytes) {
                if (is_independent(statement))
                    site_.remark(statement,
                                 "runs on the host, since the arrays that it allocates differ in "
                                 "size or outlive an iteration");
                return on_host(statement);
            }
            return either(~scratch.fits, &Placer::on_host, &Placer::with_scratch, statement);
        }
        if (statement.is_loop()) return place_loop(statement);

        const bool is_known = residence_.is_known(statement.operands);
        const bool leads_launches = holds(statement, [&](const Statement& inner) {
            return inner.is(Kind::Allocate) || is_independent(inner) ||
                   (inner.is_loop() && (is_known || budget() > 0));
        });
        if (statement.is(Kind::Allocate) || statement.is(Kind::Exit) ||
            (leads_launches && (needs_device(statement) || holds(statement, is_independent))))
            return on_host(statement);
        in_sequence(statement);
    }

    // The loops inside need no test of their own, which would double the code at each level.
    void with_scratch(Statement& loop) {
        scratch_fits_ = true;
        place_loop(loop);
        scratch_fits_ = false;
    }

    void place_loop(Statement& loop) {
        if (!band_at(loop, settings_).empty()) return place_band(loop);
        if (scan_at(loop, settings_)) return place_scan(loop);
        if (scatter_at(loop, settings_)) return place_scatter(loop);
        std::string obstacle = shared_.independence.obstacle(loop);
        if (obstacle.empty()) obstacle = obstacle_in_accumulators(loop, settings_);
        if (!holds_parallel_work(loop)) {
            if (!loop.plain)
                site_.remark(loop, std::string("warning: no parallelism, so ") +
                                       (needs_device(loop) ? "one thread" : "the host") +
                                       " runs it: " + obstacle);
            // The driver reads the size, to warn of much work.
            if (!loop.plain && needs_device(loop)) residence_.fetch_sizes(loop);
            return in_sequence(loop);
        }
        site_.remark(loop, "runs in order, as a batch of launches: " + obstacle);
        place_steps(loop);
    }

    void place_steps(Statement& loop) {
        residence_.fetch_sizes(loop);
        const Value step = Work(context_, loop).iterations(loop.body());
        const int64_t little =
            site_.model().size(settings_.machine.gpu.is_emulated ? most_work_for_one_emulated_thread
                                                                 : most_work_for_one_thread);
        either(step <= little, &Placer::in_sequence, &Placer::step_by_step, loop);
    }

    // A few iterations cannot fill a device, but the loops inside each may.
    void place_band(Statement& loop) {
        residence_.fetch_sizes(loop);
        const Band band = band_at(loop, settings_);
        const Block& body = band.back()->body();
        if (plan_row_scans(site_, band) || !holds_parallel_work(*band.back()))
            return in_parallel(loop);
        Work work(context_, loop);
        const Value iterations = iterations_of(band, work);
        const int64_t much = site_.model().size(least_work_for_a_launch);
        either((iterations < fewest_iterations_for_a_grid) & (much <= work.iterations(body)),
               &Placer::on_host, &Placer::in_parallel, loop);
    }

    bool holds_parallel_work(const Statement& loop) const {
        return holds_a_band(loop.body(), settings_) || holds(loop, [&](const Statement& inner) {
                   return scan_at(inner, settings_) || scatter_at(inner, settings_);
               });
    }

    void in_order(Statement& loop) {
        holds_a_band(loop.body(), settings_) ? place_steps(loop) : in_sequence(loop);
    }

    void place_scan(Statement& loop) {
        residence_.fetch_sizes(loop);
        either(~suits_a_grid(site_, *scan_at(loop, settings_)), &Placer::in_order,
               &Placer::in_tiles, loop);
    }

    void place_scatter(Statement& loop) {
        residence_.fetch_sizes(loop);
        either(~scatter_at(loop, settings_)->suits, &Placer::in_order, &Placer::through_words,
               loop);
    }

    void through_words(Statement& loop) {
        Scatter scatter = scatter_at(loop, settings_).value();
        const auto place_quietly = [&](Block& block) {
            const size_t said = site_.remarks.size();
            for (Statement& statement : block.statements) place(statement);
            site_.remarks.resize(said);
        };
        place_quietly(scatter.before);
        site_.remarks.insert(site_.remarks.end(), scatter.remarks.begin(), scatter.remarks.end());
        place_band(scatter.loop);
        place_quietly(scatter.after);
    }

    void in_tiles(Statement& loop) {
        residence_.launch(loop.results,
                          [&] { return build_scan(site_, *scan_at(loop, settings_)); });
    }

    void step_by_step(Statement& loop) {
        if (!suits_one_group(loop, settings_)) return on_host(loop);
        site_.remark(loop,
                     "when each step is small, one group runs them all, with barriers between");
        Work work(context_, loop);
        Value is_small =
            work.iterations(loop.body()) <= site_.model().size(most_work_for_one_group);
        if (budget() > 0)
            is_small = is_small & context_.boolean(loop.is(Kind::For)) &
                       (work.iterations(loop) <= budget() / 4);
        either(is_small, &Placer::in_one_group, &Placer::on_host, loop);
    }

    bool needs_device(const Statement& statement) const {
        const auto uses_memory = [](const Statement& it) {
            return it.is_access() || it.is(Kind::Allocate);
        };
        return uses_memory(statement) || holds(statement, uses_memory) ||
               !residence_.is_known(statement);
    }

    int budget() const { return settings_.machine.gpu.loop_budget; }

    void in_parallel(Statement& loop) {
        const Band band = band_at(loop, settings_);
        residence_.launch(loop.results, [&] {
            if (!loop.results.empty()) return build_reduction(site_, band);
            const auto as_a_map = [&] { build_map(site_, band); };
            const std::optional<Version> scans = plan_row_scans(site_, band);
            scans ? build_if(build_, scans->suits, scans->build, as_a_map) : as_a_map();
            return Value();
        });
    }

    void in_panels(Statement& loop) {
        residence_.fetch_sizes(loop);
        residence_.launch({}, [&] {
            build_panels(site_, band_at(loop, settings_));
            return Value();
        });
    }

    void in_one_group(Statement& loop) {
        residence_.launch(loop.results, [&] { return build_in_one_group(site_, loop); });
    }

    void in_sequence(Statement& statement) {
        statement.marks = {};
        for (Block& block : statement.blocks) clear_marks(block);
        if (!needs_device(statement)) {
            residence_.settle();
            build_.append(std::move(statement));
        } else if (statement.is_loop() && budget() > 0) {
            residence_.fetch_sizes(statement);
            either(strip_length(context_, statement, budget()) < 1, &Placer::on_host,
                   &Placer::strip_by_strip, statement);
        } else {
            on_one_thread(statement);
        }
    }

    void on_one_thread(Statement& statement) { residence_.defer(std::move(statement)); }

    void strip_by_strip(Statement& loop) {
        const Value length = maximum(strip_length(context_, loop, budget()), 1);
        Statement strips = in_strips(context_, loop, length);
        on_host(strips, {&Placer::on_one_thread});
    }

    // The first way is the unusual one, of which `explain` says nothing.
    void either(Value condition, Way unusual, Way usual, Statement& statement) {
        if (condition.is(Op::Literal))
            return (this->*(condition.is_true() ? unusual : usual))(statement);
        Statement choice{Kind::If,           {condition},        statement.results,
                         {Block{}, Block{}}, statement.position, /*rare=*/true};
        for (Block& block : choice.blocks) {
            Substitution copy;
            block.yields = block.statements.emplace_back(clone(statement, copy)).results;
        }
        on_host(choice, {unusual, usual});
    }

    void on_host(Statement& statement) { on_host(statement, {}); }

    void on_host(Statement& statement, const std::vector<Way>& ways) {
        const bool is_of_a_chain = std::exchange(statement.shared, false);
        const int most_products =
            is_of_a_chain ? std::exchange(statement.number, 0) : most_products_;
        const std::vector<bool> as_cells = statement.is(Kind::Exit) ? as_cells_
                                           : is_of_a_chain
                                               ? std::vector<bool>(statement.results.size(), false)
                                               : residence_.results_on_device(statement);
        const size_t carried =
            statement.is_loop() || statement.is(Kind::Exit) ? as_cells.size() : 0;
        std::vector<bool> operands_as_cells(statement.operands.size() - carried, false);
        operands_as_cells.insert(operands_as_cells.end(), as_cells.begin(),
                                 as_cells.begin() + static_cast<ptrdiff_t>(carried));
        statement.operands = residence_.deliver(statement.operands, operands_as_cells);

        for (size_t k = 0; k < statement.blocks.size(); ++k) {
            Block source = std::exchange(statement.blocks[k], {});
            Placer inner(shared_, statement.blocks[k], &residence_);
            inner.scratch_fits_ = scratch_fits_;
            inner.most_products_ = most_products;
            Values& arguments = statement.blocks[k].arguments = source.arguments;
            inner.residence_.receive(std::span(arguments).last(carried), as_cells);
            const size_t said = shared_.kernel.remarks.size();
            inner.place_all(source, as_cells, k < ways.size() ? ways[k] : &Placer::place);
            if (statement.rare && k == 0) shared_.kernel.remarks.resize(said);
        }
        residence_.receive(statement.results, as_cells);
        build_.append(std::move(statement));
    }

    Scheduling& shared_;
    Context& context_;
    const target::Settings& settings_;
    Builder build_;
    Site site_;
    Residence residence_;
    std::vector<bool> as_cells_;
    bool scratch_fits_ = false;
    int most_products_ = most_products_in_a_chain;
};

}  // namespace

void schedule(Kernel& kernel, const target::Settings& settings) {
    Scheduling scheduling{kernel, settings, Independence(kernel, settings),
                          simplify::Origins(kernel)};
    Block source = std::exchange(kernel.body, {});
    kernel.body.arguments = source.arguments;
    const std::vector<bool> none(source.yields.size(), false);
    Placer(scheduling, kernel.body, nullptr).place_all(source, none);
    clear_marks(kernel.body);

    const target::Gpu& gpu = settings.machine.gpu;
    if (!gpu.keeps_subnormals)
        kernel.remarks.push_back({{}, "this device flushes subnormal floats to zero"});
    if (gpu.loop_budget > 0) {
        kernel.remarks.push_back({{},
                                  "this driver stops a thread after " +
                                      std::to_string(gpu.loop_budget) +
                                      " loop iterations; one that needs more raises RuntimeError"});
    }
}

}  // namespace lanefold::schedule::gpu
