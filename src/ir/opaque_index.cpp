#include "ir/opaque_index.h"

#include "ir/affine.h"
#include "ir/operations.h"

namespace lanefold::ir {
namespace {

bool is_index(Value value) { return value.type().scalar == Scalar::Index; }

// Maps each node once, after its operands.
template <class Restate>
Value restated(Value root, ValueMap<Value>& known, const Restate& restate) {
    post_order(
        root, [&](Value node) { return known.contains(node); },
        [&](Value node) {
            Values operands;
            for (const Value operand : node.operands()) operands.push_back(known.at(operand));
            const Value made = restate(node, operands);
            known[node] = made;
        });
    return known.at(root);
}

// Puts I64 in the place of Index.
class Integers {
public:
    Value operator()(Value root) {
        return restated(root, known_, [](Value node, const Values& operands) {
            if (!is_index(node)) return remake(node, operands);
            const Type type = node.type().with_scalar(Scalar::I64);
            Context& context = node.context();
            if (node.is(Op::Variable)) return context.variable(type, node.name(), node.promise());
            return operands.empty() ? context.intern(node.op(), type, {}, node.payload())
                                    : make(node.op(), type, operands, node.payload());
        });
    }

    void apply(Block& block) {
        for_each_list(block, [&](Values& values) {
            for (Value& value : values) value = (*this)(value);
        });
    }

private:
    ValueMap<Value> known_;
};

// Builds each index again through Affine, as the parser will. Throws NotAffine.
class Forms {
public:
    void apply(Block& block, bool is_in_loop) {
        for (Statement& statement : block.statements) {
            replace(statement.operands);
            for (Block& inner : statement.blocks) {
                for (const Value argument : inner.arguments) affine_.add_varying(argument);
                apply(inner, is_in_loop || statement.is_loop());
            }
            for (const Value result : is_in_loop ? statement.results : Values())
                affine_.add_varying(result);
        }
        replace(block.yields);
    }

private:
    void replace(Values& values) {
        for (Value& value : values) {
            value = restated(value, known_, [&](Value node, const Values& operands) {
                return is_index(node) ? index_from(node, operands) : other_from(node, operands);
            });
        }
    }

    static Value other_from(Value node, Values operands) {
        if (operands.empty()) return node;
        for (Value& operand : operands) {
            if (is_index(operand) && !node.is(Op::Cast)) operand = cast(Scalar::I64, operand);
        }
        return node.context().intern(node.op(), node.type(), operands, node.payload());
    }

    Value index_from(Value node, const Values& operands) {
        if (node.type().is_vector()) throw NotAffine("a vector of indices");
        if (operands.empty()) return node;
        switch (node.op()) {
        case Op::Cast: return is_index(operands[0]) ? operands[0] : literal(operands[0]);
        case Op::Add: return affine_.add(operands[0], operands[1]);
        case Op::Sub: return affine_.sub(operands[0], operands[1]);
        case Op::Neg: return affine_.neg(operands[0]);
        case Op::FloorDiv: return affine_.floordiv(operands[0], natural(operands[1]));
        case Op::Mod: return affine_.rem(operands[0], natural(operands[1]));
        case Op::Mul: try { return product(operands[0], operands[1]);
            } catch (const NotAffine&) {
                return product(operands[1], operands[0]);
            }
        default: throw NotAffine("no form makes this index");
        }
    }

    // An index variable becomes one that is defined nowhere, so Affine must see the original.
    Value natural(Value value) {
        affine_.require_invariant(value, "a form");
        return cast(Scalar::I64, integers_(value));
    }

    Value literal(Value number) {
        if (number.is(Op::Literal)) return cast(Scalar::Index, number);
        return affine_.lit(natural(number));
    }

    Value product(Value index, Value factor) {
        if (factor.as_integer().value_or(0) >= 0) return affine_.semimul(index, natural(factor));
        return affine_.neg(affine_.mul(index, -natural(factor)));
    }

    Affine affine_;
    Integers integers_;
    ValueMap<Value> known_;
};

}  // namespace

Kernel with_opaque_indices(const Kernel& kernel) {
    Kernel copy = kernel;
    try {
        Forms().apply(copy.body, false);
    } catch (const NotAffine&) {
        copy = kernel;
        Integers().apply(copy.body);
    }
    return copy;
}

}  // namespace lanefold::ir
