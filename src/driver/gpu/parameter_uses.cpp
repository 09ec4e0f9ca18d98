#include "driver/gpu/parameter_uses.h"

#include <algorithm>
#include "ir/operations.h"
#include "ir/walk.h"

namespace lanefold::driver {
namespace {

using namespace ir;

// Follows values back to the parameters that they come from, through branches and loops.
class Tracer {
public:
    explicit Tracer(const Kernel& kernel) : kernel_(kernel), parameters_(kernel.body.arguments) {
        observed_roots_ = kernel.body.yields;
        walk(kernel.body, [&](const Statement& statement) { note(statement); });
    }

    std::vector<ParameterUse> uses() {
        // An address is a sum of products. What enters it in any other way is observed.
        const ValueSet located = reach(located_roots_, [&](Value value, size_t k) {
            if (is_linear_in(value, k)) return true;
            observed_roots_.push_back(value[k]);
            return false;
        });
        const ValueSet observed = reach(observed_roots_, [](Value, size_t) { return true; });
        const auto may_point = [](Value value, size_t k) {
            return value[k].type().is_pointer() || value.is(Op::Cast) || !value.type().is_pointer();
        };
        const ValueSet written = reach(written_roots_, may_point);
        const ValueSet read = reach(read_roots_, may_point);
        std::vector<ParameterUse> uses;
        for (const Value parameter : parameters_) {
            uses.push_back({.is_used = located.contains(parameter) || observed.contains(parameter),
                            .is_written = written.contains(parameter),
                            .is_observed = observed.contains(parameter)});
            if (written.contains(parameter) && !read.contains(parameter))
                uses.back().sweeps = sweeps_of(kernel_, uses.size() - 1);
        }
        return uses;
    }

private:
    static bool is_linear_in(Value value, size_t operand) {
        switch (value.op()) {
        case Op::Offset:
        case Op::Add:
        case Op::Sub:
        case Op::Mul:
        case Op::Neg: return true;
        case Op::Select: return operand > 0;
        default: return false;
        }
    }

    void flow(std::span<const Value> from, std::span<const Value> to) {
        for (size_t k = 0; k < to.size(); ++k) sources_[to[k]].push_back(from[k]);
    }

    void observe(std::span<const Value> values) {
        observed_roots_.insert(observed_roots_.end(), values.begin(), values.end());
    }

    void note(const Statement& statement) {
        const std::span<const Value> operands = statement.operands;
        // Whoever gets an address, from a call or from an object, may read and write there.
        const auto escape = [&](Value value) {
            if (!value.type().is_pointer()) return;
            written_roots_.push_back(value);
            read_roots_.push_back(value);
        };
        if (statement.is(Kind::Call) && statement.callee != Callee::Host)
            std::ranges::for_each(operands, escape);
        if (statement.is(Kind::Store)) escape(statement.stored());
        if (statement.is_access()) {
            const Value array = statement.array();
            located_roots_.push_back(address_of(array));
            for (const Value stride : strides_of(array)) located_roots_.push_back(stride);
            if (statement.is(Kind::Store)) written_roots_.push_back(address_of(array));
            if (statement.is(Kind::Load) || statement.atomic)
                read_roots_.push_back(address_of(array));
            observe(extents_of(array));
            observe(operands.subspan(1));
        } else if (statement.is_loop()) {
            observe(operands.first(operands.size() - statement.initial().size()));
            flow(statement.initial(), statement.accumulators());
            flow(statement.body().yields, statement.accumulators());
            if (statement.is(Kind::For)) flow(statement.accumulators(), statement.results);
            for (const Statement& inner : statement.body().statements) {
                if (inner.is(Kind::Exit))
                    flow(std::span(inner.operands).subspan(1), statement.results);
            }
        } else if (statement.is(Kind::Exit)) {
            observe(operands.first(1));
        } else {
            observe(operands);
            for (const Block& block : statement.blocks) {
                if (block.yields.size() == statement.results.size())
                    flow(block.yields, statement.results);
            }
        }
    }

    template <class Follows>
    ValueSet reach(Values pending, const Follows& follows) const {
        ValueSet seen;
        while (!pending.empty()) {
            const Value value = pending.back();
            pending.pop_back();
            if (!seen.insert(value).second) continue;
            if (const auto found = sources_.find(value); found != sources_.end())
                pending.insert(pending.end(), found->second.begin(), found->second.end());
            for (size_t k = 0; k < value.operands().size(); ++k) {
                if (follows(value, k)) pending.push_back(value[k]);
            }
        }
        return seen;
    }

    const Kernel& kernel_;
    const Values& parameters_;
    ValueMap<Values> sources_;  // of the variables that branches and loops bind
    Values located_roots_;
    Values observed_roots_;
    Values written_roots_;
    Values read_roots_;
};

}  // namespace

std::vector<ParameterUse> parameter_uses(const Kernel& kernel) { return Tracer(kernel).uses(); }

}  // namespace lanefold::driver
