#include "ir/affine.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/operations.h"
#include "ir/text.h"

namespace lanefold::ir {
namespace {

Value index_operand(Value value, std::string_view operation) {
    if (value.type() == Scalar::Index) return value;
    throw NotAffine(fmt::format("{} takes an index, and {} has type {}", operation, print(value),
                                to_string(value.type())));
}

// The first node under `root` that passes the test, or null.
template <class Test>
Value find_node(Value root, const Test& test) {
    ValueSet seen;
    Value found;
    post_order(
        root, [&](Value node) { return seen.contains(node); },
        [&](Value node) {
            seen.insert(node);
            if (!found && test(node)) found = node;
        });
    return found;
}

template <class Test>
Value find_variable(Value root, const Test& test) {
    return find_node(root, [&](Value node) { return node.is(Op::Variable) && test(node); });
}

void require_same_length(size_t a, size_t b, std::string_view what) {
    if (a != b) throw NotAffine(fmt::format("{}: {} and {}", what, a, b));
}

// The parser interns what it reads, and folds nothing.
Value folded(Value root) {
    ValueMap<Value> values;
    post_order(
        root, [&](Value node) { return values.contains(node); },
        [&](Value node) {
            Values operands;
            for (const Value operand : node.operands()) operands.push_back(values[operand]);
            values[node] =
                operands.empty() ? node : make(node.op(), node.type(), operands, node.payload());
        });
    return values[root];
}

}  // namespace

void Affine::require_invariant(Value value, std::string_view operation) {
    const Value culprit = find_variable(
        value, [&](Value node) { return node.type() == Scalar::Index || varying_(node); });
    if (culprit) {
        throw NotAffine(
            fmt::format("{} takes a number that is the same for all indices, and {} is not",
                        operation, print(culprit)));
    }
}

Value Affine::factor(Value natural, std::string_view operation) {
    require_invariant(natural, operation);
    if (natural.type() != Scalar::I64) {
        throw NotAffine(fmt::format("{} takes a natural number of type i64, and {} has type {}",
                                    operation, print(natural), to_string(natural.type())));
    }
    const auto is_index = [](Value node) { return node.type() == Scalar::Index; };
    if (is_opaque_ && find_node(natural, is_index)) {
        throw NotAffine(fmt::format("{} takes a natural number, and {} is computed from an index",
                                    operation, print(natural)));
    }
    const Value number = folded(natural);
    if (number.as_integer().value_or(0) < 0) {
        throw NotAffine(
            fmt::format("{} takes a natural number, and {} is negative", operation, print(number)));
    }
    return cast(Scalar::Index, number);
}

Value Affine::divisor(Value natural, std::string_view operation) {
    const Value number = factor(natural, operation);
    if (number.as_integer() == 0) throw NotAffine(fmt::format("{} divides by 0", operation));
    return number;
}

Value Affine::lit(Value natural) { return factor(natural, "lit"); }

Value Affine::add(Value a, Value b) { return index_operand(a, "add") + index_operand(b, "add"); }

Value Affine::sub(Value a, Value b) { return index_operand(a, "sub") - index_operand(b, "sub"); }

Value Affine::neg(Value a) { return -index_operand(a, "neg"); }

Value Affine::mul(Value index, Value constant) {
    const Value scale = factor(constant, "mul");
    if (const Value variable = find_variable(constant, [](Value) { return true; })) {
        throw NotAffine(
            fmt::format("mul takes a constant, and {} is only known at run time; use semimul",
                        print(variable)));
    }
    return index_operand(index, "mul") * scale;
}

Value Affine::semimul(Value index, Value natural) {
    return index_operand(index, "semimul") * factor(natural, "semimul");
}

Value Affine::floordiv(Value index, Value natural) {
    return ir::floordiv(index_operand(index, "floordiv"), divisor(natural, "floordiv"));
}

Value Affine::ceildiv(Value index, Value natural) {
    return ir::ceildiv(index_operand(index, "ceildiv"), divisor(natural, "ceildiv"));
}

Value Affine::rem(Value index, Value natural) {
    return mod(index_operand(index, "rem"), divisor(natural, "rem"));
}

Value Affine::linearize(std::span<const Value> indices, std::span<const Value> shape) {
    require_same_length(indices.size(), shape.size(),
                        "linearize has different numbers of indices and extents");
    if (indices.empty()) throw NotAffine("linearize takes at least one index");
    Value flat = index_operand(indices.back(), "linearize");
    Value stride = factor(shape.back(), "linearize");
    for (size_t axis = indices.size() - 1; axis-- > 0;) {
        flat = index_operand(indices[axis], "linearize") * stride + flat;
        stride = factor(shape[axis], "linearize") * stride;
    }
    return flat;
}

Values Affine::delinearize(Value index, std::span<const Value> shape) {
    if (shape.empty()) throw NotAffine("delinearize takes at least one extent");
    Values indices(shape.size());
    Value stride = index_operand(index, "delinearize").context().integer(Scalar::Index, 1);
    for (size_t axis = shape.size(); axis-- > 0;) {
        const Value extent = divisor(shape[axis], "delinearize");
        indices[axis] = mod(ir::floordiv(index, stride), extent);
        stride = extent * stride;
    }
    return indices;
}

Values Affine::map(const Function& function, std::span<const Value> indices,
                   std::span<const Value> input_moduli, std::span<const Value> output_moduli) {
    require_same_length(indices.size(), input_moduli.size(),
                        "map has different numbers of inputs and moduli");
    require_same_length(function.results.size(), output_moduli.size(),
                        "map has different numbers of outputs and moduli");
    const ValueSet parameters(function.parameters.begin(), function.parameters.end());
    Substitution applied;
    for (size_t k = 0; k < indices.size(); ++k) {
        applied.set(function.parameters[k],
                    mod(index_operand(indices[k], "map"), divisor(input_moduli[k], "map")));
    }
    Values outputs;
    for (size_t k = 0; k < function.results.size(); ++k) {
        const Value result = index_operand(function.results[k], "map");
        const Value captured = find_variable(
            result, [&](Value node) { return !parameters.contains(node) && varying_(node); });
        if (captured) {
            throw NotAffine(fmt::format(
                "a map's function captures {}, which changes with the loop; pass it as an input",
                print(captured)));
        }
        outputs.push_back(mod(applied(result), divisor(output_moduli[k], "map")));
    }
    return outputs;
}

}  // namespace lanefold::ir
