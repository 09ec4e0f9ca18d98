// One call of a kernel: Python objects on their way in, and results on their way out.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "abi/policy.h"
#include "bindings.h"
#include "driver/gpu/transfers.h"
#include "driver/specialization.h"

namespace lanefold::python {

using abi::Key;

// Describes objects for the compiler. A call that finds its code has none.
class Describer {
public:
    virtual ~Describer() = default;
    // An object that is not data; `owner` is its place in Call::owners.
    virtual front::Datum describe(nb::handle object, size_t owner) = 0;
    virtual front::Class* class_for(nb::handle type) = 0;
    virtual front::Shape& share(PyObject* object, size_t lane) = 0;
    // Once one member of an enum is on the heap, all must be. This may abandon the compilation.
    virtual void share_members_like(PyObject* member) = 0;
    // For a list whose items are compiled in.
    virtual std::shared_ptr<front::Resolver> resolver_for_list(PyObject* list) = 0;
};

class Exchange;

// Which objects a kernel takes on its heap. Dicts, sets and deques it always does.
struct Sharing {
    abi::Policy policy;
    std::map<PyTypeObject*, nb::object> classes;
};

struct Call : abi::Packing {
    struct Array {
        nb::object view;       // a NumPy array
        nb::object on_device;  // the DeviceArray whose view that is, or null
        driver::ArrayArgument argument;
        nb::object buffer;  // the bytearray or the like whose view that is, or null
    };

    // An attribute whose getter has run, though the kernel reads it only after a store.
    struct Precomputed {
        nb::object owner;
        nb::object name;
        nb::object value;
        std::shared_ptr<const front::CompileError> refusal;  // for if a store could change it
    };

    std::vector<Array> arrays;
    std::vector<nb::object> owners;  // functions, modules and such, whose names a kernel may read
    std::vector<Precomputed> precomputed;  // these are not rolled back, as a getter may cache

    std::vector<std::pair<nb::object, size_t>> shared;  // each with its first lane
    std::vector<nb::object> lists;                      // whose items are in the key or the lanes
    std::deque<std::vector<Py_UCS4>> texts;
    nb::object locks;                    // a dict, or null: see adapters.h
    std::shared_ptr<Exchange> exchange;  // if the version that was chosen needs one

    const Sharing* sharing = nullptr;
    bool is_for_gpu = false;
    enum class Reading : uint8_t { Name, NameOfSharedLists, Argument } reading = Reading::Name;

    // A constant number goes in the key, and any other in a lane.
    void add(PyObject* object, bool constant) { add(object, constant, nullptr, nullptr, 0); }
    front::Datum describe(PyObject* object, bool constant, Describer& describer);
    void add_text(PyObject* text, front::Datum* datum = nullptr);

    struct Mark {
        size_t key, lanes, arrays, owners, shared, lists, texts;
    };
    Mark mark() const {
        return {key.size(),    lanes.size(), arrays.size(), owners.size(),
                shared.size(), lists.size(), texts.size()};
    }
    void roll_back(Mark to);

private:
    void add(PyObject* object, bool constant, front::Datum* datum, Describer* describer, int depth);
    void add_array(nb::object object, front::Datum* datum, nb::handle buffer = {});
    void add_class(PyObject* object, front::Datum* datum, Describer* describer);
    void add_unsupported(const std::string& what, front::Datum* datum);
    void add_shared(PyObject* object, front::Datum* datum, Describer* describer);
    void add_record(nb::handle record, front::Datum* datum, Describer* describer, int depth);
    void add_string(PyObject* text, front::Datum* datum);
    bool add_plain(PyObject* object, bool constant, front::Datum* datum);
};

// With an exchange, the caller's objects gain the kernel's changes too.
nb::object make_result(const front::Datum& result, ir::Outcome& outcome, const Call& call,
                       const Exchange* exchange = nullptr,
                       const driver::ResidentResults& resident = {});

// The Python function of a kernel, or null for any other object.
PyObject* function_of_kernel(PyObject* object);
// The one that stands in a kernel for a ufunc of ours, or null.
PyObject* function_of_ufunc(PyObject* object);

// A function of one of the package's modules, which is imported only when it is needed.
nb::object support(const char* name, const char* module = "lanefold._support");

// Such a function that calls need often. Importing may release the GIL, so a static that did it
// under its guard could deadlock.
class KeptSupport {
public:
    constexpr explicit KeptSupport(const char* name, const char* module = "lanefold._support")
        : name_(name), module_(module) {}

    nb::handle operator*() {
        if (kept_ == nullptr) kept_ = support(name_, module_).release().ptr();
        return kept_;
    }

private:
    const char* name_;
    const char* module_;
    PyObject* kept_ = nullptr;
};

// Takes over a new reference from the C API, which is null if an exception is set.
inline nb::object checked(PyObject* object) {
    if (!object) throw nb::python_error();
    return nb::steal(object);
}

}  // namespace lanefold::python
