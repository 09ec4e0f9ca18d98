// Cuts the range of a loop in two or three. The pieces run in order, so a cut is always legal.
//
// `cut j from k` and `cut j until k` cut where all iterations of k agree. That piece keeps the
// label.
//
//     for k in range(a, b):                 for k in range(a, b):
//         for j in range(k + 1, n)    ->        for j.2 in range(k + 1, b)
//                                               for j in range(b, n)
//
// With `first`, a loop that only folds values runs that piece first, if it may change its order.
// `cut j at pivot` sets apart the one iteration that writes what all the others read.
#include <algorithm>

#include "analysis/reduction.h"
#include "ir/effects.h"
#include "schedule/pivot.h"
#include "schedule/plan/primitive.h"
#include "schedule/plan/region.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

Value earlier_of(Value a, Value b, analysis::Facts& facts) {
    return facts.proves(a <= b) ? a : facts.proves(b <= a) ? b : minimum(a, b);
}

Value later_of(Value a, Value b, analysis::Facts& facts) {
    return facts.proves(a <= b) ? b : facts.proves(b <= a) ? a : maximum(a, b);
}

struct Piece {
    Range range;
    bool keeps_label = false;
    bool is_plain = false;
};

void replace_by(Site& site, const std::vector<Piece>& pieces) {
    const Statement& loop = site.loop();
    site.replace([&](Builder& build) {
        Values so_far(loop.initial().begin(), loop.initial().end());
        for (const auto& [range, keeps_label, is_plain] : pieces) {
            Statement piece = loop;
            piece.operands = {range.begin, range.end, loop.step()};
            piece.operands.insert(piece.operands.end(), so_far.begin(), so_far.end());
            if (is_plain) leave_plain(piece);
            Substitution fresh;
            so_far = append_with_new_results(build, keeps_label ? piece : clone(piece, fresh));
        }
        return so_far;
    });
}

bool folds_in_any_order(const Statement& loop, const target::Settings& settings) {
    const std::vector<analysis::Fold> folds = analysis::find_reductions(loop).folds;
    return !effects(loop).are_observable() && folds.size() == loop.results.size() &&
           std::ranges::none_of(folds, [&](const analysis::Fold& fold) {
               return analysis::needs_order(fold, loop) ||
                      analysis::must_keep_order(fold, loop, settings.math);
           });
}

void cut_at_pivot(Site& site) {
    const Statement& loop = site.loop();
    const Value pivot = pivot_of(loop);
    require(bool(pivot), "no one iteration writes what all the others read");
    require(site.facts.is_exact(pivot + 1), "the pivot may be huge");
    const Value next = later_of(loop.begin(), pivot + 1, site.facts);
    replace_by(site, {{{loop.begin(), earlier_of(loop.end(), pivot, site.facts)}, true},
                      {{later_of(loop.begin(), pivot, site.facts),
                        earlier_of(loop.end(), pivot + 1, site.facts)},
                       false,
                       true},
                      {{next, loop.end()}}});
}

void cut(Draft& draft, Words& words) {
    const Label label = words.loop();
    const bool is_at_pivot = words.takes("at");
    const bool keeps_tail = !is_at_pivot && words.takes("from");
    if (!keeps_tail) words.expect(is_at_pivot ? "pivot" : "until");
    const Label outer = is_at_pivot ? label : words.loop();
    const bool is_turned = keeps_tail && words.takes("first");
    words.end();
    Chain around = Site(draft, outer).chain_to(label);
    around.pop_back();

    Site site(draft, label);
    const Statement& loop = site.loop();
    require(!exits_early(loop), "it may stop early");
    if (is_at_pivot) return cut_at_pivot(site);
    require(!is_turned || folds_in_any_order(loop, site.settings), "its order matters");
    const Value border = analysis::Polynomial::of(
                             extreme_of(keeps_tail ? loop.begin() : loop.end(), around, keeps_tail))
                             .to_value(site.context);
    std::vector<Piece> pieces{
        {{loop.begin(), earlier_of(border, loop.end(), site.facts)}, !keeps_tail},
        {{later_of(loop.begin(), border, site.facts), loop.end()}, keeps_tail}};
    if (is_turned) std::swap(pieces[0], pieces[1]);
    replace_by(site, pieces);
}

const Primitive cut_primitive("cut LOOP (from OUTER [first] | until OUTER | at pivot)", cut);

}  // namespace

}  // namespace lanefold::schedule
