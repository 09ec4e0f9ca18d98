#include "front/syntax/tree.h"
#include <set>

namespace lanefold::front {

void walk(const Node& root, const std::function<bool(const Node&)>& visit) {
    for (Nodes pending{&root}; !pending.empty();) {
        const Node* node = pending.back();
        pending.pop_back();
        if (!node || !visit(*node)) continue;
        for (const Nodes* part : {&node->children, &node->body, &node->otherwise}) {
            pending.insert(pending.end(), part->begin(), part->end());
        }
    }
}

void for_each_target(const Node& target, const std::function<void(const std::string&)>& visit) {
    walk(target, [&](const Node& node) {
        if (node.is(Syntax::Name)) visit(node.text);
        return node.is(Syntax::Tuple) || node.is(Syntax::List) || node.is(Syntax::Starred);
    });
}

void for_each_binding(const Node& root, const std::function<void(const std::string&)>& visit) {
    walk(root, [&](const Node& node) {
        const auto targets = [&](const Nodes& nodes, size_t first) {
            for (size_t k = first; k < nodes.size(); ++k) for_each_target(*nodes[k], visit);
        };
        switch (node.kind) {
        case Syntax::Function:
        case Syntax::Class: visit(node.text); return false;
        case Syntax::Generator:
        case Syntax::Lambda: return false;
        case Syntax::Assign: targets(node.children, 1); break;
        case Syntax::Delete: targets(node.children, 0); break;
        case Syntax::Pass:
        case Syntax::Foreign: targets(node.otherwise, 0); break;
        case Syntax::Handler:
            if (node.has(1)) visit(node[1].text);
            break;
        case Syntax::Update:
        case Syntax::For:
        case Syntax::Walrus:
        case Syntax::Alias:
            if (node.has(0)) for_each_target(node[0], visit);
            break;
        default: break;
        }
        return true;
    });
}

void for_each_local(const Node& function, const std::function<void(const std::string&)>& visit) {
    for (const Node* parameter : function.children) visit(parameter->text);
    std::set<std::string> outer;
    for (const Node* statement : function.body) {
        walk(*statement, [&](const Node& node) {
            if (node.is(Syntax::Nonlocal))
                for_each_target(node[0], [&](const std::string& name) { outer.insert(name); });
            return node.kind > Syntax::Parameter && !node.is(Syntax::Function) &&
                   !node.is(Syntax::Class);
        });
    }
    for (const Node* statement : function.body) {
        for_each_binding(*statement, [&](const std::string& name) {
            if (!outer.contains(name)) visit(name);
        });
    }
}

}  // namespace lanefold::front
