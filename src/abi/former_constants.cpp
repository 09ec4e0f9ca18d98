#include "abi/former_constants.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/evaluate.h"
#include "ir/operations.h"
#include "ir/walk.h"

namespace lanefold::abi {
namespace {

using namespace ir;

Value without_casts(Value value) {
    while (value.is(Op::Cast) || value.is(Op::Neg)) value = value[0];
    return value;
}

bool is_float_sum(Value value) {
    return value.type().is_float() && (value.is(Op::Add) || value.is(Op::Sub));
}

uint64_t magnitude(uint64_t lane, Type type) {
    return type.is_signed() && static_cast<int64_t>(lane) < 0 ? -lane : lane;
}

// Whether it may add floats up over its iterations, in a variable or in memory. The values that it
// stores to do so join `in_memory`.
bool has_float_sum(const Statement& loop, ValueSet& in_memory) {
    ValueMap<Value> loaded_from;
    bool found = false;
    const auto note = [&](const Statement& statement) {
        if (statement.is(Kind::Load)) loaded_from[statement.results[0]] = statement.array();
        if (statement.is_loop()) {
            found |= std::ranges::any_of(statement.accumulators(),
                                         [](Value value) { return value.type().is_float(); });
        }
        if (!statement.is(Kind::Store) || !is_float_sum(without_casts(statement.stored()))) return;
        for (const Value term : without_casts(statement.stored()).operands()) {
            const auto load = loaded_from.find(without_casts(term));
            if (load == loaded_from.end() || !load->second.is(statement.array())) continue;
            found = true;
            in_memory.insert(statement.stored());
        }
    };
    note(loop);
    walk(loop.body(), note);
    return found;
}

// A value is "fixed" if it would be known while compiling, were the candidates constants.
class Analysis {
public:
    Analysis(const Kernel& kernel, const std::set<size_t>& lanes, target::MathMode math)
        : kernel_(kernel), math_(math) {
        const Values& parameters = kernel.body.arguments;
        for (size_t k = 0; k < parameters.size(); ++k) {
            if (lanes.contains(k)) candidates_[parameters[k]] = k;
            if (!lanes.contains(k)) varying_.insert(parameters[k]);
        }
        bodies_.push_back(&kernel.body);
        for (const Kernel& function : kernel.functions) bodies_.push_back(&function.body);
        for (const Block* body : bodies_) {
            walk(*body, [&](const Statement& statement) { note_flows(statement); });
            for_each_use(*body, [&](Value use) { collect(use, nodes_); });
        }
        spread_variation();
    }

    Limits run() {
        ValueSet usual;
        for (const Block* body : bodies_) visit_usual(*body, usual);
        for (const Value node : usual) {
            limit_arithmetic(node);
            if (math_ == target::MathMode::Fast) limit_fusion(node);
        }
        for (const Block* body : bodies_) {
            if (math_ != target::MathMode::Reproducible) limit_sums(*body);
        }
        return std::move(limits_);
    }

private:
    // Rare blocks are left out: they raise, or compute exactly what a constant would have given.
    void visit_usual(const Block& block, ValueSet& nodes) {
        for (const Statement& statement : block.statements) {
            for (const Value operand : statement.operands) collect(operand, nodes);
            if (statement.is(Kind::Check) && statement.error == Error::Overflow) {
                has_overflow_check_ = true;
                // Arithmetic on constants that takes a loop or a branch.
                if (is_fixed(statement.condition()) && uses_variables(statement.condition()))
                    pin(statement.condition());
            }
            for (const Block& inner : std::span(statement.blocks).subspan(statement.rare ? 1 : 0))
                visit_usual(inner, nodes);
        }
        for (const Value result : block.yields) collect(result, nodes);
    }

    void flow(std::span<const Value> from, std::span<const Value> to) {
        for (const Value variable : to)
            sources_[variable].insert(sources_[variable].end(), from.begin(), from.end());
    }

    void flow_pairwise(std::span<const Value> from, std::span<const Value> to) {
        for (size_t k = 0; k < to.size(); ++k) flow(from.subspan(k, 1), to.subspan(k, 1));
    }

    // A variable has as its sources what may be assigned to it. Conditions are left out, so a
    // choice among constants counts as fixed.
    void note_flows(const Statement& statement) {
        if (statement.is_loop()) {
            flow_pairwise(statement.initial(), statement.accumulators());
            flow_pairwise(statement.body().yields, statement.accumulators());
            if (statement.is(Kind::For)) {
                flow(std::span(statement.operands).first(3), std::span(statement.body().arguments));
                flow_pairwise(statement.accumulators(), statement.results);
            }
            for (const Statement& inner : statement.body().statements) {
                if (inner.is(Kind::Exit))
                    flow_pairwise(std::span(inner.operands).subspan(1), statement.results);
            }
        } else if (statement.is(Kind::If)) {
            for (const Block& arm : statement.blocks) {
                if (!arm.yields.empty()) flow_pairwise(arm.yields, statement.results);
            }
        } else {
            if (statement.is(Kind::Call) && statement.callee == Callee::Function)
                flow_pairwise(statement.operands,
                              kernel_.functions[statement.number].body.arguments);
            varying_.insert(statement.results.begin(), statement.results.end());
        }
    }

    void spread_variation() {
        ValueMap<Values> users;
        for (const Value node : nodes_) {
            for (const Value operand : node.operands().subspan(node.is(Op::Select) ? 1 : 0))
                users[operand].push_back(node);
        }
        for (const auto& [variable, sources] : sources_) {
            for (const Value source : sources) users[source].push_back(variable);
        }
        for (Values pending(varying_.begin(), varying_.end()); !pending.empty();) {
            const Value value = pending.back();
            pending.pop_back();
            for (const Value user : users[value]) {
                if (varying_.insert(user).second) pending.push_back(user);
            }
        }
    }

    bool is_fixed(Value value) const { return !varying_.contains(value); }

    bool uses_variables(Value root) const {
        ValueSet under;
        collect(root, under);
        return std::ranges::any_of(under, [&](Value node) { return sources_.contains(node); });
    }

    // Applies a change to the limits of the candidates that the value comes from.
    void limit(Value root, const std::function<void(Limit&)>& change) {
        ValueSet seen;
        for (Values pending{root}; !pending.empty();) {
            const Value value = pending.back();
            pending.pop_back();
            if (!seen.insert(value).second) continue;
            if (const auto found = candidates_.find(value); found != candidates_.end())
                change(
                    limits_.try_emplace(found->second, Limit{value.type().scalar}).first->second);
            if (const auto found = sources_.find(value); found != sources_.end())
                pending.insert(pending.end(), found->second.begin(), found->second.end());
            pending.insert(pending.end(), value.operands().begin(), value.operands().end());
        }
    }

    void pin(Value value) {
        limit(value, [](Limit& it) { it.is_never = true; });
    }

    void pin_if_fixed(Value value) {
        if (is_fixed(value)) pin(value);
    }

    // Only a candidate's own value is tested at each call, so anything computed from it is pinned.
    void exclude(Value value, bool Limit::* which) {
        if (!is_fixed(value)) return;
        if (!candidates_.contains(without_casts(value))) return pin(value);
        limit(value, [&](Limit& it) { it.*which = true; });
    }

    // An upper bound on the bits of a fixed integer, in terms of those of the candidates.
    struct Size {
        int degree = 0;
        int extra = 0;
    };

    Size size_of(Value root) {
        constexpr int huge = 1 << 10;
        const auto measure = [&](Value node) {
            Size size;
            for (const Value operand : node.operands().subspan(node.is(Op::Select) ? 1 : 0)) {
                const Size part = sizes_[operand];
                size = node.is(Op::Mul) ? Size{size.degree + part.degree, size.extra + part.extra}
                                        : Size{std::max(size.degree, part.degree),
                                               std::max(size.extra, part.extra)};
            }
            if (node.is(Op::Add) || node.is(Op::Sub) || node.is(Op::Neg)) ++size.extra;
            if (node.is(Op::Shl))
                size.extra += int(std::clamp<int64_t>(node[1].as_integer().value_or(64), 0, 64));
            if (node.is(Op::Literal))
                size.extra = std::bit_width(magnitude(node.payload(), node.type()));
            if (candidates_.contains(node)) size.degree = 1;
            // The checks on what comes from a float or a variable decide about that.
            if (node.type().is_float() || sources_.contains(node) || node.type().is_bool())
                size = {};
            sizes_[node] = {std::min(size.degree, huge), std::min(size.extra, huge)};
        };
        post_order(root, [&](Value node) { return sizes_.contains(node); }, measure);
        return sizes_[root];
    }

    void limit_arithmetic(Value node) {
        const bool is_wide = node.type() == Scalar::I64 || node.type() == Scalar::U64;
        if (is_wide && is_fixed(node) && !node.operands().empty()) {
            if (const Size size = size_of(node); size.degree > 1 || (size.degree && size.extra)) {
                const int bits = (63 - size.extra) / size.degree;
                limit(node, [&](Limit& it) {
                    if (Type(it.scalar).is_integer()) it.max_bits = std::min(it.max_bits, bits);
                });
            }
        }
        if (is_wide && node.is(Op::Shl)) pin_if_fixed(node[1]);
        // A constant mask or modulus can show that only the low bits matter.
        if (is_wide && has_overflow_check_ && node.is(Op::And))
            pin_if_fixed(node[0]), pin_if_fixed(node[1]);
        if (is_wide && has_overflow_check_ && node.is(Op::Mod))
            exclude(node[1], &Limit::excludes_powers_of_two);
        if (node.is(Op::Call)) limit_call(node);
        // A function of constants that float32 holds may be evaluated in float32.
        if (node.is(Op::Cast) && node.type() == Scalar::F32 && node[0].is(Op::Call)) {
            for (const Value operand : node[0].operands()) pin_if_fixed(operand);
        }
    }

    void limit_call(Value call) {
        const auto function = static_cast<Function>(call.payload());
        if (function != Function::Pow && function != Function::PowInt) return;
        pin_if_fixed(call[1]);
        if (is_fixed(call[1]) || math_ == target::MathMode::Fast) pin_if_fixed(call[0]);
    }

    // Which product is fused into a sum depends on the operations that constants make vanish.
    void limit_fusion(Value node) {
        if (!node.type().is_float() || node.operands().size() != 2) return;
        if (node.is(Op::Div) && math_ == target::MathMode::Fast) pin_if_fixed(node[1]);
        for (size_t k = 0; k < 2; ++k) {
            const Value operand = without_casts(node[k]);
            if (!operand.is(Op::Mul) || !operand.type().is_float()) continue;
            if (is_float_sum(node)) pin_if_fixed(operand);
            if (!is_fixed(operand)) exclude(node[1 - k], &Limit::excludes_neutral);
        }
    }

    // The order of a sum depends on the plan, and that on what is known of the whole nest.
    void limit_sums(const Block& block) {
        for (const Statement& statement : block.statements) {
            if (!statement.is_loop()) {
                for (const Block& inner : statement.blocks) limit_sums(inner);
            } else if (has_float_sum(statement, sums_in_memory_)) {
                pin_shape(statement);
                limit_terms(statement);
                walk(statement.body(), [&](const Statement& inner) {
                    pin_shape(inner);
                    limit_terms(inner);
                });
                ValueSet used;
                for_each_use(statement.body(), [&](Value use) { collect(use, used); });
                for (const Value node : used) {
                    limit_fusion(node);
                    if (node.is(Op::Select) && node.type().is_float()) pin_if_fixed(node[0]);
                }
            }
        }
    }

    // The plan also depends on what a term costs, which is less where a constant saves an
    // operation.
    void limit_terms(const Statement& statement) {
        ValueSet terms;
        if (statement.is_loop()) {
            for (const Value sum : statement.body().yields) {
                if (sum.type().is_float()) collect(sum, terms);
            }
        }
        if (statement.is(Kind::Store) && sums_in_memory_.contains(statement.stored()))
            collect(statement.stored(), terms);
        for (const Value node : terms) {
            if (is_fixed(node)) continue;
            if (node.is(Op::FloorDiv) || node.is(Op::Mod)) pin_if_fixed(node[1]);
            if (node.is(Op::Div)) exclude(node[1], &Limit::excludes_powers_of_two);
            if (!node.is(Op::Mul) && !node.is(Op::Div) && !is_float_sum(node)) continue;
            for (const Value operand : node.operands()) exclude(operand, &Limit::excludes_neutral);
        }
    }

    void pin_shape(const Statement& statement) {
        if (statement.is(Kind::For)) {
            for (const Value bound : std::span(statement.operands).first(3)) pin(bound);
        }
        if (statement.is(Kind::If) || statement.is(Kind::Exit)) pin_if_fixed(statement.condition());
        if (!statement.is_access()) return;
        const auto pin_integers = [&](Value value) {
            limit(value, [](Limit& it) { it.is_never |= Type(it.scalar).is_integer(); });
        };
        pin_integers(statement.array());
        for (const Value subscript : statement.subscripts()) pin_integers(subscript);
    }

    const Kernel& kernel_;
    target::MathMode math_;
    ValueMap<size_t> candidates_;  // their lanes
    ValueMap<Values> sources_;
    ValueSet nodes_;
    ValueSet varying_;
    ValueSet sums_in_memory_;
    ValueMap<Size> sizes_;
    bool has_overflow_check_ = false;
    std::vector<const Block*> bodies_;  // the kernel's and its functions'
    Limits limits_;
};

}  // namespace

bool Limit::allows(uint64_t lane) const {
    if (is_never) return false;
    if (Type(scalar).is_float()) {
        const double size = std::abs(decode_float(scalar, lane));
        int exponent = 0;
        return !(excludes_neutral && (size == 0 || size == 1)) &&
               !(excludes_powers_of_two && std::frexp(size, &exponent) == 0.5);
    }
    const uint64_t size = magnitude(lane, scalar);
    return int(std::bit_width(size)) <= max_bits && !(excludes_neutral && size <= 1) &&
           !(excludes_powers_of_two && std::has_single_bit(size));
}

Limits limits_of(const Kernel& kernel, const std::set<size_t>& lanes, target::MathMode math) {
    return lanes.empty() ? Limits() : Analysis(kernel, lanes, math).run();
}

}  // namespace lanefold::abi
