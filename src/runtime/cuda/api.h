// The few functions of NVIDIA's driver API that Lanefold calls. They are declared here and found
// at run time, so that neither a toolkit nor a driver is needed to build or to start.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lanefold::runtime::cuda {

enum class Status : int { Success = 0, OutOfMemory = 2 };

enum class Attribute : int {
    MaxThreadsPerBlock = 1,
    MaxSharedMemoryPerBlock = 8,
    WarpSize = 10,
    CapabilityMajor = 75,
    CapabilityMinor = 76,
};

enum class JitOption : int { ErrorLog = 5, ErrorLogBytes = 6 };

using Handle = void*;  // a context, module, function or stream

// Throws DeviceError with the driver's own words, or std::bad_alloc.
void check(Status status, const char* function);

// Throws DeviceError if there is no driver, or it lacks the function.
void* find(const char* function);

template <class... Parameters>
class Function {
public:
    Function(const char* name) : name_(name), address_(find(name)) {}

    void operator()(Parameters... arguments) const { check(attempt(arguments...), name_); }
    Status attempt(Parameters... arguments) const {
        return reinterpret_cast<Status (*)(Parameters...)>(address_)(arguments...);
    }

private:
    const char* name_;
    void* address_;
};

struct Driver {
    Function<unsigned> init{"cuInit"};
    Function<int*> version{"cuDriverGetVersion"};
    Function<Status, const char**> error_name{"cuGetErrorName"};
    Function<Status, const char**> error_text{"cuGetErrorString"};

    Function<int*> device_count{"cuDeviceGetCount"};
    Function<int*, int> device{"cuDeviceGet"};
    Function<char*, int, int> device_name{"cuDeviceGetName"};
    Function<size_t*, int> device_memory{"cuDeviceTotalMem_v2"};
    Function<int*, Attribute, int> device_attribute{"cuDeviceGetAttribute"};

    Function<Handle*, int> retain_primary_context{"cuDevicePrimaryCtxRetain"};
    Function<Handle> push_context{"cuCtxPushCurrent_v2"};
    Function<Handle*> pop_context{"cuCtxPopCurrent_v2"};
    Function<Handle> synchronize_stream{"cuStreamSynchronize"};

    Function<uint64_t*, size_t> allocate{"cuMemAlloc_v2"};
    Function<uint64_t> free{"cuMemFree_v2"};
    Function<uint64_t, const void*, size_t> upload{"cuMemcpyHtoD_v2"};
    Function<void*, uint64_t, size_t> download{"cuMemcpyDtoH_v2"};
    Function<uint64_t, unsigned, size_t, Handle> fill{"cuMemsetD32Async"};

    Function<Handle*, const void*, unsigned, JitOption*, void**> load_module{"cuModuleLoadDataEx"};
    Function<Handle> unload_module{"cuModuleUnload"};
    Function<Handle*, Handle, const char*> find_function{"cuModuleGetFunction"};
    // The function, the grid, the block, dynamic shared bytes, the stream, parameters and extras.
    Function<Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle,
             void**, void**>
        launch{"cuLaunchKernel"};
};

// Loaded and initialized. Throws DeviceError if that cannot be done.
const Driver& driver();

}  // namespace lanefold::runtime::cuda
