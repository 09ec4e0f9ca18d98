#include <algorithm>
#include <utility>

#include "derive/loops.h"
#include "simplify/memory.h"

namespace lanefold::derive {
namespace {

using namespace ir;

struct Reader {
    Statement* load;
    std::vector<const Statement*> loops;  // from the nest down
};

// The part of an array that a nest reads.
struct Box {
    Value array;
    Values low;
    Values extents;
    std::vector<Statement*> loads;
};

void find_readers(Statement& statement, std::vector<const Statement*> loops,
                  std::vector<Reader>& found) {
    if (statement.is(Kind::Load)) found.push_back({&statement, loops});
    if (statement.is_loop()) loops.push_back(&statement);
    for (Block& block : statement.blocks) {
        for (Statement& inner : block.statements) find_readers(inner, loops, found);
    }
}

// If each subscript follows a loop of its own, and some loop is left over to repeat the reads.
std::optional<Box> box_of(const Reader& reader, Bounds& bounds) {
    const Statement& load = *reader.load;
    if (bounds.varies(load.array())) return {};
    Box box{load.array()};
    std::vector<const Statement*> unused = reader.loops;
    for (size_t axis = 0; axis < load.subscripts().size(); ++axis) {
        const Value subscript = load.subscripts()[axis];
        const Bounds::Range range = bounds.of(subscript);
        if (!range.low || !range.high) return {};
        const auto own = std::ranges::find_if(unused, [&](const Statement* loop) {
            return loop->is(Kind::For) && DependsOn(loop->index())(subscript);
        });
        if (own != unused.end()) unused.erase(own);
        box.low.push_back(maximum(range.low, 0));
        box.extents.push_back(
            maximum(minimum(range.high + 1, extents_of(box.array)[axis]) - box.low.back(), 0));
        const auto strides_over = [](Value node) { return node.is(Op::Mul) || node.is(Op::Shl); };
        ValueSet nodes;
        collect(subscript, nodes);
        if (std::ranges::any_of(nodes,
                                [&](Value v) { return strides_over(v) && bounds.varies(v); }))
            return {};
    }
    const auto is_long = [](const Statement* loop) {
        return !(loop->is(Kind::For) && loop->end().is(Op::Literal) &&
                 loop->end().as_integer() <= 2);
    };
    return std::ranges::any_of(unused, is_long) ? std::optional(box) : std::nullopt;
}

class Copier {
public:
    Copier(const Activity& activity, Overwrites& overwrites)
        : activity_(activity), overwrites_(overwrites) {}

    void plan(Block& block) {
        for (Statement& statement : block.statements) {
            if (!activity_.is_active(statement)) continue;
            if (statement.is_loop()) plan_nest(statement);
            for (Block& inner : statement.blocks) plan(inner);
        }
    }

    void apply(Block& block, Context& context) {
        for (Statement& statement : block.statements) {
            for (Block& inner : statement.blocks) apply(inner, context);
        }
        Statements old = std::exchange(block.statements, {});
        for (Statement& statement : old) {
            if (const auto found = copies_.find(&statement); found != copies_.end()) {
                extend(block.statements, found->second.statements);
                copies_.erase(found);
            }
            block.statements.push_back(std::move(statement));
        }
    }

    void redirect() {
        for (const auto& [load, operands] : redirected_) load->operands = operands;
    }

private:
    void plan_nest(Statement& nest) {
        std::vector<Reader> readers;
        find_readers(nest, {}, readers);
        std::optional<Bounds> bounds;
        std::vector<Box> boxes;
        for (const Reader& reader : readers) {
            const Statement& load = *reader.load;
            if (reader.loops.size() < 2 || overwrites_.is_stable(load.results[0]) ||
                redirected_.contains(reader.load) || !load.array().type().is_float())
                continue;
            if (!bounds) bounds.emplace(nest);
            const std::optional<Box> box = box_of(reader, *bounds);
            if (!box || overwrites_.may_write(nest, load)) continue;
            auto known = std::ranges::find_if(boxes, [&](const Box& other) {
                return other.array.is(box->array) && simplify::same_values(other.low, box->low) &&
                       simplify::same_values(other.extents, box->extents);
            });
            if (known == boxes.end()) known = boxes.insert(known, *box);
            known->loads.push_back(reader.load);
        }
        for (const Box& box : boxes) copy(box, nest);
    }

    void copy(const Box& box, const Statement& nest) {
        Context& context = box.array.context();
        context.position = nest.position;
        Builder build(context, copies_[&nest]);
        const Value shape = row_major_array(box.array.type().scalar, box.array[0], box.extents);
        const Value kept = with_address(shape, build.allocate(bytes_in(shape)));
        for_each_element(build, box.extents, [&](const Values& at) {
            Values from = at;
            for (size_t axis = 0; axis < at.size(); ++axis) from[axis] = at[axis] + box.low[axis];
            build.store(kept, at, build.load(box.array, from));
        });
        for (Statement* load : box.loads) {
            Values& operands = redirected_[load] = load->operands;
            operands[0] = kept;
            for (size_t axis = 0; axis < box.low.size(); ++axis)
                operands[3 + axis] = operands[3 + axis] - box.low[axis];
        }
    }

    const Activity& activity_;
    Overwrites& overwrites_;
    std::map<const Statement*, Block> copies_;
    std::map<Statement*, Values> redirected_;
};

}  // namespace

void copy_reused_operands(Kernel& region, const Activity& activity, Overwrites& overwrites) {
    Copier copier(activity, overwrites);
    copier.plan(region.body);
    copier.redirect();
    copier.apply(region.body, *region.context);
}

}  // namespace lanefold::derive
