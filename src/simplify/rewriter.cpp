#include "simplify/rewriter.h"

#include <algorithm>
#include <utility>

#include "ir/operations.h"
#include "ir/walk.h"

namespace lanefold::simplify {
namespace {

using ir::Op;
using ir::Value;

using ir::op_count;
constexpr size_t max_refresh_depth = 8;
constexpr uint8_t max_deep_visits = 8;
constexpr int max_refreshes_per_assumption = 24;
constexpr size_t max_nested_rewrites = 64;
constexpr int max_steps_per_value = 4000;
constexpr size_t rules_reported = 6;
constexpr uint8_t traits_are_known = 128;

int own_traits(Value value) {
    switch (value.op()) {
    case Op::Invalid: return HasInvalid;
    case Op::Call: return HasCall;
    case Op::FloorDiv:
    case Op::Mod:
    case Op::Shr:
    case Op::Abs:
    case Op::Min:
    case Op::Max:
    case Op::And:
    case Op::Or:
    case Op::Not:
    case Op::Select: return HasDecision;
    default: return ir::is_comparison(value.op()) || value.type().is_bool() ? HasDecision : 0;
    }
}

// Float arithmetic gains nothing from new facts, and one form of it everywhere keeps it shared.
bool gains_from_facts(Value value) {
    const ir::Type type = value.type();
    return !type.is_vector() && (type.is_integer() || type.is_bool() || value.is(Op::Select));
}

// A conjunction or disjunction is rewritten as one node over all its clauses.
bool is_chain(Value value) {
    return (value.is(Op::And) || value.is(Op::Or)) && value.type() == ir::Scalar::Bool;
}

}  // namespace

struct Rewriter::Table {
    struct Candidate {
        const Rule* rule;
        std::optional<Pattern> before;  // one order of the rule's operands
    };

    explicit Table(const Rules& rules) {
        for (const Rule& rule : rules) {
            if (rule.identity) {
                for (Pattern& variant : commuted(rule.identity->before, !(rule.domain & Floats))) {
                    by_root[static_cast<size_t>(variant.op)].push_back({&rule, std::move(variant)});
                }
                continue;
            }
            for (size_t op = 0; op < op_count; ++op) {
                if (rule.roots.empty() ||
                    std::count(rule.roots.begin(), rule.roots.end(), static_cast<Op>(op)) != 0) {
                    by_root[op].push_back({&rule, std::nullopt});
                }
            }
        }
    }

    std::array<std::vector<Candidate>, op_count> by_root;
};

struct Rewriter::Factless {
    explicit Factless(const Rewriter& owner)
        : facts(owner.facts_.effort()), rewriter(facts, owner.settings_, owner.trace_) {
        rewriter.table_ = owner.table_;
        rewriter.traits_ = owner.traits_;
    }

    analysis::Facts facts;
    Rewriter rewriter;
};

Rewriter::Rewriter(analysis::Facts& facts, const target::Settings& settings, Trace& trace)
    : facts_(facts), settings_(settings), trace_(trace) {
    static const auto usual = std::make_shared<const Table>(value_rules());
    table_ = usual;
}

Rewriter::Rewriter(analysis::Facts& facts, const target::Settings& settings, Trace& trace,
                   const Rules& rules)
    : facts_(facts), settings_(settings), trace_(trace), table_(std::make_shared<Table>(rules)) {}

Rewriter::~Rewriter() = default;

void Rewriter::mark(Value variable, int traits) {
    has(variable, 0);
    traits_[variable.id()] |= traits;
    if (factless_) factless_->rewriter.mark(variable, traits);
}

bool Rewriter::has(Value value, int traits) {
    if (value.id() >= traits_.size()) traits_.resize(value.context().node_count());
    if (traits_[value.id()] == 0) {
        ir::post_order(
            value, [&](Value node) { return traits_[node.id()] != 0; },
            [&](Value node) {
                int found = traits_are_known | own_traits(node);
                for (const Value operand : node.operands()) found |= traits_[operand.id()];
                traits_[node.id()] = found;
            });
    }
    return (traits_[value.id()] & traits) != 0;
}

Rewriter::Entry& Rewriter::entry(Value value) {
    if (value.id() >= entries_.size()) entries_.resize(value.context().node_count());
    return entries_[value.id()];
}

void Rewriter::remember(Value value, Value result) {
    Entry& place = entry(value);
    if (supposition_depth_ > 0) displaced_.emplace_back(value, place);
    place = {result, facts_.stamp()};
}

Value Rewriter::recall(Value value, size_t depth) {
    if (value.is(Op::Literal)) return value;
    const Entry& known = entry(value);
    if (!known.result || !facts_.still_holds(known.stamp)) return {};
    const bool is_good_enough =
        depth >= max_refresh_depth || !gains_from_facts(value) || facts_.is_current(known.stamp);
    return is_good_enough || (supposition_depth_ > 0 && --refreshes_left_ < 0) ? known.result
                                                                               : Value();
}

Value Rewriter::recall_or_give_up(Value value, size_t depth) {
    const Value known = recall(value, depth);
    if (known || depth < max_refresh_depth || supposition_depth_ > 0) return known;
    deep_visits_.resize(entries_.size());
    if (uint8_t& visits = deep_visits_[value.id()]; visits < max_deep_visits) {
        ++visits;
        return {};
    }
    if (!factless_) factless_ = std::make_unique<Factless>(*this);
    return factless_->rewriter(value);
}

Value Rewriter::operator()(Value root) {
    if (const Value known = recall(root, 0)) return known;
    struct Frame {
        Value value;
        ir::Values clauses;
        size_t first_result;

        std::span<const Value> parts() const {
            return clauses.empty() ? value.operands() : clauses;
        }
    };
    std::vector<Frame> stack;
    ir::Values results;
    const auto open = [&](Value value) {
        stack.push_back({value,
                         is_chain(value) && !has(value, HasInvalid)
                             ? analysis::clauses_of(value, value.op())
                             : ir::Values(),
                         results.size()});
    };

    open(root);
    while (!stack.empty()) {
        const Frame& top = stack.back();
        const size_t done = results.size() - top.first_result;
        if (done < top.parts().size()) {
            const Value part = top.parts()[done];
            if (const Value known = recall_or_give_up(part, stack.size())) {
                results.push_back(known);
            } else {
                open(part);
            }
            continue;
        }
        const Value value = top.value;
        const auto parts = std::span<const Value>(results).subspan(top.first_result);
        ir::Context& context = value.context();
        const ir::Position outer = std::exchange(context.position, value.position());
        const Value rebuilt =
            top.clauses.empty() ? rebuild(value, parts) : join(context, parts, value.op());
        if (firing_.empty() && supposition_depth_ == 0) steps_left_ = max_steps_per_value;
        const Value result = settle(rebuilt);
        context.position = outer;
        remember(value, result);
        if (!result.is(value)) remember(result, result);
        results.resize(top.first_result);
        results.push_back(result);
        stack.pop_back();
    }
    return results[0];
}

Value Rewriter::rebuild(Value like, std::span<const Value> operands) {
    // ir::make would fold false & x to false, although x may be invalid.
    if (is_chain(like) && (has(operands[0], HasInvalid) || has(operands[1], HasInvalid))) {
        return like.context().intern(like.op(), like.type(), operands);
    }
    return ir::remake(like, operands);
}

// The operands are settled already.
Value Rewriter::settle(Value value) {
    if (value.type().is_vector() || value.is(Op::Literal) || value.op() > Op::Offset) return value;
    if (const Entry& known = entry(value); known.result && facts_.is_current(known.stamp)) {
        return known.result;
    }
    for (size_t k = 0; k < firing_.size(); ++k) {
        if (!firing_[k].first.is(value)) continue;
        report_cycle(k);
        return value;
    }
    ir::Context& context = value.context();
    const bool may_be_invalid = has(value, HasInvalid);
    const ir::Type subject = ir::is_comparison(value.op()) ? value[0].type() : value.type();

    for (const auto& [rule, before] : table_->by_root[static_cast<size_t>(value.op())]) {
        if (may_be_invalid && !rule->understands_invalid) continue;
        Value after;
        if (before) {
            Bindings bindings;
            if (!match(*before, value, bindings)) continue;
            const Identity& identity = *rule->identity;
            if (!(rule->domain & domain_of(bindings.type.value_or(subject)))) continue;
            if (identity.condition && !proves(*identity.condition, bindings, context)) continue;
            after = instantiate(identity.after, bindings, context, value.type());
        } else if (rule->domain & domain_of(subject)) {
            after = rule->procedure(value, *this);
        }
        if (!after || after.is(value)) continue;

        if (firing_.size() >= max_nested_rewrites) report_cycle(firing_.size() - rules_reported);
        if (firing_.size() >= max_nested_rewrites || --steps_left_ < 0) break;
        if (!trace_.admits({rule->name, value.position(), value, after, assumptions_})) break;
        firing_.emplace_back(value, rule);
        const Value result = (*this)(after);
        firing_.pop_back();
        return result;
    }
    return value;
}

void Rewriter::report_cycle(size_t first) {
    const auto last = std::span(firing_).subspan(first);
    const auto supposes = [](const auto& firing) { return firing.second->supposes; };
    if (!cycle_.empty() || supposition_depth_ > 0 ||
        std::any_of(last.begin(), last.end(), supposes))
        return;
    for (const auto& [value, rule] : last) cycle_.push_back(rule->name);
}

bool Rewriter::proves(const Pattern& condition, const Bindings& bindings, ir::Context& context) {
    const auto build = [&](const Pattern& pattern) {
        return instantiate(pattern, bindings, context, *bindings.type);
    };
    if (condition.kind == Pattern::Kind::NoWrap) {
        const Pattern& arithmetic = condition.operands[0];
        const analysis::Polynomial left = facts_.exact_form(build(arithmetic.operands[0]));
        const analysis::Polynomial right = facts_.exact_form(build(arithmetic.operands[1]));
        return facts_.fits(arithmetic.op == Op::Add   ? left + right
                           : arithmetic.op == Op::Sub ? left - right
                                                      : left * right,
                           *bindings.type);
    }
    if (condition.kind == Pattern::Kind::MultipleOf) {
        const auto divisor = build(condition.operands[1]).as_integer();
        return divisor > 0 && facts_.multiple_of(build(condition.operands[0])) % *divisor == 0;
    }
    if (condition.op == Op::And) {
        return proves(condition.operands[0], bindings, context) &&
               proves(condition.operands[1], bindings, context);
    }
    return facts_.proves(build(condition));
}

Rewriter::Supposition::Supposition(Rewriter& rewriter)
    : rewriter_(rewriter),
      scope_(rewriter.facts_),
      first_displaced_(rewriter.displaced_.size()),
      first_assumption_(rewriter.assumptions_.size()) {
    ++rewriter_.supposition_depth_;
}

Rewriter::Supposition::~Supposition() {
    --rewriter_.supposition_depth_;
    rewriter_.assumptions_.resize(first_assumption_);
    for (auto& displaced = rewriter_.displaced_; displaced.size() > first_displaced_;
         displaced.pop_back()) {
        rewriter_.entries_[displaced.back().first.id()] = displaced.back().second;
    }
}

void Rewriter::Supposition::assume(Value condition, bool holds) {
    rewriter_.facts_.assume(condition, holds);
    if (rewriter_.supposition_depth_ == 1) rewriter_.refreshes_left_ = max_refreshes_per_assumption;
    if (rewriter_.trace_.observer) rewriter_.assumptions_.push_back(holds ? condition : ~condition);
}

Value join(ir::Context& context, std::span<const Value> clauses, Op op) {
    Value joined = context.boolean(op == Op::And);
    for (const Value clause : clauses) joined = ir::binary(op, joined, clause);
    return joined;
}

bool is_gated(Value value) { return value.is(Op::Select) && value[2].is(Op::Invalid); }

Value gated(Value value, Value gate) {
    return select(gate, value, value.context().invalid(value.type()));
}

}  // namespace lanefold::simplify
