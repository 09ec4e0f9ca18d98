// A sum down each column keeps its accumulators in registers, but visits memory in narrow strips.
// That is slow once the array is beyond the caches. There, wide blocks of columns take a few rows
// at a time, and the accumulators wait in a buffer. Each column still sees its rows in order.
#include <algorithm>

#include "analysis/dependence.h"
#include "analysis/reuse.h"
#include "schedule/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int64_t rows_at_once = 8;
constexpr int64_t widest_block = 2048;
constexpr int64_t narrowest_block = 256;
constexpr double bytes_beyond_caches = 24 << 20;

// The one inner loop, if only loads precede it and it reads a matrix by columns. Else null.
const Statement* walk_down_columns(const Statement& columns, int& element_bytes) {
    const auto& body = columns.body().statements;
    const auto rows = std::find_if(body.begin(), body.end(),
                                   [](const Statement& s) { return !s.is(Kind::Load); });
    if (rows == body.end() || !is_counted(*rows) || rows->results.empty() || !is_innermost(*rows) ||
        exits_early(*rows))
        return nullptr;
    Dependence is_local(defined_within(columns));
    if (is_local(rows->begin()) || is_local(rows->end()) || contains(rows->body(), Kind::Store))
        return nullptr;
    if (std::any_of(rows->results.begin(), rows->results.end(),
                    [](Value result) { return result.type().is_pointer(); }))
        return nullptr;
    walk(rows->body(), [&](const Statement& load) {
        if (load.is(Kind::Load) &&
            analysis::motion_of(load, columns) == analysis::Motion::Contiguous &&
            analysis::motion_of(load, *rows) == analysis::Motion::Strided) {
            element_bytes += load.array().type().bytes();
        }
    });
    return element_bytes > 0 ? &*rows : nullptr;
}

void build_block(Builder& build, const Statement& columns, const Statement& rows, Value first,
                 Value end) {
    Context& context = build.context();
    Values buffers;
    for (Value result : rows.results) {
        buffers.push_back(row_major_array(
            result.type().scalar, build.allocate(context.i64(widest_block * result.type().bytes())),
            Values{context.i64(widest_block)}));
    }
    const auto& body = columns.body().statements;
    // A loop over the block that repeats the leading loads, and stores what `rest` makes of the
    // accumulators.
    const auto sweep = [&](const std::function<Values(Substitution&, const Values&)>& rest) {
        return loop_like(build, columns, first, end, {}, [&](Value column, const Values&) {
            Substitution renaming;
            renaming.set(columns.index(), column);
            for (const Statement* load = body.data(); load != &rows; ++load)
                build.append(clone(*load, renaming));
            Values waiting;
            for (Value buffer : buffers) waiting.push_back(build.load(buffer, {column - first}));
            const Values next = rest(renaming, waiting);
            for (size_t k = 0; k < next.size(); ++k)
                build.store(buffers[k], {column - first}, next[k]);
            return Values{};
        });
    };
    sweep([&](Substitution& renaming, const Values&) { return renaming(rows.initial()); });
    loop_like(build, rows, context.i64(0), ceildiv(rows.end() - rows.begin(), rows_at_once), {},
              [&](Value group, const Values&) {
                  const Value top = rows.begin() + group * rows_at_once;
                  return sweep([&](Substitution& renaming, const Values& waiting) {
                      return copy_over(build, rows, top,
                                       end_of_strip(top, rows_at_once, rows.end()), waiting,
                                       renaming);
                  });
              });
    sweep([&](Substitution& renaming, const Values& waiting) {
        renaming.set(rows.results, waiting);
        for (const Statement* after = &rows + 1; after != body.data() + body.size(); ++after)
            build.append(clone(*after, renaming));
        return Values{};
    });
}

}  // namespace

void stream_rows(Kernel& kernel, const target::Settings& settings) {
    rewrite_loops(
        kernel, Order::OuterFirst,
        [&](Statement& columns, analysis::Facts& facts, Builder& build) -> std::optional<Values> {
            // A matrix that an outer loop reads again is better packed.
            if (has_deep_reuse(columns)) return build.append(columns).results;
            if (!columns.results.empty() || columns.marks != Marks{} || exits_early(columns) ||
                may_raise(columns))
                return std::nullopt;
            int element_bytes = 0;
            const Statement* rows = walk_down_columns(columns, element_bytes);
            if (rows == nullptr || !analysis::Dependences(columns, facts).carried().empty())
                return std::nullopt;

            const Value width = columns.end() - columns.begin();
            const Value height = rows->end() - rows->begin();
            const Value is_sound = (columns.begin() < columns.end()) & (width > 0) &
                                   (width < max_extent) & (rows->begin() < rows->end()) &
                                   (height > 0) & (height < max_extent);
            const Value is_large = cast(Scalar::F32, width) * cast(Scalar::F32, height) >
                                   bytes_beyond_caches / element_bytes;
            const Value streams =
                is_sound &
                (settings.eager_schedule ? height > 4 : is_large & (width * element_bytes > 512));
            const auto in_blocks = [&] {
                const Value size =
                    settings.eager_schedule
                        ? build.context().i64(21)
                        : minimum(maximum(ceildiv(width, 4 * 64) * 64, narrowest_block),
                                  widest_block);
                loop_like(build, columns, build.context().i64(0), ceildiv(width, size), {},
                          [&](Value block, const Values&) {
                              const Value first =
                                  maximum(columns.begin() + block * size, columns.begin());
                              build_block(build, columns, *rows, first,
                                          end_of_strip(first, size, columns.end()));
                              return Values{};
                          });
                build.last().marks.threaded = settings.machine.has_threads;
                return Values{};
            };
            kernel.remarks.push_back(
                {rows->position,
                 "beyond the caches, it takes a few rows at a time across wide blocks of columns"});
            build.branch(streams, in_blocks, [&] {
                return copy_over(build, columns, columns.begin(), columns.end(), {});
            });
            build.last().rare = true;
            return Values{};
        });
}

}  // namespace lanefold::schedule
