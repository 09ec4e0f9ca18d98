#include "driver/gpu/overwrites.h"

#include <algorithm>

#include "ir/operations.h"
#include "ir/walk.h"

namespace lanefold::driver {
namespace {

using namespace ir;

// Without the wrap of a negative index, which no sweep has.
Value unwrapped(Value subscript) {
    const bool wraps = subscript.is(Op::Select) && subscript[0].is(Op::Lt) &&
                       subscript[0][0].is(subscript[2]) && subscript[0][1].as_integer() == 0;
    return wraps ? subscript[2] : subscript;
}

class Finder {
public:
    Finder(const Kernel& kernel, size_t parameter)
        : parameters_(kernel.body.arguments), address_(parameters_[parameter]) {}

    std::vector<Sweep> in(const Block& block) {
        for (const Statement& statement : block.statements) {
            if (std::vector<Sweep> found = in(statement); !found.empty()) return found;
        }
        return {};
    }

private:
    std::vector<Sweep> in(const Statement& statement) {
        if (statement.is(Kind::Store)) return of_store(statement);
        if (statement.is(Kind::If)) return of_branches(statement);
        if (!statement.is(Kind::For) || statement.begin().as_integer() != 0 ||
            statement.step().as_integer() != 1 || exits_early(statement))
            return {};
        loops_.push_back(&statement);
        std::vector<Sweep> found = in(statement.body());
        loops_.pop_back();
        return found;
    }

    // Within loops the branches may take turns, so they must give those loops the same axes.
    std::vector<Sweep> of_branches(const Statement& branch) {
        std::vector<Sweep> both;
        for (const Block& block : branch.blocks) {
            const std::vector<Sweep> found = in(block);
            if (found.empty()) return {};
            both.insert(both.end(), found.begin(), found.end());
        }
        const auto outer = [&](const Sweep::Axis& it) { return std::min(it.depth, loops_.size()); };
        const auto is_like_first = [&](const Sweep& sweep) {
            return std::ranges::equal(sweep.axes, both[0].axes, {}, outer, outer);
        };
        return std::ranges::all_of(both, is_like_first) ? both : std::vector<Sweep>();
    }

    std::vector<Sweep> of_store(const Statement& store) const {
        const Value array = store.array();
        if (!address_of(array).is(address_) || !store.gate().is_true() || store.atomic ||
            store.stored().type().is_vector() || store.subscripts().size() != loops_.size())
            return {};
        Sweep sweep{store.stored().type().bytes()};
        std::vector<const Statement*> unused = loops_;
        for (const Value subscript : store.subscripts()) {
            const auto loop = std::ranges::find_if(
                unused, [&](const Statement* it) { return it->index().is(unwrapped(subscript)); });
            if (loop == unused.end()) return {};
            const auto count = word_of((*loop)->end());
            const auto stride = word_of(strides_of(array)[sweep.axes.size()]);
            if (!count || !stride) return {};
            const size_t depth = std::ranges::find(loops_, *loop) - loops_.begin();
            sweep.axes.push_back({*count, *stride, depth});
            unused.erase(loop);
        }
        return {sweep};
    }

    std::optional<Sweep::Word> word_of(Value value) const {
        if (value.type().scalar != Scalar::I64) return std::nullopt;
        if (const auto literal = value.as_integer()) return Sweep::Word{.literal = *literal};
        const auto found =
            std::ranges::find_if(parameters_, [&](Value it) { return it.is(value); });
        if (found == parameters_.end()) return std::nullopt;
        return Sweep::Word{found - parameters_.begin()};
    }

    const Values& parameters_;
    Value address_;
    std::vector<const Statement*> loops_;
};

}  // namespace

bool Sweep::covers(const runtime::Layout& array, std::span<const uint64_t> lanes) const {
    if (item_bytes != array.item_bytes || axes.size() != array.extents.size()) return false;
    const auto read = [&](Word word) {
        return word.lane ? int64_t(lanes[*word.lane]) : word.literal;
    };
    for (size_t k = 0; k < axes.size(); ++k) {
        if (read(axes[k].count) < array.extents[k]) return false;
        if (array.extents[k] > 1 && read(axes[k].stride) != array.strides[k]) return false;
    }
    return true;
}

std::vector<Sweep> sweeps_of(const Kernel& kernel, size_t parameter) {
    return Finder(kernel, parameter).in(kernel.body);
}

}  // namespace lanefold::driver
