// A generator is an object that has the variables of its function, and that function rewritten to
// run on from where it waits: see syntax/resumable.h.
#include "front/lowering/lowering.h"
#include "front/syntax/resumable.h"

namespace lanefold::front {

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
        for (size_t slot = 0; slot < node.children.size(); ++slot)
            variables.emplace_back(node[slot].text, frame.slots[slot]);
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

}  // namespace lanefold::front
