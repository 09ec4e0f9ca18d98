// Rows too long for shared memory. What a loop stores at element j of a long array depends on j
// alone, so it can be computed where it is needed:
//
//     for j: s[j] = F(j)                  m = for each strip:
//     m = for j: max s[j]                     for j in it: t[j] = F(j)
//     for j: s[j] = G(s[j], m)      ->        for j in it: max t[j]
//     for c: out[c] = H(sum s[j] v[j, c]) for each strip:
//                                             for j in it: t[j] = G(F(j), m)
//                                             for c: sums[c] += sum t[j] v[j, c]
//                                         for c: out[c] = H(sums[c])
//
// Every element gets the same bits each time, and no product changes its order.
#include <algorithm>
#include <utility>

#include "schedule/gpu/grid.h"
#include "schedule/gpu/independence.h"
#include "schedule/gpu/panels.h"
#include "schedule/gpu/team.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

Value pointer_of(const Statement& access) { return address_of(access.array()); }

bool is_at_index(const Statement& access, const Statement& loop) {
    return access.is_access() && access.subscripts().size() == 1 &&
           access.subscripts()[0].is(loop.index());
}

bool uses_any(const Statement& statement, const Values& variables) {
    DependsOn depends(ValueSet(variables.begin(), variables.end()));
    bool found = false;
    for_each_use(statement, [&](Value use) { found |= depends(use); });
    return found;
}

// The arrays that the depth of a product runs along, and those that share loops with them.
struct LongArrays {
    ValueSet pointers;
    Value length;
    int loops = 0;
};

LongArrays long_arrays_from(const Statement& depth, const Block& row, const ValueSet& own) {
    LongArrays found{.length = depth.end()};
    const auto arrays_in = [&](const Statement& loop) {
        ValueSet arrays;
        for (const Statement& it : loop.body().statements) {
            if (is_at_index(it, loop) && own.contains(pointer_of(it)))
                arrays.insert(pointer_of(it));
        }
        return arrays;
    };
    found.pointers = arrays_in(depth);
    for (size_t known = 0; std::exchange(known, found.pointers.size()) < found.pointers.size();) {
        found.loops = 0;
        for (const Statement& loop : row.statements) {
            ValueSet arrays = loop.is(Kind::For) ? arrays_in(loop) : ValueSet();
            if (std::ranges::none_of(arrays, [&](Value it) { return found.pointers.contains(it); }))
                continue;
            found.pointers.merge(arrays);
            ++found.loops;
        }
    }
    return found;
}

LongArrays find_long_arrays(const Band& band) {
    const Block& row = band.back()->body();
    ValueSet own;
    for (const Statement& it : row.statements) {
        if (it.is(Kind::Allocate)) own.insert(it.results[0]);
    }
    LongArrays best;
    for (const Statement* product : products_in(band)) {
        for (const Statement& depth : product->body().statements) {
            LongArrays found = depth.is_loop() ? long_arrays_from(depth, row, own) : LongArrays();
            if (found.loops > best.loops) best = std::move(found);
        }
    }
    return best;
}

// How to compute one element of each long array.
struct Recipe {
    Value index;
    std::vector<Statement> statements;
    ValueMap<Value> elements;

    Value element_of(const Statement& access) const {
        const auto found = elements.find(pointer_of(access));
        return found != elements.end() ? found->second
                                       : index.context().literal(access.array().type(), 0);
    }

    // Stores that note a failed check are kept on request, though nothing needs them.
    Values evaluate(Builder& build, Value at, const Values& wanted, bool with_checks) const {
        Block needed{.yields = wanted};
        for (auto it = statements.rbegin(); it != statements.rend(); ++it) {
            bool is_needed =
                with_checks && std::ranges::any_of(accesses_in(*it), &Statement::unordered);
            for (const Value variable : free_variables(needed))
                is_needed |=
                    std::ranges::any_of(it->results, [&](Value r) { return r.is(variable); });
            if (is_needed) needed.statements.insert(needed.statements.begin(), *it);
        }
        Substitution rename;
        rename.set(index, at);
        return splice(needed, rename, build.block());
    }
};

class Recomputer {
public:
    Recomputer(const Band& band, LongArrays arrays, int64_t strip, Block& into)
        : row_(band.back()->body().statements),
          products_(products_in(band)),
          context_(band[0]->index().context()),
          build_(context_, into),
          long_(std::move(arrays)),
          strip_(strip),
          holds_(context_.boolean(true)),
          recipe_{context_.variable(Scalar::I64)} {}

    // Gives what the result rests on, or null.
    Value run() {
        for (const Statement& statement : row_) {
            context_.position = statement.position;
            if (!take(statement)) return {};
        }
        finish_pass();
        renamed_.apply(build_.block());
        return is_unconsumed_ ? Value() : holds_;
    }

private:
    bool is_long(const Statement& it) const {
        return it.is_access() && long_.pointers.contains(pointer_of(it));
    }
    bool touches_long(const Statement& statement) const {
        return std::ranges::any_of(accesses_in(statement), [&](auto* it) { return is_long(*it); });
    }
    bool has_effects(const Statement& statement) const {
        return std::ranges::any_of(accesses_in(statement), [&](const Statement* it) {
            return it->is(Kind::Store) && !it->unordered && !is_long(*it);
        });
    }

    bool runs_along(const Statement& loop) {
        if (!is_counted(loop) || exits_early(loop) || loop.begin().as_integer() != 0) return false;
        const bool does = std::ranges::all_of(loop.body().statements, [&](const Statement& it) {
            return is_long(it) ? is_at_index(it, loop) : !touches_long(it);
        });
        if (does) holds_ = holds_ & eq(loop.end(), long_.length);
        return does;
    }

    bool take(const Statement& statement) {
        if (statement.is(Kind::Allocate) && long_.pointers.contains(statement.results[0]))
            return true;
        if (!touches_long(statement)) {
            finish_pass();
            build_.append(statement);
            return true;
        }
        if (statement.is(Kind::Load)) return take_one_element(statement);
        if (!statement.is(Kind::For)) return false;
        if (runs_along(statement)) {
            is_unconsumed_ = statement.results.empty() && !has_effects(statement);
            is_unconsumed_ ? finish_pass() : join_pass(statement, statement);
            if (has_effects(statement)) finish_pass();
            return learn(statement);
        }
        const Statement* depth = depth_of(statement);
        if (depth == nullptr) return false;
        is_unconsumed_ = false;
        join_pass(statement, *depth);
        finish_pass();
        return true;
    }

    bool take_one_element(const Statement& load) {
        if (!load.gate().is_true() || load.subscripts().size() != 1) return false;
        finish_pass();
        holds_ = holds_ & (load.subscripts()[0] < long_.length);
        const Values element =
            recipe_.evaluate(build_, load.subscripts()[0], {recipe_.element_of(load)}, false);
        renamed_.set(load.results, renamed_(element));
        return true;
    }

    // The one loop of a product that reads long arrays. Only loads may stand ahead of it.
    const Statement* depth_of(const Statement& product) {
        const auto& body = product.body().statements;
        const auto depth = std::ranges::find_if(
            body, [&](const Statement& it) { return !it.is(Kind::Load) || is_long(it); });
        const bool suits =
            std::ranges::count(products_, &product) > 0 && depth != body.end() &&
            runs_along(*depth) && !contains(depth->body(), Kind::Store) &&
            std::none_of(depth + 1, body.end(), [&](auto& it) { return touches_long(it); });
        return suits ? &*depth : nullptr;
    }

    // Adds what the loop stores to the recipe. What that reads must stay as it is.
    bool learn(const Statement& loop) {
        const auto& body = loop.body().statements;
        if (std::ranges::none_of(body, [&](auto& it) { return is_long(it) && it.is(Kind::Store); }))
            return true;
        const Values carried(loop.accumulators().begin(), loop.accumulators().end());
        Substitution rename;
        rename.set(loop.index(), recipe_.index);
        for (const Statement& it : body) {
            if (it.is(Kind::Store) && has_effects(it)) continue;
            if (has_effects(it) || uses_any(it, carried) || reads_what_changes(it, loop))
                return false;
            if (!is_long(it)) {
                recipe_.statements.push_back(clone(it, rename));
                continue;
            }
            const Value old = recipe_.element_of(it);
            if (it.is(Kind::Load)) {
                rename.set(it.results[0], select(rename(it.gate()), old, rename(it.fallback())));
            } else {
                recipe_.elements[pointer_of(it)] =
                    select(rename(it.gate()), rename(it.stored()), old);
            }
        }
        return true;
    }

    bool reads_what_changes(const Statement& reader, const Statement& from) const {
        for (const Statement* load : accesses_in(reader)) {
            if (!load->is(Kind::Load) || is_long(*load)) continue;
            for (const Statement& later : std::span(&from, row_.data() + row_.size())) {
                const auto meets = [&](auto* it) {
                    return !is_long(*it) && may_conflict(*load, *it);
                };
                if (std::ranges::any_of(accesses_in(later), meets)) return true;
            }
        }
        return false;
    }

    // A statement that needs the long arrays, and its loop along them.
    struct Consumer {
        const Statement* statement;
        const Statement* along;
        Values sums;  // of a product: an array for each accumulator

        bool is_product() const { return statement != along; }
    };

    // Neighbours share a pass if they read the same arrays, and neither needs the other's results.
    void join_pass(const Statement& statement, const Statement& along) {
        bool may_join = !has_effects(along) && !uses_any(along, results_of_pass());
        for (const Statement* it = statement.body().statements.data();
             &statement != &along && it != &along; ++it)
            may_join &= !uses_any(*it, results_of_pass());
        const auto is_long_load = [&](const Statement& it) {
            return is_long(it) && it.is(Kind::Load);
        };
        for (const Statement& it : along.body().statements)
            may_join &= !is_long_load(it) || buffers_.contains(pointer_of(it));
        if (!may_join) finish_pass();
        if (pass_.empty()) recipe_of_pass_ = recipe_;
        pass_.push_back({&statement, &along});
        for (const Statement& it : along.body().statements) {
            if (!is_long_load(it) || buffers_.contains(pointer_of(it))) continue;
            buffers_[pointer_of(it)] = new_array(it.array().type(), context_.i64(strip_));
            filled_.push_back(&it);
        }
    }

    Values results_of_pass() const {
        Values results;
        for (const Consumer& it : pass_)
            std::ranges::copy(it.statement->results, std::back_inserter(results));
        return results;
    }

    Value new_array(Type element, Value length) {
        return row_major_array(element.scalar, build_.allocate(length * element.bytes()),
                               {&length, 1});
    }

    void like(const Statement& model) {
        build_.last().marks = model.marks;
        build_.last().no_overlap = model.no_overlap;
    }

    Values over_strip(const Statement& loop, Value first, Value count, const Values& initial,
                      Substitution rename) {
        Values results =
            build_.loop(context_.i64(0), count, initial, [&](Value at, const Values& state) {
                rename.set(loop.index(), first + at);
                rename.set(loop.accumulators(), state);
                for (const Statement& it : loop.body().statements) {
                    if (is_long(it) && !buffers_.contains(pointer_of(it))) continue;
                    Statement& own = build_.append(clone(it, rename));
                    if (is_long(it))
                        own.operands = {buffers_[pointer_of(it)], own.gate(), own.stored(), at};
                }
                return rename(loop.body().yields);
            });
        like(loop);
        return results;
    }

    // A loop over the product's columns, which makes its leading loads and then calls `rest`.
    void over_columns(const Consumer& product,
                      const std::function<void(Value, Substitution&)>& rest) {
        const Statement& columns = *product.statement;
        build_.loop(context_.i64(0), trips_of(columns), {}, [&](Value at, const Values&) {
            Substitution rename;
            rename.set(columns.index(), columns.begin() + at);
            for (const Statement* it = columns.body().statements.data(); it != product.along; ++it)
                build_.append(clone(*it, rename));
            rest(at, rename);
            return Values{};
        });
        like(columns);
    }
    Values load_sums(const Consumer& product, Value at) {
        Values sums;
        for (const Value array : product.sums) sums.push_back(build_.load(array, {at}));
        return sums;
    }
    void store_sums(const Consumer& product, Value at, const Values& sums) {
        for (size_t k = 0; k < sums.size(); ++k) build_.store(product.sums[k], {at}, sums[k]);
    }

    void fill_buffers(Value first, Value count) {
        if (filled_.empty()) return;
        build_.loop(context_.i64(0), count, {}, [&](Value at, const Values&) {
            Values elements;
            for (const Statement* load : filled_)
                elements.push_back(recipe_of_pass_.element_of(*load));
            elements = recipe_of_pass_.evaluate(build_, first + at, elements, true);
            for (size_t k = 0; k < elements.size(); ++k)
                build_.store(buffers_[pointer_of(*filled_[k])], {at}, elements[k]);
            return Values{};
        });
        build_.last().marks.threaded = build_.last().no_overlap = true;
    }

    Values run_strip(Value number, const Values& state) {
        const Value first = number * strip_;
        const Value count = minimum(long_.length - first, strip_);
        fill_buffers(first, count);
        Values next;
        for (const Consumer& it : pass_) {
            if (it.is_product()) {
                over_columns(it, [&](Value at, Substitution& rename) {
                    store_sums(it, at,
                               over_strip(*it.along, first, count, load_sums(it, at), rename));
                });
                continue;
            }
            const auto own = std::span(state).subspan(next.size(), it.along->results.size());
            std::ranges::copy(over_strip(*it.along, first, count, {own.begin(), own.end()}, {}),
                              std::back_inserter(next));
        }
        return next;
    }

    // Only the last consumer of a pass is ever a product.
    void finish_pass() {
        if (pass_.empty()) return;
        Values initial;
        for (const Consumer& it : pass_)
            std::ranges::copy(it.statement->initial(), std::back_inserter(initial));
        Consumer& last = pass_.back();
        if (last.is_product()) {
            for (const Value sum : last.along->results)
                last.sums.push_back(new_array(sum.type(), trips_of(*last.statement)));
            over_columns(last, [&](Value at, Substitution& rename) {
                store_sums(last, at, rename(last.along->initial()));
            });
        }
        build_.loop(context_.i64(0), pieces(maximum(long_.length, 0), strip_), initial,
                    [&](Value number, const Values& state) { return run_strip(number, state); });
        build_.last().results = results_of_pass();
        build_.last().derived = true;
        if (last.is_product()) {
            over_columns(last, [&](Value at, Substitution& rename) {
                rename.set(last.along->results, load_sums(last, at));
                const auto& body = last.statement->body().statements;
                for (const Statement& it : std::span(last.along + 1, body.data() + body.size()))
                    build_.append(clone(it, rename));
            });
        }
        pass_.clear();
        buffers_.clear();
        filled_.clear();
    }

    const std::vector<Statement>& row_;
    std::vector<const Statement*> products_;
    Context& context_;
    Builder build_;
    LongArrays long_;
    int64_t strip_;
    Value holds_;
    Recipe recipe_;
    Substitution renamed_;
    bool is_unconsumed_ = false;  // the recipe's latest checks are in no pass yet

    std::vector<Consumer> pass_;
    Recipe recipe_of_pass_;
    ValueMap<Value> buffers_;
    Accesses filled_;  // a load of each array that has a buffer
};

}  // namespace

std::optional<Recomputed> recomputed_in_strips(const Band& band, int64_t strip) {
    LongArrays arrays = find_long_arrays(band);
    if (arrays.loops == 0) return std::nullopt;
    Statement nest = *band[0];
    Block& row = innermost_body(nest, band.size());
    row.statements.clear();
    const Value holds = Recomputer(band, std::move(arrays), strip, row).run();
    if (!holds || DependsOn(defined_within(*band[0]))(holds)) return std::nullopt;
    return Recomputed{std::move(nest), holds};
}

}  // namespace lanefold::schedule::gpu
