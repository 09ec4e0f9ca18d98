// The objects and variables of a module that is read and not run.
//
// Sets of objects only grow while a statement runs, and a function's body is read again only when
// a set that it looked at has grown. All that unknown code makes or holds is one object, so the
// sets stay small, and a function that such code may call is read once for the whole module.
#pragma once

#include <map>
#include <unordered_map>

#include "front/module_effects.h"

namespace lanefold::front {

struct Scope;
struct Site;
using Sites = std::set<Site*>;  // what a value may be; a number or a string is none of them

// All the objects that one expression makes while one top-level statement runs.
struct Site {
    static constexpr size_t never = -1;
    enum Kind : uint8_t {
        Array,
        Tuple,
        Container,  // a list, dict or set
        Class,
        Other,
        Function,
        Imported,
        Unknown,    // whatever unknown code gives
        Namespace,  // the module's own dictionary, or anything taken from it
    } kind;
    size_t statement = never;  // that made it; `never` if unknown code had it made
    const Node* node = nullptr;
    Scope* scope = nullptr;     // in which a Function was defined
    std::string path;           // of what is Imported
    Sites contents;             // for a Function, its defaults and attributes
    Sites holders;              // that contain it, or are closures over it
    Names names;                // of the module, that have referred to it
    size_t escaped_in = never;  // the last statement that gave it to unknown code
};

// The variables of the module, or of all calls of one function during one statement. The order of
// statements within it is ignored, so a variable stands for all that it is ever given.
struct Scope {
    const Node* function = nullptr;
    Scope* parent = nullptr;
    size_t statement = Site::never;  // `never` if unknown code runs it, which may be at any time
    std::map<std::string, Sites> variables;
    Names globals;  // those that it declares
    Sites results;
    Sites closures;
    bool returns_to_unknown = false;
    bool is_pending = false;

    bool is_run_by_unknown() const { return statement == Site::never; }
};

inline Sites operator|(Sites a, const Sites& b) {
    a.insert(b.begin(), b.end());
    return a;
}

bool has_kind(const Sites& sites, Site::Kind kind);
size_t count_code(const Sites& sites);  // functions and classes
bool has_only(const Sites& sites, Site::Kind kind);

class ModuleObjects {
protected:
    // More functions than this in one place are not told apart, but left to unknown code.
    static constexpr size_t max_callees = 12;

    explicit ModuleObjects(const Module& module) : source_(module.source) {}

    void begin_statement(const Node& statement);
    // The next scope whose code must be read, or null when the statement is done.
    Scope* next_scope();
    Effects end_statement();
    [[noreturn]] void fail(std::string_view problem) const;
    void spend(size_t steps);

    // The running scope is read again if the set grows.
    const Sites& watch(const Sites& sites);
    const Sites& watch(const Sites&& sites) = delete;
    void add(Sites& to, const Sites& more);
    void add_to_local(Sites& variable, Sites value);
    void add_to_global(const std::string& name, const Sites& value);
    void replace_global(const std::string& name, Sites value);
    void store(Site& holder, const Sites& more);

    Sites make(Site::Kind kind, const Node& node, const Sites& contents = {});
    Site& function_at(const Node& node, Scope& scope);
    bool is_own_name(const std::string& module) const;
    Sites imported(const std::string& path);
    Sites reachable(Sites sites);
    Sites items_of(const Sites& wholes);
    // An item, slice or attribute. That of an array may be a view of it.
    Sites part_of(const Sites& wholes, const Node& node);

    void modify(const Sites& sites, const Sites& stored = {});
    void note_modified(Site& site);
    void note_rebound(const std::string& name);
    void note_any_change();

    Scope& enter(Site& function, bool by_unknown);
    // With `positional`, the arguments are known one by one. Otherwise any may go anywhere.
    Sites invoke(Site& function, const Sites& any, const std::vector<Sites>& positional = {});
    // Unknown code may modify, call, keep and return whatever it can reach.
    Sites escape(const Sites& given);
    // An operator of an unknown object may be one that the module wrote.
    void offer_to_operators(const Sites& operands);

    const Source& source_;
    Scope module_;
    Scope* running_ = &module_;
    Site unknown_{Site::Unknown};
    Site untold_code_{Site::Unknown};  // the module's functions, where there were too many
    Site namespace_{Site::Namespace};
    Effects effects_;  // of the statement that is running
    bool runs_unknown_code_ = false;

private:
    void wake(Scope& scope);
    void pass(Scope& scope, const Site& function, const Sites& any,
              const std::vector<Sites>& positional);
    void give_to_unknown(Site& function);
    Site* attribute_of(Site& import, const Node& attribute);
    void note_names_of_modified();

    // What is kept for one statement, and for unknown code over all of them.
    struct Activity {
        std::map<std::pair<const Node*, Site::Kind>, Site*> made;
        std::map<Site::Kind, std::vector<Site*>> by_kind;
        std::map<Site*, Scope*> calls;
        std::deque<Scope*> pending;
        Sites modified;
    };
    Activity& activity(bool of_unknown) { return of_unknown ? of_unknown_ : of_statement_; }

    Activity of_statement_;
    Activity of_unknown_;
    Effects by_unknown_;               // what any unknown code may do from now on
    Site unnamed_array_{Site::Array};  // all that the functions which unknown code runs make
    Sites operators_;                  // the special methods that unknown code has

    std::deque<Site> sites_;
    std::deque<Scope> scopes_;
    std::map<std::string, Site> imports_;
    std::map<std::pair<const Node*, const Scope*>, Site*> functions_;
    std::unordered_map<const Sites*, std::set<Scope*>> watchers_;
    size_t statement_ = 0;
    Location at_;
    size_t steps_ = 0;
};

}  // namespace lanefold::front
