// Atomic sums into a small array all fall on a few words of memory, and wait for each other. With
// copies of the array that the groups share out, they spread over the device's memory units.
#include "schedule/gpu/grid.h"
#include "schedule/gpu/plans.h"
#include "schedule/rewrite.h"
#include "schedule/summary/work.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

constexpr int64_t copies = 64;
constexpr double most_elements = 4096;
constexpr int64_t updates_per_element = 16;  // of each copy, which repay clearing and merging it

// The one array that the band updates atomically, if it has one axis and is added to.
Value array_of_sums(const Band& band) {
    Value array;
    bool is_plain = true;
    walk(band[0]->body(), [&](const Statement& store) {
        if (!store.atomic) return;
        is_plain &= store.atomic == Op::Add && rank_of(store.array()) == 1 &&
                    (!array || array.is(store.array()));
        array = store.array();
    });
    return is_plain ? array : Value();
}

void for_each_element(const Site& site, Value count, const std::function<void(Value)>& body) {
    const int threads = site.gpu().threads;
    build_launch(site.build, pieces(count, threads), threads, [&](Value group, Value thread) {
        const Value element = Grid::number({group, thread}, site.build.context().i64(threads));
        build_if(site.build, element < count, [&] { body(element); });
    });
}

void build_spread(const Site& site, const Band& band, Value original) {
    Builder& build = site.build;
    Context& context = build.context();
    const Type type = original.type();
    const Value count = extents_of(original)[0];
    const Value memory = build.allocate(count * (copies * type.bytes()));
    const Value spread = row_major_array(type.scalar, memory, Values{context.i64(copies), count});
    const Value nothing = context.real(type, -0.0);  // adding +0.0 would change a negative zero
    for_each_element(site, count * copies, [&](Value element) {
        build.store(row_major_array(type.scalar, memory, Values{count * copies}), {element},
                    nothing);
    });

    build_threads(site, band);
    Statement& launch = build.last();
    walk(launch.body(), [&](Statement& store) {
        if (!store.atomic) return;
        store.operands[0] = spread;
        store.operands.insert(store.operands.begin() + 3,
                              cast(Scalar::I64, launch.group() & (copies - 1)));
    });

    for_each_element(site, count, [&](Value element) {
        const Values total =
            build.loop(context.i64(0), context.i64(copies), {build.load(original, {element})},
                       [&](Value copy, const Values& so_far) {
                           return Values{so_far[0] + build.load(spread, {copy, element})};
                       });
        build.store(original, {element}, total[0]);
    });
}

}  // namespace

std::vector<Version> plan_spread_sums(const Site& site, const Band& band) {
    const Model model = site.model();
    const Value array = array_of_sums(band);
    if (!array || !model.has_contention() || DependsOn(defined_within(*band[0]))(array)) return {};
    Work work(site.build.context(), *band[0]);
    const Value elements = cast(Scalar::F64, extents_of(array)[0]);
    const Value is_repaid =
        elements * model.least(copies * updates_per_element) <= work.iterations(*band[0]);
    site.remark(*band[0], "adds into copies of " + name_of_array(array) +
                              ", when that is small beside the work");
    return {{(0 < elements) & (elements <= most_elements) & is_repaid,
             [&site, &band, array] { build_spread(site, band, array); }}};
}

}  // namespace lanefold::schedule::gpu
