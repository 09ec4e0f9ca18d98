#include "front/lowering/list_changes.h"

#include <algorithm>
#include <span>

namespace lanefold::front {
namespace {

using Names = std::set<std::string>;
using Statements = std::span<const Node* const>;

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
    return std::find(names.begin(), names.end(), name) != names.end();
}

bool may_make_list(const Node& value) {
    if (value.is(Syntax::Binary)) return may_make_list(value[0]) || may_make_list(value[1]);
    return value.is(Syntax::List) || value.is(Syntax::Generator) ||
           (value.is(Syntax::Call) && is_among(value[0].text, {"list", "sorted"}));
}

// Pairs each target with its value, as far as the statement spells them out.
void for_each_pair(const Node& target, const Node& value,
                   const std::function<void(const Node&, const Node&)>& visit) {
    const auto is_starred = [](const Node* item) { return item->is(Syntax::Starred); };
    if (!target.is(Syntax::Tuple) || !value.is(Syntax::Tuple) ||
        target.children.size() != value.children.size() ||
        std::any_of(value.children.begin(), value.children.end(), is_starred)) {
        return visit(target, value);
    }
    for (size_t k = 0; k < target.children.size(); ++k) for_each_pair(target[k], value[k], visit);
}

// The names in `a, b = b, a` and the like, which moves lists without sharing them. Otherwise none.
Names swapped_by(const Node& node) {
    if (!node.is(Syntax::Assign) || node.children.size() != 2) return {};
    Names targets;
    Names values;
    size_t pairs = 0;
    for_each_pair(node[1], node[0], [&](const Node& target, const Node& value) {
        if (target.is(Syntax::Name)) targets.insert(target.text);
        if (value.is(Syntax::Name)) values.insert(value.text);
        ++pairs;
    });
    return targets == values && targets.size() == pairs ? targets : Names{};
}

// The variable, and all that its list may be swapped into.
Names swapped_with(const Node& function, const std::string& variable) {
    Names names{variable};
    for (size_t known = 0; known < names.size();) {
        known = names.size();
        walk(function, [&](const Node& node) {
            Names more = swapped_by(node);
            if (std::ranges::any_of(more, [&](const auto& name) { return names.contains(name); }))
                names.merge(more);
            return true;
        });
    }
    return names;
}

class Sharing {
public:
    Sharing(const Names& variables, const Callees& callees)
        : variables_(variables), callees_(callees) {}

    // Once the last statement that changes the list has run, anything may refer to it.
    const Node* find(const Nodes& body) {
        const Statements block = variables_.size() == 1 ? home_in(body) : body;
        const auto last = std::find_if(block.rbegin(), block.rend(),
                                       [&](const Node* statement) { return changes(*statement); });
        for (const Node* statement : std::span(block.begin(), last.base())) {
            visit(*statement, nullptr, false);
        }
        // An inner function may run at any time.
        for (const Node* statement : body) {
            walk(*statement, [&](const Node& node) {
                if (!node.is(Syntax::Function) && !node.is(Syntax::Lambda)) return true;
                return visit(node, nullptr, true), false;
            });
        }
        return found_;
    }

private:
    bool is_it(const Node& node) const {
        return node.is(Syntax::Name) && variables_.contains(node.text);
    }

    bool mentions(const Node& root) const {
        bool found = false;
        walk(root, [&](const Node& node) { return found |= is_it(node), !found; });
        return found;
    }

    bool changes(const Node& root) const {
        bool found = false;
        for_each_change(root, [&](const std::string& name) { found |= variables_.contains(name); });
        return found;
    }

    // The innermost block that makes the list anew each time it runs, and holds every use of it.
    Statements home_in(Statements block) const {
        const auto uses = [&](const Node* node) { return node && mentions(*node); };
        if (std::count_if(block.begin(), block.end(), uses) != 1) return block;
        const Node& only = **std::find_if(block.begin(), block.end(), uses);
        if (std::any_of(only.children.begin(), only.children.end(), uses) ||
            std::any_of(only.otherwise.begin(), only.otherwise.end(), uses)) {
            return block;
        }
        const Statements inner = home_in(only.body);
        const auto first = std::find_if(inner.begin(), inner.end(), uses);
        const bool starts_anew = first != inner.end() && (*first)->is(Syntax::Assign) &&
                                 is_it((**first)[1]) && !mentions((**first)[0]);
        return starts_anew ? inner : block;
    }

    // Resolving a name reads it from the caller, so only calls that may get the list are resolved.
    std::string callee_of(const Node& node) const {
        return node.is(Syntax::Call) && mentions(node) ? callees_(node[0]) : "";
    }

    // The variable that the node surely does nothing with but change.
    const Node* changed_by(const Node& node) const {
        if (node.is(Syntax::Update)) return &node[0];
        const Node* list = node.is(Syntax::Call) ? changed_by_call(node) : nullptr;
        const bool is_argument = list && node.children.size() > 1 && list == &node[1];
        return is_argument && !callee_of(node).starts_with("heapq.") ? nullptr : list;
    }

    bool is_new_list(const Node& value) const {
        if (value.is(Syntax::Call))
            return is_among(callees_(value[0]), {"builtins.list", "builtins.sorted"});
        return value.is(Syntax::List) || value.is(Syntax::Generator) || value.is(Syntax::Binary) ||
               (value.is(Syntax::Subscript) && value[1].is(Syntax::Slice));
    }

    // Whether the node is done with its child's list by the time that it has a value.
    bool only_reads(const Node& user, size_t child) const {
        switch (user.kind) {
        case Syntax::Subscript:
        case Syntax::Binary:
        case Syntax::Comparison:
        case Syntax::Link:
        case Syntax::Starred: return true;
        case Syntax::For: return child == 1;
        case Syntax::Call: {
            const std::string name = callee_of(user);
            // Of several arguments, these may give one back.
            if (is_among(name, {"builtins.min", "builtins.max"}))
                return child == 1 && (user.children.size() == 2 || user[2].is(Syntax::Keyword));
            return (child == 1 && is_among(name, {"builtins.len", "builtins.sum", "builtins.any",
                                                  "builtins.all", "builtins.bool", "builtins.list",
                                                  "builtins.tuple", "builtins.sorted"})) ||
                   is_among(name.substr(0, name.find('.')), {"numpy", "math", "bisect"});
        }
        default: return false;
        }
    }

    static bool is_test(const Node& user, size_t child) {
        return child == 0 &&
               (user.is(Syntax::If) || user.is(Syntax::While) || user.is(Syntax::Assert) ||
                user.is(Syntax::Conditional) || (user.is(Syntax::Unary) && user.text == "not"));
    }

    void visit_test(const Node& test, bool is_inner) {
        if (!test.is(Syntax::Logical)) return is_it(test) ? void() : visit(test, nullptr, is_inner);
        for (const Node* side : test.children) visit_test(*side, is_inner);
    }

    void visit_assignment(const Node& target, const Node& value, bool is_inner) {
        if (!is_it(target) || !is_new_list(value)) visit(target, nullptr, is_inner);
        visit(value, nullptr, is_inner);
    }

    // `reader` is the node that only reads this one's value, if there is one.
    void visit(const Node& node, const Node* reader, bool is_inner) {
        if (found_ || (node.is(Syntax::Return) && !is_inner && !changes(node))) return;
        if (!is_inner && !swapped_by(node).empty()) return;
        if (is_it(node) && (!reader || changes(*reader))) found_ = &node;
        if (node.is(Syntax::Assign) && node.children.size() == 2) {
            return for_each_pair(node[1], node[0], [&](const Node& target, const Node& value) {
                visit_assignment(target, value, is_inner);
            });
        }
        const Node* changed = changed_by(node);
        if (changed && !is_it(*changed)) changed = nullptr;
        const bool passes_on =
            is_among(callee_of(node), {"builtins.enumerate", "builtins.zip", "builtins.reversed"});
        for (size_t k = 0; k < node.children.size(); ++k) {
            if (!node.has(k) || (changed && (k == 0 || &node[k] == changed))) continue;
            if (is_test(node, k)) {
                visit_test(node[k], is_inner);
            } else {
                visit(node[k],
                      passes_on             ? reader
                      : only_reads(node, k) ? &node
                                            : nullptr,
                      is_inner);
            }
        }
        for (const Node* statement : node.body) {
            visit(*statement, nullptr, is_inner || node.is(Syntax::Generator));
        }
        for (const Node* statement : node.otherwise) visit(*statement, nullptr, is_inner);
    }

    const Names& variables_;
    const Callees& callees_;
    const Node* found_ = nullptr;
};

}  // namespace

const Node* changed_by_call(const Node& call) {
    const Node& callee = call[0];
    const Node* list = nullptr;
    if (is_among(callee.text, {"heappush", "heappop", "heapify"}) && call.children.size() > 1) {
        list = &call[1];
    } else if (callee.is(Syntax::Attribute) &&
               is_among(callee.text, {"append", "extend", "pop", "clear", "reverse", "sort"})) {
        list = &callee[0];
    }
    return list && list->is(Syntax::Name) ? list : nullptr;
}

std::set<std::string> list_variables(const Node& function) {
    std::set<std::string> names;
    for (const Node* statement : function.body) {
        walk(*statement, [&](const Node& node) {
            for (size_t k = 1; node.is(Syntax::Assign) && k < node.children.size(); ++k) {
                for_each_pair(node[k], node[0], [&](const Node& target, const Node& value) {
                    if (target.is(Syntax::Name) && may_make_list(value)) names.insert(target.text);
                });
            }
            return !node.is(Syntax::Function);
        });
    }
    return names;
}

void for_each_change(const Node& root, const std::function<void(const std::string&)>& visit) {
    const auto visit_target = [&](const Node& part) {
        if (part.is(Syntax::Subscript) && part[0].is(Syntax::Name)) visit(part[0].text);
        return part.is(Syntax::Tuple) || part.is(Syntax::List) || part.is(Syntax::Starred);
    };
    walk(root, [&](const Node& node) {
        if (const Node* list = node.is(Syntax::Call) ? changed_by_call(node) : nullptr) {
            visit(list->text);
        }
        if (node.is(Syntax::Update) && node[0].is(Syntax::Name)) visit(node[0].text);
        if (node.is(Syntax::Update) || node.is(Syntax::For)) walk(node[0], visit_target);
        for (size_t k = 1; node.is(Syntax::Assign) && k < node.children.size(); ++k) {
            walk(node[k], visit_target);
        }
        return true;
    });
}

const Node* find_sharing(const Node& function, const std::string& variable,
                         const Callees& callees) {
    const Names variables = swapped_with(function, variable);
    for (const Node* parameter : function.children) {
        if (variables.contains(parameter->text)) return parameter;
    }
    return Sharing(variables, callees).find(function.body);
}

}  // namespace lanefold::front
