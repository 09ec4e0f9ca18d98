// Turns subscripts into addresses. The terms of each address are added from the outermost loop's
// to the innermost's, so every partial sum is computed outside the loops that do not change it,
// and accesses that differ by a constant share all the rest.
#include <algorithm>
#include <map>

#include "analysis/polynomial.h"
#include "ir/operations.h"
#include "ir/walk.h"
#include "vectorize/vectorize.h"

namespace lanefold::vectorize {
namespace {

using namespace ir;
using analysis::Polynomial;

class Flattener {
public:
    explicit Flattener(Context& context) : context_(context) {}

    void run(Block& block, int depth) {
        for (Value argument : block.arguments) depths_[argument] = depth;
        for (Statement& statement : block.statements) {
            if (statement.is(Kind::Allocate) && statement.shared)
                shared_.insert(statement.results[0]);
            if (statement.is_access() && !shared_.contains(address_of(statement.array())))
                flatten(statement);
            const bool repeats = statement.is_loop() || statement.is(Kind::Launch);
            for (Block& inner : statement.blocks) run(inner, depth + (repeats ? 1 : 0));
            for (Value result : statement.results) depths_[result] = depth;
        }
    }

private:
    // Of the innermost loop in which a value changes.
    int depth_of(Value root) {
        post_order(
            root, [&](Value value) { return depths_.contains(value); },
            [&](Value value) {
                int depth = 0;
                for (Value operand : value.operands()) depth = std::max(depth, depths_.at(operand));
                depths_[value] = depth;
            });
        return depths_.at(root);
    }

    Value advanced(Value address, Polynomial bytes) {
        // Each atom is multiplied once, by a factor that is fixed further out.
        Values atoms = bytes.atoms();
        std::sort(atoms.begin(), atoms.end(), [&](Value a, Value b) {
            return std::pair(depth_of(a), a.id()) > std::pair(depth_of(b), b.id());
        });
        std::map<int, Value> sums;
        for (Value atom : atoms) {
            const Polynomial factor = bytes.coefficient_of(atom);
            if (factor == 0) continue;
            bytes = bytes.without(atom);
            const Value term = atom * factor.to_value(context_);
            Value& sum = sums[depth_of(atom)];
            sum = sum ? sum + term : term;
        }
        for (const auto& [depth, sum] : sums) address = offset(address, sum);
        return offset(address, context_.i64(bytes.constant()));
    }

    void flatten(Statement& access) {
        context_.position = access.position;
        Value address = address_of(access.array());
        Polynomial bytes;
        for (; address.is(Op::Offset); address = address[0])
            bytes = bytes + Polynomial::of(address[1]);

        // Axes along which the lanes differ stay, and start at lane 0's element where they can.
        Values extents;
        Values strides;
        Values operands(access.operands.begin(), access.operands.begin() + 3);
        Value step = context_.i64(0);
        for (size_t axis = 0; axis < rank_of(access.array()); ++axis) {
            const Value subscript = access.subscripts()[axis];
            const Value stride = strides_of(access.array())[axis];
            if (subscript.is(Op::Ramp)) step = step + subscript[1] * stride;
            if (subscript.is(Op::Ramp) || subscript.is(Op::Splat) ||
                !subscript.type().is_vector()) {
                bytes = bytes +
                        Polynomial::of(subscript.type().is_vector() ? subscript[0] : subscript) *
                            Polynomial::of(stride);
                continue;
            }
            extents.push_back(extents_of(access.array())[axis]);
            strides.push_back(stride);
            operands.push_back(subscript);
        }
        if (!bytes.is_valid()) return;
        if (const Type type = access.stored().type(); type.is_vector()) {
            const Value lanes = context_.i64(type.lanes);
            extents.push_back(type.is_scalable ? scaled(lanes) : lanes);
            strides.push_back(step);
            operands.push_back(make(Op::Ramp, type.with_scalar(Scalar::I64),
                                    std::array{context_.i64(0), context_.i64(1)}));
        }
        operands[0] =
            array(access.array().type().scalar, advanced(address, bytes), extents, strides);
        access.operands = std::move(operands);
    }

    Context& context_;
    ValueMap<int> depths_;
    ValueSet shared_;  // a GPU's shared memory has no addresses
};

}  // namespace

void flatten(Kernel& kernel, const target::Settings&) {
    Flattener(*kernel.context).run(kernel.body, 0);
}

}  // namespace lanefold::vectorize
