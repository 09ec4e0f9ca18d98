#include "schedule/rewrite.h"

#include <algorithm>
#include <utility>

#include "analysis/reuse.h"
#include "ir/effects.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

class Rewriter {
public:
    Rewriter(Context& context, analysis::Facts& facts, Order order, const LoopRewrite& rewrite,
             std::vector<Remark>& remarks)
        : context_(context), facts_(facts), order_(order), rewrite_(rewrite), remarks_(remarks) {}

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
        if (statement.plain) return;
        for (size_t k = 0; k < statement.blocks.size(); ++k) {
            const analysis::Facts::Scope scope(facts_);
            facts_.enter(statement, k);
            const size_t said = remarks_.size();
            Rewriter(context_, facts_, order_, rewrite_, remarks_).rewrite(statement.blocks[k]);
            if (statement.rare && k == 0) remarks_.resize(said);
        }
    }

    Context& context_;
    analysis::Facts& facts_;
    Order order_;
    const LoopRewrite& rewrite_;
    std::vector<Remark>& remarks_;
    Substitution results_;
    bool has_replaced_ = false;
};

}  // namespace

bool is_counted(const Statement& statement) {
    return statement.is(Kind::For) && !statement.plain && !statement.serial &&
           statement.step().as_integer() == 1 && statement.index().type() == Scalar::I64;
}

void rewrite_loops(Context& context, Block& block, analysis::Facts& facts, Order order,
                   const LoopRewrite& rewrite) {
    std::vector<Remark> none;
    Rewriter(context, facts, order, rewrite, none).rewrite(block);
}

void rewrite_loops(Kernel& kernel, Order order, const LoopRewrite& rewrite) {
    analysis::Facts facts;
    Rewriter(*kernel.context, facts, order, rewrite, kernel.remarks).rewrite(kernel.body);
}

Values copy_over(Builder& build, const Statement& loop, Value begin, Value end,
                 const Values& initial, Substitution renaming) {
    Statement copy = clone(loop, renaming);
    copy.operands = {begin, end, loop.step()};
    copy.operands.insert(copy.operands.end(), initial.begin(), initial.end());
    return build.append(std::move(copy)).results;
}

Values append_with_new_results(Builder& build, Statement statement) {
    for (Value& result : statement.results) result = fresh_like(result);
    return build.append(std::move(statement)).results;
}

Values loop_like(Builder& build, const Statement& like, Value begin, Value end,
                 const Values& initial, const Builder::ForBody& body) {
    Values results = build.loop(begin, end, initial, body);
    build.last().position = like.position;
    build.last().derived = true;
    build.last().no_overlap = like.no_overlap;
    return results;
}

void name_index(Statement& loop, const std::string& name) {
    Substitution renaming;
    const Value named = loop.index().context().variable(Scalar::I64, name);
    renaming.set(loop.index(), named);
    renaming.apply(loop.body());
    loop.body().arguments[0] = named;
}

Value end_of_strip(Value first, Operand size, Value end) {
    return minimum(first + minimum(end - first, size), end);
}

Value runs_between(const Statement& loop, int64_t least, int64_t most) {
    const Value trips = loop.end() - loop.begin();
    return (loop.begin() < loop.end()) & (trips >= least) & (trips <= most);
}

static Builder::Branch as_it_stands(Builder& build, const Statement& loop) {
    return [&] {
        return copy_over(build, loop, loop.begin(), loop.end(),
                         Values(loop.initial().begin(), loop.initial().end()));
    };
}

Values build_versions(Builder& build, const Statement& loop, Value is_usual,
                      const Builder::Branch& usual) {
    Values results = build.branch(~is_usual, as_it_stands(build, loop), usual);
    build.last().rare = true;
    return results;
}

Values build_rare_version(Builder& build, const Statement& loop, Value is_special,
                          const Builder::Branch& special) {
    Values results = build.branch(is_special, special, as_it_stands(build, loop));
    build.last().rare = true;
    return results;
}

bool has_deep_reuse(const Statement& loop) {
    ValueSet indices;
    bool found = false;
    walk(loop.body(), [&](const Statement& statement) {
        if (statement.is(Kind::For)) indices.insert(statement.index());
        if (!statement.is(Kind::Load)) return;
        ValueSet used;
        for (Value subscript : statement.subscripts()) collect(subscript, used);
        found |= !used.contains(loop.index()) &&
                 std::count_if(indices.begin(), indices.end(),
                               [&](Value index) { return used.contains(index); }) >= 2;
    });
    return found;
}

const Statement* guarded_loop(const Statement& statement) {
    const Statement* loop = &statement;
    while (loop->rare && loop->blocks[1].statements.size() == 1) {
        const Values& yields = loop->blocks[1].yields;
        loop = loop->blocks[1].statements.data();
        if (!std::equal(yields.begin(), yields.end(), loop->results.begin(), loop->results.end(),
                        std::equal_to<Value>()))
            return nullptr;
    }
    return is_counted(*loop) && loop->no_overlap && loop->marks == Marks{} && !may_raise(*loop)
               ? loop
               : nullptr;
}

bool is_innermost(const Statement& loop) {
    bool holds_a_loop = false;
    walk(loop.body(), [&](const Statement& inner) { holds_a_loop |= inner.is_loop(); });
    return !holds_a_loop;
}

const Statement* sole_inner_loop(const Statement& loop) {
    const auto& body = loop.body().statements;
    if (body.empty() || !is_counted(body.back())) return nullptr;
    const auto is_load = [](const Statement& statement) { return statement.is(Kind::Load); };
    return std::all_of(body.begin(), body.end() - 1, is_load) ? &body.back() : nullptr;
}

bool overwrites_leading_loads(Summary& summary) {
    const auto& body = summary.loop.body().statements;
    bool found = false;
    for (const Statement& load : std::span(body).first(body.size() - 1)) {
        walk(body.back().body(), [&](const Statement& store) {
            found = found || (store.is(Kind::Store) && summary.dependences().may_meet(load, store));
        });
    }
    return found;
}

bool reads_own_writes(const Statement& loop, const Statement& load) {
    bool found = false;
    walk(loop.body(), [&](const Statement& store) {
        found |=
            store.is(Kind::Store) && (!loop.no_overlap || analysis::may_read_back(load, store));
    });
    return found;
}

bool stores_at_loaded_places(const Statement& loop) {
    DependsOn is_data{ValueSet{}};
    bool found = false;
    walk(loop.body(), [&](const Statement& statement) {
        for (Value result : statement.results) is_data.add(result);
        found |= statement.is(Kind::Store) &&
                 std::any_of(statement.subscripts().begin(), statement.subscripts().end(),
                             std::ref(is_data));
    });
    return found;
}

bool may_raise(const Statement& loop) { return effects(loop).raises; }

bool has_ordered_effects(const Statement& loop) { return effects(loop).ordered; }

ValueMap<int> count_uses(const Block& block) {
    ValueMap<int> uses;
    for_each_use(block, [&](Value root) {
        post_order(
            root, [&](Value value) { return uses.contains(value); },
            [&](Value value) {
                uses[value] = 0;
                for (Value operand : value.operands()) ++uses[operand];
            });
        ++uses[root];
    });
    return uses;
}

std::string name_of_array(Value array) {
    Value address = address_of(array);
    while (address.is(Op::Offset)) address = address[0];
    return address.is(Op::Variable) && !address.name().empty() ? address.name() : "an array";
}

}  // namespace lanefold::schedule
