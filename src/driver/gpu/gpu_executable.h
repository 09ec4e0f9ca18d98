// A finished GPU kernel: runs its host part, and hands its launches to a device.
#pragma once

#include <unordered_map>

#include "driver/gpu/gpu_emitter.h"
#include "driver/gpu/lone_work.h"
#include "ir/interpreter.h"
#include "runtime/read_ahead.h"

namespace lanefold::driver {

// Of a launch, by its number in ir::launches_of. It is an ASCII identifier.
std::string entry_name(const ir::Kernel& kernel, size_t launch);

class GpuExecutable final : ir::Accelerator {
public:
    // Both must outlive it. Each launch is compiled when it first runs.
    GpuExecutable(const ir::Kernel& kernel, const GpuEmitter& emitter);

    // The caller holds the device's mutex, and always brings the same device. Pointers are device
    // addresses in `heap`, which also owns the results. Launches may still be running afterwards.
    ir::Outcome run(runtime::DeviceHeap& heap, std::span<const uint64_t> arguments);

    std::string text(std::string_view stage) const;  // one of the emitter's
    std::vector<ir::Remark> remarks() const;         // the emitter's, on the usual launches
    LoneWork& lone_work() { return lone_work_; }

private:
    struct Table {
        std::string_view bytes;
        std::shared_ptr<runtime::Buffer> buffer;
    };
    struct Entry {
        size_t number;
        std::unique_ptr<runtime::Module> module;
    };

    std::optional<uint64_t> allocate(size_t bytes, bool zeroed,
                                     std::span<const uint64_t> reachable) override;
    uint64_t address_of_table(ir::Value table) override;
    void read(void* to, uint64_t address, size_t bytes) override;
    void launch(const ir::Statement& launch, int64_t groups,
                std::span<const uint64_t> arguments) override;

    const ir::Kernel& kernel_;
    const GpuEmitter& emitter_;
    LoneWork lone_work_{kernel_};
    ir::HostInterpreter host_;
    std::unordered_map<const ir::Statement*, Entry> entries_;
    std::unordered_map<uint64_t, Table> tables_;  // by number
    runtime::ReadAhead reads_;

    runtime::DeviceHeap* heap_ = nullptr;  // of the call in progress
    size_t heap_mark_ = 0;
};

}  // namespace lanefold::driver
