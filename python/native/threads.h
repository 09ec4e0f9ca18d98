// What the extension needs of Python's threads, with and without a GIL.
//
// With no GIL, one lock guards all that the extension keeps from call to call. Like a GIL, it is
// given up whenever its thread waits or runs a kernel. Unlike a GIL, it does not stop other threads
// from changing the caller's objects, so those are read through the functions below.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <mutex>
#include <span>

namespace lanefold::python {

namespace nb = nanobind;

// Releases the GIL, or that lock, while it lives.
class Unlocked {
public:
    Unlocked() : state_(PyEval_SaveThread()) {}
    ~Unlocked() {
        try {
            PyEval_RestoreThread(state_);
        } catch (...) {
            wait_for_exit();
        }
    }
    Unlocked(const Unlocked&) = delete;

private:
    [[noreturn]] static void wait_for_exit();

    PyThreadState* state_;
};

// Since 3.14 Python guards against deep recursion by the address of its stack. This tells it of
// ours, if the thread is on one: see runtime/stack.h.
class StackNotice {
public:
    StackNotice();
    ~StackNotice();  // NOLINT(performance-trivially-destructible): not from 3.14 on
    StackNotice(const StackNotice&) = delete;

private:
    [[maybe_unused]] bool was_given_ = false;
};

#ifdef Py_GIL_DISABLED

// Holds the lock while it lives. It may be nested.
class Exclusive {
public:
    Exclusive();
    ~Exclusive() { PyCriticalSection_End(&section_); }
    Exclusive(const Exclusive&) = delete;

private:
    PyCriticalSection section_;
};

// Keeps other threads from drawing from these `random.Random` objects, until its own thread waits.
class OwnGenerators {
public:
    explicit OwnGenerators(std::span<const nb::object> generators);
    ~OwnGenerators() { PyCriticalSection2_End(&section_); }
    OwnGenerators(const OwnGenerators&) = delete;

private:
    PyCriticalSection2 section_;
};

// A pointer that is set under the lock, and read without it.
template <class T>
class Published {
public:
    std::shared_ptr<T> get() const {
        const std::lock_guard lock(mutex_);
        return pointer_;
    }
    void set(const std::shared_ptr<T>& pointer) {
        if (pointer == pointer_) return;
        std::shared_ptr<T> other = pointer;  // the old one goes once the mutex is free
        const std::lock_guard lock(mutex_);
        pointer_.swap(other);
    }

private:
    mutable std::mutex mutex_;
    std::shared_ptr<T> pointer_;
};

// Each gives null if there is no such item.
inline nb::object list_item(PyObject* list, Py_ssize_t k) {
    PyObject* item = PyList_GetItemRef(list, k);
    if (item == nullptr) PyErr_Clear();
    return nb::steal(item);
}
inline nb::object dict_item(PyObject* dict, PyObject* key) {
    PyObject* item = nullptr;
    PyDict_GetItemRef(dict, key, &item);
    return nb::steal(item);
}
inline nb::object cell_item(PyObject* cell) { return nb::steal(PyCell_Get(cell)); }
inline nb::object class_item(PyTypeObject* type, PyObject* name) {
    return nb::steal(_PyType_LookupRef(type, name));
}

// The items of a list or a dict, in one that no other thread changes.
inline nb::object snapshot(nb::handle container) {
    PyObject* copy = PyDict_Check(container.ptr()) ? PyDict_Copy(container.ptr())
                                                   : PySequence_List(container.ptr());
    if (copy == nullptr) throw nb::python_error();
    return nb::steal(copy);
}

#else  // The GIL does all that, at no cost.

struct [[maybe_unused]] Exclusive {};

struct [[maybe_unused]] OwnGenerators {
    explicit OwnGenerators(std::span<const nb::object> /*generators*/) {}
};

template <class T>
class Published {
public:
    const std::shared_ptr<T>& get() const { return pointer_; }
    void set(const std::shared_ptr<T>& pointer) {
        if (pointer != pointer_) pointer_ = pointer;
    }

private:
    std::shared_ptr<T> pointer_;
};

inline nb::handle list_item(PyObject* list, Py_ssize_t k) {
    return k < PyList_GET_SIZE(list) ? PyList_GET_ITEM(list, k) : nullptr;
}
inline nb::handle dict_item(PyObject* dict, PyObject* key) {
    return PyDict_GetItemWithError(dict, key);
}
inline nb::handle cell_item(PyObject* cell) { return PyCell_GET(cell); }
inline nb::handle class_item(PyTypeObject* type, PyObject* name) {
    return _PyType_Lookup(type, name);
}
inline nb::object snapshot(nb::handle container) { return nb::borrow(container); }

#endif

}  // namespace lanefold::python
