// Appends statements to a block.
#pragma once

#include <functional>

#include "ir/kernel.h"
#include "ir/operations.h"

namespace lanefold::ir {

class Builder {
public:
    using Branch = std::function<Values()>;
    using ForBody = std::function<Values(Value index, const Values& accumulators)>;
    using WhileBody = std::function<Values(const Values& accumulators)>;

    Builder(Context& context, Block& block) : context_(&context), block_(&block) {}
    explicit Builder(Kernel& kernel) : Builder(*kernel.context, kernel.body) {}

    Context& context() const { return *context_; }
    Block& block() const { return *block_; }

    // The statement just appended, for setting its flags. Valid until the next is appended.
    Statement& last() const { return block_->statements.back(); }
    Statement& append(Statement statement);

    // A null gate is true, and a null fallback zero.
    Value load(Value array, const Values& subscripts, Value gate = {}, Value fallback = {});
    void store(Value array, const Values& subscripts, Value value, Value gate = {});
    void check(Value condition, Error error, std::string message, const Values& details = {});
    Value allocate(Value bytes, bool zeroed = false);

    // While a callback runs, this builder appends to the nested block.
    Values branch(Value condition, const Branch& if_true, const Branch& if_false);
    Values loop(Value begin, Value end, const Values& initial, const ForBody& body);
    Values loop(Value begin, Value end, Value step, const Values& initial, const ForBody& body);
    Values repeat(const Values& initial, const WhileBody& body);
    void exit_if(Value condition, const Values& results);

    // Builds a detached block, which yields what `fill` returns.
    Block nested(Values arguments, const Branch& fill);
    // Appends a statement over finished blocks, with a new result for each yield of the first.
    Values compound(Kind kind, Values operands, std::vector<Block> blocks);

private:
    Context* context_;
    Block* block_;
};

}  // namespace lanefold::ir
