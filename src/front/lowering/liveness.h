// The local variables of a function, and where each may still be read. Lowering carries only those
// across branches and iterations, so a temporary may change its type freely.
#pragma once

#include <unordered_map>

#include "front/syntax/tree.h"

namespace lanefold::front {

using Slots = std::vector<bool>;  // a set of local variables, by number

class Liveness {
public:
    // Takes a Function, a Lambda or a Generator.
    explicit Liveness(const Node& function);

    size_t size() const { return names_.size(); }
    int slot(const std::string& name) const;  // -1 if the name is not local
    const std::string& name(size_t slot) const { return names_[slot]; }

    const Slots& captured() const { return captured_; }  // read by inner functions: always live
    const Slots& shared() const { return shared_; }      // by those or by comprehensions
    const Slots& nonlocal() const { return nonlocal_; }  // which inner functions may assign
    const Slots& after(const Node& statement) const { return after_.at(&statement); }
    // For a Try or a Finally, what is needed wherever its body ends.
    const Slots& at_head(const Node& loop) const { return heads_.at(&loop); }
    Slots assigned_in(const Node& loop) const;

private:
    struct Targets {
        const Slots* on_break;
        const Slots* on_continue;
    };

    void declare(const std::string& name);
    void add_reads(const Node& root, Slots& live) const;
    void add_free_reads(const Node& function, Slots& live) const;
    void add_target(const Node& target, Slots& live) const;
    Slots before(const Nodes& block, Slots live, Targets targets, bool record);
    Slots before(const Node& statement, Slots live, Targets targets, bool record);
    Slots before_attempt(const Node& attempt, const Slots& after, Targets outer, bool record);
    Slots before_loop(const Node& loop, const Slots& after, Targets outer, bool record);

    std::vector<std::string> names_;
    std::unordered_map<std::string, int> slots_;
    Slots captured_;
    Slots shared_;
    Slots nonlocal_;
    std::unordered_map<const Node*, Slots> after_;
    std::unordered_map<const Node*, Slots> heads_;
};

Slots operator|(Slots a, const Slots& b);

}  // namespace lanefold::front
