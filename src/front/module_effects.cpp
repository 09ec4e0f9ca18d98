#include "front/module_effects.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "front/lower.h"
#include "front/module_calls.h"

namespace lanefold::front {
namespace {

constexpr int max_depth = 2000;

class Analysis : ModuleCalls {
public:
    explicit Analysis(const Module& module) : ModuleCalls(module) {
        for (const Node* statement : module.body)
            for_each_binding(*statement,
                             [&](const std::string& name) { top_level_names_.insert(name); });
    }

    Effects run(const Node& statement) {
        begin_statement(statement);
        assigned_.clear();
        while (Scope* scope = next_scope()) {
            if (scope == &module_) {
                visit(statement, module_);
                continue;
            }
            visit_all(scope->function->body, *scope);
            if (scope->returns_to_unknown) escape(Sites(watch(scope->results)));
        }
        Effects effects = end_statement();
        // These always bind their targets, so the names lose their earlier objects.
        if (statement.is(Syntax::Assign) || statement.is(Syntax::Function) ||
            statement.is(Syntax::Class) || statement.is(Syntax::Import)) {
            if (has_walrus(statement)) return effects;
            for (auto& [name, value] : assigned_) {
                if (!effects.changed.contains(name)) replace_global(name, std::move(value));
            }
        }
        return effects;
    }

private:
    Scope& home_of(const std::string& name, Scope& scope) {
        for (Scope* home = &scope; home != &module_; home = home->parent) {
            // A method does not see the variables of its class.
            if (home != &scope && home->function->is(Syntax::Class)) continue;
            if (home->globals.contains(name)) break;
            if (home->variables.contains(name)) return *home;
        }
        return module_;
    }

    Sites read(const std::string& name, Scope& scope) {
        Scope& home = home_of(name, scope);
        if (&home != &module_) return watch(home.variables[name]);
        if (!runs_in_place(scope) && !scope.is_run_by_unknown())
            effects_.read_by_functions.insert(name);
        const Sites& value = watch(module_.variables[name]);
        if (bound_.contains(name)) return value;
        for (const std::string& prefix : starred_) {
            if (is_builtin(prefix + name)) return imported(prefix + name);
        }
        // The function is read again when the name gets its value.
        const bool comes_later = scope.is_run_by_unknown() && top_level_names_.contains(name);
        return comes_later ? Sites() : imported("builtins." + name);
    }

    // Whether it is the module, or a comprehension at the top level.
    bool runs_in_place(const Scope& scope) const {
        return &scope == &module_ ||
               (scope.function->is(Syntax::Generator) && runs_in_place(*scope.parent));
    }

    void bind(const std::string& name, const Sites& value, Scope& scope) {
        Scope& home = home_of(name, scope);
        if (&home != &module_) return add_to_local(home.variables[name], value);
        if (count_code(value) > max_callees) {
            Sites fewer;
            add_to_local(fewer, value);
            return bind(name, fewer, scope);
        }
        if (&scope != &module_) note_rebound(name);
        if (&scope == &module_) assigned_[name].insert(value.begin(), value.end());
        add_to_global(name, value);
        bound_.insert(name);
    }

    void assign(const Node& target, const Sites& value, Scope& scope) {
        if (target.is(Syntax::Name)) return bind(target.text, value, scope);
        if (!target.is(Syntax::Subscript) && !target.is(Syntax::Attribute)) {
            for (const Node* item : target.children) assign(*item, part_of(value, target), scope);
            return;
        }
        const Sites owners = visit(target[0], scope);
        if (target.is(Syntax::Subscript)) visit_index(target[1], owners, scope);
        if (target.is(Syntax::Attribute) &&
            (target.text == "__doc__" || target.text == "__module__"))
            return;
        modify(owners, value);
        // As in `math.pi = 3`, `f.__defaults__ = (1,)` and `f.__kwdefaults__["x"] = 1`.
        const bool is_attribute = target.is(Syntax::Attribute);
        const bool is_in_import = is_attribute || has_only(owners, Site::Imported);
        for (Site* owner : owners) {
            if (owner->kind == Site::Imported && is_in_import) {
                note_modified(*owner);
                escape(value);
            }
            if (owner->kind != Site::Function) continue;
            if (is_part_of_function(target) || is_part_of_function(target[0]))
                note_modified(*owner);
            if (is_attribute) store(*owner, value);
        }
    }

    static bool is_part_of_function(const Node& node) {
        return node.is(Syntax::Attribute) &&
               (node.text == "__code__" || node.text == "__defaults__" ||
                node.text == "__kwdefaults__" || node.text == "cell_contents");
    }

    void visit_index(const Node& index, const Sites& owners, Scope& scope) {
        const Sites value = visit(index, scope);
        if (owners.contains(&unknown_)) offer_to_operators(value);
    }

    Sites visit_subscript(const Node& node, Scope& scope) {
        const Sites owners = visit(node[0], scope);
        visit_index(node[1], owners, scope);
        const auto is_modules = [](const Site* site) { return site->path == "sys.modules"; };
        const Sites parts = part_of(owners, node);
        return std::ranges::any_of(owners, is_modules) ? parts | module_named(node[1]) : parts;
    }

    Arguments arguments_of(const Node& call, Scope& scope) {
        Arguments found;
        bool is_in_order = true;
        for (const Node* argument : std::span(call.children).subspan(1)) {
            const Sites value = visit(*argument, scope);
            found.all = found.all | value;
            is_in_order &= !argument->is(Syntax::Starred) && !argument->is(Syntax::Keyword);
            if (is_in_order) found.positional.push_back(value);
            if (!is_in_order) found.others = found.others | value;
            const bool is_output = argument->is(Syntax::Keyword) && argument->text == "out";
            if (is_output || argument->is(Syntax::Starred)) found.outputs = found.outputs | value;
            found.may_write_any |=
                argument->is(Syntax::Keyword) && !is_output && permits_writes(argument->text);
        }
        return found;
    }

    Sites visit_call(const Node& node, Scope& scope) {
        const Arguments arguments = arguments_of(node, scope);
        // See how the parser writes a comprehension.
        if (node[0].text.starts_with('<') && node[0].is(Syntax::Name)) return arguments.all;
        if (!node[0].is(Syntax::Attribute)) return call(visit(node[0], scope), arguments, node);
        std::map<Site::Kind, Sites> receivers;
        for (Site* site : visit(node[0][0], scope)) receivers[site->kind].insert(site);
        Sites results;
        for (const auto& [kind, selves] : receivers) {
            results.merge(kind == Site::Imported ? call(part_of(selves, node[0]), arguments, node)
                                                 : call_method(kind, selves, arguments, node));
        }
        return results;
    }

    Sites define(const Node& node, Scope& scope) {
        Sites defaults;
        for (const Node* child : node.children) {
            if (!child->is(Syntax::Parameter)) defaults = defaults | visit(*child, scope);
            if (child->is(Syntax::Parameter) && child->has(0))
                defaults = defaults | visit((*child)[0], scope);
        }
        Site& site = function_at(node, scope);
        const bool by_unknown = scope.is_run_by_unknown();
        if (node.is(Syntax::Generator))
            return make(Site::Container, node, watch(enter(site, by_unknown).results));
        if (node.is(Syntax::Lambda) && runs_in_place(scope)) note_free_names(node);
        Sites value{&site};
        if (node.is(Syntax::Class)) {
            const bool has_hook = has_creation_hook(node, defaults);
            for (const auto& [name, members] : enter(site, by_unknown).variables) {
                watch(members);
                defaults.insert(members.begin(), members.end());
            }
            value = make(Site::Class, node, defaults);
            if (has_hook) escape(value);
        } else {
            store(site, defaults);
        }
        for (auto decorator = node.otherwise.rbegin(); decorator != node.otherwise.rend();
             ++decorator) {
            const Arguments decorated{.positional = {value}, .all = value};
            value.merge(call(visit((**decorator)[0], scope), decorated, **decorator));
        }
        if (!node.is(Syntax::Lambda)) bind(node.text, value, scope);
        return value;
    }

    // Whether making the class may run the module's code: a metaclass, or `__init_subclass__`.
    bool has_creation_hook(const Node& definition, const Sites& bases) {
        const auto is_hook = [](const Site* site) {
            return site->kind == Site::Function && site->node->text == "__init_subclass__";
        };
        const auto is_keyword = [](const Node* base) { return base->is(Syntax::Keyword); };
        return std::ranges::any_of(reachable(bases), is_hook) ||
               (has_kind(bases, Site::Class) &&
                std::ranges::any_of(definition.children, is_keyword));
    }

    void note_free_names(const Node& lambda) {
        Names names;
        walk(*lambda.body.back(), [&](const Node& node) {
            if (node.is(Syntax::Name)) names.insert(node.text);
            return true;
        });
        for (const Node* parameter : lambda.children) names.erase(parameter->text);
        effects_.read_by_functions.merge(names);
    }

    // Arithmetic makes a new array, but `+` and `*` of lists and tuples share their items.
    Sites combine(const Sites& operands, const Node& node) {
        Sites data = operands;
        std::erase_if(data, [](const Site* site) { return site->kind == Site::Imported; });
        Sites results;
        if (data.contains(&unknown_)) offer_to_operators(data);
        if (node.is(Syntax::Comparison)) data.erase(&namespace_);
        for (Site* opaque : {&unknown_, &namespace_}) {
            if (data.erase(opaque) != 0) results.insert(opaque);
        }
        if (data.empty()) return results;
        const Sites items = items_of(data);
        return results | make(has_only(data, Site::Array) ? Site::Array : Site::Other, node, items);
    }

    // A long chain such as `a + b + ...` leans to the left, and is read without recursion.
    Sites visit_binary(const Node& node, Scope& scope) {
        Sites operands;
        const Node* left = &node;
        for (; left->is(Syntax::Binary); left = left->children[0])
            operands.merge(visit((*left)[1], scope));
        return combine(operands | visit(*left, scope), node);
    }

    Sites visit_all(const Nodes& nodes, Scope& scope) {
        Sites all;
        for (const Node* node : nodes) {
            if (node != nullptr) all.merge(visit(*node, scope));
        }
        return all;
    }

    Sites visit(const Node& node, Scope& scope) {
        if (++depth_ > max_depth) fail("code that this statement runs is nested over 2,000 deep");
        Sites value = visit_by_kind(node, scope);
        --depth_;
        spend(1 + value.size());
        return value;
    }

    Sites visit_by_kind(const Node& node, Scope& scope) {
        switch (node.kind) {
        case Syntax::Name: return read(node.text, scope);
        case Syntax::Call: return visit_call(node, scope);
        case Syntax::Tuple: return make(Site::Tuple, node, visit_all(node.children, scope));
        case Syntax::Set:
        case Syntax::Dict:
        case Syntax::List: return make(Site::Container, node, visit_all(node.children, scope));
        case Syntax::Starred: return part_of(visit(node[0], scope), node);
        case Syntax::Binary: return visit_binary(node, scope);
        case Syntax::Unary:
        case Syntax::Comparison: return combine(visit_all(node.children, scope), node);
        case Syntax::Subscript: return visit_subscript(node, scope);
        case Syntax::Attribute: return visit_attribute(node, scope);
        case Syntax::Function:
        case Syntax::Lambda:
        case Syntax::Generator:
        case Syntax::Class: return define(node, scope);
        case Syntax::Nonlocal:
        case Syntax::Global: return {};
        case Syntax::Builtin: return {&unknown_};
        case Syntax::Logical:
        case Syntax::Conditional:
        case Syntax::Keyword:
        case Syntax::Link: return visit_all(node.children, scope);
        case Syntax::Walrus:
            assign(node[0], visit(node[1], scope), scope);
            return visit(node[0], scope);
        case Syntax::Handler:
            if (node.has(1)) assign(node[1], {&unknown_}, scope);
            [[fallthrough]];
        case Syntax::Try:
        case Syntax::Finally:
            for (const Nodes* part : {&node.body, &node.children, &node.otherwise})
                visit_all(*part, scope);
            return {};
        case Syntax::Yield:
        case Syntax::Foreign: return visit_foreign(node, scope);
        default: execute(node, scope); return {};
        }
    }

    Sites visit_attribute(const Node& node, Scope& scope) {
        const Sites owners = visit(node[0], scope);
        if (node.text == "__globals__" || node.text == "f_globals" || node.text == "f_locals")
            return {&namespace_};
        const bool is_layout = node.text == "shape" || node.text == "size" || node.text == "ndim" ||
                               node.text == "dtype";
        return is_layout && has_only(owners, Site::Array) ? Sites() : part_of(owners, node);
    }

    // Such as `with` and `yield`.
    Sites visit_foreign(const Node& node, Scope& scope) {
        Sites parts = visit_all(node.children, scope);
        if (node.text == "`with`") parts = escape(parts);
        if (node.is(Syntax::Yield)) add(scope.results, make(Site::Other, node, parts));
        for (const Node* target : node.otherwise) assign(*target, reachable(parts), scope);
        visit_all(node.body, scope);
        return make(Site::Other, node, parts);
    }

    void execute(const Node& node, Scope& scope) {
        switch (node.kind) {
        case Syntax::Assign:
            for (const Node* target : std::span(node.children).subspan(1))
                assign_from(*target, node[0], scope);
            return;
        case Syntax::Update: {
            const Sites old = visit(node[0], scope);
            const Sites operand = visit(node[1], scope);
            // Like any operator of an unknown object, this is taken not to keep an array.
            Sites containers = operand;
            std::erase_if(containers, [](const Site* site) { return site->kind == Site::Array; });
            modify(old, part_of(old.contains(&unknown_) ? containers : operand, node));
            return assign(node[0], combine(old | operand, node), scope);
        }
        case Syntax::Delete: return assign(node[0], {}, scope);
        case Syntax::Return: return add_to_local(scope.results, visit_all(node.children, scope));
        case Syntax::Alias:
            if (node.has(0)) return bind(node[0].text, imported(node.text), scope);
            return void(starred_.insert(node.text));
        case Syntax::For: assign(node[0], part_of(visit(node[1], scope), node), scope); break;
        default: visit_all(node.children, scope);
        }
        visit_all(node.body, scope);
        visit_all(node.otherwise, scope);
    }

    void assign_from(const Node& target, const Node& value, Scope& scope) {
        const auto is_starred = [](const Node* item) { return item->is(Syntax::Starred); };
        if (!target.is(Syntax::Tuple) || !value.is(Syntax::Tuple) ||
            target.children.size() != value.children.size() ||
            std::ranges::any_of(value.children, is_starred)) {
            return assign(target, visit(value, scope), scope);
        }
        for (size_t k = 0; k < target.children.size(); ++k) assign_from(target[k], value[k], scope);
    }

    Names starred_;
    Names top_level_names_;  // all that the top level binds, sooner or later
    Names bound_;
    std::map<std::string, Sites> assigned_;  // by the statement that is running
    int depth_ = 0;
};

}  // namespace

bool has_walrus(const Node& statement) {
    bool found = false;
    walk(statement, [&](const Node& node) {
        found |= node.is(Syntax::Walrus);
        return !node.is(Syntax::Function);
    });
    return found;
}

bool is_main_guard(const Node& statement) {
    if (!statement.is(Syntax::If) || !statement.otherwise.empty()) return false;
    const Node& test = statement[0];
    return test.is(Syntax::Comparison) && test[0].text == "__name__" && test[1].text == "==" &&
           test[1][0].text == "__main__";
}

std::vector<Effects> effects_of(const Module& module) {
    Analysis analysis(module);
    std::vector<Effects> all;
    all.reserve(module.body.size());
    for (const Node* statement : module.body) all.push_back(analysis.run(*statement));
    return all;
}

}  // namespace lanefold::front
