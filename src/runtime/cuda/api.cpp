#include "runtime/cuda/api.h"

#include <fmt/core.h>

#include "runtime/device.h"
#include "support/error.h"
#include "support/os.h"

namespace lanefold::runtime::cuda {
namespace {

const Driver& functions() {
    static const Driver found;
    return found;
}

}  // namespace

void* find(const char* function, bool is_needed) {
    static void* const library = [] {
        try {
            return os::load_library("cuda", 1);
        } catch (const support::Error& error) {
            throw DeviceError(
                fmt::format("there is no CUDA driver: {}. Running a kernel needs NVIDIA's driver, "
                            "but `explain`, "
                            "`source` and `lanefold compile` do not",
                            error.what()));
        }
    }();
    if (void* address = os::find_symbol(library, function); address != nullptr || !is_needed)
        return address;
    throw DeviceError(fmt::format("the CUDA driver is too old: it has no {}", function));
}

void check(Status status, const char* function) {
    if (status == Status::Success) return;
    if (status == Status::OutOfMemory) throw std::bad_alloc();
    const char* name = nullptr;
    const char* text = nullptr;
    if (functions().error_name.attempt(status, &name) != Status::Success ||
        functions().error_text.attempt(status, &text) != Status::Success)
        throw DeviceError(fmt::format("{} failed with status {}", function, int(status)));
    throw DeviceError(fmt::format("{} failed: {} ({})", function, text, name));
}

const Driver& driver() {
    [[maybe_unused]] static const bool is_initialized = (functions().init(0), true);
    return functions();
}

}  // namespace lanefold::runtime::cuda
