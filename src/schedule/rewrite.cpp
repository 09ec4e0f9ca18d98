#include "schedule/rewrite.h"

#include <algorithm>
#include <utility>

namespace lanefold::schedule {
namespace {

using namespace ir;

class Rewriter {
public:
    Rewriter(Context& context, analysis::Facts& facts, Order order, const LoopRewrite& rewrite)
        : context_(context), facts_(facts), order_(order), rewrite_(rewrite) {}

    void rewrite(Block& block) {
        std::vector<Statement> pending = std::exchange(block.statements, {});
        for (Statement& statement : pending) {
            const size_t first = block.statements.size();
            place(statement, block);
            for (size_t k = first; k < block.statements.size(); ++k)
                facts_.pass(block.statements[k]);
        }
        if (has_replaced_) block.yields = results_(block.yields);
    }

private:
    void place(Statement& statement, Block& into) {
        if (has_replaced_) results_.apply(statement);
        if (order_ == Order::InnerFirst) descend(statement);
        if (is_counted(statement)) {
            context_.position = statement.position;
            Builder builder(context_, into);
            const Values old_results = statement.results;
            if (const std::optional<Values> results = rewrite_(statement, facts_, builder)) {
                for (size_t k = 0; k < old_results.size(); ++k)
                    results_.set(old_results[k], (*results)[k]);
                has_replaced_ |= !old_results.empty();
                return;
            }
        }
        if (order_ == Order::OuterFirst) descend(statement);
        into.statements.push_back(std::move(statement));
    }

    void descend(Statement& statement) {
        for (size_t k = statement.rare ? 1 : 0; k < statement.blocks.size(); ++k) {
            const analysis::Facts::Scope scope(facts_);
            facts_.enter(statement, k);
            Rewriter(context_, facts_, order_, rewrite_).rewrite(statement.blocks[k]);
        }
    }

    Context& context_;
    analysis::Facts& facts_;
    Order order_;
    const LoopRewrite& rewrite_;
    Substitution results_;
    bool has_replaced_ = false;
};

}  // namespace

bool is_counted(const Statement& statement) {
    return statement.is(Kind::For) && !statement.rare && statement.step().as_integer() == 1 &&
           statement.index().type() == Scalar::I64;
}

void rewrite_loops(Context& context, Block& block, analysis::Facts& facts, Order order,
                   const LoopRewrite& rewrite) {
    Rewriter(context, facts, order, rewrite).rewrite(block);
}

void rewrite_loops(Kernel& kernel, Order order, const LoopRewrite& rewrite) {
    analysis::Facts facts;
    rewrite_loops(*kernel.context, kernel.body, facts, order, rewrite);
}

Values copy_over(Builder& build, const Statement& loop, Value begin, Value end,
                 const Values& initial, Substitution renaming) {
    Statement copy = clone(loop, renaming);
    copy.operands = {begin, end, loop.step()};
    copy.operands.insert(copy.operands.end(), initial.begin(), initial.end());
    return build.append(std::move(copy)).results;
}

Values loop_like(Builder& build, const Statement& like, Value begin, Value end,
                 const Values& initial, const Builder::ForBody& body) {
    Values results = build.loop(begin, end, initial, body);
    build.last().position = like.position;
    build.last().no_overlap = like.no_overlap;
    return results;
}

const Statement* sole_inner_loop(const Statement& loop) {
    const auto& body = loop.body().statements;
    if (body.empty() || !is_counted(body.back())) return nullptr;
    const auto is_load = [](const Statement& statement) { return statement.is(Kind::Load); };
    return std::all_of(body.begin(), body.end() - 1, is_load) ? &body.back() : nullptr;
}

bool may_raise(const Statement& loop) { return contains(loop.body(), Kind::Check); }

std::string name_of_array(Value array) {
    Value address = address_of(array);
    while (address.is(Op::Offset)) address = address[0];
    return address.is(Op::Variable) && !address.name().empty() ? address.name() : "an array";
}

}  // namespace lanefold::schedule
