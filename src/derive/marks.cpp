// How requests and surrogates travel in the IR, until `differentiate` removes them.
#include "derive/derive.h"

#include "ir/walk.h"

namespace lanefold::derive {
namespace {

using namespace ir;

constexpr int mode_count = 3;
constexpr int surrogate_number = -1;

}  // namespace

Statement mark_of(Request request, Context& context) {
    Statement mark{Kind::If, {context.boolean(true)}};
    for (const Values* part : {&request.inputs, &request.tangents, &request.arrays})
        mark.operands.insert(mark.operands.end(), part->begin(), part->end());
    Block unreached{std::move(request.variables)};
    for (const Value yield : request.body.yields)
        unreached.yields.push_back(context.literal(yield.type(), 0));
    mark.blocks = {std::move(request.body), std::move(unreached)};
    mark.number = 1 + int(request.mode) + mode_count * static_cast<int>(request.output_count);
    return mark;
}

bool is_request(const Statement& statement) { return statement.is(Kind::If) && statement.number; }

Request request_in(Statement mark) {
    Request request{.mode = Mode((mark.number - 1) % mode_count),
                    .variables = std::move(mark.blocks[1].arguments),
                    .output_count = size_t((mark.number - 1) / mode_count),
                    .body = std::move(mark.blocks[0])};
    const auto count = std::ssize(request.variables);
    const auto inputs = mark.operands.begin() + 1;
    const auto arrays = inputs + (request.mode == Mode::Forward ? 2 : 1) * count;
    request.inputs = {inputs, inputs + count};
    request.tangents = {inputs + count, arrays};
    request.arrays = {arrays, mark.operands.end()};
    return request;
}

Statement surrogate(Value value, Value model) {
    return {.kind = Kind::Call,
            .operands = {value.context().i64(0), value, model},
            .results = {value.context().variable(value.type())},
            .callee = Callee::Foreign,
            .number = surrogate_number};
}

bool is_surrogate(const Statement& statement) {
    return statement.is(Kind::Call) && statement.number == surrogate_number;
}

bool has_requests(const Kernel& kernel) {
    bool found = false;
    walk(kernel.body, [&](const Statement& statement) { found |= is_request(statement); });
    for (const Kernel& function : kernel.functions) found |= has_requests(function);
    return found;
}

}  // namespace lanefold::derive
