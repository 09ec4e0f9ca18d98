// The Kernel type. It is written on the C API, so that a call passes through no Python frame.
#include "device/gpu_call.h"
#include "dispatch/compilation.h"
#include "driver/gpu/gpu_targets.h"
#include "export.h"
#include "marshal/adapters.h"
#include "marshal/failures.h"
#include "marshal/generator.h"
#include "marshal/object_reader.h"
#include "runtime/interrupt.h"
#include "support/os.h"

// This needs Python.h before it.
#include <structmember.h>

namespace lanefold::python {
namespace {

struct Kernel {
    PyObject base;
    vectorcallfunc vectorcall;
    PyObject* dict;
    PyObject* weak_references;
    PyObject* function;
    Versions* versions;
    PyObject* keeper;  // another kernel, if the versions are that one's
    int threads;
};

PyTypeObject* kernel_type = nullptr;

Kernel& as_kernel(PyObject* object) { return *reinterpret_cast<Kernel*>(object); }

// Lends out a Call whose buffers have grown already, and holds the lock meanwhile.
class PooledCall {
public:
    PooledCall() {
        if (pool().empty()) pool().push_back(new Call);
        call_ = pool().back();
        pool().pop_back();
    }
    ~PooledCall() {
        call_->roll_back({});
        call_->precomputed.clear();
        call_->locks.reset();
        pool().push_back(call_);
    }
    PooledCall(const PooledCall&) = delete;
    Call& operator*() const { return *call_; }

private:
    static std::vector<Call*>& pool() {
        static auto* const idle = new std::vector<Call*>;
        return *idle;
    }
    [[no_unique_address]] Exclusive exclusive_;
    Call* call_;
};

// For a kernel that names no number; 0 leaves it to the runtime. A forked child asks again.
int default_threads() {
    static std::atomic<int> count = -1;
    if (const int known = count.load(std::memory_order_relaxed); known >= 0) return known;
    [[maybe_unused]] static const bool fork_handler =
        os::on_fork(nullptr, nullptr, [] { count = -1; });
    return count = nb::cast<int>(support("worker_threads")());
}

// Runs Python's signal handlers in the middle of a kernel. What one raises stays set.
bool handler_has_raised() {
    const PyGILState_STATE state = PyGILState_Ensure();
    const bool has_raised = [] {
        const StackNotice notice;
        return PyErr_CheckSignals() != 0;
    }();
    PyGILState_Release(state);
    return has_raised;
}

// Runs `body`, and turns what it throws into a Python exception.
template <class Body>
PyObject* guarded(const Body& body) {
    try {
        try {
            return body().release().ptr();
        } catch (const front::CompileError& error) {
            const nb::object raised =
                support("compile_error")(error.what(), error.file.c_str(), error.line, error.column,
                                         error.python_error.c_str());
            PyErr_SetObject(raised.type().ptr(), raised.ptr());
        }
    } catch (const runtime::Interrupted&) {
        return nullptr;
    } catch (nb::python_error& error) {
        error.restore();
    } catch (const nb::builtin_exception& error) {
        PyErr_SetString(PyExc_TypeError, error.what());
    } catch (const std::invalid_argument& error) {
        PyErr_SetString(PyExc_ValueError, error.what());
    } catch (const std::bad_alloc&) {
        PyErr_NoMemory();
    } catch (const std::exception& error) {
        PyErr_SetString(PyExc_RuntimeError, error.what());
    }
    return nullptr;
}

ir::Outcome run_on_cpu(const Version& version, const Call& call, std::span<const uint64_t> lanes,
                       int threads) {
    const driver::Specialization& code = *version.code;
    const Locking locking(call, true);
    if (const auto generators = python_generators(call); !generators.empty()) {
        const OwnGenerators own(generators);
        const runtime::Watch watch(handler_has_raised);
        return code.run(lanes, threads, call.exchange.get());
    }
    if (code.lowered().requests.empty() && code.is_short(lanes))
        return code.run(lanes, threads, call.exchange.get());
    const Unlocked unlocked;
    const runtime::Watch watch(handler_has_raised);
    return code.run(lanes, threads, call.exchange.get());
}

nb::object start_generator(std::shared_ptr<const Version> version, Call& call, int threads) {
    const std::shared_ptr<WaitingCall> waiting(new WaitingCall(std::move(version), call),
                                               [](const WaitingCall* ended) {
                                                   const Exclusive exclusive;
                                                   delete ended;
                                               });
    const nb::object step = nb::cpp_function([waiting, threads] {
        const Exclusive exclusive;
        return checked(guarded([&] {
            return waiting->step([&](const Version& version, const Call& call, auto lanes) {
                return run_on_cpu(version, call, lanes, threads);
            });
        }));
    });
    step();
    return support("generator_of")(step);
}

Arguments arguments_of(PyObject* const* values, size_t positional, PyObject* keywords) {
    return {values, positional + (keywords ? PyTuple_GET_SIZE(keywords) : 0), keywords};
}

// With a GIL, `latest` is the kernel's own pointer, which nothing can change while the code runs.
nb::object call_short(const Kernel& kernel, const std::shared_ptr<const Version>& latest,
                      Arguments arguments, std::span<const uint64_t> lanes, int threads) {
    const driver::Specialization& code = *latest->code;
    ir::Outcome outcome = code.run(lanes, threads);
    if (!outcome.failure) {
        if (nb::object result = Shortcut::make(code.result(), outcome)) return result;
    }
    const std::shared_ptr<const Version> version = latest;  // NOLINT(performance-*)
    const PooledCall call;
    kernel.versions->find(kernel.function, arguments, *call);
    return result_of(*version, outcome, *call);
}

PyObject* call_compiled(PyObject* self, PyObject* const* values, size_t count, PyObject* keywords) {
    return guarded([&] {
        const Kernel& kernel = as_kernel(self);
        const Arguments arguments = arguments_of(values, PyVectorcall_NARGS(count), keywords);
        const int threads = kernel.threads > 0 ? kernel.threads : default_threads();
        Shortcut::Lanes room;
        if (const auto& latest = kernel.versions->latest().get()) {
            if (const auto lanes = match_short(*latest, kernel.function, arguments, room))
                return call_short(kernel, latest, arguments, *lanes, threads);
        }

        const PooledCall call;
        const auto version = kernel.versions->find(kernel.function, arguments, *call);
        refuse_other_devices(*call, nullptr);
        if (version->code->lowered().resumption) return start_generator(version, *call, threads);
        const Exchange* exchange = (*call).exchange.get();
        if (exchange != nullptr) exchange->begin_loans();
        ir::Outcome outcome = run_on_cpu(*version, *call, (*call).lanes, threads);
        if (exchange != nullptr) exchange->end_loans(outcome);
        return result_of(*version, outcome, *call);
    });
}

// A failed check explains itself, and must not be hidden by a filter that raises warnings.
void warn_of_lone_work(const driver::Program& program, const ir::Outcome& outcome) {
    for (const auto& [position, text] : program.take_warnings()) {
        if (!outcome.failure &&
            PyErr_WarnExplicit(PyExc_RuntimeWarning, text.c_str(),
                               program.file_name(position).c_str(), static_cast<int>(position.line),
                               nullptr, nullptr) != 0)
            throw nb::python_error();
    }
}

PyObject* call_on_gpu(PyObject* self, PyObject* const* values, size_t count, PyObject* keywords) {
    return guarded([&] {
        const Kernel& kernel = as_kernel(self);
        runtime::Device& device = kernel.versions->destination().open();
        const PooledCall call;
        const auto version = kernel.versions->find(
            kernel.function, arguments_of(values, PyVectorcall_NARGS(count), keywords), *call);
        refuse_other_devices(*call, &device);
        auto [outcome, resident] = [&] {
            const Locking locking(*call, true);
            const runtime::Watch watch(handler_has_raised);
            return run_on_gpu({version, version->code.get()}, device, *call);
        }();
        warn_of_lone_work(version->code->program(), outcome);
        return result_of(*version, outcome, *call, resident);
    });
}

PyObject* call_python(PyObject* self, PyObject* const* values, size_t count, PyObject* keywords) {
    return PyObject_Vectorcall(as_kernel(self).function, values, count, keywords);
}

// For a GPU this waits for a call in progress, which may itself need the GIL.
std::string text_from(const Versions& versions, const std::function<std::string()>& make) {
    if (!versions.destination().is_gpu()) return make();
    const Unlocked unlocked;
    return make();
}

PyObject* explain(PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* keywords) {
    return guarded([&] {
        const Kernel& kernel = as_kernel(self);
        const PooledCall call;
        const auto version =
            kernel.versions->find(kernel.function, arguments_of(values, count, keywords), *call);
        const std::string report =
            text_from(*kernel.versions, [&] { return version->code->explain((*call).lanes); });
        return nb::module_::import_("lanefold._report").attr("Report")(report.c_str());
    });
}

PyObject* source(PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* keywords) {
    return guarded([&] {
        if (count == 0 || !PyUnicode_Check(values[0])) {
            throw nb::type_error(
                "source() takes the name of a stage, and then the kernel's arguments");
        }
        const Kernel& kernel = as_kernel(self);
        const std::string stage = nb::str(values[0]).c_str();
        // Any kernel can show the code of a GPU, whatever its own target.
        const Target own = kernel.versions->destination().target;
        const Target shown = stage == "spirv" ? Target::Vulkan
                             : stage == "ptx" ? Target::Cuda
                                              : own;
        Versions elsewhere = kernel.versions->retargeted({shown, driver::no_device});
        Versions& versions = shown == own ? *kernel.versions : elsewhere;
        const auto version = versions.find(
            kernel.function, arguments_of(values + 1, count - 1, keywords), *PooledCall());
        return nb::str(
            text_from(versions, [&] { return version->code->program().source(stage); }).c_str());
    });
}

PyObject* export_files(PyObject* self, PyObject* arguments, PyObject* keywords) {
    return guarded([&] {
        const nb::object method =
            checked(PyMethod_New(support("export", "lanefold._export").ptr(), self));
        return checked(PyObject_Call(method.ptr(), arguments, keywords));
    });
}

PyObject* compile_ahead(PyObject* self, PyObject* request) {
    const Exclusive exclusive;
    return guarded([&] { return exported_files(as_kernel(self).function, request); });
}

PyObject* reduce(PyObject* self, PyObject* /*unused*/) {
    return guarded([&] {
        const nb::object pack = nb::module_::import_("lanefold._pickling").attr("reduce_kernel");
        return compiling([&] { return pack(nb::handle(self)); });
    });
}

// For a kernel that has not been called yet, from one with the same options.
PyObject* share_versions(PyObject* self, PyObject* keeper) {
    return guarded([&] {
        Kernel& kernel = as_kernel(self);
        if (!Py_IS_TYPE(keeper, kernel_type) || keeper == self || kernel.keeper)
            throw nb::type_error("a kernel shares the versions of one other kernel");
        delete std::exchange(kernel.versions, as_kernel(keeper).versions);
        kernel.keeper = Py_NewRef(keeper);
        return nb::none();
    });
}

// Like a function, a kernel is its own copy, and binds as a method.
PyObject* copy(PyObject* self, PyObject* /*memo*/) { return Py_NewRef(self); }

PyObject* bind(PyObject* self, PyObject* instance, PyObject* /*type*/) {
    return instance && instance != Py_None ? PyMethod_New(self, instance) : Py_NewRef(self);
}

PyObject* represent(PyObject* self) {
    return PyUnicode_FromFormat("<lanefold kernel of %R>", as_kernel(self).function);
}

PyObject* count_versions(PyObject* self, void* /*closure*/) {
    const Exclusive exclusive;
    return PyLong_FromSize_t(as_kernel(self).versions->size());
}

int traverse(PyObject* self, visitproc visit, void* arg) {
    const Kernel& kernel = as_kernel(self);
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(kernel.dict);
    Py_VISIT(kernel.function);
    Py_VISIT(kernel.keeper);
    return kernel.versions && !kernel.keeper ? kernel.versions->traverse(visit, arg) : 0;
}

int clear(PyObject* self) {
    Py_CLEAR(as_kernel(self).dict);
    if (as_kernel(self).versions && !as_kernel(self).keeper) as_kernel(self).versions->clear();
    return 0;
}

void deallocate(PyObject* self) {
    PyObject_GC_UnTrack(self);
    PyObject_ClearWeakRefs(self);
    clear(self);
    Py_CLEAR(as_kernel(self).function);
    if (!as_kernel(self).keeper) delete as_kernel(self).versions;
    Py_CLEAR(as_kernel(self).keeper);
    PyTypeObject* type = Py_TYPE(self);
    type->tp_free(self);
    Py_DECREF(type);
}

nb::object make_kernel(nb::handle function, int target, int device, int math, int threads,
                       bool bounds, bool cached, bool eager_schedule, bool disabled) {
    const target::Settings settings{.machine = target::host_machine(),
                                    .math = static_cast<target::MathMode>(math),
                                    .bounds = bounds,
                                    .eager_schedule = eager_schedule};
    nb::object object = checked(PyType_GenericAlloc(kernel_type, 0));
    Kernel& kernel = as_kernel(object.ptr());
    const Destination destination{static_cast<Target>(target), device};
    kernel.vectorcall = disabled ? call_python : destination.is_gpu() ? call_on_gpu : call_compiled;
    kernel.function = Py_NewRef(function.ptr());
    kernel.versions = new Versions(destination, settings, cached);
    kernel.threads = threads;
    return object;
}

template <class Function>
void* slot(Function* function) {
    return reinterpret_cast<void*>(function);
}

void add_kernel_type(nb::module_& module) {
    static PyMemberDef members[] = {
        {"py_func", T_OBJECT, offsetof(Kernel, function), READONLY, "The original function."},
        {"__vectorcalloffset__", T_PYSSIZET, offsetof(Kernel, vectorcall), READONLY},
        {"__dictoffset__", T_PYSSIZET, offsetof(Kernel, dict), READONLY},
        {"__weaklistoffset__", T_PYSSIZET, offsetof(Kernel, weak_references), READONLY},
        {}};
    static PyGetSetDef properties[] = {
        {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict},
        {"_versions", count_versions},
#if PY_VERSION_HEX >= 0x030E0000  // which evaluates them late, so functools no longer copies them
        {"__annotations__",
         [](PyObject* self, void*) {
             return PyObject_GetAttrString(as_kernel(self).function, "__annotations__");
         },
         [](PyObject* self, PyObject* value, void*) {
             return PyObject_SetAttrString(as_kernel(self).function, "__annotations__", value);
         }},
#endif
        {}};
    static PyMethodDef methods[] = {
        {"explain", reinterpret_cast<PyCFunction>(slot(explain)), METH_FASTCALL | METH_KEYWORDS,
         "explain($self, /, *args, **kwargs)\n--\n\n"
         "The source, with what became of each loop for these arguments, and why."},
        {"source", reinterpret_cast<PyCFunction>(slot(source)), METH_FASTCALL | METH_KEYWORDS,
         "source($self, stage, /, *args, **kwargs)\n--\n\n"
         "The code for these arguments at a stage: 'ir', the name of a pass, 'llvm', 'asm', "
         "'spirv' or 'ptx'."},
        {"export", reinterpret_cast<PyCFunction>(slot(export_files)), METH_VARARGS | METH_KEYWORDS,
         "export($self, /, folder, *, target='cpu', signature=None, name=None, overlap=True, "
         "small=False)\n--\n\n"
         "Writes what `lanefold compile` would, with the values that the function's names have "
         "now. Returns the paths."},
        {"_compile_ahead", compile_ahead, METH_O},
        {"__reduce__", reduce, METH_NOARGS},
        {"__copy__", copy, METH_NOARGS},
        {"__deepcopy__", copy, METH_O},
        {"__class_getitem__", Py_GenericAlias, METH_O | METH_CLASS},
        {"_share_versions", share_versions, METH_O},
        {}};
    static PyType_Slot slots[] = {{Py_tp_call, slot(PyVectorcall_Call)},
                                  {Py_tp_descr_get, slot(bind)},
                                  {Py_tp_repr, slot(represent)},
                                  {Py_tp_traverse, slot(traverse)},
                                  {Py_tp_clear, slot(clear)},
                                  {Py_tp_dealloc, slot(deallocate)},
                                  {Py_tp_members, members},
                                  {Py_tp_getset, properties},
                                  {Py_tp_methods, methods},
                                  {}};
    static PyType_Spec spec{"lanefold.Kernel", sizeof(Kernel), 0,
                            Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL |
                                Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                            slots};
    const nb::object type = checked(PyType_FromSpec(&spec));
    kernel_type = reinterpret_cast<PyTypeObject*>(Py_NewRef(type.ptr()));
    module.attr("Kernel") = type;
    module.def("make_kernel", make_kernel);
}

const Registration registration(add_kernel_type);

}  // namespace

PyObject* function_of_kernel(PyObject* object) {
    return Py_IS_TYPE(object, kernel_type) ? as_kernel(object).function : nullptr;
}

}  // namespace lanefold::python
