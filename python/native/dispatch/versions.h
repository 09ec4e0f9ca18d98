// The compiled versions of one kernel, and the choice among them. See threads.h for what guards
// them.
//
// A version records each name that the compiler read, and every call reads those names again.
// abi/policy.h says which of their values are compiled in.
#pragma once

#include <map>
#include <set>

#include "abi/former_constants.h"
#include "device/gpu_call.h"
#include "dispatch/shortcut.h"
#include "driver/gpu/parameter_uses.h"
#include "marshal/classes.h"
#include "marshal/object_layout.h"

namespace lanefold::python {

struct Arguments {
    PyObject* const* values;
    size_t count;        // with those passed by keyword, which come last
    PyObject* keywords;  // a tuple of names, or null
};

// A name that was read from a function, a module or another object.
struct Capture {
    enum Where : uint8_t {
        Global,
        Cell,
        Default,
        KeywordDefault,
        Attribute,    // that is stored
        Getter,       // the function that computes an attribute, with its arguments
        Precomputed,  // the result of such a function
        OfClass,      // what the `holder` itself defines
        Member,       // how instances of the `holder` come by it, looking past the class `after`
        Module,       // of this name, which lies within one that the language knows
        OfModule,     // a member of the `holder`, which the language knows by name
    };
    size_t owner;  // in Call::owners
    Where where;
    nb::object name;
    Py_ssize_t position = 0;  // of a cell, or of a default from the last one
    bool constant = true;
    Key key;
    nb::object immutable;  // what it was, if that needs no second look
    nb::object builtin;    // likewise, but it takes a place among the owners
    nb::handle holder;     // held among the identities
    nb::handle after;
    bool shares_lists = false;
    std::shared_ptr<const front::CompileError> refusal;  // see Call::Precomputed
};

struct Version : std::enable_shared_from_this<Version> {
    Key key;               // of the arguments
    Call::Mark arguments;  // where they end in a call
    std::vector<Capture> captures;
    std::vector<nb::object> identities;  // objects whose addresses are in keys
    std::map<std::string, nb::object> exceptions;
    std::deque<LiveClass> classes;
    std::vector<front::Datum> raised;        // see Invocation
    std::map<size_t, front::Shape*> shared;  // by lane
    mutable Layouts layouts;
    abi::Limits limits;
    mutable std::optional<std::vector<driver::ParameterUse>> uses;  // once they have been needed
    std::unique_ptr<driver::Specialization> code;
    // Only if each name that it read stands for one fixed object, which its pin has.
    std::optional<Shortcut> shortcut;
    struct Pin {
        nb::handle owner;  // or null for the kernel's own function
        nb::handle value;
        nb::handle helper;  // the function that the value is or wraps, and its code
        nb::handle code;
    };
    std::vector<Pin> pins;     // one for each capture; its objects are held among the identities
    nb::handle function_code;  // held among the identities
};

// Whether the names that a call has read still stand for the same objects.
bool has_same_names(const Version& version, const Call& call);

// For a short call that is like the one that the version was made for: its lanes, which are put in
// `room`. It runs no Python code, and needs no lock.
std::optional<std::span<const uint64_t>> match_short(const Version& version, PyObject* function,
                                                     Arguments arguments, Shortcut::Lanes& room);

class Versions {
public:
    Versions(Destination destination, target::Settings settings, bool cached)
        : destination_(destination),
          settings_(std::move(settings)),
          cached_(cached),
          sharing_{abi::Policy(!destination.is_gpu())} {}
    // An empty set with the same options.
    Versions retargeted(Destination destination) const { return {destination, settings_, cached_}; }

    // Compiles if it has to. Afterwards `call` holds the lanes for the version.
    std::shared_ptr<const Version> find(PyObject* function, Arguments arguments, Call& call);

    // The one that was last found, or null. This alone needs no lock.
    const Published<const Version>& latest() const { return latest_; }

    const Destination& destination() const { return destination_; }
    size_t size() const { return versions_.all().size(); }
    void clear() {
        latest_.set(nullptr);
        std::exchange(versions_, {});
        std::exchange(sharing_.classes, {});
    }
    int traverse(visitproc visit, void* arg) const;

    // What earlier attempts to compile one version have shown, by the paths of names.
    struct Lessons {
        abi::Choices choices;
        std::map<std::string, std::string> precomputed;  // why each getter cannot be followed
        std::set<std::string> shared_lists;
    };

private:
    std::shared_ptr<const Version> choose(PyObject* function, Arguments arguments, Call& call);
    std::shared_ptr<const Version> compile(PyObject* function, Arguments arguments, Call& call);
    // Gives null if it has learnt something that calls for another attempt.
    std::shared_ptr<const Version> attempt(PyObject* function, Arguments arguments, Call& call,
                                           Lessons& lessons);

    Destination destination_;
    target::Settings settings_;
    bool cached_;
    abi::Recent<Version> versions_;
    Published<const Version> latest_;
    Sharing sharing_;
};

}  // namespace lanefold::python
