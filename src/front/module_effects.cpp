#include "front/module_effects.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "front/known_calls.h"
#include "front/lower.h"
#include "front/module_objects.h"

namespace lanefold::front {
namespace {

// Past these, a statement counts as one that may change anything.
constexpr int max_height = 400;
constexpr int64_t max_steps = 20'000'000;

class Analysis : ModuleObjects {
public:
    Effects run(const Node& statement) {
        effects_ = {};
        modified_.clear();
        calls_.clear();
        made_.clear();
        for (has_grown_ = !is_main_guard(statement); std::exchange(has_grown_, false);) {
            visit_whole(statement, module_);
            for (auto& [function, scope] : calls_) {
                for (const Node* inner : scope->function->body) visit_whole(*inner, *scope);
            }
            effects_.may_change_anything |= steps_ > max_steps;
            if (effects_.may_change_anything) break;
        }
        std::erase_if(modified_, [&](const Site* site) {
            return site->kind != Site::Imported && site->statement == statement_;
        });
        if (!modified_.empty() && !effects_.may_change_anything) note_aliases_of_modified();
        ++statement_;
        return effects_;
    }

private:
    void note_aliases_of_modified() {
        for (const auto& [name, sites] : module_.variables) {
            const auto is_modified = [&](Site* site) { return modified_.contains(site); };
            if (std::ranges::any_of(reachable(sites), is_modified)) effects_.changed.insert(name);
        }
    }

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
        if (&home == &module_ && !runs_in_place(scope)) effects_.read_by_functions.insert(name);
        if (const auto found = home.variables.find(name); found != home.variables.end())
            return found->second;
        for (const std::string& prefix : starred_) {
            if (is_builtin(prefix + name)) return imported(prefix + name);
        }
        return imported("builtins." + name);
    }

    // Whether it is the module, or a comprehension at the top level.
    bool runs_in_place(const Scope& scope) const {
        return &scope == &module_ ||
               (scope.function->is(Syntax::Generator) && runs_in_place(*scope.parent));
    }

    void bind(const std::string& name, const Sites& value, Scope& scope) {
        Scope& home = home_of(name, scope);
        if (&home == &module_ && &scope != &module_) effects_.changed.insert(name);
        add(home.variables[name], value);
    }

    void assign(const Node& target, const Sites& value, Scope& scope) {
        if (target.is(Syntax::Name)) return bind(target.text, value, scope);
        if (!target.is(Syntax::Subscript) && !target.is(Syntax::Attribute)) {
            for (const Node* item : target.children) assign(*item, part_of(value, target), scope);
            return;
        }
        const Sites owners = visit(target[0], scope);
        if (target.is(Syntax::Subscript)) visit(target[1], scope);
        modify(owners, value);
        // As in `math.pi = 3`, `f.__defaults__ = (1,)` and `f.__kwdefaults__["x"] = 1`.
        const auto is_special = [](const Node& node) {
            return node.is(Syntax::Attribute) && node.text.starts_with("__");
        };
        const bool is_in_import =
            std::ranges::all_of(owners, [](const Site* it) { return it->kind == Site::Imported; });
        for (Site* owner : owners) {
            const bool is_function = owner->kind == Site::Function;
            if (is_in_import || (is_function && (is_special(target) || is_special(target[0]))))
                modified_.insert(owner);
            if (is_function && target.is(Syntax::Attribute)) add(owner->contents, value);
        }
    }

    Scope& enter(Site& function) {
        Scope*& scope = calls_[&function];
        if (scope != nullptr) return *scope;
        has_grown_ = true;
        const Node& node = *function.node;
        scope = &scopes_.emplace_back(Scope{&node, function.scope});
        const auto declare = [&](const std::string& name) { scope->variables[name]; };
        Names outer;
        for (const Node* parameter : node.children) {
            if (parameter->is(Syntax::Parameter)) declare(parameter->text);
        }
        for (const Node* statement : node.body) {
            for_each_binding(*statement, declare);
            walk(*statement, [&](const Node& inner) {
                const bool is_outer = inner.text == "`nonlocal`" ||
                                      (inner.is(Syntax::Walrus) && node.is(Syntax::Generator));
                if (inner.is(Syntax::Global) || (is_outer && !inner.children.empty())) {
                    for_each_target(inner[0], [&](const std::string& name) {
                        (is_outer ? outer : scope->globals).insert(name);
                    });
                }
                return !inner.is(Syntax::Function) && !inner.is(Syntax::Class);
            });
        }
        for (const std::string& name : outer) scope->variables.erase(name);
        return *scope;
    }

    // With `positional`, the arguments are known one by one. Otherwise any may go anywhere.
    Sites invoke(Site& function, const Sites& any, const std::vector<Sites>& positional = {}) {
        Scope& scope = enter(function);
        const Nodes& parameters = function.node->children;
        Sites rest = any | function.contents;
        for (size_t k = 0; k < std::max(parameters.size(), positional.size()); ++k) {
            const bool is_matched = k < parameters.size() && k < positional.size() &&
                                    parameters[k]->passing <= Passing::Positional;
            if (is_matched) add(scope.variables[parameters[k]->text], positional[k]);
            if (!is_matched && k < positional.size()) rest = rest | positional[k];
        }
        for (size_t k = 0; k < parameters.size(); ++k) {
            if (k >= positional.size() || parameters[k]->passing > Passing::Positional)
                add(scope.variables[parameters[k]->text], rest);
        }
        return scope.results;
    }

    Sites invoke_all(const Sites& sites, const Sites& arguments) {
        Sites results;
        for (Site* site : sites) {
            if (site->kind == Site::Function) results.merge(invoke(*site, arguments));
        }
        return results;
    }

    // Code that is not known may modify, call, keep and return whatever it can reach. As all that
    // counts as modified, one object can stand for it in the calls.
    Sites escape(const Sites& given, const Node& node) {
        const Sites all = reachable(given);
        const Sites returned = invoke_all(all, {&unknown_});
        modify(all);
        modify(given, given);
        return returned | make(Site::Other, node, given | returned);
    }

    struct Arguments {
        std::vector<Sites> positional;  // up to the first `*`
        Sites others;
        Sites all;
        Sites outputs;
        bool may_write_any = false;
    };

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

    Sites call_known(CallEffects effects, const Arguments& arguments, const Node& node) {
        Sites outputs = arguments.may_write_any ? arguments.all : arguments.outputs;
        for (size_t k = effects.first_output; k < arguments.positional.size(); ++k)
            outputs = outputs | arguments.positional[k];
        outputs = reachable(outputs);
        modify(outputs);
        const Sites given = reachable(arguments.all);
        const Sites returned = invoke_all(given, given);
        if (effects.result == CallEffects::Scalar) return {};
        if (effects.result == CallEffects::Fresh) return outputs | make(Site::Array, node);
        if (effects.result == CallEffects::View) return given | make(Site::Array, node);
        return given | returned | make(Site::Other, node, given | returned);
    }

    Sites call_imported(const std::string& path, const Arguments& arguments, const Node& node) {
        // These wrap a function, and neither call nor change it.
        if (path == "lanefold.kernel" || path == "numba.njit" || path == "numba.jit")
            return arguments.all.empty() ? imported(path) : arguments.all;
        if (path == "builtins.setattr")
            modified_.insert(arguments.all.begin(), arguments.all.end());
        const CallEffects effects = effects_of_function(path);
        if (!effects.is_known()) return escape(arguments.all, node);
        // Such as np.sqrt(2) and np.float32(0.5).
        if (arguments.all.empty() && maps_numbers_to_numbers(path)) return {};
        return call_known(effects, arguments, node);
    }

    Sites call_method(Site& self, Arguments arguments, const Node& node) {
        const std::string& name = node[0].text;
        const bool holds_code = std::ranges::any_of(
            self.contents, [](const Site* site) { return site->kind == Site::Function; });
        const bool is_list = self.node && self.node->is(Syntax::List);
        if ((holds_code && !is_list) || self.kind == Site::Function)
            return escape(arguments.all | Sites{&self}, node);
        if (name == "copy") return make(self.kind, node, self.contents);
        if (name == "append" || name == "extend" || name == "insert") {
            modify({&self}, part_of(arguments.all, node));
            return {};
        }
        const CallEffects effects = effects_of_method(name);
        arguments.all.insert(&self);
        if (!effects.is_known()) return escape(arguments.all, node);
        arguments.positional.insert(arguments.positional.begin(), {&self});
        return call_known(effects, arguments, node);
    }

    Sites call(Site& callee, const Arguments& arguments, const Node& node) {
        if (callee.kind == Site::Imported) return call_imported(callee.path, arguments, node);
        if (callee.kind == Site::Function)
            return invoke(callee, arguments.others, arguments.positional);
        return escape(arguments.all | Sites{&callee}, node);
    }

    Sites visit_call(const Node& node, Scope& scope) {
        const Arguments arguments = arguments_of(node, scope);
        // See how the parser writes a comprehension.
        if (node[0].text.starts_with('<') && node[0].is(Syntax::Name)) return arguments.all;
        effects_.may_change_anything |= (node[0].text == "locals" || node[0].text == "vars") &&
                                        node.children.size() == 1 && &scope == &module_;
        const bool is_dotted = node[0].is(Syntax::Attribute);
        Sites results;
        for (Site* site : visit(is_dotted ? node[0][0] : node[0], scope)) {
            if (is_dotted && site->kind != Site::Imported) {
                results = results | call_method(*site, arguments, node);
                continue;
            }
            for (Site* callee : is_dotted ? part_of({site}, node[0]) : Sites{site})
                results = results | call(*callee, arguments, node);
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
        Site*& site = functions_[{&node, &scope}];
        if (site == nullptr)
            site = &sites_.emplace_back(Site{Site::Function, statement_, &node, &scope});
        add(site->contents, defaults);
        if (node.is(Syntax::Generator)) return make(Site::Other, node, enter(*site).results);
        if (node.is(Syntax::Lambda) && runs_in_place(scope)) note_free_names(node);
        Sites value{site};
        if (node.is(Syntax::Class)) {
            for (const auto& [name, members] : enter(*site).variables)
                defaults = defaults | members;
            value = make(Site::Other, node, defaults);
        }
        for (auto decorator = node.otherwise.rbegin(); decorator != node.otherwise.rend();
             ++decorator) {
            const Arguments decorated{.positional = {value}, .all = value};
            for (Site* callee : visit((**decorator)[0], scope))
                value = value | call(*callee, decorated, **decorator);
        }
        if (!node.is(Syntax::Lambda)) bind(node.text, value, scope);
        return value;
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
        if (data.empty()) return {};
        Sites items;
        for (const Site* site : data) items = items | site->contents;
        if (std::ranges::any_of(items, [](const Site* x) { return x->kind == Site::Function; }) &&
            !node.is(Syntax::Comparison)) {
            return escape(data, node);  // the operator may be one that the module wrote
        }
        return make(are_arrays(data) ? Site::Array : Site::Other, node, items);
    }

    void visit_whole(const Node& statement, Scope& scope) {
        const bool is_too_high = statement.height > max_height && !statement.is(Syntax::Function);
        effects_.may_change_anything |= is_too_high;
        if (!is_too_high) visit(statement, scope);
    }

    Sites visit_all(const Nodes& nodes, Scope& scope) {
        Sites all;
        for (const Node* node : nodes) {
            if (node != nullptr) all.merge(visit(*node, scope));
        }
        return all;
    }

    Sites visit(const Node& node, Scope& scope) {
        if (++steps_ > max_steps) return {};
        switch (node.kind) {
        case Syntax::Name: return read(node.text, scope);
        case Syntax::Call: return visit_call(node, scope);
        case Syntax::Tuple: return make(Site::Tuple, node, visit_all(node.children, scope));
        case Syntax::List: return make(Site::Other, node, visit_all(node.children, scope));
        case Syntax::Starred: return part_of(visit(node[0], scope), node);
        case Syntax::Unary:
        case Syntax::Binary:
        case Syntax::Comparison: return combine(visit_all(node.children, scope), node);
        case Syntax::Subscript: visit(node[1], scope); return part_of(visit(node[0], scope), node);
        case Syntax::Attribute: return visit_attribute(node, scope);
        case Syntax::Function:
        case Syntax::Lambda:
        case Syntax::Generator:
        case Syntax::Class: return define(node, scope);
        case Syntax::Global: return {};
        case Syntax::Logical:
        case Syntax::Conditional:
        case Syntax::Keyword:
        case Syntax::Link: return visit_all(node.children, scope);
        case Syntax::Walrus:
            assign(node[0], visit(node[1], scope), scope);
            return visit(node[0], scope);
        case Syntax::Foreign: return visit_foreign(node, scope);
        default: execute(node, scope); return {};
        }
    }

    Sites visit_attribute(const Node& node, Scope& scope) {
        const Sites owners = visit(node[0], scope);
        effects_.may_change_anything |= node.text == "__globals__";
        const bool is_layout = node.text == "shape" || node.text == "size" || node.text == "ndim" ||
                               node.text == "dtype";
        return is_layout && are_arrays(owners) ? Sites() : part_of(owners, node);
    }

    // Such as `with`, `try`, `match`, `yield` and a dict.
    Sites visit_foreign(const Node& node, Scope& scope) {
        Sites parts = visit_all(node.children, scope);
        if (node.text == "`with`") parts = escape(parts, node);
        if (node.text == "`yield`") add(scope.results, make(Site::Other, node, parts));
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
            modify(old, part_of(operand, node));
            return assign(node[0], combine(old | operand, node), scope);
        }
        case Syntax::Delete: return assign(node[0], {}, scope);
        case Syntax::Return: return add(scope.results, visit_all(node.children, scope));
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

    Scope module_;
    Site unknown_{Site::Unknown};
    Names starred_;
    std::deque<Scope> scopes_;
    std::map<std::pair<const Node*, const Scope*>, Site*> functions_;

    // Of the statement that is running.
    std::map<Site*, Scope*> calls_;
};

}  // namespace

bool is_main_guard(const Node& statement) {
    if (!statement.is(Syntax::If) || !statement.otherwise.empty()) return false;
    const Node& test = statement[0];
    return test.is(Syntax::Comparison) && test[0].text == "__name__" && test[1].text == "==" &&
           test[1][0].text == "__main__";
}

std::vector<Effects> effects_of(const Module& module) {
    Analysis analysis;
    std::vector<Effects> all;
    all.reserve(module.body.size());
    for (const Node* statement : module.body) all.push_back(analysis.run(*statement));
    return all;
}

}  // namespace lanefold::front
