#include "front/module_resolver.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "front/known_calls.h"
#include "front/lower.h"
#include "front/module_effects.h"

namespace lanefold::front {
namespace {

using Kind = Datum::Kind;

struct Binding {
    size_t statement;  // the number of the top-level statement that makes it
    Datum datum;       // without its module and resolver
};

// What `from MODULE import *` may bind.
struct Star {
    size_t statement;
    uint32_t line;
    std::string prefix;          // the module's name and a dot
    std::optional<Names> names;  // if its source could be read

    std::string module() const { return prefix.substr(0, prefix.size() - 1); }
    bool is_known() const { return is_builtin(module()); }
};

Datum unknown_until(uint32_t line) {
    return Datum::named(Kind::Unsupported,
                        fmt::format("a value that is not known until line {} has run", line));
}

class Bindings {
public:
    // With no `effects`, the statements are taken to do nothing but bind their targets.
    Bindings(std::shared_ptr<const Module> parsed, const std::vector<Effects>& effects,
             ModuleFinder find_module)
        : module(std::move(parsed)), find_module_(std::move(find_module)) {
        for (; statement_ < module->body.size(); ++statement_) {
            record(*module->body[statement_]);
            if (!effects.empty()) record_changes(effects[statement_]);
        }
        for (statement_ = effects.size(); statement_-- > 0;) record_late_reads(effects[statement_]);
    }

    std::shared_ptr<const Module> module;
    std::map<std::string, std::vector<Binding>> names;
    std::vector<Star> stars;
    std::vector<size_t> wild_statements;  // those that may change any name

private:
    void bind(const std::string& name, Datum datum) {
        names[name].push_back({statement_, std::move(datum)});
    }

    void bind_node(const std::string& name, Kind kind, const Node& node) {
        Datum datum{kind};
        datum.node = &node;
        bind(name, std::move(datum));
    }

    void bind_unknown(const std::string& name, const Node& cause) {
        bind(name, unknown_until(cause.at.line));
    }

    void record(const Node& node) {
        if (is_main_guard(node) || node.is(Syntax::Pass)) return;
        if (node.is(Syntax::Function)) return bind_node(node.text, Kind::Function, node);
        if (node.is(Syntax::Class) && !node.children.empty() && names_exception(node[0].text)) {
            return bind(node.text, Datum::named(Kind::Exception, node.text));
        }
        for_each_binding(node, [&](const std::string& name) { bind_unknown(name, node); });
        record_stars(node);
        if (node.is(Syntax::Import)) record_imports(node);
        // With `:=`, one part of the statement can change what another has made.
        if (node.is(Syntax::Assign) && !(node[0].is(Syntax::Tuple) && has_walrus(node))) {
            for (size_t k = 1; k < node.children.size(); ++k) record_assignment(node[k], node[0]);
        }
        // An import that is tried is taken to succeed.
        if (node.is(Syntax::Try) || node.is(Syntax::Finally)) {
            for (const Node* tried : node.body) {
                if (tried->is(Syntax::Import)) record_imports(*tried);
            }
        }
    }

    static bool names_exception(std::string_view name) {
        return name.ends_with("Error") || name.ends_with("Exception");
    }

    void record_changes(const Effects& effects) {
        if (effects.changed.empty() && !effects.may_change_anything) return;
        const Node& statement = *module->body[statement_];
        for (const std::string& name : effects.changed) bind_unknown(name, statement);
        // Its own values may have been taken before the change or after it.
        for_each_binding(statement, [&](const std::string& name) {
            if (!names.contains(name)) return;
            const Datum& datum = names[name].back().datum;
            if (datum.kind != Kind::Expression) return;
            bool is_stale = false;
            walk(*datum.node, [&](const Node& node) {
                is_stale |= node.is(Syntax::Name) && effects.changed.contains(node.text);
                return true;
            });
            if (is_stale) bind_unknown(name, statement);
        });
        if (effects.may_change_anything) wild_statements.push_back(statement_);
    }

    // A function sees the module as it ends up. That is wrong for a call which this statement
    // makes, and the converse for a lambda in it, if a later statement changes what they read.
    void record_late_reads(const Effects& effects) {
        const Node& statement = *module->body[statement_];
        const auto changes_later = [&](const std::string& name) {
            const auto found = names.find(name);
            return found != names.end() && found->second.back().statement > statement_;
        };
        if (std::ranges::none_of(effects.read_by_functions, changes_later)) return;
        for_each_binding(statement, [&](const std::string& name) {
            for (Binding& binding : names[name]) {
                if (binding.statement == statement_)
                    binding.datum = unknown_until(statement.at.line);
            }
        });
    }

    // The names that a module binds, unless they cannot all be told.
    std::optional<Names> names_in(const std::string& imported) const {
        const auto other = find_module_ ? find_module_(imported) : nullptr;
        if (!other) return {};
        const Bindings theirs(other, effects_of(*other), nullptr);
        if (!theirs.stars.empty() || !theirs.wild_statements.empty()) return {};
        Names all;
        for (const auto& [name, bindings] : theirs.names) all.insert(name);
        return all;
    }

    void record_stars(const Node& statement) {
        walk(statement, [&](const Node& node) {
            if (node.is(Syntax::Alias) && !node.has(0)) {
                Star& star = stars.emplace_back(Star{statement_, node.at.line, node.text});
                if (!star.is_known()) star.names = names_in(star.module());
            }
            return !node.is(Syntax::Function);
        });
    }

    void record_imports(const Node& node) {
        for (const Node* alias : node.children) {
            if (alias->has(0)) bind((*alias)[0].text, Datum::named(Kind::Builtin, alias->text));
        }
    }

    void record_assignment(const Node& target, const Node& value) {
        if (target.is(Syntax::Name)) return bind_node(target.text, Kind::Expression, value);
        if (!target.is(Syntax::Tuple) || !value.is(Syntax::Tuple) ||
            target.children.size() != value.children.size()) {
            return;
        }
        for (size_t k = 0; k < target.children.size(); ++k) record_assignment(target[k], value[k]);
    }

    ModuleFinder find_module_;
    size_t statement_ = 0;
};

class ModuleResolver final : public Resolver {
public:
    // Names are found as they stand before statement `seen`, and defaults before `defined`.
    ModuleResolver(std::shared_ptr<const Bindings> bindings, size_t seen, size_t defined,
                   bool has_static_types = false)
        : bindings_(std::move(bindings)),
          seen_(seen),
          defined_(defined),
          has_static_types_(has_static_types) {}

    std::optional<Datum> find(const std::string& name) override {
        if (name == "<division>" && has_static_types_)  // see lowering/static_typing.h
            return Datum::named(Kind::Text, "raises");
        const Binding* last = last_binding(name);
        const auto is_later = [&](size_t statement) {
            return statement < seen_ && (!last || statement >= last->statement);
        };
        for (const size_t statement : bindings_->wild_statements) {
            if (is_later(statement) && !is_module(last))
                return unknown_until(bindings_->module->body[statement]->at.line);
        }
        for (auto star = bindings_->stars.rbegin(); star != bindings_->stars.rend(); ++star) {
            if (!is_later(star->statement)) continue;
            if (std::optional<Datum> datum = bound_by(*star, name, last)) return datum;
        }
        if (last) return complete(last->datum, last->statement);
        if (name.ends_with("Error") || name == "Exception" || name == "StopIteration") {
            return Datum::named(Kind::Exception, name);
        }
        if (name == "NotImplemented" || is_builtin("builtins." + name))
            return Datum::named(Kind::Builtin, "builtins." + name);
        return std::nullopt;
    }

    const void* identity() const override { return bindings_.get(); }

    Datum default_of(const Node& parameter) override {
        Datum datum{Kind::Expression};
        datum.node = &parameter[0];
        return complete(std::move(datum), defined_);
    }

private:
    const Binding* last_binding(const std::string& name) const {
        const auto found = bindings_->names.find(name);
        if (found == bindings_->names.end()) return nullptr;
        const auto is_seen = [&](const Binding& binding) { return binding.statement < seen_; };
        const auto last = std::find_if(found->second.rbegin(), found->second.rend(), is_seen);
        return last == found->second.rend() ? nullptr : &*last;
    }

    // A module that `import` has bound is taken to keep its name.
    static bool is_module(const Binding* binding) {
        return binding && binding->datum.kind == Kind::Builtin &&
               binding->datum.text.find('.') == std::string::npos;
    }

    // What the name stands for, if the import may bind it.
    static std::optional<Datum> bound_by(const Star& star, const std::string& name,
                                         const Binding* earlier) {
        const bool is_known = star.is_known();
        if (is_known && is_builtin(star.prefix + name))
            return Datum::named(Kind::Builtin, star.prefix + name);
        bool may_bind = earlier != nullptr || !exports_no_builtin(star.module());
        if (star.names) may_bind = star.names->contains(name);
        // The known modules hold more than the language has, but all under names in lower case.
        if (is_known) {
            may_bind =
                earlier && earlier->datum.kind != Kind::Builtin && name[0] >= 'a' && name[0] <= 'z';
        }
        if (!may_bind || is_module(earlier)) return {};
        return Datum::named(
            Kind::Unsupported,
            fmt::format("a name that the `import *` on line {} may bind", star.line));
    }

    std::string name_of(const Node& decorator, size_t statement) const {
        Datum callee{.kind = Kind::Expression,
                     .node = decorator.is(Syntax::Call) ? &decorator[0] : &decorator};
        return builtin_name(complete(std::move(callee), statement));
    }

    // Only a running Python can read a signature, or the options that bear on results.
    static bool is_plain_jit(const std::string& name, const Node& decorator) {
        if (!is_among_words(
                name, {"numba.njit", "numba.jit", "lanefold.numba.njit", "lanefold.numba.jit"}))
            return false;
        return !decorator.is(Syntax::Call) ||
               std::ranges::all_of(
                   std::span(decorator.children).subspan(1), [](const Node* option) {
                       return option->is(Syntax::Keyword) &&
                              is_among_words(option->text,
                                             {"boundscheck", "cache", "fastmath", "inline", "nogil",
                                              "nopython", "parallel"});
                   });
    }

    static bool is_among_words(std::string_view word,
                               std::initializer_list<std::string_view> words) {
        return std::ranges::count(words, word) > 0;
    }

    Datum complete(Datum datum, size_t statement) const {
        const size_t seen = datum.kind == Kind::Function ? SIZE_MAX : statement;
        datum.module = bindings_->module;
        datum.resolver = std::make_shared<ModuleResolver>(bindings_, seen, statement);
        if (datum.kind != Kind::Function) return datum;
        for (const Node* decorator : datum.node->otherwise) {
            const std::string name = name_of((*decorator)[0], statement);
            if (name == "lanefold.kernel") continue;
            if (is_plain_jit(name, (*decorator)[0])) {
                datum.resolver = std::make_shared<ModuleResolver>(bindings_, seen, statement, true);
                continue;
            }
            return Datum::named(Kind::Unsupported,
                                fmt::format("a function that the decorator on line {} may change",
                                            decorator->at.line));
        }
        return datum;
    }

    std::shared_ptr<const Bindings> bindings_;
    size_t seen_;
    size_t defined_;
    bool has_static_types_;
};

}  // namespace

std::shared_ptr<Resolver> module_resolver(const std::shared_ptr<const Module>& module,
                                          ModuleFinder find_module) {
    return std::make_shared<ModuleResolver>(
        std::make_shared<Bindings>(module, effects_of(*module), std::move(find_module)), SIZE_MAX,
        SIZE_MAX);
}

std::shared_ptr<Resolver> library_resolver(const std::shared_ptr<const Module>& module) {
    return std::make_shared<ModuleResolver>(
        std::make_shared<Bindings>(module, std::vector<Effects>(), nullptr), SIZE_MAX, SIZE_MAX);
}

}  // namespace lanefold::front
