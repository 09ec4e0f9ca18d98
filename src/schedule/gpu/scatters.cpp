// Of the stores into one element, the last in source order must win:
//
//     for i: out[at[i]] = x[i]     ->     for i: atomic last[at[i]] = max(last[at[i]], i + 1)
//                                         for i: if last[at[i]] == i + 1: out[at[i]] = x[i]
//
// Elements of 8 and 16 bits are copied to words, updated there atomically, and copied back.
#include "schedule/gpu/scatters.h"

#include <algorithm>
#include <utility>

#include "schedule/gpu/atomics.h"
#include "schedule/gpu/independence.h"
#include "schedule/gpu/slices.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

constexpr int64_t shortest_scatter = 64;
constexpr int64_t shortest_emulated_scatter = 4096;
constexpr double longest_scatter = 0x1p31;  // which a word can number
constexpr double most_words = 0x1p28;
// That a device clears or copies while a lone thread would run one iteration.
constexpr double words_per_iteration = 4096;
constexpr double words_per_emulated_iteration = 16;

bool has(const Values& values, Value value) {
    return std::ranges::any_of(values, [&](Value it) { return it.is(value); });
}

// The arrays in which iterations meet. Nothing if something else stands in the way too.
std::optional<Values> contested_in(const Statement& loop, const target::Settings& settings) {
    if (!is_counted(loop) || !loop.no_overlap || exits_early(loop) ||
        (may_raise(loop) && !settings.machine.gpu.has_int64_atomics))
        return std::nullopt;
    analysis::Facts none;
    Summary summary(loop, none);
    DependsOn is_local(defined_within(loop));
    Values arrays;
    for (const auto& [first, second, _] : summary.dependences().carried(/*exhaustive=*/true)) {
        if (!first->array().is(second->array()) || is_local(first->array()) ||
            first->atomic != second->atomic)
            return std::nullopt;
        if (!first->atomic && !has(arrays, first->array())) arrays.push_back(first->array());
    }
    return arrays;
}

class ScatterBuilder {
public:
    ScatterBuilder(const Statement& loop, const target::Settings& settings)
        : context_(loop.index().context()),
          settings_(settings),
          scatter_{.loop = loop},
          work_(context_, loop),
          words_(context_.real(Scalar::F64, 0)) {}

    std::optional<Scatter> run() {
        Statement& loop = scatter_.loop;
        const std::optional<Values> arrays = contested_in(loop, settings_);
        if (!arrays) return std::nullopt;
        contested_ = *arrays;
        if (!sort_arrays() || (!overwritten_.empty() && !find_last_stores())) return std::nullopt;
        if (!updated_.empty() &&
            !make_atomic(loop, updated_, settings_, scatter_.remarks, /*may_be_narrow=*/true))
            return std::nullopt;
        for (Value array : updated_) {
            if (array.type().bits() < 32) update_in_words(array);
        }
        if (band_at(loop, settings_).empty()) return std::nullopt;

        const bool is_emulated = settings_.machine.gpu.is_emulated;
        const Value iterations = work_.iterations(loop);
        const int64_t fewest =
            Model(settings_).size(is_emulated ? shortest_emulated_scatter : shortest_scatter);
        const double repaid = is_emulated ? words_per_emulated_iteration : words_per_iteration;
        scatter_.suits = (fewest <= iterations) & (words_ <= most_words) &
                         (words_ <= iterations * repaid) & (ranks_ <= longest_scatter);
        return std::move(scatter_);
    }

private:
    // Also marks the loops that will be independent. False if this is better left to inner loops.
    bool sort_arrays() {
        Statement& loop = scatter_.loop;
        DependsOn is_local(defined_within(loop));
        for (Value array : contested_) {
            bool is_read = false;
            bool is_scattered = is_innermost(loop);
            ValueSet stored;
            DependsOn is_data{ValueSet{}};
            walk(loop.body(), [&](const Statement& access) {
                for (Value result : access.results) is_data.add(result);
                if (!access.is_access() || !access.array().is(array)) return;
                is_scattered |= std::ranges::any_of(access.subscripts(), std::ref(is_data));
                is_read |= access.is(Kind::Load) || access.atomic;
                if (access.is(Kind::Store)) stored.insert(access.stored());
            });
            if (!is_scattered) return false;
            // The order of stores does not matter if they all have one value.
            if (is_read || stored.size() > 1 || is_local(*stored.begin()))
                (is_read ? updated_ : overwritten_).push_back(array);
        }

        for (Statement* level = &loop; level != nullptr; level = next_ranked(*level))
            ranked_.push_back(level);
        bool suits = true;
        loop.marks.threaded = true;
        walk(loop.body(), [&](Statement& inner) {
            if (!is_counted(inner) || is_independent(inner)) return;
            if (count_overwrites(inner) > 0 && std::ranges::count(ranked_, &inner) == 0) {
                suits &= !work_.has_fixed_range(inner);
                return;
            }
            const std::optional<Values> arrays = contested_in(inner, settings_);
            inner.marks.threaded = arrays && std::ranges::all_of(*arrays, [&](Value it) {
                                       return has(contested_, it);
                                   });
        });
        return suits;
    }

    int count_overwrites(const Statement& loop) const {
        int count = 0;
        walk(loop.body(), [&](const Statement& store) {
            count += store.is(Kind::Store) && has(overwritten_, store.array());
        });
        return count;
    }

    Statement* next_ranked(Statement& loop) {
        for (Statement& inner : loop.body().statements) {
            if (is_counted(inner) && work_.has_fixed_range(inner) && !overwritten_.empty() &&
                count_overwrites(inner) == count_overwrites(loop))
                return &inner;
        }
        return nullptr;
    }

    Value allocate_words(Value like, Scalar type, bool zeroed) {
        Value bytes = context_.i64(4);
        Value count = context_.real(Scalar::F64, 1);
        for (Value extent : extents_of(like)) {
            bytes = bytes * extent;
            count = count * cast(Scalar::F64, extent);
        }
        words_ = words_ + count;
        return row_major_array(type, Builder(context_, scatter_.before).allocate(bytes, zeroed),
                               extents_of(like));
    }

    // Stores of equal rank are those of one thread, and keep their order.
    bool find_last_stores() {
        Statement& loop = scatter_.loop;
        Value number = context_.i64(0);
        for (const Statement* level : ranked_) {
            number = number * trips_of(*level) + (level->index() - level->begin());
            ranks_ = ranks_ * cast(Scalar::F64, trips_of(*level));
        }
        const Value rank = cast(Scalar::U32, number + 1);
        ValueMap<Value> lasts;
        ValueSet tables;
        for (Value array : overwritten_) {
            tables.insert(lasts[array] = allocate_words(array, Scalar::U32, /*zeroed=*/true));
            scatter_.remarks.push_back(
                {loop.position,
                 "when it is long, a first launch finds the last store into each "
                 "element of " +
                     name_of_array(array)});
        }

        Statement contest = loop;
        walk(contest.body(), [&](Statement& store) {
            if (!store.is(Kind::Store) || !lasts.contains(store.array())) return;
            store.operands[0] = lasts[store.array()];
            store.operands[2] = rank;
            store.atomic = Op::Max;
        });
        contest = slice_of(contest, tables);
        if (!may_run_ahead(contest, loop)) return false;
        if (may_raise(loop)) keep_accesses_in_range(contest);
        Substitution fresh;
        scatter_.before.statements.push_back(clone(contest, fresh));
        keep_only_winners(loop.body(), lasts, rank);
        return true;
    }

    void keep_only_winners(Block& block, const ValueMap<Value>& lasts, Value rank) {
        Builder build(context_, block);
        for (Statement& statement : std::exchange(block.statements, {})) {
            for (Block& inner : statement.blocks) keep_only_winners(inner, lasts, rank);
            if (statement.is(Kind::Store) && lasts.contains(statement.array())) {
                const Values place(statement.subscripts().begin(), statement.subscripts().end());
                statement.operands[1] =
                    statement.gate() &
                    eq(build.load(lasts.at(statement.array()), place, statement.gate()), rank);
            }
            build.append(std::move(statement));
        }
    }

    void update_in_words(Value array) {
        const Value words = allocate_words(array, Scalar::I32, /*zeroed=*/false);
        walk(scatter_.loop.body(), [&](Statement& store) {
            if (!store.atomic || !store.array().is(array)) return;
            store.operands[0] = words;
            store.operands[2] = cast(Scalar::I32, store.stored());
        });
        Builder before(context_, scatter_.before);
        Builder after(context_, scatter_.after);
        copy(before, array, words, {});
        copy(after, words, array, {});
        scatter_.remarks.push_back(
            {scatter_.loop.position,
             "when it is long, it updates a copy of " + name_of_array(array) + " in 32 bits"});
    }

    void copy(Builder& build, Value from, Value to, const Values& place) {
        if (place.size() == rank_of(from))
            return build.store(to, place, cast(to.type().scalar, build.load(from, place)));
        loop_like(build, scatter_.loop, context_.i64(0), extents_of(from)[place.size()], {},
                  [&](Value index, const Values&) {
                      Values further = place;
                      further.push_back(index);
                      copy(build, from, to, further);
                      return Values{};
                  });
        build.last().marks.threaded = true;
    }

    Context& context_;
    const target::Settings& settings_;
    Scatter scatter_;
    Work work_;
    Value words_;  // an F64, as is the next
    Value ranks_ = context_.real(Scalar::F64, 1);
    Values contested_;
    Values overwritten_;
    Values updated_;
    std::vector<const Statement*> ranked_;  // the loops whose indices number the stores
};

}  // namespace

std::optional<Scatter> scatter_at(const Statement& loop, const target::Settings& settings) {
    if (!is_counted(loop) || is_independent(loop) || contains(loop.body(), Kind::Allocate) ||
        (!is_innermost(loop) && !stores_at_loaded_places(loop)) ||
        !obstacle_in_accumulators(loop, settings).empty())
        return std::nullopt;
    return ScatterBuilder(loop, settings).run();
}

}  // namespace lanefold::schedule::gpu
