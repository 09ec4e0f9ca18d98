#include "front/module_objects.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "front/known_calls.h"

namespace lanefold::front {
namespace {

constexpr size_t max_steps = 20'000'000;
// Of one kind in one statement. The last stands for all further ones too, which bounds the sets.
constexpr size_t max_sites = 12;
constexpr int max_path_dots = 3;  // so that `x = x.next` in a loop comes to an end

bool is_mutable(const Site& site) {
    return site.kind == Site::Array || site.kind == Site::Container || site.kind == Site::Class ||
           site.kind == Site::Other;
}

bool is_code(const Site* site) { return site->kind == Site::Function || site->kind == Site::Class; }

void declare_variables(Scope& scope) {
    const Node& node = *scope.function;
    const auto declare = [&](const std::string& name) { scope.variables[name]; };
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
                for (const Node* target : inner.children) {
                    for_each_target(*target, [&](const std::string& name) {
                        (is_outer ? outer : scope.globals).insert(name);
                    });
                    if (inner.is(Syntax::Walrus)) break;
                }
            }
            return !inner.is(Syntax::Function) && !inner.is(Syntax::Class);
        });
    }
    for (const std::string& name : outer) scope.variables.erase(name);
}

}  // namespace

bool has_kind(const Sites& sites, Site::Kind kind) {
    return std::ranges::any_of(sites, [&](const Site* site) { return site->kind == kind; });
}

size_t count_code(const Sites& sites) { return std::ranges::count_if(sites, is_code); }

bool has_only(const Sites& sites, Site::Kind kind) {
    return std::ranges::all_of(sites, [&](const Site* site) { return site->kind == kind; });
}

void ModuleObjects::begin_statement(const Node& statement) {
    at_ = statement.at;
    effects_ = {};
    of_statement_ = {};
    runs_unknown_code_ = false;
    module_.statement = statement_;
    if (!is_main_guard(statement)) wake(module_);
}

Scope* ModuleObjects::next_scope() {
    // Once unknown code may change anything, what it runs makes no difference.
    const bool follows_unknown = runs_unknown_code_ && !by_unknown_.may_change_anything;
    std::deque<Scope*>& pending =
        activity(of_statement_.pending.empty() && follows_unknown).pending;
    if (pending.empty()) return nullptr;
    running_ = pending.front();
    pending.pop_front();
    running_->is_pending = false;
    return running_;
}

Effects ModuleObjects::end_statement() {
    const auto is_new = [&](const Site* site) { return site->statement == statement_; };
    if (runs_unknown_code_) {
        spend(by_unknown_.changed.size());
        effects_.changed.insert(by_unknown_.changed.begin(), by_unknown_.changed.end());
        effects_.may_change_anything |= by_unknown_.may_change_anything;
        of_statement_.modified.insert(of_unknown_.modified.begin(), of_unknown_.modified.end());
        // One report is enough, but that of a new object must wait until it has a name.
        std::erase_if(of_unknown_.modified, std::not_fn(is_new));
    }
    std::erase_if(of_statement_.modified, is_new);
    for (const auto& [function, scope] : of_statement_.calls) {
        for (const auto& [name, sites] : scope->variables) {
            spend(sites.size() * scope->closures.size());
            for (Site* site : sites)
                site->holders.insert(scope->closures.begin(), scope->closures.end());
        }
    }
    note_names_of_modified();
    ++statement_;
    return effects_;
}

void ModuleObjects::note_names_of_modified() {
    Sites& seen = of_statement_.modified;
    for (std::vector<Site*> pending(seen.begin(), seen.end()); !pending.empty();) {
        Site* site = pending.back();
        pending.pop_back();
        spend(site->names.size() + site->holders.size());
        for (const std::string& name : site->names) {
            if (module_.variables[name].contains(site)) effects_.changed.insert(name);
        }
        for (Site* holder : site->holders) {
            if (seen.insert(holder).second) pending.push_back(holder);
        }
    }
}

void ModuleObjects::fail(std::string_view problem) const {
    throw CompileError(source_, at_, problem, "move the kernel to a file of its own");
}

void ModuleObjects::spend(size_t steps) {
    steps_ += steps;
    if (steps_ > max_steps)
        fail("finding what the top-level code up to here may change takes over 20,000,000 steps");
}

void ModuleObjects::wake(Scope& scope) {
    const bool is_over = !scope.is_run_by_unknown() && scope.statement != statement_;
    if (scope.is_pending || is_over) return;
    scope.is_pending = true;
    activity(scope.is_run_by_unknown()).pending.push_back(&scope);
}

const Sites& ModuleObjects::watch(const Sites& sites) {
    spend(1 + sites.size());
    watchers_[&sites].insert(running_);
    return sites;
}

void ModuleObjects::add(Sites& to, const Sites& more) {
    spend(more.size());
    const size_t before = to.size();
    to.insert(more.begin(), more.end());
    if (to.size() == before) return;
    if (const auto watchers = watchers_.extract(&to)) {
        for (Scope* scope : watchers.mapped()) wake(*scope);
    }
}

void ModuleObjects::add_to_local(Sites& variable, Sites value) {
    spend(value.size());
    // Between functions that unknown code runs, what it holds need not be told from the rest.
    const auto is_lost = [](const Site* site) {
        return site->escaped_in != Site::never && site->escaped_in != site->statement &&
               site->kind != Site::Function;
    };
    if (running_->is_run_by_unknown() && std::erase_if(value, is_lost) != 0)
        value.insert(&unknown_);
    std::erase_if(value, [&](Site* site) { return variable.contains(site); });
    if (count_code(variable) + count_code(value) > max_callees) {
        Sites code = value;
        std::erase_if(code, std::not_fn(is_code));
        if (std::erase_if(value, is_code) != 0) value.merge(escape(code) | Sites{&untold_code_});
    }
    add(variable, value);
}

void ModuleObjects::add_to_global(const std::string& name, const Sites& value) {
    for (Site* site : value) site->names.insert(name);
    add(module_.variables[name], value);
}

void ModuleObjects::replace_global(const std::string& name, Sites value) {
    if (!by_unknown_.changed.contains(name)) module_.variables[name] = std::move(value);
}

void ModuleObjects::store(Site& holder, const Sites& more) {
    for (Site* site : more) {
        if (!holder.contents.contains(site)) site->holders.insert(&holder);
    }
    add(holder.contents, more);
    if (holder.escaped_in != Site::never) escape(more);
}

Sites ModuleObjects::make(Site::Kind kind, const Node& node, const Sites& contents) {
    // What unknown code has made needs no site, unless the module's own objects are in it.
    const bool by_unknown = running_->is_run_by_unknown();
    if (by_unknown && kind == Site::Array) return {&unnamed_array_};
    const auto is_plain = [](const Site* site) {
        return site->node == nullptr && site->kind != Site::Namespace;
    };
    if (by_unknown && kind != Site::Class && std::ranges::all_of(contents, is_plain))
        return {&unknown_};
    Site*& site = activity(by_unknown).made[{&node, kind}];
    if (site == nullptr) {
        std::vector<Site*>& alike = activity(by_unknown).by_kind[kind];
        if (alike.size() < max_sites || kind == Site::Class)
            alike.push_back(&sites_.emplace_back(Site{kind, running_->statement, &node}));
        site = alike.back();
    }
    store(*site, contents);
    return {site};
}

Site& ModuleObjects::function_at(const Node& node, Scope& scope) {
    Site*& site = functions_[{&node, &scope}];
    if (site == nullptr)
        site = &sites_.emplace_back(Site{Site::Function, scope.statement, &node, &scope});
    if (&scope != &module_ && !scope.function->is(Syntax::Class)) scope.closures.insert(site);
    return *site;
}

bool ModuleObjects::is_own_name(const std::string& module) const {
    return module == "__main__" || module == std::filesystem::path(source_.name()).stem();
}

Sites ModuleObjects::imported(const std::string& path) {
    if (path == "__main__") return {&namespace_};
    return {&imports_.try_emplace(path, Site{.kind = Site::Imported, .path = path}).first->second};
}

Site* ModuleObjects::attribute_of(Site& import, const Node& attribute) {
    if (!has_known_members(import.path)) return &import;
    // A variable may hold many imports, and most of their paths with its attributes mean nothing.
    const auto dots = std::ranges::count(import.path, '.');
    const bool is_meant = dots == 0 || is_known_attribute(import.path, attribute.text);
    if (!is_meant || dots >= max_path_dots) return &unknown_;
    return *imported(import.path + "." + attribute.text).begin();
}

Sites ModuleObjects::reachable(Sites sites) {
    for (std::vector<Site*> pending(sites.begin(), sites.end()); !pending.empty();) {
        const Site* site = pending.back();
        pending.pop_back();
        for (Site* inner : watch(site->contents)) {
            if (sites.insert(inner).second) pending.push_back(inner);
        }
    }
    return sites;
}

Sites ModuleObjects::items_of(const Sites& wholes) {
    Sites items;
    for (const Site* whole : wholes) items = std::move(items) | watch(whole->contents);
    return items;
}

Sites ModuleObjects::part_of(const Sites& wholes, const Node& node) {
    Sites parts;
    for (Site* whole : wholes) {
        if (whole->kind == Site::Imported && node.is(Syntax::Attribute)) {
            parts.insert(attribute_of(*whole, node));
            continue;
        }
        runs_unknown_code_ |= whole->kind == Site::Unknown;
        parts.insert(whole);
        // Unknown code has all that is in it, and may have put anything there.
        const bool is_lost = whole->escaped_in != Site::never && whole->kind != Site::Array;
        if (is_lost) parts.insert(&unknown_);
        if (is_lost && running_->is_run_by_unknown() && whole->kind != Site::Function) continue;
        watch(whole->contents);
        parts.insert(whole->contents.begin(), whole->contents.end());
    }
    return parts;
}

void ModuleObjects::modify(const Sites& sites, const Sites& stored) {
    for (Site* site : sites) {
        if (site->kind == Site::Namespace) note_any_change();
        if (site->kind == Site::Unknown) escape(stored);
        if (!is_mutable(*site) || site == &unnamed_array_) continue;
        note_modified(*site);
        if (site->kind != Site::Array) store(*site, stored);
    }
}

void ModuleObjects::note_modified(Site& site) {
    activity(running_->is_run_by_unknown()).modified.insert(&site);
}

void ModuleObjects::note_rebound(const std::string& name) {
    (running_->is_run_by_unknown() ? by_unknown_ : effects_).changed.insert(name);
}

// It may also have made functions, or let out the module's names, for later use.
void ModuleObjects::note_any_change() {
    effects_.may_change_anything = by_unknown_.may_change_anything = true;
}

Scope& ModuleObjects::enter(Site& function, bool by_unknown) {
    Scope*& scope = activity(by_unknown).calls[&function];
    if (scope != nullptr) return *scope;
    scope = &scopes_.emplace_back(
        Scope{function.node, function.scope, by_unknown ? Site::never : statement_});
    declare_variables(*scope);
    wake(*scope);
    return *scope;
}

void ModuleObjects::pass(Scope& scope, const Site& function, const Sites& any,
                         const std::vector<Sites>& positional) {
    const Nodes& parameters = function.node->children;
    Sites rest = any | watch(function.contents);
    for (size_t k = 0; k < positional.size(); ++k) {
        const bool is_matched =
            k < parameters.size() && parameters[k]->passing <= Passing::Positional;
        if (is_matched) add_to_local(scope.variables[parameters[k]->text], positional[k]);
        if (!is_matched) rest.insert(positional[k].begin(), positional[k].end());
    }
    for (size_t k = 0; k < parameters.size(); ++k) {
        if (k >= positional.size() || parameters[k]->passing > Passing::Positional)
            add_to_local(scope.variables[parameters[k]->text], rest);
    }
}

Sites ModuleObjects::invoke(Site& function, const Sites& any,
                            const std::vector<Sites>& positional) {
    Scope& scope = enter(function, running_->is_run_by_unknown());
    pass(scope, function, any, positional);
    return watch(scope.results);
}

void ModuleObjects::give_to_unknown(Site& function) {
    Scope& scope = enter(function, true);
    if (!std::exchange(scope.returns_to_unknown, true)) wake(scope);
    pass(scope, function, {&unknown_}, {});
    if (is_operator_method(function.node->text)) add(operators_, {&function});
}

void ModuleObjects::offer_to_operators(const Sites& operands) {
    runs_unknown_code_ = true;
    Sites named = reachable(operands);
    std::erase_if(named, [](const Site* site) {
        return site->statement == Site::never || site->escaped_in != Site::never;
    });
    if (named.empty()) return;
    for (Site* function : watch(operators_)) pass(enter(*function, true), *function, named, {});
}

Sites ModuleObjects::escape(const Sites& given) {
    runs_unknown_code_ = true;
    for (std::vector<Site*> pending(given.begin(), given.end()); !pending.empty();) {
        Site& site = *pending.back();
        pending.pop_back();
        spend(1);
        if (site.kind == Site::Namespace) note_any_change();
        if (site.node == nullptr) continue;
        // A change in the statement that made it is no change of a name, so that one is repeated.
        const bool is_noted = site.escaped_in == statement_ ||
                              (site.escaped_in != Site::never && site.escaped_in != site.statement);
        if (is_noted) continue;
        site.escaped_in = statement_;
        if (site.kind == Site::Function) give_to_unknown(site);
        if (is_mutable(site)) note_modified(site);
        pending.insert(pending.end(), site.contents.begin(), site.contents.end());
    }
    return {&unknown_};
}

}  // namespace lanefold::front
