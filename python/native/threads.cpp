#include "threads.h"

#include <thread>

#include "runtime/stack.h"
#include "support/os.h"

namespace lanefold::python {

// Python is shutting down and wants this thread to end. Unwinding would release objects without the
// GIL, so it waits for the process to exit instead.
void Unlocked::wait_for_exit() {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
}

#if PY_VERSION_HEX >= 0x030E0000

static thread_local bool python_knows_stack = false;

StackNotice::StackNotice() {
    if (python_knows_stack || !runtime::is_on_large_stack()) return;
    const size_t bytes = runtime::stack_left().value();
    char* lowest = static_cast<char*>(__builtin_frame_address(0)) - bytes;
    was_given_ = PyUnstable_ThreadState_SetStackProtection(PyThreadState_Get(), lowest, bytes) == 0;
    if (!was_given_) PyErr_Clear();
    python_knows_stack = was_given_;
}

StackNotice::~StackNotice() {
    if (!was_given_) return;
    PyUnstable_ThreadState_ResetStackProtection(PyThreadState_Get());
    python_knows_stack = false;
}

#else

StackNotice::StackNotice() = default;
StackNotice::~StackNotice() = default;

#endif

#ifdef Py_GIL_DISABLED

static PyMutex extension_lock{};

// A fork may come just as the lock passes to a thread that the child lacks.
[[maybe_unused]] static const bool frees_lock_in_child = os::on_fork(nullptr, nullptr, [] {
    const PyThreadState* state = PyThreadState_GetUnchecked();
    if (state == nullptr || state->critical_section == 0) extension_lock = {};
});

Exclusive::Exclusive() { PyCriticalSection_BeginMutex(&section_, &extension_lock); }

// Python can lock two objects at once. A nested section might let go of those before it.
OwnGenerators::OwnGenerators(std::span<const nb::object> generators) {
    if (generators.size() > 2)
        throw nb::type_error("with no GIL, a call takes at most two of Python's random generators");
    PyCriticalSection2_Begin(&section_, generators.front().ptr(), generators.back().ptr());
}

#endif

}  // namespace lanefold::python
