// Tells which builtin a callee stands for without running the code around it, for the rules that
// look at a function's whole text.
#include "front/lowering/lowering.h"

namespace lanefold::front {
namespace {

// Nothing if no scope in the function binds the name. If imports of one thing are all that bind it,
// the full name of that, and otherwise an empty string.
std::optional<std::string> bound_within(const Node& function, const std::string& name) {
    int bindings = 0;
    int imports = 0;
    std::set<std::string> paths;
    walk(function, [&](const Node& node) {
        if (node.is(Syntax::Function) || node.is(Syntax::Lambda) || node.is(Syntax::Generator)) {
            for (const Node* statement : node.body)
                for_each_binding(*statement,
                                 [&](const std::string& bound) { bindings += bound == name; });
        }
        bindings += node.is(Syntax::Parameter) && node.text == name;
        if (node.is(Syntax::Alias) && node.has(0) && node[0].text == name) {
            ++imports;
            paths.insert(node.text);
        }
        return true;
    });
    if (bindings == 0) return {};
    return bindings == imports && paths.size() == 1 ? *paths.begin() : "";
}

}  // namespace

// The full name, or an empty string if the callee may be anything else.
std::string Lowering::builtin_named(const Node& function, const Node& callee) {
    std::string attributes;
    const Node* root = &callee;
    for (; root->is(Syntax::Attribute); root = root->children[0])
        attributes.insert(0, "." + root->text);
    if (!root->is(Syntax::Name)) return "";

    std::optional<std::string> path = bound_within(function, root->text);
    for (const Frame* outer = frame_->function.parent; outer && !path;
         outer = outer->function.parent) {
        if (outer->locals && outer->locals->slot(root->text) >= 0)
            path = bound_within(*outer->function.node, root->text);
    }
    if (!path) path = builtin_name(frame_->function.resolver->find(root->text).value_or(Datum()));
    return path->empty() ? "" : *path + attributes;
}

}  // namespace lanefold::front
