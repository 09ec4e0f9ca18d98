#include "runtime/cuda/device.h"

#include <fmt/core.h>

#include "runtime/cuda/api.h"

namespace lanefold::runtime::cuda {
namespace {

constexpr std::nullptr_t default_stream = nullptr;

// Makes a context current on this thread, and then puts back whatever the caller had.
class Current {
public:
    explicit Current(Handle context) { driver().push_context(context); }
    ~Current() {
        Handle popped = nullptr;
        driver().pop_context.attempt(&popped);
    }
    Current(const Current&) = delete;
};

// For destructors, which have nobody to tell of a failure: the driver may have shut down, or be
// holding an error that the next call will report.
template <class Release>
void when_idle(Handle context, const Release& release) {
    if (driver().push_context.attempt(context) != Status::Success) return;
    driver().synchronize_stream.attempt(default_stream);
    release();
    driver().pop_context.attempt(&context);
}

class CudaBuffer final : public Buffer {
public:
    CudaBuffer(Handle context, uint64_t address, size_t bytes, std::shared_ptr<void> owner = {})
        : Buffer(address, bytes), context_(context), owner_(std::move(owner)) {}
    ~CudaBuffer() override {
        when_idle(context_, [&] {
            if (!owner_) driver().free.attempt(address);
        });
    }

private:
    Handle context_;
    std::shared_ptr<void> owner_;
};

struct CudaModule final : Module {
    CudaModule(Handle context, Handle module, int threads)
        : context(context), module(module), threads(threads) {}
    ~CudaModule() override {
        when_idle(context, [&] { driver().unload_module.attempt(module); });
    }

    Handle context;
    Handle module;
    int threads;
    Handle function = nullptr;
};

int handle_of(int ordinal) {
    int device = 0;
    driver().device(&device, ordinal);
    return device;
}

Capabilities describe(int ordinal) {
    const int device = handle_of(ordinal);
    const auto attribute = [&](Attribute which) {
        int value = 0;
        driver().device_attribute(&value, which, device);
        return value;
    };
    char name[256] = {};
    driver().device_name(name, sizeof name - 1, device);
    size_t memory = 0;
    driver().device_memory(&memory, device);
    return {.api = Api::Cuda,
            .ordinal = ordinal,
            .name = name,
            .architecture = fmt::format("sm_{}{}", attribute(Attribute::CapabilityMajor),
                                        attribute(Attribute::CapabilityMinor)),
            .memory_bytes = memory,
            .subgroup_size = attribute(Attribute::WarpSize),
            .max_group_size = attribute(Attribute::MaxThreadsPerBlock),
            .shared_bytes = attribute(Attribute::MaxSharedMemoryPerBlock)};
}

class CudaDevice final : public Device {
public:
    explicit CudaDevice(int ordinal) : Device(describe(ordinal)) {
        driver().retain_primary_context(&context_, handle_of(ordinal));
    }

    Handle context() const { return context_; }

    void upload(Place to, const void* from, size_t bytes) override {
        const Current current(context_);
        if (bytes > 0) driver().upload(to.address(), from, bytes);
    }

    void download(void* to, Place from, size_t bytes) override {
        const Current current(context_);
        if (bytes > 0) driver().download(to, from.address(), bytes);
    }

    void fill(Place to, uint32_t word, size_t bytes) override {
        const Current current(context_);
        if (bytes > 0) driver().fill(to.address(), word, bytes / 4, default_stream);
    }

    std::unique_ptr<Module> load(std::string_view code, const std::string& entry,
                                 int threads) override {
        const Current current(context_);
        const std::string image(code);  // PTX must end in a zero byte
        char log[2048] = {};
        JitOption options[] = {JitOption::ErrorLog, JitOption::ErrorLogBytes};
        void* values[] = {log, reinterpret_cast<void*>(sizeof log - 1)};
        Handle handle = nullptr;
        try {
            driver().load_module(&handle, image.c_str(), std::size(options), options, values);
        } catch (const DeviceError& error) {
            throw DeviceError(fmt::format("{}{}{}", error.what(), *log ? "\n" : "", log));
        }
        auto module = std::make_unique<CudaModule>(context_, handle, threads);
        driver().find_function(&module->function, handle, entry.c_str());
        return module;
    }

    void launch(const Module& module, uint32_t groups,
                std::span<const uint64_t> parameters) override {
        addresses_.clear();
        for (const uint64_t& parameter : parameters)
            addresses_.push_back(const_cast<uint64_t*>(&parameter));
        const auto& loaded = static_cast<const CudaModule&>(module);
        const Current current(context_);
        driver().launch(loaded.function, groups, 1, 1, loaded.threads, 1, 1, 0, default_stream,
                        addresses_.data(), nullptr);
    }

    void submit() override {}  // nothing is held back

    void synchronize() override {
        const Current current(context_);
        driver().synchronize_stream(default_stream);
    }

private:
    std::unique_ptr<Buffer> create_buffer(size_t bytes) override {
        const Current current(context_);
        uint64_t address = 0;
        driver().allocate(&address, bytes);
        return std::make_unique<CudaBuffer>(context_, address, bytes);
    }

    Handle context_ = nullptr;
    std::vector<void*> addresses_;  // of parameters; kept, so that a launch allocates nothing
};

}  // namespace

std::vector<Capabilities> list_devices() {
    int count = 0;
    driver().device_count(&count);
    if (count == 0) throw DeviceError("the CUDA driver finds no device");
    std::vector<Capabilities> devices;
    devices.reserve(count);
    for (int ordinal = 0; ordinal < count; ++ordinal) devices.push_back(describe(ordinal));
    return devices;
}

std::unique_ptr<Device> open(int ordinal) { return std::make_unique<CudaDevice>(ordinal); }

int driver_release() {
    int version = 0;
    driver().version(&version);
    return version / 1000;
}

std::shared_ptr<Buffer> borrow(Device& device, uint64_t address, size_t bytes,
                               std::shared_ptr<void> owner) {
    return std::make_shared<CudaBuffer>(dynamic_cast<CudaDevice&>(device).context(), address, bytes,
                                        std::move(owner));
}

}  // namespace lanefold::runtime::cuda
