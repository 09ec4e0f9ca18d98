#include "ir/builder.h"

namespace lanefold::ir {
namespace {

Values joined(Values first, const Values& rest) {
    first.insert(first.end(), rest.begin(), rest.end());
    return first;
}

Values variables_for(Context& context, const Values& values) {
    Values variables;
    for (Value value : values) variables.push_back(context.variable(value.type()));
    return variables;
}

std::vector<Block> only(Block block) {
    std::vector<Block> blocks;
    blocks.push_back(std::move(block));
    return blocks;
}

}  // namespace

Statement& Builder::append(Statement statement) {
    if (statement.position.line == 0) statement.position = context_->position;
    return block_->statements.emplace_back(std::move(statement));
}

Value Builder::load(Value array, const Values& subscripts, Value gate, Value fallback) {
    int lanes = std::max<int>(gate ? gate.type().lanes : 1, fallback ? fallback.type().lanes : 1);
    for (Value subscript : subscripts) lanes = std::max<int>(lanes, subscript.type().lanes);
    const Type type = array.type().with_lanes(lanes);
    if (!gate) gate = context_->boolean(true);
    if (!fallback) fallback = context_->literal(type, 0);
    return append({Kind::Load,
                   joined({array, gate, fallback}, subscripts),
                   {context_->variable(type)}})
        .results[0];
}

void Builder::store(Value array, const Values& subscripts, Value value, Value gate) {
    append(
        {Kind::Store, joined({array, gate ? gate : context_->boolean(true), value}, subscripts)});
}

void Builder::check(Value condition, Error error, std::string message, const Values& details) {
    Statement& check = append({Kind::Check, joined({condition}, details)});
    check.error = error;
    check.message = std::move(message);
}

Value Builder::allocate(Value bytes, bool zeroed) {
    append({Kind::Allocate, {bytes}, {context_->variable(Scalar::Pointer)}}).zeroed = zeroed;
    return last().results[0];
}

Block Builder::nested(Values arguments, const Branch& fill) {
    // The front end may throw through here, and then build on.
    struct Restore {
        Builder& builder;
        Block* block;
        Position position;
        ~Restore() {
            builder.block_ = block;
            builder.context_->position = position;
        }
    } const restore{*this, block_, context_->position};
    Block block{std::move(arguments)};
    block_ = &block;
    if (fill) block.yields = fill();
    return block;
}

Values Builder::compound(Kind kind, Values operands, std::vector<Block> blocks) {
    Values results = variables_for(*context_, blocks[0].yields);
    return append({kind, std::move(operands), std::move(results), std::move(blocks)}).results;
}

Values Builder::branch(Value condition, const Branch& if_true, const Branch& if_false) {
    std::vector<Block> blocks = only(nested({}, if_true));
    blocks.push_back(nested({}, if_false));
    return compound(Kind::If, {condition}, std::move(blocks));
}

Values Builder::loop(Value begin, Value end, const Values& initial, const ForBody& body) {
    return loop(begin, end, context_->integer(begin.type(), 1), initial, body);
}

Values Builder::loop(Value begin, Value end, Value step, const Values& initial,
                     const ForBody& body) {
    const Value index = context_->variable(begin.type(), "i");
    const Values accumulators = variables_for(*context_, initial);
    Block block = nested(joined({index}, accumulators), [&] { return body(index, accumulators); });
    return compound(Kind::For, joined({begin, end, step}, initial), only(std::move(block)));
}

Values Builder::repeat(const Values& initial, const WhileBody& body) {
    const Values accumulators = variables_for(*context_, initial);
    return compound(Kind::While, initial,
                    only(nested(accumulators, [&] { return body(accumulators); })));
}

void Builder::exit_if(Value condition, const Values& results) {
    append({Kind::Exit, joined({condition}, results)});
}

}  // namespace lanefold::ir
