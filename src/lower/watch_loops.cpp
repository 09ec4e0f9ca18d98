// The `watch-loops` pass. Some drivers give all the loops of a shader one budget of iterations, and
// once it is spent end every loop after its first, with no error. A loop of two iterations that
// counts them shows whether that has happened.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/builder.h"
#include "ir/walk.h"
#include "lower/gpu.h"
#include "schedule/summary/work.h"

namespace lanefold::lower {
namespace {

using namespace ir;
using schedule::trips_of;

// Lanes that take different branches spend one budget between them, so both sides count.
double most_iterations(const Block& block) {
    double total = 0;
    for (const Statement& statement : block.statements) {
        // An atomic sum of floats may be a loop of attempts.
        double inner = statement.atomic && statement.stored().type().is_float() ? INFINITY : 0;
        for (const Block& nested : statement.blocks) inner += most_iterations(nested);
        const auto trips =
            statement.is(Kind::For) ? trips_of(statement).as_integer() : std::nullopt;
        total += statement.is_loop()
                     ? (static_cast<double>(trips.value_or(INT64_MAX)) + 1) * (inner + 1)
                     : inner;
    }
    return total;
}

class Watcher {
public:
    Watcher(Context& context, Statement& launch, int budget)
        : context_(context),
          budget_(budget),
          has_checks_(contains(launch.body(), Kind::Check)),
          position_(launch.position) {
        // As a parameter, the driver cannot fold it.
        launch.operands.push_back(context.integer(Scalar::I32, 2));
        two_ = launch.body().arguments.emplace_back(context.variable(Scalar::I32, "two"));
        watch(launch.body());
        Builder end(context, launch.body());
        test(end);
    }

private:
    // What a cut loop leaves may break what was proved of it, and so steer an access out of range.
    void watch(Block& block) {
        Builder build(context_, block);
        for (Statement& statement : std::exchange(block.statements, {})) {
            for (Block& inner : statement.blocks) watch(inner);
            const bool is_trusted =
                statement.is_loop() &&
                (has_checks_ || std::ranges::any_of(statement.results, [](Value result) {
                     return !result.type().is_float();
                 }));
            build.append(std::move(statement));
            if (is_trusted) test(build);
        }
    }

    void test(Builder& build) {
        context_.position = position_;
        const Value zero = context_.integer(Scalar::I32, 0);
        const Value count = build.loop(zero, two_, {zero}, [](Value, const Values& so_far) {
            return Values{so_far[0] + 1};
        })[0];
        build.check(eq(count, two_), Error::Raised,
                    fmt::format("this Vulkan driver stops a thread after {} loop iterations, and "
                                "these loops need more; "
                                "use a newer driver or target=\"cpu\"",
                                budget_),
                    {context_.i64(INT64_MAX)});
        build.last().exception = "RuntimeError";
    }

    Context& context_;
    int budget_;
    bool has_checks_;
    Position position_;
    Value two_;
};

}  // namespace

void watch_loops(Kernel& kernel, const target::Settings& settings) {
    const int budget = settings.machine.gpu.loop_budget;
    walk(kernel.body, [&](Statement& statement) {
        if (budget > 0 && statement.is(Kind::Launch) && most_iterations(statement.body()) >= budget)
            Watcher(*kernel.context, statement, budget);
    });
}

}  // namespace lanefold::lower
