// threads j into 8 outside i
//
//     for i:                       for j_piece, on threads:
//         for j: BODY       ->         for i:
//                                          for j in the piece: BODY
//
// If j is a sum, each piece leaves its part in a buffer, and a second nest adds those up in order.
// With `of`, pieces are whole multiples of so many iterations, but for the last.
#include "schedule/threads.h"

#include "schedule/plan/primitive.h"
#include "schedule/plan/strips.h"
#include "schedule/summary/freedom.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

void on_threads(Builder& build, const Statement& loop, const Pieces& pieces,
                const std::function<Statement(Value piece, Range)>& nest) {
    loop_like(build, loop, build.context().i64(0), pieces.count(), {},
              [&](Value piece, const Values&) {
                  build.append(nest(piece, within(loop, {pieces.begin(piece), pieces.end(piece)})));
                  return Values{};
              });
    build.last().marks.threaded = true;
    name_index(build.last(), loop.index().name() + "_piece");
}

void thread_strips(Site& site, const Chain& chain, const Pieces& pieces) {
    const Statement& loop = *chain.back();
    require(loop.results.empty(), "it has both accumulators and stores");
    require(!site.summary().dependences().carried_across(loop),
            "its iterations depend on each other");
    site.replace([&](Builder& build) {
        on_threads(build, loop, pieces, [&](Value, Range range) {
            return rebuilt_nest(chain, [&](Builder& inside, const Statement& last, const Block&) {
                run_over(inside, last, range, {});
            });
        });
        return Values{};
    });
}

void thread_sums(Site& site, const Chain& chain, const Pieces& pieces) {
    const Statement& sum = *chain.back();
    const Loops around = Loops(chain).first(chain.size() - 1);
    require(has_divisible_results(site.summary().of(sum), site.settings),
            "its accumulators must keep their order");
    require_independent_sums(site, chain);
    for (const Value result : sum.results) require_buffer(site, around, result.type());
    const analysis::Reductions reductions = analysis::find_reductions(sum);
    const Values initial(sum.initial().begin(), sum.initial().end());

    site.replace([&](Builder& build) {
        std::vector<Buffer> parts;
        for (const Value result : sum.results)
            parts.push_back(allocate_buffer(build, around, result.type(), pieces.count()));
        const auto place = [&](size_t k, Value piece) {
            Values subscripts = parts[k].subscripts;
            subscripts.insert(subscripts.begin(), piece);
            return subscripts;
        };
        on_threads(build, sum, pieces, [&](Value piece, Range range) {
            return rebuilt_nest(chain, [&](Builder& inside, const Statement& last, const Block&) {
                const Values results =
                    run_over(inside, last, range, start_of_piece(reductions, initial));
                for (size_t k = 0; k < parts.size(); ++k)
                    inside.store(parts[k].array, place(k, piece), results[k]);
            });
        });
        const Statement merging =
            rebuilt_nest(chain, [&](Builder& inside, const Statement&, const Block& following) {
                Substitution finished;
                finished.set(
                    sum.results,
                    loop_like(inside, sum, site.context.i64(0), pieces.count(), initial,
                              [&](Value piece, const Values& so_far) {
                                  Values part;
                                  for (size_t k = 0; k < parts.size(); ++k)
                                      part.push_back(inside.load(parts[k].array, place(k, piece)));
                                  return merged(reductions, so_far, part);
                              }));
                splice(following, finished, inside.block());
            });
        Substitution fresh;
        build.append(clone(merging, fresh));
        return Values{};
    });
}

void threads(Draft& draft, Words& words) {
    const Label label = words.loop();
    words.expect("into");
    const Size size = words.size();
    const int granule = words.takes("of") ? words.number(1 << 20) : 1;
    const Label outer = words.takes("outside") ? words.loop() : label;
    words.end();

    require_one_thread(draft, outer);
    Site site(draft, outer);
    const Chain chain = site.chain_to(label);
    const Statement& loop = *chain.back();
    const Pieces pieces(loop, size.count(site, most_chunks), site.model.least(granule));
    if (chain.size() > 1) {
        require_repeatable(site, chain);
        return contains(loop.body(), Kind::Store) ? thread_strips(site, chain, pieces)
                                                  : thread_sums(site, chain, pieces);
    }
    const std::string obstacle = freedom_of(site.summary(), site.settings).against_threads;
    require(obstacle.empty(), obstacle);
    site.replace([&](Builder& build) {
        return build_pieces(build, loop, pieces.count(), analysis::find_reductions(loop),
                            [&](Value piece, const Values& start) {
                                return run_over(
                                    build, loop,
                                    within(loop, {pieces.begin(piece), pieces.end(piece)}), start);
                            });
    });
}

const Primitive threads_primitive("threads LOOP into SIZE [of NUMBER] [outside OUTER]", threads);

}  // namespace

}  // namespace lanefold::schedule
