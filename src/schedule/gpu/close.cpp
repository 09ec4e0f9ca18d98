// The `close-launches` pass. The largest expressions that no thread changes become parameters, so
// the host computes them once.
#include "ir/operations.h"
#include "ir/walk.h"
#include "schedule/gpu/passes.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

void close(Statement& launch) {
    DependsOn is_own(defined_within(launch));
    Substitution closed;
    ValueSet seen;
    const auto is_settled = [&](Value value) {
        if (seen.contains(value) || value.is(Op::Literal) || value.is(Op::Invalid)) return true;
        if (value.is(Op::Array) || is_own(value)) return false;
        seen.insert(value);
        launch.operands.push_back(value);
        closed.set(value, launch.body().arguments.emplace_back(value.context().variable(
                              value.type(), value.is(Op::Variable) ? value.name() : "")));
        return true;
    };
    for_each_use(launch.body(), [&](Value use) {
        post_order(use, is_settled, [&](Value value) { seen.insert(value); });
    });
    closed.apply(launch.body());
}

}  // namespace

void close_launches(Kernel& kernel, const target::Settings&) {
    walk(kernel.body, [](Statement& statement) {
        if (statement.is(Kind::Launch)) close(statement);
    });
}

}  // namespace lanefold::schedule::gpu
