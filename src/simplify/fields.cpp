// The `lift-fields` pass. A field is an element of Owned memory at a constant place. A loop that
// writes nothing of its class reads it once, ahead of the loop, so that the guard then sees the
// arrays and lengths that objects hold as it sees parameters.
//
//     for i: total += self.weights[i]    ->    weights = self.weights
//                                              for i: total += weights[i]
//
// It also marks the loops that are serial.
#include <algorithm>
#include <set>

#include "ir/effects.h"
#include "ir/operations.h"
#include "ir/walk.h"
#include "simplify/passes.h"

namespace lanefold::simplify {
namespace {

using namespace ir;

struct Writes {
    std::set<uint64_t> classes;
    bool any_class = false;
    bool is_serial = false;
    bool has_fields = false;
    bool has_own_error = false;
};

bool is_field(const Statement& load) {
    return load.is(Kind::Load) && owner_of(address_of(load.array())) != 0 &&
           load.subscripts().size() == 1 && load.subscripts()[0].as_integer() == 0 &&
           (load.gate().is_true() || load.gate().is(0 < extents_of(load.array())[0]));
}

class Lifter {
public:
    Lifter(const Statement& loop, const Writes& writes, std::vector<Statement>& before)
        : locals_(defined_within(loop)), writes_(writes), before_(before) {}

    void lift_from(Block& block) {
        std::vector<Statement> kept;
        for (Statement& statement : block.statements) {
            for (Block& inner : statement.blocks) lift_from(inner);
            const bool is_fixed =
                is_field(statement) &&
                !writes_.classes.contains(owner_of(address_of(statement.array()))) &&
                !varies(statement.array());
            if (!is_fixed) {
                kept.push_back(std::move(statement));
                continue;
            }
            locals_.erase(statement.results[0]);
            // An absent object has no elements.
            statement.set_gate(0 < extents_of(statement.array())[0]);
            before_.push_back(std::move(statement));
        }
        block.statements = std::move(kept);
    }

private:
    bool varies(Value value) const {
        ValueSet nodes;
        collect(value, nodes);
        return std::ranges::any_of(nodes, [&](Value node) { return locals_.contains(node); });
    }

    ValueSet locals_;
    const Writes& writes_;
    std::vector<Statement>& before_;
};

void visit(Block& block, Writes& all) {
    std::vector<Statement> done;
    for (Statement& statement : block.statements) {
        Writes writes;
        for (Block& inner : statement.blocks) visit(inner, writes);
        if (statement.is_loop()) {
            // The caller sees its objects as they were when the kernel raised.
            statement.serial =
                writes.is_serial ||
                (writes.has_own_error && writes.classes.upper_bound(0) != writes.classes.end());
            if (writes.has_fields && !writes.any_class)
                Lifter(statement, writes, done).lift_from(statement.body());
        }
        if (statement.is(Kind::Store)) {
            writes.classes.insert(owner_of(address_of(statement.array())));
            writes.is_serial = statement.stored().type().is_pointer();
        }
        all.classes.merge(writes.classes);
        all.any_class |=
            writes.any_class || (statement.is(Kind::Call) && statement.callee == Callee::Function);
        all.is_serial |= writes.is_serial || statement.is(Kind::Call);
        all.has_own_error |= writes.has_own_error || is_own_error(statement);
        all.has_fields |= writes.has_fields || is_field(statement);
        done.push_back(std::move(statement));
    }
    block.statements = std::move(done);
}

}  // namespace

void lift_fields(Kernel& kernel, const target::Settings&) {
    Writes writes;
    visit(kernel.body, writes);
}

}  // namespace lanefold::simplify
