#include "front/module_resolver.h"

#include <fmt/core.h>

#include <map>

#include "front/lower.h"

namespace lanefold::front {
namespace {

using Kind = Datum::Kind;

struct Binding {
    size_t statement;  // the number of the top-level statement that makes it
    Datum datum;       // without its module and resolver
};

bool is_main_guard(const Node& node) {
    return node.is(Syntax::If) && node[0].is(Syntax::Comparison) && node[0][0].text == "__name__" &&
           node[0][1].text == "==" && node[0][1][0].text == "__main__" && node.otherwise.empty();
}

const Node& root_of(const Node& access) {
    const Node* node = &access;
    while (node->is(Syntax::Subscript) || node->is(Syntax::Attribute)) node = node->children[0];
    return *node;
}

class Bindings {
public:
    explicit Bindings(std::shared_ptr<const Module> parsed) : module(std::move(parsed)) {
        for (; statement_ < module->body.size(); ++statement_) record(*module->body[statement_]);
    }

    std::shared_ptr<const Module> module;
    std::map<std::string, std::vector<Binding>> names;
    std::vector<std::string> starred;  // prefixes that `import *` opened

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
        bind(name, Datum::named(Kind::Unsupported,
                                fmt::format("a value that is not known until line {} has run",
                                            cause.at.line)));
    }

    void record(const Node& node) {
        if (is_main_guard(node)) return;
        if (node.is(Syntax::Function)) return bind_node(node.text, Kind::Function, node);
        if (node.is(Syntax::Class) && !node.children.empty() && names_exception(node[0].text)) {
            return bind(node.text, Datum::named(Kind::Exception, node.text));
        }
        for_each_binding(node, [&](const std::string& name) { bind_unknown(name, node); });
        record_changes(node);
        if (node.is(Syntax::Import)) record_imports(node);
        if (node.is(Syntax::Assign)) {
            for (size_t k = 1; k < node.children.size(); ++k) record_assignment(node[k], node[0]);
        }
        // An import that is tried is taken to succeed.
        if (node.is(Syntax::Foreign) && node.text == "`try`") {
            for (const Node* tried : node.body) {
                if (tried->is(Syntax::Import)) record_imports(*tried);
            }
        }
    }

    static bool names_exception(std::string_view name) {
        return name.ends_with("Error") || name.ends_with("Exception");
    }

    // `table[0] = 1`, `table.sort()` and `fill(table)` all leave `table` unknown.
    void record_changes(const Node& statement) {
        const auto spoil = [&](const Node& access) {
            const auto found = names.find(root_of(access).text);
            if (!root_of(access).is(Syntax::Name) || found == names.end()) return;
            const Datum& datum = found->second.back().datum;
            if (datum.kind == Kind::Expression && !datum.node->is(Syntax::Number)) {
                bind_unknown(found->first, statement);
            }
        };
        walk(statement, [&](const Node& node) {
            if (node.is(Syntax::Update) && !node[0].is(Syntax::Name)) spoil(node[0]);
            for (size_t k = 1; node.is(Syntax::Assign) && k < node.children.size(); ++k) {
                if (!node[k].is(Syntax::Name)) spoil(node[k]);
            }
            if (node.is(Syntax::Expression) && node[0].is(Syntax::Call) &&
                node[0][0].text != "print") {
                for (const Node* part : node[0].children) {
                    spoil(part->is(Syntax::Keyword) ? (*part)[0] : *part);
                }
            }
            return !node.is(Syntax::Function) && !node.is(Syntax::Class);
        });
    }

    void record_imports(const Node& node) {
        for (const Node* alias : node.children) {
            if (alias->has(0)) {
                bind((*alias)[0].text, Datum::named(Kind::Builtin, alias->text));
            } else {
                starred.push_back(alias->text);
            }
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

    size_t statement_ = 0;
};

class ModuleResolver final : public Resolver {
public:
    // Names are found as they stand before statement `seen`, and defaults before `defined`.
    ModuleResolver(std::shared_ptr<const Bindings> bindings, size_t seen, size_t defined)
        : bindings_(std::move(bindings)), seen_(seen), defined_(defined) {}

    std::optional<Datum> find(const std::string& name) override {
        if (const auto found = bindings_->names.find(name); found != bindings_->names.end()) {
            for (auto last = found->second.rbegin(); last != found->second.rend(); ++last) {
                if (last->statement < seen_) return complete(last->datum, last->statement);
            }
        }
        for (const std::string& prefix : bindings_->starred) {
            if (is_builtin(prefix + name)) return Datum::named(Kind::Builtin, prefix + name);
        }
        if (name.ends_with("Error") || name == "Exception") {
            return Datum::named(Kind::Exception, name);
        }
        if (is_builtin("builtins." + name)) return Datum::named(Kind::Builtin, "builtins." + name);
        return std::nullopt;
    }

    Datum default_of(const Node& parameter) override {
        Datum datum{Kind::Expression};
        datum.node = &parameter[0];
        return complete(std::move(datum), defined_);
    }

private:
    bool keeps_meaning(const Node& decorator, size_t statement) const {
        Datum callee{.kind = Kind::Expression,
                     .node = decorator.is(Syntax::Call) ? &decorator[0] : &decorator};
        const std::string name = builtin_name(complete(std::move(callee), statement));
        return name == "lanefold.kernel" || name == "numba.njit" || name == "numba.jit";
    }

    Datum complete(Datum datum, size_t statement) const {
        const size_t seen = datum.kind == Kind::Function ? SIZE_MAX : statement;
        datum.module = bindings_->module;
        datum.resolver = std::make_shared<ModuleResolver>(bindings_, seen, statement);
        if (datum.kind != Kind::Function) return datum;
        for (const Node* decorator : datum.node->otherwise) {
            if (keeps_meaning((*decorator)[0], statement)) continue;
            return Datum::named(Kind::Unsupported,
                                fmt::format("a function that the decorator on line {} may change",
                                            decorator->at.line));
        }
        return datum;
    }

    std::shared_ptr<const Bindings> bindings_;
    size_t seen_;
    size_t defined_;
};

}  // namespace

std::shared_ptr<Resolver> module_resolver(std::shared_ptr<const Module> module) {
    return std::make_shared<ModuleResolver>(std::make_shared<Bindings>(std::move(module)), SIZE_MAX,
                                            SIZE_MAX);
}

}  // namespace lanefold::front
