// privatize i
//
// `totals[label[i]] += x[i]` and `gradient[k] += error * x[i, k]` let no two values of i run at
// once. With a private copy of the array for each chunk of iterations, the chunks are independent,
// and the copies are added up after.
//
//     for i:                              for piece, on threads:
//         totals[label[i]] += x[i]  ->        for i in the piece: copy[piece, label[i]] += x[i]
//                                         totals += the sum of the copies

#include <algorithm>

#include "analysis/reuse.h"
#include "analysis/speculation.h"
#include "schedule/plan/primitive.h"
#include "schedule/summary/freedom.h"
#include "schedule/threads.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int64_t most_copies = 16;
constexpr double most_private_bytes = 64 << 20;

// The stores of a loop that add something to what was loaded from the same place. Whatever the
// order of such updates, an element ends as its first value plus amounts that do not depend on it.
class Updates {
public:
    explicit Updates(const Statement& loop) : loop_(loop), uses_(count_uses(loop.body())) {
        walk(loop.body(), [&](const Statement& statement) {
            if (statement.is(Kind::Load)) loads_[statement.results[0]] = &statement;
            if (!statement.is(Kind::For) || exits_early(statement)) return;
            for (const analysis::Fold& fold : analysis::find_reductions(statement).folds) {
                if (fold.op == Op::Add)
                    starts_[statement.results[fold.accumulator]] =
                        statement.initial()[fold.accumulator];
            }
        });
    }

    // Whether they are all that the loop does with an array.
    bool cover(Value array) const {
        int open_loads = 0;
        bool holds = true;
        walk(loop_.body(), [&](const Statement& access) {
            if (!access.is_access() || !address_of(access.array()).is(address_of(array))) return;
            open_loads += access.is(Kind::Load) ? 1 : -1;
            holds = holds && access.array().is(array) &&
                    (access.is(Kind::Load) || adds_to_its_place(access, access.stored()));
        });
        return holds && open_loads == 0;
    }

private:
    bool adds_to_its_place(const Statement& store, Value sum, int depth = 0) const {
        constexpr int longest_sum = 64;
        const auto holds_for = [&](Value part) {
            return adds_to_its_place(store, part, depth + 1);
        };
        if (depth > longest_sum || uses_.at(sum) != 1) return false;
        if (const auto load = loads_.find(sum); load != loads_.end())
            return analysis::same_place(*load->second, store) &&
                   (load->second->gate().is_true() || load->second->gate().is(store.gate()));
        if (const auto start = starts_.find(sum); start != starts_.end())
            return holds_for(start->second);
        if (sum.is(Op::Add)) return holds_for(sum[0]) || holds_for(sum[1]);
        return sum.is(Op::Sub) ? holds_for(sum[0]) : sum.is(Op::Fma) && holds_for(sum[2]);
    }

    const Statement& loop_;
    ValueMap<int> uses_;
    ValueMap<const Statement*> loads_;
    ValueMap<Value> starts_;  // of the sums that inner loops make
};

// The arrays that stand between the loop and threads, if private copies would remove them all.
Values summed_arrays(Summary& summary, const target::Settings& settings) {
    const Statement& loop = summary.loop;
    DependsOn is_local(defined_within(loop));
    const Updates updates(loop);
    const auto may_copy = [&](Value array) {
        return !is_local(array) && !analysis::has_overstated_extent(array) &&
               !(array.type().is_float() && settings.math == target::MathMode::Reproducible) &&
               updates.cover(array);
    };
    if (summary.is_parallel() || !may_copy(summary.conflicts().back().first->array())) return {};
    Values arrays;
    ValueSet seen;
    for (const analysis::Conflict& conflict : summary.dependences().carried(/*exhaustive=*/true)) {
        for (const Value array : {conflict.first->array(), conflict.second->array()}) {
            if (!seen.insert(array).second) continue;
            if (!may_copy(array)) return {};
            arrays.push_back(array);
        }
    }
    return arrays;
}

// The guard lets an input be the very array that is updated, whose sums the loop would then read.
Value are_apart_from_inputs(const Statement& loop, const Values& arrays) {
    Value are_apart = loop.index().context().boolean(true);
    DependsOn is_local(defined_within(loop));
    walk(loop.body(), [&](const Statement& store) {
        const auto is_its_array = [&](Value array) { return array.is(store.array()); };
        if (!store.is(Kind::Store) || std::ranges::none_of(arrays, is_its_array)) return;
        walk(loop.body(), [&](const Statement& load) {
            if (load.is(Kind::Load) && !is_its_array(load.array()) && !is_local(load.array()) &&
                analysis::may_read_back(load, store))
                are_apart = are_apart & ne(cast(Scalar::I64, address_of(load.array())),
                                           cast(Scalar::I64, address_of(store.array())));
        });
    });
    return are_apart;
}

Values prefixed(Value first, std::span<const Value> rest) {
    Values values{first};
    values.insert(values.end(), rest.begin(), rest.end());
    return values;
}

void for_each_element(Builder& build, const Statement& like, Value array,
                      const std::function<void(const Values&)>& body, const Values& outer = {}) {
    if (outer.size() == rank_of(array)) return body(outer);
    loop_like(build, like, build.context().i64(0), extents_of(array)[outer.size()], {},
              [&](Value index, const Values&) {
                  Values subscripts = outer;
                  subscripts.push_back(index);
                  for_each_element(build, like, array, body, subscripts);
                  return Values{};
              });
}

Value elements_of(Value array) {
    Value count = array.context().real(Scalar::F32, 1);
    for (Value extent : extents_of(array)) count = count * cast(Scalar::F32, maximum(extent, 1));
    return count;
}

// Copies keep a layout that is known, which suits the accesses. They lie whole cache lines apart,
// so that threads do not fight over one.
Value allocate_copies(Builder& build, Value original, Value copies) {
    const Scalar element = original.type().scalar;
    const auto is_short = [](Value stride) {
        return stride.as_integer() > 0 && stride.as_integer() <= 64;
    };
    const Value like = std::ranges::all_of(strides_of(original), is_short)
                           ? original
                           : row_major_array(element, address_of(original), extents_of(original));
    Value span = build.context().i64(original.type().bytes());
    for (size_t axis = 0; axis < rank_of(like); ++axis)
        span = span + maximum(extents_of(like)[axis] - 1, 0) * strides_of(like)[axis];
    const Value bytes = (floordiv(span, 64) + 2) * 64;
    return array(element, build.allocate(bytes * copies), prefixed(copies, extents_of(like)),
                 prefixed(bytes, strides_of(like)));
}

void merge_copies(Builder& build, const Statement& like, Value copies, Value original) {
    Context& context = build.context();
    const Value first = context.i64(0);
    loop_like(build, like, first + 1, extents_of(copies)[0], {}, [&](Value copy, const Values&) {
        for_each_element(build, like, original, [&](const Values& at) {
            const Value so_far = build.load(copies, prefixed(first, at));
            build.store(copies, prefixed(first, at),
                        so_far + build.load(copies, prefixed(copy, at)));
        });
        return Values{};
    });
    // An element that the loop left alone may belong to another thread of the program.
    const Scalar bits = integer_scalar(8 * original.type().bytes(), true);
    const Value untouched = bitcast(bits, context.real(original.type(), -0.0));
    for_each_element(build, like, original, [&](const Values& at) {
        const Value sum = build.load(copies, prefixed(first, at));
        build.store(original, at, build.load(original, at) + sum,
                    ne(bitcast(bits, sum), untouched));
    });
}

Values build_with_copies(Builder& build, const Statement& loop, const Values& arrays,
                         const Pieces& pieces) {
    Context& context = build.context();
    const Value copies = pieces.count();
    ValueMap<Value> private_of;
    for (Value original : arrays) private_of[original] = allocate_copies(build, original, copies);

    Values results = build_pieces(
        build, loop, pieces.count(), analysis::find_reductions(loop),
        [&](Value copy, const Values& start) {
            for (Value original : arrays) {
                for_each_element(build, loop, original, [&](const Values& at) {
                    build.store(private_of[original], prefixed(copy, at),
                                context.real(original.type(), -0.0));
                });
            }
            Statement chunk = loop;
            walk(chunk.body(), [&](Statement& access) {
                if (!access.is_access() || !private_of.contains(access.array())) return;
                access.set_array(private_of[access.array()]);
                access.operands.insert(access.operands.begin() + 3, copy);
            });
            return copy_over(build, chunk, pieces.begin(copy), pieces.end(copy), start);
        });
    for (Value original : arrays) merge_copies(build, loop, private_of[original], original);
    return results;
}

void privatize(Draft& draft, Words& words) {
    const Label label = words.loop();
    words.end();
    require_one_thread(draft, label);
    Site site(draft, label);
    const Statement& loop = *site.chain_to(label)[0];
    require(loop.no_overlap && !exits_early(loop), "its arrays may overlap, or it may stop early");
    require(has_divisible_results(site.summary(), site.settings),
            "its accumulators must keep their order");
    const Values arrays = summed_arrays(site.summary(), site.settings);
    require(!arrays.empty(), "its iterations do not meet in sums alone");

    Value elements = site.context.real(Scalar::F32, 1);
    for (Value array : arrays) {
        elements = elements + elements_of(array);
        draft.explain(
            loop.position,
            fmt::format("threaded through private copies of {}, when it is small beside the work",
                        name_of_array(array)));
    }
    const bool is_scattered = stores_at_loaded_places(loop);
    const Model::Privacy price = site.model.privacy(is_scattered);
    // Where updates are regular, threads can take the inner loops instead.
    const int64_t fewest_copies = is_scattered ? 2 : 1 + site.model.least(3);
    const Value repaid =
        cycles_of(loop, {}) / (elements * price.updates_per_element + price.updates);
    const Value affordable = most_private_bytes / (elements * 8.0);
    const Pieces pieces(loop, whole_number(minimum(affordable, repaid), most_copies), 1);
    site.replace([&](Builder& build) {
        return build_versions(
            build, loop, (pieces.count() >= fewest_copies) & are_apart_from_inputs(loop, arrays),
            [&] { return build_with_copies(build, loop, arrays, pieces); });
    });
}

const Primitive privatize_primitive("privatize LOOP", privatize);

}  // namespace

}  // namespace lanefold::schedule
