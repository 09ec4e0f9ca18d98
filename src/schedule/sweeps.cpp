#include "schedule/sweeps.h"

#include <algorithm>

#include "analysis/reuse.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int64_t band_count = 16;

class Sweeps {
public:
    Sweeps(Builder& build, const std::vector<Extent>& extents, const Statement& terms,
           int64_t bands)
        : build_(build), extents_(extents), terms_(terms) {
        Values shape{build.context().i64(bands)};
        Value count = shape[0];
        for (const Extent& extent : extents) count = count * shape.emplace_back(extent.room);
        for (Value result : terms.results) {
            const Value memory = build.allocate(count * result.type().bytes());
            buffers_.push_back(row_major_array(result.type().scalar, memory, shape));
        }
    }

    using Step = std::function<Values(Substitution&, const Values& waiting)>;

    // A nest that repeats the leading loads, and stores what `step` makes of the accumulators.
    void sweep(Value band, const Step& step, size_t depth = 0, Substitution renaming = {}) {
        if (depth == extents_.size()) {
            const Values next = step(renaming, waiting(band, renaming));
            for (size_t k = 0; k < next.size(); ++k)
                build_.store(buffers_[k], place(band, renaming), next[k]);
            return;
        }
        const Extent& extent = extents_[depth];
        loop_like(build_, *extent.loop, extent.first, extent.end, {},
                  [&](Value index, const Values&) {
                      renaming.set(extent.loop->index(), index);
                      for (const Statement& load : extent.loop->body().statements) {
                          if (!load.is(Kind::Load)) break;
                          build_.append(clone(load, renaming));
                      }
                      sweep(band, step, depth + 1, std::move(renaming));
                      return Values{};
                  });
    }

    Values waiting(Value band, Substitution& renaming) {
        Values values;
        for (Value buffer : buffers_) values.push_back(build_.load(buffer, place(band, renaming)));
        return values;
    }

    void add_terms(Value band, Value begin, Value end, int64_t at_once) {
        loop_like(build_, terms_, build_.context().i64(0), ceildiv(end - begin, at_once), {},
                  [&](Value group, const Values&) {
                      const Value top = begin + group * at_once;
                      sweep(band, [&](Substitution& renaming, const Values& sums) {
                          return copy_over(build_, terms_, top, end_of_strip(top, at_once, end),
                                           sums, renaming);
                      });
                      return Values{};
                  });
    }

    // What follows the sum.
    Values finish(Substitution& renaming, const Values& sums) {
        const auto& body = extents_.back().loop->body().statements;
        renaming.set(terms_.results, sums);
        for (const Statement* after = &terms_ + 1; after != body.data() + body.size(); ++after)
            build_.append(clone(*after, renaming));
        return {};
    }

private:
    Values place(Value band, Substitution& renaming) const {
        Values subscripts{band};
        for (const Extent& extent : extents_)
            subscripts.push_back(renaming(extent.loop->index()) - extent.first);
        return subscripts;
    }

    Builder& build_;
    const std::vector<Extent>& extents_;
    const Statement& terms_;
    Values buffers_;
};

}  // namespace

ColumnSum find_column_sum(const Statement& columns) {
    const auto& body = columns.body().statements;
    const auto terms = std::find_if(body.begin(), body.end(),
                                    [](const Statement& s) { return !s.is(Kind::Load); });
    if (terms == body.end() || !is_counted(*terms) || terms->results.empty() ||
        !is_innermost(*terms) || exits_early(*terms))
        return {};
    Dependence is_local(defined_within(columns));
    if (is_local(terms->begin()) || is_local(terms->end()) || contains(terms->body(), Kind::Store))
        return {};
    if (std::any_of(terms->results.begin(), terms->results.end(),
                    [](Value result) { return result.type().is_pointer(); }))
        return {};
    ColumnSum sum;
    walk(terms->body(), [&](const Statement& load) {
        if (load.is(Kind::Load) &&
            analysis::motion_of(load, columns) == analysis::Motion::Contiguous &&
            analysis::motion_of(load, *terms) == analysis::Motion::Strided) {
            sum = {&*terms, sum.element_bytes + load.array().type().bytes()};
        }
    });
    return sum;
}

std::vector<analysis::Fold> divisible_folds(const Statement& terms,
                                            const target::Settings& settings) {
    std::vector<analysis::Fold> folds = analysis::find_reductions(terms).folds;
    const auto keeps_order = [&](const analysis::Fold& fold) {
        return analysis::must_keep_order(fold, terms, settings.math);
    };
    if (!settings.machine.has_threads || folds.size() != terms.results.size() ||
        std::any_of(folds.begin(), folds.end(), keeps_order))
        folds.clear();
    return folds;
}

void build_sweeps(Builder& build, const std::vector<Extent>& extents, const Statement& terms,
                  int64_t terms_at_once) {
    const Value zero = build.context().i64(0);
    Sweeps sweeps(build, extents, terms, 1);
    sweeps.sweep(zero,
                 [&](Substitution& renaming, const Values&) { return renaming(terms.initial()); });
    sweeps.add_terms(zero, terms.begin(), terms.end(), terms_at_once);
    sweeps.sweep(zero, [&](Substitution& renaming, const Values& sums) {
        return sweeps.finish(renaming, sums);
    });
}

void build_banded_sweeps(Builder& build, const std::vector<Extent>& extents, const Statement& terms,
                         int64_t terms_at_once, const std::vector<analysis::Fold>& folds) {
    const Value zero = build.context().i64(0);
    const Value bands = build.context().i64(band_count);
    const Value height = ceildiv(terms.end() - terms.begin(), band_count);
    Sweeps sweeps(build, extents, terms, band_count);
    loop_like(build, terms, zero, bands, {}, [&](Value band, const Values&) {
        sweeps.sweep(band, [&](Substitution& renaming, Values sums) {
            for (const analysis::Fold& fold : folds)
                sums[fold.accumulator] =
                    fold.start_of_piece(renaming(terms.initial()[fold.accumulator]));
            return sums;
        });
        const Value top =
            maximum(minimum(terms.begin() + band * height, terms.end()), terms.begin());
        sweeps.add_terms(band, top, end_of_strip(top, height, terms.end()), terms_at_once);
        return Values{};
    });
    build.last().marks.threaded = true;
    sweeps.sweep(zero, [&](Substitution& renaming, const Values&) {
        const auto merge = [&](Value band, Values sums) {
            const Values part = sweeps.waiting(band, renaming);
            for (const analysis::Fold& fold : folds)
                sums[fold.accumulator] =
                    binary(fold.op, sums[fold.accumulator], part[fold.accumulator]);
            return sums;
        };
        return sweeps.finish(
            renaming, loop_like(build, terms, zero, bands, renaming(terms.initial()), merge));
    });
}

}  // namespace lanefold::schedule
