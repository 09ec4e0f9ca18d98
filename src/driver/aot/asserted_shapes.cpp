#include "driver/aot/asserted_shapes.h"

#include "analysis/facts.h"
#include "ir/operations.h"
#include "ir/walk.h"
#include "simplify/passes.h"

namespace lanefold::driver {
namespace {

using namespace ir;
using front::Datum;

// Up to the first statement that may raise for any reason but the arguments' sizes.
std::vector<Statement> leading_checks(const Kernel& kernel) {
    ValueSet others;
    for (const Value lane : kernel.body.arguments) {
        if (lane.type() != Scalar::I64) others.insert(lane);
    }
    DependsOn needs_more(others);
    std::vector<Statement> checks;
    for (const Statement& statement : kernel.body.statements) {
        for (const Value result : statement.results) needs_more.add(result);
        if (statement.is(Kind::Load)) continue;
        if (!statement.is(Kind::Check) || needs_more(statement.condition())) break;
        checks.push_back(statement);
    }
    return checks;
}

bool fix_extents(Datum& datum, const Values& lanes, analysis::Facts& facts) {
    bool has_fixed = false;
    for (Datum& item : datum.items) has_fixed |= fix_extents(item, lanes, facts);
    if (datum.kind != Datum::Kind::Array) return has_fixed;
    datum.fixed_extents.resize(datum.rank, -1);
    for (int axis = 0; axis < datum.rank; ++axis) {
        const size_t lane = datum.lane + 1 + axis;
        if (lane >= lanes.size() || datum.fixed_extents[axis] >= 0) continue;
        const analysis::Interval range = facts.interval(lanes[lane]);
        if (!range.is_point()) continue;
        datum.fixed_extents[axis] = static_cast<int64_t>(range.min);
        has_fixed = true;
    }
    return has_fixed;
}

// The second kernel takes for granted what they test.
void put_first(std::vector<Statement> checks, const Kernel& from, Kernel& to) {
    Context& context = *to.context;
    Values& lanes = to.body.arguments;
    ValueMap<Value> moved;
    for (const Value lane : from.body.arguments) {
        if (moved.size() == lanes.size()) lanes.push_back(context.variable(lane.type()));
        moved.emplace(lane, lanes[moved.size()]);
    }
    const auto move = [&](Value node) {
        Values operands;
        for (const Value operand : node.operands()) operands.push_back(moved.at(operand));
        moved[node] = context.intern(node.op(), node.type(), operands, node.payload());
    };
    for (Statement& check : checks) {
        post_order(check.condition(), [&](Value node) { return moved.contains(node); }, move);
        check.operands = {moved.at(check.condition())};
        check.message.clear();
        check.position.file = context.file(from.context->file_name(check.position.file));
    }
    to.body.statements.insert(to.body.statements.begin(), checks.begin(), checks.end());
}

}  // namespace

front::Lowered lower_with_asserted_shapes(front::Invocation& invocation,
                                          const target::Settings& settings) {
    front::Lowered general = lower_with(invocation, settings);
    Kernel simplified = general.kernel;
    simplify::simplify(simplified, settings);
    const std::vector<Statement> checks = leading_checks(simplified);
    analysis::Facts facts;
    for (const Statement& check : checks) facts.pass(check);

    front::Invocation fixed = invocation;
    fixed.shapes = std::make_shared<front::Shapes>();
    bool has_fixed = false;
    for (Datum& argument : fixed.arguments)
        has_fixed |= fix_extents(argument, simplified.body.arguments, facts);
    if (!has_fixed) return general;
    try {
        front::Lowered special = lower_with(fixed, settings);
        put_first(checks, simplified, special.kernel);
        return special;
    } catch (const front::CompileError&) {
        return general;  // it raises the error if it gets there
    }
}

}  // namespace lanefold::driver
