// How requests and surrogates travel in the IR, until `differentiate` removes them.
#include "derive/derive.h"

#include "ir/walk.h"

namespace lanefold::derive {
namespace {

using namespace ir;

constexpr int mode_count = 3;
constexpr int holding_once = -1;
constexpr int holding_always = -2;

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

Statement surrogate_with_slopes(Value value, const Values& operands_and_slopes) {
    Statement call{.kind = Kind::Call,
                   .operands = {value.context().i64(0), value},
                   .results = {value.context().variable(value.type())},
                   .callee = Callee::Foreign,
                   .number = holding_always};
    call.operands.insert(call.operands.end(), operands_and_slopes.begin(),
                         operands_and_slopes.end());
    return call;
}

Statement surrogate(Value value, Value model) {
    Statement call = surrogate_with_slopes(value, {model, value.context().real(value.type(), 1)});
    call.number = holding_once;
    return call;
}

bool holds_once(const Statement& surrogate) { return surrogate.number == holding_once; }

std::vector<Partial> partials_of(const Statement& surrogate) {
    std::vector<Partial> partials;
    for (size_t k = 2; k < surrogate.operands.size(); k += 2)
        partials.push_back({surrogate.operands[k], surrogate.operands[k + 1]});
    return partials;
}

bool is_surrogate(const Statement& statement) {
    return statement.is(Kind::Call) && statement.number < 0;
}

bool has_requests(const Kernel& kernel) {
    bool found = false;
    walk(kernel.body, [&](const Statement& statement) { found |= is_request(statement); });
    for (const Kernel& function : kernel.functions) found |= has_requests(function);
    return found;
}

}  // namespace lanefold::derive
