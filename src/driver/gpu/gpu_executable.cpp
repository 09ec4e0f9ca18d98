#include "driver/gpu/gpu_executable.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "ir/walk.h"
#include "runtime/interrupt.h"

namespace lanefold::driver {
namespace {

void for_each_usual_launch(const ir::Block& block,
                           const std::function<void(const ir::Statement&)>& visit) {
    for (const ir::Statement& statement : block.statements) {
        if (statement.is(ir::Kind::Launch)) visit(statement);
        for (size_t k = statement.rare ? 1 : 0; k < statement.blocks.size(); ++k)
            for_each_usual_launch(statement.blocks[k], visit);
    }
}

}  // namespace

std::string entry_name(const ir::Kernel& kernel, size_t launch) {
    const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
    const auto is_plain = [&](char c) {
        return is_letter(c) || (c >= '0' && c <= '9') || c == '_';
    };
    const std::string& name = kernel.name;
    const bool is_usable = !name.empty() && name.size() <= 200 && is_letter(name[0]) &&
                           std::ranges::all_of(name, is_plain);
    return fmt::format("{}_{}", is_usable ? name : "launch", launch);
}

GpuExecutable::GpuExecutable(const ir::Kernel& kernel, const GpuEmitter& emitter)
    : kernel_(kernel), emitter_(emitter), host_(kernel) {
    for (const ir::Statement* launch : ir::launches_of(kernel)) {
        emitter.require_features(*launch);
        entries_.emplace(launch, Entry{entries_.size()});
    }
}

ir::Outcome GpuExecutable::run(runtime::DeviceHeap& heap, std::span<const uint64_t> arguments) {
    if (heap_ != nullptr)
        throw std::runtime_error("a signal handler called the GPU kernel that it interrupted");
    heap_ = &heap;
    const std::unique_ptr<GpuExecutable, void (*)(GpuExecutable*)> on_return(
        this, [](GpuExecutable* self) { self->heap_ = nullptr; });
    heap_mark_ = heap.mark();
    reads_.forget(this);
    lone_work_.start_call();
    ir::Outcome outcome = host_.run(arguments, *this);
    heap.device().submit();
    // A result may point into a table.
    for (const auto& [number, table] : tables_) heap.add(table.buffer);
    return outcome;
}

std::optional<uint64_t> GpuExecutable::allocate(size_t bytes, bool zeroed,
                                                std::span<const uint64_t> reachable) {
    heap_->release(heap_mark_, reachable);
    reads_.forget(nullptr);
    try {
        return heap_->allocate(bytes, zeroed);
    } catch (const std::bad_alloc&) {
        return std::nullopt;
    }
}

uint64_t GpuExecutable::address_of_table(ir::Value table) {
    auto found = tables_.find(table.payload());
    if (found == tables_.end()) {
        const std::string& bytes = kernel_.context->table_bytes(table);
        const Table made{bytes, heap_->device().allocate(bytes.size())};
        heap_->device().upload({made.buffer.get()}, bytes.data(), bytes.size());
        // Later calls read it from any stream, and need not follow this one.
        made.buffer->share_with(runtime::Buffer::any_stream);
        heap_->device().gather({});
        found = tables_.emplace(table.payload(), made).first;
    }
    return found->second.buffer->address;
}

void GpuExecutable::read(void* to, uint64_t address, size_t bytes) {
    for (const auto& [number, table] : tables_) {
        if (const uint64_t offset = address - table.buffer->address; offset < table.bytes.size())
            return void(std::memcpy(to, table.bytes.data() + offset, bytes));
    }
    reads_.read(*heap_, to, address, bytes);
}

void GpuExecutable::launch(const ir::Statement& launch, int64_t groups,
                           std::span<const uint64_t> arguments) {
    reads_.forget(&launch);
    runtime::stop_if_asked();
    if (groups == 0) return;
    lone_work_.note_launch(launch, groups, arguments);
    runtime::Device& device = heap_->device();
    Entry& entry = entries_.at(&launch);
    if (!entry.module) {
        const std::string name = entry_name(kernel_, entry.number);
        entry.module = device.load(emitter_.code(launch, name), name, launch.threads);
    }
    device.launch(*entry.module, groups, arguments);
}

std::string GpuExecutable::text(std::string_view stage) const {
    std::string text;
    for (const ir::Statement* launch : ir::launches_of(kernel_))
        text += (text.empty() ? "" : "\n") +
                emitter_.text(stage, *launch, entry_name(kernel_, entries_.at(launch).number));
    return text;
}

std::vector<ir::Remark> GpuExecutable::remarks() const {
    std::vector<ir::Remark> remarks;
    for_each_usual_launch(kernel_.body, [&](const ir::Statement& launch) {
        for (std::string& text : emitter_.remarks(launch))
            remarks.push_back({launch.position, std::move(text)});
    });
    return remarks;
}

}  // namespace lanefold::driver
