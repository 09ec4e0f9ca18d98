#include "runtime/cuda/device.h"

#include <fmt/core.h>

#include <utility>

#include "runtime/cuda/launcher.h"
#include "runtime/cuda/staging.h"

namespace lanefold::runtime::cuda {
namespace {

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
template <class Work>
void quietly(Handle context, const Work& work) noexcept {
    try {
        const Current current(context);
        work();
    } catch (const std::exception&) {
        return;
    }
}

int device_at(int ordinal) {
    int device = 0;
    driver().device(&device, ordinal);
    return device;
}

Capabilities describe(int ordinal) {
    const int device = device_at(ordinal);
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

Handle primary_context(int ordinal) {
    Handle context = nullptr;
    driver().retain_primary_context(&context, device_at(ordinal));
    return context;
}

class CudaDevice final : public Device {
public:
    explicit CudaDevice(int ordinal)
        : Device(describe(ordinal)), context_(primary_context(ordinal)) {}

    Handle context() const { return context_; }
    const Order& order() const { return order_; }

    // Runs `work` on the order, after all launches that were held back.
    template <class Work>
    void next(const Work& work) {
        const Current current(context_);
        launcher_.flush();
        work(order_);
    }

    void upload(Place to, const void* from, size_t bytes) override {
        next([&](Order&) { staging_.upload(to.address(), static_cast<const char*>(from), bytes); });
    }

    void download(void* to, Place from, size_t bytes) override {
        next([&](Order&) { staging_.download(static_cast<char*>(to), from, bytes); });
    }

    void gather(std::span<const Download> parts) override {
        next([&](Order&) { staging_.gather(parts); });
    }

    void fill(Place to, uint32_t word, size_t bytes) override {
        const Current current(context_);
        order_.stream();
        if (bytes > 0)
            launcher_.add({.words = std::array<uint64_t, 3>{to.address(), word, bytes / 4}});
    }

    std::unique_ptr<Module> load(std::string_view code, const std::string& entry,
                                 int threads) override {
        const Current current(context_);
        if (dropped_count() > most_dropped_modules && !order_.is_captured()) synchronize();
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
        auto module = std::make_unique<CudaModule>(*this, handle, threads);
        driver().find_function(&module->function, handle, entry.c_str());
        return module;
    }

    void launch(const Module& module, uint32_t groups,
                std::span<const uint64_t> parameters) override {
        const auto& loaded = static_cast<const CudaModule&>(module);
        const Current current(context_);
        launcher_.add({loaded.function, groups, uint32_t(loaded.threads), parameters});
    }

    void submit() override {
        next([](Order&) {});
    }

    // Launches that were apart may be on any stream.
    void synchronize() override {
        std::vector<Handle> dropped;
        next([&](Order& order) {
            order.stream();
            {
                const std::lock_guard lock(dropped_mutex_);
                dropped = std::exchange(dropped_, {});
            }
            driver().synchronize_context();
            if (!dropped.empty()) launcher_.drop_graphs();
            for (Handle module : dropped) driver().unload_module(module);
        });
    }

private:
    // Unloading waits for the whole card, so it is left until something else does.
    static constexpr size_t most_dropped_modules = 64;

    struct CudaModule final : Module {
        CudaModule(CudaDevice& device, Handle module, int threads)
            : device(device), module(module), threads(threads) {}
        ~CudaModule() override {
            const std::lock_guard lock(device.dropped_mutex_);
            device.dropped_.push_back(module);
        }

        CudaDevice& device;
        Handle module;
        int threads;
        Handle function = nullptr;
    };

    struct CudaBuffer final : Buffer {
        CudaBuffer(CudaDevice& device, uint64_t address, size_t bytes)
            : Buffer(address, bytes), device(device) {}
        ~CudaBuffer() override {
            const std::lock_guard lock(device.mutex());
            quietly(device.context_, [&] {
                device.synchronize();
                device.launcher_.drop_graphs();
                driver().free(address);
            });
        }

        CudaDevice& device;
    };

    size_t dropped_count() {
        const std::lock_guard lock(dropped_mutex_);
        return dropped_.size();
    }

    void prepare_to_allocate() override {
        const Current current(context_);
        order_.stream();
    }

    void take_over(uint64_t stream) override {
        const Current current(context_);
        order_.take_over(stream, context_);
    }

    std::unique_ptr<Buffer> create_buffer(size_t bytes) override {
        const Current current(context_);
        uint64_t address = 0;
        driver().allocate(&address, bytes);
        return std::make_unique<CudaBuffer>(*this, address, bytes);
    }

    Handle context_;
    Order order_;
    Launcher launcher_{order_, context_};
    Staging staging_{order_};
    std::mutex dropped_mutex_;
    std::vector<Handle> dropped_;
};

CudaDevice& as_cuda(Device& device) { return static_cast<CudaDevice&>(device); }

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

std::optional<int> card_of(uint64_t address) {
    int ordinal = 0;
    if (address != 0) {
        const Status status =
            driver().pointer_attribute.attempt(&ordinal, PointerAttribute::DeviceOrdinal, address);
        if (status == Status::InvalidValue) return std::nullopt;
        check(status, "cuPointerGetAttribute");
        return ordinal;
    }
    Handle context = nullptr;
    driver().current_context(&context);
    if (context == nullptr) return 0;
    int device = 0;
    driver().current_device(&device);
    while (device_at(ordinal) != device) ++ordinal;
    return ordinal;
}

Route reroute(Device& device, const Route& route) {
    const Route before = as_cuda(device).order().route();
    const auto move = [&](Order& order) { order.move_to(route); };
    try {
        as_cuda(device).next(move);
    } catch (const std::exception&) {
        // What was held back has failed and is gone, but the caller's streams must not be kept.
        quietly(as_cuda(device).context(),
                [&] { as_cuda(device).next([](Order& order) { order.move_to({}); }); });
        throw;
    }
    return before;
}

bool is_captured(Device& device) { return as_cuda(device).order().is_captured(); }

void join_queue(Device& device) {
    as_cuda(device).next([](Order& order) { order.stream(); });
}

void wait_for_route(Device& device) {
    as_cuda(device).next([](Order& order) { order.wait(); });
}

void hand_over(Device& device, Stream stream) {
    as_cuda(device).next([&](Order& order) { order.hand_over(stream); });
}

void wait_for_default_stream(Device& device) noexcept {
    quietly(as_cuda(device).context(),
            [] { driver().synchronize_stream(handle_of(default_stream)); });
}

}  // namespace lanefold::runtime::cuda
