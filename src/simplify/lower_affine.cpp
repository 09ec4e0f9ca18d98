// The two lowerings of the affine layer: `lower-for` and `lower-index`.
#include <bit>

#include "ir/operations.h"
#include "ir/walk.h"
#include "simplify/passes.h"

namespace lanefold::simplify {
namespace {

using ir::Block;
using ir::Kind;
using ir::Op;
using ir::Scalar;
using ir::Statement;
using ir::Value;

// Counting trips serves any step, and cannot overflow as index + step can.
void lower_loop(Statement& loop) {
    ir::Context& context = loop.index().context();
    context.position = loop.position;
    const auto wide = [](Value value) { return cast(Scalar::I64, value); };
    const Value trips = trip_count(wide(loop.begin()), wide(loop.end()), wide(loop.step()));
    const Value trip = context.variable(Scalar::I64, "trip");
    Block& body = loop.body();
    ir::Substitution counted;
    counted.set(loop.index(),
                cast(loop.index().type().scalar, wide(loop.begin()) + trip * wide(loop.step())));
    counted.apply(body);

    body.arguments[0] = trip;
    body.yields.insert(body.yields.begin(), trip + 1);
    for (Statement& exit : body.statements) {
        if (exit.is(Kind::Exit)) exit.operands.insert(exit.operands.begin() + 1, trip);
    }
    Statement header{Kind::Exit, {trips <= trip}, {}, {}, loop.position};
    header.operands.insert(header.operands.end(), body.arguments.begin(), body.arguments.end());
    header.marks = loop.marks;
    header.marks.threaded = false;
    body.statements.insert(body.statements.begin(), std::move(header));

    loop.kind = Kind::While;
    loop.marks = {};
    loop.operands.erase(loop.operands.begin(), loop.operands.begin() + 2);
    loop.set_begin(context.i64(0));
    loop.results.insert(loop.results.begin(), context.variable(Scalar::I64, "trips"));
}

void lower_loops(Block& block) {
    for (Statement& statement : block.statements) {
        for (Block& inner : statement.blocks) lower_loops(inner);
        if (statement.is(Kind::For)) lower_loop(statement);
    }
}

class IndexLowering {
public:
    void run(Block& block) {
        ir::for_each_list(block, [&](ir::Values& values) { lower(values); });
    }

private:
    void lower(ir::Values& values) {
        for (Value& value : values) {
            ir::post_order(
                value, [&](Value node) { return lowered_.contains(node); },
                [&](Value node) { lowered_[node] = lower_node(node); });
            value = lowered_[value];
        }
    }

    Value lower_node(Value node) {
        ir::Values operands;
        for (const Value operand : node.operands()) operands.push_back(lowered_[operand]);
        if (node.type().scalar != Scalar::Index) return ir::remake(node, operands);

        ir::Context& context = node.context();
        context.position = node.position();
        const ir::Type type = node.type().with_scalar(Scalar::I64);
        if (node.is(Op::Variable)) return context.variable(type, node.name(), node.promise());
        if (operands.empty()) return context.intern(node.op(), type, {}, node.payload());
        // Both round down, so no sign needs correcting.
        if ((node.is(Op::FloorDiv) || node.is(Op::Mod)) && operands[1].as_integer() > 0 &&
            std::has_single_bit(operands[1].payload())) {
            const uint64_t divisor = operands[1].payload();
            return node.is(Op::Mod) ? operands[0] & (divisor - 1)
                                    : operands[0] >> std::countr_zero(divisor);
        }
        return ir::make(node.op(), type, operands, node.payload());
    }

    ir::ValueMap<Value> lowered_;
};

}  // namespace

void lower_for(ir::Kernel& kernel, const target::Settings&) { lower_loops(kernel.body); }

void lower_index(ir::Kernel& kernel, const target::Settings&) { IndexLowering().run(kernel.body); }

}  // namespace lanefold::simplify
