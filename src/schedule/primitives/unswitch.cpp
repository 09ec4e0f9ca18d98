// unswitch j 1
//
//     for j:                       if wanted[i]:
//         if wanted[i]: A    ->        for j: A
//         else: B                  else:
//                                      for j.2: B
//
// The number counts the tests that do not change in the loop. A loop with nothing left to do goes.
#include "schedule/invariant_tests.h"
#include "schedule/plan/primitive.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

void unswitch(Draft& draft, Words& words) {
    const Label label = words.loop();
    const size_t number = words.number(1000);
    words.end();
    Site site(draft, label);
    const Statement& loop = site.loop();
    const Values tests = invariant_tests(loop);
    require(number <= tests.size(), "it has no such test");
    const Value test = tests[number - 1];
    site.replace([&](Builder& build) {
        const auto run = [&](const Statement& version) {
            return does_nothing(version) ? Values(loop.initial().begin(), loop.initial().end())
                                         : append_with_new_results(build, version);
        };
        Substitution fresh;
        return build.branch(
            test, [&] { return run(given(loop, test, true)); },
            [&] { return run(clone(given(loop, test, false), fresh)); });
    });
}

const Primitive unswitch_primitive("unswitch LOOP NUMBER", unswitch);

}  // namespace

}  // namespace lanefold::schedule
