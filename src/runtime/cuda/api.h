// The few functions of NVIDIA's driver API that Lanefold calls. They are declared here and found
// at run time, so that neither a toolkit nor a driver is needed to build or to start.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lanefold::runtime::cuda {

enum class Status : int { Success = 0, InvalidValue = 1, OutOfMemory = 2 };

enum class Attribute : int {
    MaxThreadsPerBlock = 1,
    MaxSharedMemoryPerBlock = 8,
    WarpSize = 10,
    CapabilityMajor = 75,
    CapabilityMinor = 76,
};

enum class JitOption : int { ErrorLog = 5, ErrorLogBytes = 6 };

enum class PointerAttribute : int { DeviceOrdinal = 9 };

using Handle = void*;  // a context, module, function, stream, event, graph or node

inline Handle handle_of(uint64_t stream) { return reinterpret_cast<Handle>(stream); }

// CUDA_KERNEL_NODE_PARAMS_v1
struct KernelNode {
    Handle function;
    unsigned grid[3];
    unsigned block[3];
    unsigned shared_bytes = 0;
    void** parameters;
    void** extra = nullptr;
};

// CUDA_MEMSET_NODE_PARAMS_v1
struct FillNode {
    uint64_t address;
    size_t pitch = 0;
    unsigned word;
    unsigned item_bytes = 4;
    size_t count;
    size_t rows = 1;
};

// Throws DeviceError with the driver's own words, or std::bad_alloc.
void check(Status status, const char* function);

// Throws DeviceError if there is no driver, or it lacks a function that is needed.
void* find(const char* function, bool is_needed);

template <class... Parameters>
class Function {
public:
    Function(const char* name, bool is_needed = true)
        : name_(name), address_(find(name, is_needed)) {}

    explicit operator bool() const { return address_ != nullptr; }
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
    Function<int*> current_device{"cuCtxGetDevice"};
    Function<Handle*> current_context{"cuCtxGetCurrent"};
    Function<> synchronize_context{"cuCtxSynchronize"};

    Function<Handle> synchronize_stream{"cuStreamSynchronize"};
    Function<Handle, int*> capture_status{"cuStreamIsCapturing"};
    Function<Handle*, unsigned> create_event{"cuEventCreate"};
    Function<Handle, Handle> record{"cuEventRecord"};
    Function<Handle, Handle> record_context{"cuCtxRecordEvent", false};  // since CUDA 12.5
    Function<Handle, Handle, unsigned> wait_for_event{"cuStreamWaitEvent"};
    Function<Handle> synchronize_event{"cuEventSynchronize"};

    Function<uint64_t*, size_t> allocate{"cuMemAlloc_v2"};
    Function<uint64_t> free{"cuMemFree_v2"};
    Function<void**, size_t, unsigned> allocate_pinned{"cuMemHostAlloc"};
    Function<void*, PointerAttribute, uint64_t> pointer_attribute{"cuPointerGetAttribute"};
    Function<uint64_t, const void*, size_t, Handle> upload{"cuMemcpyHtoDAsync_v2"};
    Function<void*, uint64_t, size_t, Handle> download{"cuMemcpyDtoHAsync_v2"};
    Function<uint64_t, unsigned, size_t, Handle> fill{"cuMemsetD32Async"};

    Function<Handle*, const void*, unsigned, JitOption*, void**> load_module{"cuModuleLoadDataEx"};
    Function<Handle> unload_module{"cuModuleUnload"};
    Function<Handle*, Handle, const char*> find_function{"cuModuleGetFunction"};
    // The function, the grid, the block, dynamic shared bytes, the stream, parameters and extras.
    Function<Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle,
             void**, void**>
        launch{"cuLaunchKernel"};

    Function<Handle*, unsigned> create_graph{"cuGraphCreate"};
    Function<Handle*, Handle, const Handle*, size_t, const KernelNode*> add_kernel_node{
        "cuGraphAddKernelNode"};
    Function<Handle*, Handle, const Handle*, size_t, const FillNode*, Handle> add_fill_node{
        "cuGraphAddMemsetNode"};
    Function<Handle*, Handle, unsigned long long> instantiate{"cuGraphInstantiateWithFlags"};
    Function<Handle, Handle, const KernelNode*> set_kernel_node{"cuGraphExecKernelNodeSetParams"};
    Function<Handle, Handle, const FillNode*, Handle> set_fill_node{
        "cuGraphExecMemsetNodeSetParams"};
    Function<Handle, Handle> launch_graph{"cuGraphLaunch"};
    Function<Handle> destroy_executable{"cuGraphExecDestroy"};
    Function<Handle> destroy_graph{"cuGraphDestroy"};
};

// Loaded and initialized. Throws DeviceError if that cannot be done.
const Driver& driver();

// It is made on first use, in the current context, and lasts as long as that. Until it is recorded,
// a wait for it ends at once.
class Event {
public:
    Handle handle() {
        constexpr unsigned without_timing = 2;
        if (handle_ == nullptr) driver().create_event(&handle_, without_timing);
        return handle_;
    }

private:
    Handle handle_ = nullptr;
};

}  // namespace lanefold::runtime::cuda
