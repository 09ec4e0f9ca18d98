// A generator is an object that has the variables of its function, and that function rewritten to
// run on from where it waits: see syntax/resumable.h.
#include <algorithm>

#include "front/lowering/lowering.h"
#include "front/syntax/resumable.h"

namespace lanefold::front {
namespace {

bool is_an_iterator(const Object& object) {
    if (const auto* choice = object.as<Either>())
        return std::ranges::all_of(choice->cases, is_an_iterator, &Case::object);
    return library_class(object) == "Generator" ||
           (object.as<Tuple>() && object.as<Tuple>()->is_iterator());
}

// Whether a generator may read the variable after a `yield`.
bool outlives_a_yield(const Node& generator, const std::string& variable) {
    if (variable == "<value>" || variable.starts_with("<item")) return false;
    if (generator.is(Syntax::Generator)) return true;
    const Liveness locals(generator);
    const int slot = locals.slot(variable.substr(0, variable.find('@')));
    bool is_live = slot < 0;
    for (const Node* statement : generator.body) {
        walk(*statement, [&](const Node& node) {
            if (node.is(Syntax::Expression) && node[0].is(Syntax::Yield))
                is_live = is_live || locals.after(node)[slot];
            return !node.is(Syntax::Function);
        });
    }
    return is_live;
}

void add_reached(const Type& type, const Plan& plan, std::set<Shape*>& reached) {
    for (const Variant& variant : type.variants) {
        for (const Type& item : variant.items) add_reached(item, plan, reached);
        if (variant.shape == nullptr || !reached.insert(&variant.shape->root()).second) continue;
        const auto source = std::ranges::find(plan.resumables, variant.shape->code,
                                              [](const auto& entry) { return entry.second; });
        for (const Shape::Field& field : variant.shape->fields()) {
            if (source == plan.resumables.end() || outlives_a_yield(*source->first, field.name))
                add_reached(field.type, plan, reached);
        }
    }
}

}  // namespace

Object Lowering::start_generator(const Function& function, const Arguments& arguments) {
    const Node& node = *function.node;
    const Node*& code = plan_.resumables[&node];
    if (code == nullptr) code = &resumable(node, plan_.nodes);

    std::vector<std::pair<std::string, Object>> variables;
    if (node.is(Syntax::Generator)) {
        const Override inside(frame_, &frames_.emplace_back(*function.parent));
        variables.emplace_back(first_iterable, evaluate((*node.body[0])[1]));
    } else {
        Frame& frame = push_frame(function);
        bind_parameters(frame, arguments);
        if (frame.has_static_types && !plan_.definitions.contains(code))
            plan_.definitions[code] = definitions_in(node);
        for (size_t slot = 0; slot < node.children.size(); ++slot) {
            variables.emplace_back(node[slot].text, frame.slots[slot]);
            if (!frame.has_static_types) continue;
            for (const std::string& field : plan_.definitions[code].written_to[&node[slot]])
                variables.emplace_back(field, frame.slots[slot]);
        }
    }
    variables.emplace_back("<resume>",
                           Function{function.module, code, function.resolver, function.parent});
    variables.emplace_back("<at>", python(emitter.i64(0)));
    for (auto& [name, value] : variables) value = storable(value, Texts::Constant);
    const Reference generator = heap.make(shape_here("Generator", nullptr, code));
    for (const auto& [name, value] : variables) heap.set(generator, name, value);
    return generator;
}

Value Lowering::advance(const Reference& generator) {
    return test(call(attribute_of_object(generator, "<resume>"), Objects{generator}));
}

Object Lowering::hand_out_generator(const std::function<Object()>& call_kernel) {
    if (!plan_.gives_generator) {
        Object result = call_kernel();
        if (!is_an_iterator(result)) return result;
        require_python("a result that is a generator");
        plan_.gives_generator = true;
        throw Restart();
    }
    lowered_.needs_host = true;
    Shape& shape = shape_here("Parcel");
    lowered_.resumption = {.holder = &shape};
    resumption_lanes_ = {emitter.context.variable(Scalar::Pointer, "generator"),
                         emitter.context.variable(Scalar::Bool, "has_started")};
    const Reference holder{&shape, resumption_lanes_[0]};
    const auto start = [&] {
        const Object generator = call(builtin("builtins.iter"), Objects{call_kernel()});
        heap.set(holder, "value", storable(generator, Texts::Constant));
        return none();
    };
    const auto resume = [&] {
        const Override site(emitter.site, {plan_.number(emitter.site), nullptr});
        const Object item =
            storable(call_library("next_in_a_tuple", {heap.get(holder, "value")}), Texts::Constant);
        note_yields_that_it_keeps(shape, item);
        return item;
    };
    return choose(arrays, negate(resumption_lanes_[1]), start, resume);
}

// The caller's copy of such an object has to follow its changes.
void Lowering::note_yields_that_it_keeps(Shape& holder, const Object& item) {
    std::set<Shape*> kept;
    std::set<Shape*> given;
    add_reached(holder.field("value").type, plan_, kept);
    add_reached(stored_type(item), plan_, given);
    for (const auto& [site, made] : plan_.shapes) {
        Shape* shape = &made->root();
        if (shape->owner != "Items" && kept.contains(shape) && given.contains(shape))
            shape->note(Shape::yielded);
    }
}

}  // namespace lanefold::front
