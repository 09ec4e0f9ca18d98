// A GPU, whichever API drives it.
//
// A device has one queue. Copies, fills and launches take effect in the order in which they are
// asked for, and each sees all that the earlier ones wrote. So a buffer may be dropped, and used
// again, while work on it is still queued.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace lanefold::runtime {

enum class Api : uint8_t { Vulkan, Cuda };

// There is no driver or no such device, or the driver failed. A lack of memory is std::bad_alloc.
struct DeviceError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// What both APIs can say of a device. The defaults are the least that Vulkan guarantees.
struct Capabilities {
    Api api = Api::Vulkan;
    int ordinal = 0;  // what `device=` takes
    std::string name;
    std::string architecture;  // "sm_86"; for Vulkan, the driver and its version
    uint64_t memory_bytes = 0;

    int subgroup_size = 1;
    int max_group_size = 128;
    int shared_bytes = 16 << 10;
};

// Memory on a device. Its destructor may run while work on it is queued, and must wait for that.
class Buffer {
public:
    static constexpr size_t alignment = 256;  // of the addresses that Device::allocate gives

    Buffer(uint64_t address, size_t bytes) : address(address), bytes(bytes) {}
    virtual ~Buffer() = default;
    Buffer(const Buffer&) = delete;

    const uint64_t address;  // what a Pointer to its first byte holds on the device
    const size_t bytes;

    // Work outside the queue may use it, on this CUDA stream. The pool follows that work before it
    // hands the buffer out again.
    static constexpr uint64_t any_stream = UINT64_MAX;
    void share_with(uint64_t stream);
    bool is_shared() const { return outside_stream_ != 0; }

private:
    friend class Device;
    std::atomic<uint64_t> outside_stream_ = 0;
};

// A byte of a buffer.
struct Place {
    const Buffer* buffer = nullptr;
    size_t offset = 0;

    uint64_t address() const { return buffer->address + offset; }
};

struct Download {
    void* to;
    Place from;
    size_t bytes;
};

// Loaded code. Its destructor may run on any thread, and while its launches are queued.
class Module {
public:
    virtual ~Module() = default;
};

// Devices last until the process ends. Hold `mutex` across every use of one but `capabilities`.
// Buffers and modules may be dropped without it.
class Device {
public:
    explicit Device(Capabilities capabilities);
    virtual ~Device();

    const Capabilities& capabilities() const { return capabilities_; }
    std::recursive_mutex& mutex() { return mutex_; }

    // From a pool, to which it goes back. It may be larger than asked for, and is not cleared.
    std::shared_ptr<Buffer> allocate(size_t bytes);
    // Gives the pool's idle memory back to the driver, and says how much that was.
    uint64_t release_idle_memory();

    // Any offset and size will do. The host's bytes may change as soon as `upload` returns, and
    // `download` waits for the queue.
    virtual void upload(Place to, const void* from, size_t bytes) = 0;
    virtual void download(void* to, Place from, size_t bytes) = 0;
    // Downloads of at most 64 KiB in all, with one wait.
    virtual void gather(std::span<const Download> parts) = 0;
    // The offset and the size are multiples of 4.
    virtual void fill(Place to, uint32_t word, size_t bytes) = 0;

    // `code` is SPIR-V, a cubin or PTX. `entry` runs in groups of `threads`.
    virtual std::unique_ptr<Module> load(std::string_view code, const std::string& entry,
                                         int threads) = 0;
    // `groups` is from 1 to 2^31 - 1. Each parameter has 64 bits, and a pointer is an address.
    virtual void launch(const Module& module, uint32_t groups,
                        std::span<const uint64_t> parameters) = 0;

    // Work may be held back as a batch until one of these. `submit` does not wait for it to end.
    virtual void submit() = 0;
    virtual void synchronize() = 0;

private:
    // `bytes` is a positive multiple of Buffer::alignment.
    virtual std::unique_ptr<Buffer> create_buffer(size_t bytes) = 0;
    virtual void prepare_to_allocate() {}
    // The queue follows what the stream holds: see Buffer::share_with.
    virtual void take_over(uint64_t /*stream*/) {}

    class Pool;
    Capabilities capabilities_;
    std::recursive_mutex mutex_;
    std::shared_ptr<Pool> pool_;
};

}  // namespace lanefold::runtime
