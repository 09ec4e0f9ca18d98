#include "schedule/cpu/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/reduction.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

const char* describe(Tail tail) {
    switch (tail) {
    case Tail::Masked: return "a masked tail";
    case Tail::Folded: return "the tail folded in";
    case Tail::Overlapping: return "an overlapping tail";
    default: return "a narrowing tail";
    }
}

std::string reductions_in(const Statement& loop) {
    const analysis::Reductions reductions = analysis::find_reductions(loop);
    std::string text;
    const auto add = [&](size_t accumulator, std::string_view kind) {
        const std::string& name = loop.accumulators()[accumulator].name();
        text += fmt::format("{}{} ({})", text.empty() ? "; reduces " : ", ",
                            name.empty() ? "an element" : name, kind);
    };
    for (const analysis::Fold& fold : reductions.folds) {
        add(fold.accumulator, fold.op == Op::Add   ? "sum"
                              : fold.op == Op::Mul ? "product"
                                                   : name_of(fold.op));
    }
    for (const analysis::Choice& choice : reductions.choices) {
        const std::string extreme = choice.seeks_largest ? "max" : "min";
        add(choice.members[0], !choice.comparison          ? "last value"
                               : choice.members.size() > 1 ? "arg" + extreme
                                                           : extreme);
    }
    return text;
}

class Reporter {
public:
    Reporter(const Nest& nest, const Binding& binding, const Model& model,
             std::vector<Remark>& remarks)
        : nest_(nest),
          binding_(binding),
          model_(model),
          machine_(model.machine()),
          remarks_(remarks) {}

    void report(int number) {
        const Loop& loop = nest_[number];
        const Tile tile = binding_.tile_around(nest_, number);
        if ((binding_.threaded & only(number)) != 0)
            say(number, "threaded, when there is enough work");
        if ((binding_.cut_too & only(number)) != 0)
            say(number, "threaded too, when the loops around it are short");
        if (number == tile.jam_loop)
            say(number, fmt::format("{} iterations at a time, which share loads and hide latency",
                                    tile.rows));
        if (number == tile.vector_loop) report_vector_loop(tile);
        if (nest_.encloses(tile.vector_loop, number)) {
            if (number != tile.vector_loop) {
                const bool diverges = (loop.diverges_in & only(tile.vector_loop)) != 0;
                say(number, fmt::format("runs in the lanes of line {}{}", line_of(tile.vector_loop),
                                        diverges ? ", until the last lane is done" : ""));
            }
        } else if (loop.children.empty()) {
            if (has_said(number, "runs in the lanes")) return;
            say(number, "not vectorized: " + (loop.freedom.against_lanes.empty()
                                                  ? "scalar code is estimated to be faster"
                                                  : loop.freedom.against_lanes));
        } else if (!has_said(number, "")) {
            const std::string& obstacle =
                machine_.has_threads ? loop.freedom.against_threads : loop.freedom.against_copies;
            say(number, "in order: " + (obstacle.empty() ? "other loops serve better" : obstacle));
        }
    }

private:
    uint32_t line_of(int loop) const { return nest_[loop].statement->position.line; }
    // The steps of a plan have their say first.
    bool has_said(int loop, std::string_view start) const {
        return std::ranges::any_of(remarks_, [&](const Remark& remark) {
            return remark.position == nest_[loop].statement->position &&
                   remark.text.starts_with(start);
        });
    }
    void say(int loop, std::string text) {
        remarks_.push_back({nest_[loop].statement->position, std::move(text)});
    }

    void report_vector_loop(const Tile& tile) {
        const Statement& loop = *nest_[tile.vector_loop].statement;
        const int root = root_of(nest_, tile);
        const Estimate chosen = estimate(nest_, root, tile, model_);
        say(tile.vector_loop,
            fmt::format("vectorized: {} x {} lanes with {}{}", tile.copies, tile.lanes,
                        describe(loop.marks.tail), reductions_in(loop)));
        say(tile.vector_loop,
            fmt::format("estimated at {:.1f} times scalar code, limited by {}",
                        estimate(nest_, root, {}, model_).cycles / chosen.cycles, chosen.bound));
        std::set<std::string> packed;
        for (const Statement* load : packed_loads(nest_, tile))
            packed.insert(name_of_array(load->array()));
        for (const std::string& name : packed)
            say(tile.vector_loop, fmt::format("cut into cache blocks, with {} packed along the "
                                              "lanes when it is reused enough",
                                              name));
    }

    const Nest& nest_;
    const Binding& binding_;
    const Model& model_;
    const target::Machine& machine_;
    std::vector<Remark>& remarks_;
};

}  // namespace

void report(const Nest& nest, const Binding& binding, const Model& model,
            std::vector<Remark>& remarks) {
    Reporter reporter(nest, binding, model, remarks);
    for (int loop = 0; loop < nest.size(); ++loop) {
        if (!nest[loop].statement->derived) reporter.report(loop);
    }
}

}  // namespace lanefold::schedule
