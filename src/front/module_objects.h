// The objects of a module that is read and not run, as module_effects.cpp tells them apart.
#pragma once

#include <algorithm>
#include <map>

#include "front/known_calls.h"
#include "front/module_effects.h"

namespace lanefold::front {

struct Scope;
struct Site;
using Sites = std::set<Site*>;  // what a value may be; a number or a string is none of them

// All the objects that one expression makes while one top-level statement runs.
struct Site {
    enum Kind : uint8_t { Array, Tuple, Other, Unknown, Function, Imported } kind;
    size_t statement = 0;
    const Node* node = nullptr;
    Scope* scope = nullptr;  // in which a Function was defined
    std::string path;        // of what is Imported
    Sites contents;          // for a Function, its defaults
};

// The variables of the module, or of all calls of one function during one statement. The order of
// statements within it is ignored, so a variable stands for all that it is ever given.
struct Scope {
    const Node* function = nullptr;
    Scope* parent = nullptr;
    std::map<std::string, Sites> variables;
    Names globals;  // those that it declares
    Sites results;
};

inline Sites operator|(Sites a, const Sites& b) {
    a.insert(b.begin(), b.end());
    return a;
}

inline bool are_arrays(const Sites& sites) {
    return std::ranges::all_of(sites, [](const Site* site) { return site->kind == Site::Array; });
}

class ModuleObjects {
protected:
    static constexpr int max_path_dots = 5;  // so that `x = x.next` in a loop comes to an end

    void add(Sites& to, const Sites& more) {
        steps_ += std::ssize(more);
        for (Site* site : more) has_grown_ |= to.insert(site).second;
    }

    Sites make(Site::Kind kind, const Node& node, const Sites& contents = {}) {
        Site*& site = made_[{&node, kind}];
        if (site == nullptr) site = &sites_.emplace_back(Site{kind, statement_, &node});
        add(site->contents, contents);
        return {site};
    }

    Sites imported(const std::string& path) {
        effects_.may_change_anything |= is_reflective(path);
        Site& site =
            imports_.try_emplace(path, Site{.kind = Site::Imported, .path = path}).first->second;
        return {&site};
    }

    Sites reachable(Sites sites) {
        for (std::vector<Site*> pending(sites.begin(), sites.end()); !pending.empty();) {
            const Site* site = pending.back();
            pending.pop_back();
            steps_ += 1 + std::ssize(site->contents);
            for (Site* inner : site->contents) {
                if (sites.insert(inner).second) pending.push_back(inner);
            }
        }
        return sites;
    }

    // An item, slice or attribute. That of an array may be a view of it.
    Sites part_of(const Sites& wholes, const Node& node) {
        Sites parts;
        for (Site* whole : wholes) add_part(*whole, node, parts);
        return parts;
    }

    void add_part(Site& whole, const Node& node, Sites& parts) {
        steps_ += 1 + std::ssize(whole.contents);
        if (whole.kind == Site::Imported && node.is(Syntax::Attribute) &&
            std::ranges::count(whole.path, '.') < max_path_dots) {
            parts.merge(imported(whole.path + "." + node.text));
        } else {
            parts.insert(&whole);
            parts.insert(whole.contents.begin(), whole.contents.end());
        }
    }

    void modify(const Sites& sites, const Sites& stored = {}) {
        for (Site* site : sites) {
            if (site->kind != Site::Array && site->kind != Site::Other) continue;
            modified_.insert(site);
            if (site->kind == Site::Other) add(site->contents, stored);
        }
    }

    std::deque<Site> sites_;
    std::map<std::string, Site> imports_;
    size_t statement_ = 0;
    int64_t steps_ = 0;

    // Of the statement that is running.
    Effects effects_;
    Sites modified_;
    std::map<std::pair<const Node*, Site::Kind>, Site*> made_;
    bool has_grown_ = false;  // a set has, so the statement needs another pass
};

}  // namespace lanefold::front
