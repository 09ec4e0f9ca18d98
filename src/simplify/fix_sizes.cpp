// The `fix-sizes` pass. The simplifier leaves arrays and their extents alone, since an array must
// be one node wherever it is used. Here all that follows the check changes at once.
#include "analysis/facts.h"
#include "ir/operations.h"
#include "ir/walk.h"
#include "simplify/passes.h"

namespace lanefold::simplify {

using namespace ir;

void fix_sizes(Kernel& kernel, const target::Settings& settings) {
    analysis::Facts facts;
    ValueSet compared;
    Substitution fixed;
    bool has_fixed = false;
    for (Statement& statement : kernel.body.statements) {
        if (has_fixed) fixed.apply(statement);
        if (!statement.is(Kind::Check) || statement.unordered) continue;
        facts.pass(statement);
        bool has_equality = false;
        for (const Value clause : analysis::clauses_of(statement.condition())) {
            has_equality |= clause.is(Op::Eq);
            if (clause.is(Op::Eq)) collect(clause, compared);
        }
        if (!has_equality) continue;
        fixed = {};
        for (const Value parameter : kernel.body.arguments) {
            if (!compared.contains(parameter) || !parameter.type().is_signed()) continue;
            const analysis::Interval range = facts.interval(parameter);
            if (!range.is_point()) continue;
            fixed.set(parameter,
                      kernel.context->integer(parameter.type(), static_cast<int64_t>(range.min)));
            has_fixed = true;
        }
    }
    if (!has_fixed) return;
    kernel.body.yields = fixed(kernel.body.yields);
    simplify(kernel, settings);
}

}  // namespace lanefold::simplify
