#include "schedule/cpu/branching.h"

#include <algorithm>

#include "schedule/cpu/cost.h"
#include "schedule/invariant_tests.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

// Bodies beyond these keep their form, so that compile time stays linear.
constexpr size_t most_nodes = 1500;
constexpr double longest_delay = 4;  // cycles
constexpr double least_saving_of_a_check = 5;
constexpr int most_branches = 48;
constexpr size_t most_statements_copied = 3;  // between two that the test decides

// Whether an outcome of the test takes a clause out of the condition, or settles it.
bool mentions(Value condition, Value test) {
    if (condition.is(test) || condition.is(opposite(test))) return true;
    if (!condition.type().is_bool()) return false;
    if (condition.is(Op::Not)) return mentions(condition[0], test);
    if (!condition.is(Op::And) && !condition.is(Op::Or)) return false;
    return std::ranges::any_of(
               analysis::clauses_of(condition, condition.op()),
               [&](Value clause) { return clause.is(test) || clause.is(opposite(test)); }) ||
           condition[0].is(test) || condition[1].is(test) || condition[0].is(~test) ||
           condition[1].is(~test);
}

// What a statement hangs on, or null if it cannot stand in an arm.
Value condition_of(const Statement& statement) {
    if (statement.is_access()) return statement.gate();
    if (statement.is(Kind::Check) || (statement.is(Kind::If) && !statement.rare))
        return statement.condition();
    return {};
}

// It must not also run on the other side, since it may be large.
bool runs_on_one_side(const Statement& branch, Value test) {
    const auto is_settled = [&](bool outcome) {
        return assuming(test, outcome)(branch.condition()).is(Op::Literal);
    };
    const bool has_else = !branch.blocks[1].statements.empty();
    return (is_settled(true) && is_settled(false)) ||
           (!has_else && (assuming(test, true)(branch.condition()).is_false() ||
                          assuming(test, false)(branch.condition()).is_false()));
}

// The details of a failure and the results of an early exit are seldom computed.
void for_each_hot_use(const Statement& statement, const std::function<void(Value)>& visit) {
    if (statement.is(Kind::Check) || statement.is(Kind::Exit)) return visit(statement.condition());
    for (Value operand : statement.operands) visit(operand);
    for (size_t k = statement.first_hot_block(); k < statement.blocks.size(); ++k) {
        for (const Statement& inner : statement.blocks[k].statements)
            for_each_hot_use(inner, visit);
        for (Value yield : statement.blocks[k].yields) visit(yield);
    }
}

class Brancher {
public:
    Brancher(Statement& loop, const Branching& branching)
        : loop_(loop), branching_(branching), is_local_(defined_within(loop)) {
        for_each_use(loop.body(), [&](Value use) { collect(use, original_); });
    }

    Values run() {
        if (original_.size() <= most_nodes) run(loop_.body());
        return tests_;
    }

private:
    void run(Block& block) {
        for (size_t at = 0; at <= block.statements.size() && left_ > 0; ++at) {
            Value test = at < block.statements.size() ? test_of(block, at) : Value();
            size_t end = test ? end_of_group(block, at, test) : at;
            if (!test) {
                test = test_of_a_dear_check(block, at);
                end = test ? at + 1 : at;
            }
            if (!test) test = test_of_a_dear_select(block, at);
            if (test) {
                while (at > 0 && block.statements[at - 1].is(Kind::Check) &&
                       mentions(block.statements[at - 1].condition(), test))
                    --at;
                branch(block, at, end, test);
            }
            if (at == block.statements.size() || !block.statements[at].is(Kind::If)) continue;
            Statement& choice = block.statements[at];
            for (size_t side = choice.first_hot_block(); side < 2; ++side) run(choice.blocks[side]);
        }
    }

    // The part of a statement's condition that most of its neighbours share.
    Value test_of(const Block& block, size_t at) const {
        const Statement& statement = block.statements[at];
        const Value condition = condition_of(statement);
        if (!condition || statement.is(Kind::Check) || condition.is(Op::Literal) ||
            condition.type().is_vector())
            return {};
        if (statement.is(Kind::If)) return branching_.takes_gates ? condition : Value();
        Value best;
        size_t longest = 0;
        for (Values parts{condition}; !parts.empty(); parts.erase(parts.begin())) {
            const Value part = parts[0];
            if (const size_t end = end_of_group(block, at, part); end > longest) {
                best = part;
                longest = end;
            }
            if (part.is(Op::And) && parts.size() < 8) parts.insert(parts.end(), {part[0], part[1]});
        }
        return branching_.takes_gates || (best && guards_a_gather(block, at, longest, best))
                   ? best
                   : Value();
    }

    // Its lanes are read one by one, also those that are off.
    bool guards_a_gather(const Block& block, size_t first, size_t end, Value test) const {
        const auto is_gather = [&](const Statement& it) {
            return it.is_access() && mentions(it.gate(), test) &&
                   std::ranges::any_of(it.subscripts(), branching_.may_test);
        };
        return branching_.may_test(test) &&
               std::ranges::any_of(std::span(block.statements).subspan(first, end - first),
                                   is_gather);
    }

    static size_t end_of_group(const Block& block, size_t first, Value test) {
        size_t end = first;
        size_t copied = 0;
        for (size_t at = first; at < block.statements.size(); ++at) {
            const Statement& statement = block.statements[at];
            const Value condition = condition_of(statement);
            if (!condition || (statement.is(Kind::If) && !runs_on_one_side(statement, test))) break;
            if (mentions(condition, test)) {
                end = at + 1;
            } else if (++copied > most_statements_copied) {
                break;
            }
        }
        return end;
    }

    // As for a division that only Python's floats check, while a variable may still be one.
    Value test_of_a_dear_check(const Block& block, size_t at) {
        if (!branching_.takes_gates || at == block.statements.size()) return {};
        const Statement& check = block.statements[at];
        if (!check.is(Kind::Check) || !check.condition().is(Op::Or)) return {};
        Value test = opposite(check.condition()[0]);
        // A flag that the loop carries seldom changes, while the other clauses may test new data.
        for (const Value clause : analysis::clauses_of(test)) {
            if (is_carried(clause)) test = clause;
        }
        return priced_.insert(test).second && saving_of(test) >= least_saving_of_a_check ? test
                                                                                         : Value();
    }

    // Among the values that the statement, or else the end of the block, is the first to need.
    Value test_of_a_dear_select(const Block& block, size_t at) {
        const bool is_end = at == block.statements.size();
        std::span<const Value> uses = is_end ? block.yields : block.statements[at].operands;
        if (!is_end && !block.statements[at].is_access()) uses = uses.first(!uses.empty());
        Values selects;
        for (Value use : uses) {
            post_order(
                use, [&](Value node) { return seen_.contains(node) || !is_local_(node); },
                [&](Value node) {
                    seen_.insert(node);
                    if (node.is(Op::Select) && is_plain(node) && !tested_.contains(node))
                        selects.push_back(node);
                });
        }
        // The outermost first, whose arms hold the others.
        for (; !selects.empty(); selects.pop_back()) {
            const Value test = selects.back()[0];
            if (!priced_.insert(test).second || !branching_.may_test(test) ||
                (saving_of(test) < branching_.least_saving &&
                 !delays_the_next_iteration(selects.back())))
                continue;
            for (Value use : uses) forget(use);
            return test;
        }
        return {};
    }

    // As `level = c ? a * level + b : level` does, even where c is false.
    bool delays_the_next_iteration(Value choice) const {
        const auto is_slow_update = [&](Value old, Value updated) {
            if (!is_carried(old)) return false;
            DependsOn waits(old);
            double latency = 0;
            for (Value step = updated; !step.is(old) && waits(step) && latency <= longest_delay;
                 step = *std::ranges::find_if(step.operands(), std::ref(waits)))
                latency += price_of(step, branching_.machine).latency;
            return latency > longest_delay;
        };
        return branching_.takes_gates &&
               (is_slow_update(choice[1], choice[2]) || is_slow_update(choice[2], choice[1]));
    }

    bool is_carried(Value value) const {
        return std::ranges::any_of(loop_.accumulators(), [&](Value it) { return it.is(value); });
    }

    void forget(Value root) {
        ValueSet nodes;
        collect(root, nodes);
        for (Value node : nodes) seen_.erase(node);
    }

    static bool is_plain(Value node) {
        return !node.type().is_vector() && !node.type().is_pointer();
    }

    // The cycles of the dearer arm, without the work that something else needs too.
    double saving_of(Value test) {
        const auto cycles = [&](Substitution known) {
            ValueSet nodes;
            for_each_hot_use(loop_, [&](Value use) { collect(known(use), nodes); });
            double total = 0;
            for (Value node : nodes) {
                if (node.operands().empty() || node.is(Op::Select) || !is_local_(node)) continue;
                const Price price = price_of(node, branching_.machine);
                total += (price.simple + price.multiply) / 3 + price.divide;
            }
            return total;
        };
        Substitution free;  // so that the work of the test itself counts on neither side
        free.set(test, test.context().variable(Scalar::Bool));
        return cycles(free) - std::min(cycles(assuming(test, true)), cycles(assuming(test, false)));
    }

    // What the statements from `end` on need of those from `first`, or may as well get from them.
    static Values outputs_of(const Block& block, size_t first, size_t end, Value test) {
        const std::span<const Statement> all = block.statements;
        ValueSet defined;
        for (const Statement& statement : all.subspan(first, end - first))
            defined.insert(statement.results.begin(), statement.results.end());
        ValueSet later;
        for (const Statement& statement : all.subspan(end)) {
            later.merge(defined_within(statement));
            later.insert(statement.results.begin(), statement.results.end());
        }
        DependsOn is_late(later);
        const auto is_choice = [&](Value node) {
            if (!is_plain(node) || node.is(test) || node.is(opposite(test))) return false;
            const bool is_logic = node.is(Op::And) || node.is(Op::Or);
            return (node.is(Op::Select) ? mentions(node[0], test)
                                        : is_logic && mentions(node, test)) &&
                   !is_late(node);
        };
        Values outputs;
        ValueSet seen;
        // A test that is carried on is a constant in each arm, and so needs no register until then.
        for (Value yield : block.yields) {
            if ((yield.is(test) || yield.is(opposite(test))) && seen.insert(yield).second)
                outputs.push_back(yield);
        }
        for (const bool is_hot : {true, false}) {
            const auto is_done = [&](Value node) {
                if (seen.contains(node)) return true;
                if (!defined.contains(node) && !(is_hot && is_choice(node))) return false;
                outputs.push_back(node);
                return seen.insert(node).second;
            };
            const std::function<void(Value)> look = [&](Value use) {
                post_order(use, is_done, [&](Value node) { seen.insert(node); });
            };
            for (const Statement& statement : all.subspan(end))
                is_hot ? for_each_hot_use(statement, look) : for_each_use(statement, look);
            for (Value yield : block.yields) look(yield);
        }
        return outputs;
    }

    void branch(Block& block, size_t first, size_t end, Value test) {
        std::vector<Statement>& all = block.statements;
        const Values outputs = outputs_of(block, first, end, test);
        const auto from = all.begin() + static_cast<ptrdiff_t>(first);
        const auto to = all.begin() + static_cast<ptrdiff_t>(end);
        const Position position = from != to ? from->position : loop_.position;
        if ((from == to || !from->is(Kind::If)) && original_.contains(test)) tests_.push_back(test);
        const bool is_kept = from == to ? branching_.takes_gates : from->serial;
        --left_;
        collect(test, tested_);

        const Block group{
            {}, {std::make_move_iterator(from), std::make_move_iterator(to)}, outputs};
        Statement choice{Kind::If, {test}, {}, {}, position};
        choice.serial = is_kept;
        for (const bool outcome : {true, false}) {
            Substitution fresh;
            Block& arm = choice.blocks.emplace_back(clone(group, fresh));
            Substitution known = assuming(test, outcome);
            drop_untaken(arm, known);
        }
        Substitution renamed;
        for (Value output : outputs) {
            const Value result = output.is(Op::Variable) ? fresh_like(output)
                                                         : test.context().variable(output.type());
            renamed.set(output, choice.results.emplace_back(result));
        }
        const auto rest = all.insert(all.erase(from, to), std::move(choice)) + 1;
        std::for_each(rest, all.end(), [&](Statement& statement) { renamed.apply(statement); });
        block.yields = renamed(block.yields);
        is_local_ = DependsOn(defined_within(loop_));
    }

    Statement& loop_;
    const Branching& branching_;
    DependsOn is_local_;
    ValueSet original_;
    ValueSet seen_;
    ValueSet priced_;
    ValueSet tested_;  // computed ahead of some branch anyway
    Values tests_;
    int left_ = most_branches;
};

}  // namespace

Values form_branches_in(Statement& loop, const Branching& branching) {
    return Brancher(loop, branching).run();
}

}  // namespace lanefold::schedule
