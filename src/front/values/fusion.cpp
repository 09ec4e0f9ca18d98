// Lazy arrays: making them, computing their elements, and deciding which go to memory.
#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "front/values/arrays.h"
#include "ir/walk.h"

namespace lanefold::front {
namespace {

using ir::Op;

constexpr int max_recipe_size = 256;
constexpr int max_recipe_depth = 8;  // each is several calls in the library
constexpr int cost_of_a_loop = 100;
constexpr int max_cost_to_repeat = 8;  // about what a store and a load beyond the cache cost

int cost_of(Value value) {
    if (value.is(Op::Call)) return value[value.operands().size() - 1].as_integer() == 2 ? 1 : 20;
    if (value.is(Op::Div) || value.is(Op::Sqrt)) return 4;
    return value.operands().empty() ? 0 : 1;
}

// Visits the nodes under `roots` that are no older than `first`.
void for_each_node(const Values& roots, uint32_t first, const std::function<void(Value)>& visit) {
    ir::ValueSet seen;
    for (Value root : roots) {
        ir::post_order(
            root, [&](Value value) { return value.id() < first || seen.contains(value); },
            [&](Value value) { seen.insert(value), visit(value); });
    }
}

}  // namespace

Array Arrays::allocate(Scalar dtype, const Values& shape, const Order& order, bool zeroed) {
    Value bytes = emitter.context.integer(Scalar::U64, ir::Type(dtype).bytes());
    Value fits = emitter.context.boolean(true);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        const Value extent = cast(Scalar::U64, shape[axis]);
        if (axis > 0) fits = fits & eq(binary(Op::MulHigh, bytes, extent), 0);
        bytes = bytes * extent;
    }
    emitter.check(fits, ir::Error::Value, "array is too big");
    const Value address = emitter.builder().allocate(cast(Scalar::I64, bytes), zeroed);
    return view_of_memory(laid_out(dtype, address, shape, order), {plan_.number(emitter.site)}, "",
                          order);
}

Array Arrays::lazy(Values shape, Order order, std::vector<Array> operands, Element element) {
    return make_lazy(std::move(shape), std::move(order),
                     {std::move(element), std::move(operands), false});
}

Array Arrays::make_lazy(Values shape, Order order, Recipe recipe) {
    recipe.site = plan_.number(emitter.site);
    recipe.place = emitter.place();
    recipe.born = emitter.tick();
    for (const Array& operand : recipe.operands) {
        const Buffer& buffer = *operand.buffer;
        recipe.reads.insert(buffer.origins.begin(), buffer.origins.end());
        if (buffer.memory) continue;
        const Recipe& inner = *buffer.recipe;
        recipe.reads.insert(inner.reads.begin(), inner.reads.end());
        for (Value stretch : inner.stretches) add_once(recipe.stretches, stretch);
        recipe.size += inner.size;
        recipe.depth = std::max(recipe.depth, inner.depth);
    }
    recipe.depth += !recipe.pointwise;

    Region scratch = emitter.open(Region::Arm);
    Values subscripts;
    for (size_t k = 0; k < shape.size(); ++k) {
        subscripts.push_back(emitter.context.variable(Scalar::I64));
    }
    Value sample;
    emitter.within(scratch, [&] {
        const Value innermost = subscripts.empty() ? Value() : subscripts[order.axes.back()];
        Trial trial{recipe, innermost, scratch.first_node};
        const Override trying(trial_, &trial);
        sample = recipe.element(subscripts);
    });
    for_each_node({sample}, scratch.first_node, [&](Value node) { recipe.cost += cost_of(node); });
    if (contains(scratch.block, ir::Kind::For) || contains(scratch.block, ir::Kind::While)) {
        recipe.cost += cost_of_a_loop;
    }

    Array array = whole(std::make_shared<Buffer>(Buffer{sample.type().scalar,
                                                        std::move(shape),
                                                        {},
                                                        std::make_shared<Recipe>(recipe),
                                                        {recipe.site},
                                                        "",
                                                        std::move(order)}));
    if (const auto planned = plan_.stored.find(recipe.site); planned != plan_.stored.end()) {
        materialize(array, planned->second);
    } else if (array.rank() > 0 && (plan_.store_all || recipe.size > max_recipe_size ||
                                    recipe.depth > max_recipe_depth)) {
        materialize(array, "the expression is too large to fuse");
    }
    return array;
}

Value Arrays::try_operand(const Array& array, const Values& subscripts) {
    const auto& operands = trial_->recipe.operands;
    const auto is_it = [&](const Array& operand) { return operand.buffer == array.buffer; };
    if (std::none_of(operands.begin(), operands.end(), is_it)) {
        const Buffer& buffer = *array.buffer;
        const bool is_older = buffer.memory ? buffer.memory.id() < trial_->first_node
                                            : buffer.recipe->born < trial_->recipe.born;
        if (is_older && !buffer.origins.empty()) {
            throw std::logic_error("a lazy array reads an array that is not among its operands");
        }
        return {};
    }
    // An operand that is the same all along a row is computed once for the row.
    bool varies = false;
    for_each_node(subscripts, 0, [&](Value node) { varies |= node.is(trial_->innermost); });
    trial_->recipe.cost += varies && !array.buffer->memory ? array.buffer->recipe->cost : 1;
    return emitter.context.variable(array.dtype());
}

Value Arrays::load(const Array& array, const Values& subscripts) {
    const Values located = locate(array, subscripts);
    if (trial_) {
        if (const Value sample = try_operand(array, located)) return sample;
    }
    if (!array.buffer->memory) {
        if (const Value element = evaluate(array, located)) return element;
    }
    return emitter.builder().load(accessed_memory(*array.buffer),
                                  accessed_subscripts(*array.buffer, located));
}

// The number of regions that were open at that time, and still are.
size_t Arrays::depth_at(int time) const {
    const auto is_older = [&](const Region* region) { return region->opened < time; };
    return std::count_if(emitter.regions.begin(), emitter.regions.end(), is_older);
}

bool Arrays::is_written_since(const Origins& origins, int time) const {
    return std::any_of(origins.begin(), origins.end(), [&](int origin) {
        const auto write = last_write_.find(origin);
        return last_write_to_any_ > time || (write != last_write_.end() && write->second > time);
    });
}

bool Arrays::is_costly(const Array& array) {
    return !array.buffer->memory && array.buffer->recipe->cost > max_cost_to_repeat;
}

// A few integer operations on one array, as in `x.astype(np.int32) + offset`. In memory it would
// take several times the room, and hide that a product of matrices is one of bytes.
bool Arrays::is_cheap_widening(const Array& array) {
    constexpr int most_cost = 6;
    const Buffer& buffer = *array.buffer;
    if (!ir::Type(buffer.dtype).is_integer()) return false;
    if (buffer.memory) return true;
    const Recipe& recipe = *buffer.recipe;
    return recipe.pointwise && recipe.cost <= most_cost && recipe.operands.size() == 1 &&
           is_cheap_widening(recipe.operands[0]);
}

// Gives nothing if the array went to memory instead.
Value Arrays::evaluate(const Array& array, const Values& subscripts) {
    const std::shared_ptr<Recipe> recipe = array.buffer->recipe;
    const auto give_up = [&](const char* reason) {
        materialize(array, reason);
        return Value();
    };
    if (is_stale(*recipe)) return give_up("its operands are written before it is read");

    std::vector<uint32_t> key{static_cast<uint32_t>(recipe->born)};
    for (Value subscript : subscripts) key.push_back(subscript.id());
    const std::vector<Region*>& regions = emitter.regions;
    const size_t home = depth_at(recipe->born);
    for (size_t level = home; level < regions.size(); ++level) {
        if (regions[level]->kind == Region::Loop &&
            (!recipe->operands.empty() || recipe->cost > 1)) {
            return give_up("a loop reads it");
        }
    }
    for (const Region* region : regions) {
        if (const auto known = region->elements.find(key); known != region->elements.end()) {
            return known->second;
        }
    }

    std::set<uint32_t> variables;
    const auto note = [&](Value node) {
        if (node.is(Op::Variable)) variables.insert(node.id());
    };
    for_each_node(subscripts, 0, note);
    for (const Walk* open : std::views::reverse(walks_)) {
        if (variables.contains(open->counter.id())) for_each_node(open->at, 0, note);
    }
    const auto varies = [&](uint32_t from, uint32_t to) {
        return variables.lower_bound(from) != variables.lower_bound(to);
    };
    // It is computed outside the innermost loops that it does not vary with.
    size_t depth = regions.size();
    while (depth > home && regions[depth - 1]->kind == Region::Nest &&
           !varies(regions[depth - 1]->first_node, UINT32_MAX)) {
        --depth;
    }
    uint32_t inner = UINT32_MAX;
    const bool is_free = recipe->cost <= 1 || (repeats_widening && is_cheap_widening(array));
    for (size_t level = depth; level-- > home && !is_free;) {
        if (regions[level]->kind != Region::Nest) continue;
        if (!varies(regions[level]->first_node, std::exchange(inner, regions[level]->first_node))) {
            return give_up("each element is read many times");
        }
    }
    if (!regions.back()->spare) {
        if (recipe->evaluations > 0 && recipe->cost > max_cost_to_repeat) {
            return give_up("it is costly, and read more than once");
        }
        ++recipe->evaluations;
    }

    Value element;
    emitter.at_depth(depth, [&] {
        const Visit visit(emitter, recipe->place);
        element = recipe->element(subscripts);
        emitter.regions.back()->elements[key] = element;
    });
    return element;
}

void Arrays::materialize(const Array& array, const std::string& reason) {
    Buffer& buffer = *array.buffer;
    if (buffer.memory) return;
    const std::shared_ptr<Recipe> recipe = std::move(buffer.recipe);
    const bool is_too_late = recipe->evaluations > 0 || is_stale(*recipe);
    if (is_too_late) plan_.changed |= plan_.stored.emplace(recipe->site, reason).second;

    // Its operands are as they were, so it may as well be computed in the block that made it.
    emitter.at_depth(depth_at(recipe->born), [&] {
        const Visit visit(emitter, recipe->place);
        const Override<Trial*> for_real(trial_, nullptr);
        const Override<Value> ungated(emitter.gate, {});
        const Array target = allocate(buffer.dtype, buffer.shape, buffer.order);
        if (!is_too_late) fill_new(target, recipe->stretches, recipe->element);
        buffer.memory = target.buffer->memory;
        if (!reason.empty()) emitter.remark(fmt::format("temporary array: {}", reason));
    });
}

Values Arrays::loops(const Values& shape, const Values& initial, const Step& step, bool may_walk) {
    Values subscripts;
    const std::function<Values(const Values&)> descend = [&](const Values& carried) {
        const size_t axis = subscripts.size();
        if (axis == shape.size()) return step(subscripts, carried);
        const Value extent = extents.simplest(emitter, shape[axis]);
        const auto trip = [&](Value index, const Values& state) {
            subscripts.push_back(index);
            return descend(state);
        };
        if (extent.as_integer() == 1) return trip(emitter.i64(0), carried);
        if (may_walk) {
            if (std::optional<Values> results = try_walk(extent, carried, trip)) return *results;
        }
        Region body = emitter.open(Region::Nest);
        Values& arguments = body.block.arguments;
        subscripts.push_back(arguments.emplace_back(emitter.context.variable(Scalar::I64, "i")));
        Values operands{emitter.i64(0), extent, emitter.i64(1)};
        for (Value value : carried) {
            arguments.push_back(emitter.context.variable(value.type()));
            operands.push_back(value);
        }
        emitter.within(
            body, [&] { body.block.yields = descend({arguments.begin() + 1, arguments.end()}); });
        return emitter.close(ir::Kind::For, operands, {&body});
    };
    return descend(initial);
}

}  // namespace lanefold::front
