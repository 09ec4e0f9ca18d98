// Reads the names that a kernel uses from live objects, for the compiler and for later calls.
#pragma once

#include "dispatch/versions.h"
#include "driver/compiling.h"
#include "marshal/object_shapes.h"

namespace lanefold::python {

void tell_host_versions();

// As driver::compiling, for work that calls Python.
template <class Work>
auto compiling(const Work& work) {
    return driver::compiling([&] {
        const StackNotice notice;
        tell_host_versions();
        return work();
    });
}

// The call that computes an attribute, or None if it is stored: see lanefold/_getters.py.
nb::object getter_of(PyObject* owner, PyObject* name);

// What the name stands for now, or null.
nb::object fetch(const Capture& capture, PyObject* owner);

// False for an int beyond 64 bits, which only a constant can be.
bool add_if_it_fits(Call& call, nb::handle value, bool constant);

// Thrown to abandon a lowering, once it has taught how the next should read the caller's objects.
struct Unfollowed {};

// One run of the compiler, which reads live objects and records what it read.
class Compilation final : public Describer {
public:
    Compilation(Call& call, Version& version, Versions::Lessons& lessons, Sharing& sharing)
        : call_(call), version_(version), lessons_(lessons), sharing_(sharing) {}

    std::shared_ptr<front::Shapes> shapes = std::make_shared<front::Shapes>();

    bool freezes = false;  // the numbers and arrays that names stand for are compiled in

    front::Datum read(PyObject* object, bool constant, const std::string& path);

    std::optional<front::Datum> capture(Capture capture, const std::string& path);

    std::optional<front::Datum> capture_attribute(Capture attribute, const std::string& path);
    void refuse_if_changed(const std::string& path, const front::CompileError& refusal);
    bool is_replaced(const std::string& module, const std::string& member);

    [[noreturn]] void cannot_follow(const std::string& path, const std::string& reason) {
        lessons_.precomputed[path] = reason;
        throw Unfollowed();
    }

    // Abandons the lowering, if the list or instance can be on the heap in the next one.
    void share_from_now_on(PyObject* object);
    PyObject* owner(size_t number) const { return call_.owners[number].ptr(); }

    // False if a name has become a parameter and, with the value that it has now, should not have.
    bool limit_former_constants(target::MathMode math);

    front::Datum describe(nb::handle object, size_t owner) override;
    front::Class* class_for(nb::handle type) override;
    front::Shape& share(PyObject* object, size_t lane) override;
    void share_members_like(PyObject* member) override;
    std::shared_ptr<front::Resolver> resolver_for_list(PyObject* list) override;

    // Another compiler's wrapper stands for the function that it wraps.
    static front::Datum unwrapped(const front::Datum& datum) {
        if (datum.kind != front::Datum::Kind::Namespace || datum.text != "a compiled function")
            return datum;
        return datum.resolver->find("py_func").value_or(datum);
    }

private:
    front::Datum describe_function(nb::handle function, size_t owner);

    void freeze(front::Datum& datum) const;
    void note_former_constants(const front::Datum& datum, const std::string& path);

    Call& call_;
    Version& version_;
    Versions::Lessons& lessons_;
    Sharing& sharing_;
    ShapeFinder finder_{*shapes, *this};
    std::multimap<PyObject*, std::string> list_paths_;
    std::map<PyObject*, front::Datum> functions_;
    // By path: the place of each among the captures, and its value.
    std::multimap<std::string, std::pair<size_t, nb::object>> precomputed_;
    std::map<size_t, std::string> former_constants_;  // their paths, by lane
    std::pair<std::string, bool> reading_;  // a path, and whether its numbers are constants
};

}  // namespace lanefold::python
