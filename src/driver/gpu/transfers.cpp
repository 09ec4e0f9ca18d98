#include "driver/gpu/transfers.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/device_heap.h"
#include "runtime/heap.h"
#include "runtime/layout.h"
#include "support/os.h"

namespace lanefold::driver {
namespace {

using runtime::Layout;

void* pointer(uint64_t address) { return reinterpret_cast<void*>(address); }

ir::Allocation host_memory(size_t bytes) {
    constexpr size_t unit = runtime::Heap::alignment;
    ir::Allocation made{{std::aligned_alloc(unit, (bytes / unit + 1) * unit), {}}, bytes};
    if (!made.memory) throw std::bad_alloc();
    os::prefer_huge_pages(made.memory.get(), bytes);
    return made;
}

uint64_t address_of(const ir::Allocation& allocation) {
    return reinterpret_cast<uint64_t>(allocation.memory.get());
}

[[noreturn]] void refuse_misaligned(const ArrayArgument& array, std::string_view why) {
    throw std::invalid_argument(
        fmt::format("a GPU needs aligned elements, but those of a {}-dimensional array are not at "
                    "multiples of {} bytes, and {}; pass a copy of it",
                    array.rank, array.alignment, why));
}

void collect_arrays(const front::Datum& result, std::span<const uint64_t> lanes,
                    std::vector<const front::Datum*>& arrays) {
    if (result.kind == front::Datum::Kind::Array) arrays.push_back(&result);
    if (result.kind == front::Datum::Kind::Either)
        return collect_arrays(chosen_case(result, lanes), lanes, arrays);
    for (const front::Datum& item : result.items) collect_arrays(item, lanes, arrays);
}

class Transfers {
public:
    // Uploads. If it `may_skip`, it leaves out the arrays that the kernel will overwrite.
    Transfers(runtime::Device& device, std::span<const uint64_t> lanes,
              std::span<const ArrayArgument> arrays, std::span<const ParameterUse> uses,
              bool may_skip);

    bool has_skipped() const { return has_skipped_; }

    // What the kernel runs on.
    runtime::DeviceHeap& heap() { return heap_; }
    std::span<const uint64_t> lanes() const { return lanes_; }

    // Downloads.
    ResidentResults finish(ir::Outcome& outcome, const front::Datum& result);

private:
    struct HostArray {
        const ArrayArgument* argument;
        runtime::Layout layout;
        ParameterUse use;
    };

    // A buffer that stands for one packed array, or else for a stretch of the host's memory.
    struct Mirror {
        std::vector<HostArray> arrays;
        uint64_t begin = 0;
        uint64_t end = 0;
        bool is_packed = false;
        bool is_skipped = false;
        runtime::Place place;  // of the first byte
    };

    void upload(Mirror& mirror);
    void upload_packed(Mirror& mirror);
    void download(const Mirror& mirror, const HostArray& array);

    runtime::DeviceHeap heap_;
    std::vector<uint64_t> lanes_;
    std::vector<Mirror> mirrors_;
    bool keeps_results_ = false;
    bool has_skipped_ = false;
};

Transfers::Transfers(runtime::Device& device, std::span<const uint64_t> lanes,
                     std::span<const ArrayArgument> arrays, std::span<const ParameterUse> uses,
                     bool may_skip)
    : heap_(device), lanes_(lanes.begin(), lanes.end()) {
    std::vector<HostArray> on_host;
    for (const ArrayArgument& array : arrays) {
        if (array.buffer) {
            heap_.add(array.buffer);
            keeps_results_ = true;
            // A second run would see what the first had done to it.
            may_skip &= array.lane >= uses.size() || !uses[array.lane].is_written;
            continue;
        }
        if (array.lane >= uses.size() || !uses[array.lane].is_used) continue;
        HostArray host{&array, Layout::in_lanes(&lanes[array.lane], array.rank, array.item_bytes),
                       uses[array.lane]};
        for (size_t axis = 0; axis < array.rank; ++axis) {
            const size_t stride = array.lane + 1 + array.rank + axis;
            host.use.is_observed |= stride < uses.size() && uses[stride].is_observed;
        }
        if (!host.layout.is_empty()) on_host.push_back(std::move(host));
    }

    std::ranges::sort(on_host, {}, [](const HostArray& array) { return array.layout.begin(); });
    for (HostArray& array : on_host) {
        if (mirrors_.empty() || mirrors_.back().end <= array.layout.begin())
            mirrors_.push_back({.begin = array.layout.begin()});
        mirrors_.back().end = std::max(mirrors_.back().end, array.layout.end());
        mirrors_.back().arrays.push_back(std::move(array));
    }
    for (Mirror& mirror : mirrors_) {
        const auto& [argument, layout, use] = mirror.arrays[0];
        // Packing is one more pass over the elements, so it has to save a good part of the span.
        mirror.is_packed = mirror.arrays.size() == 1 && !use.is_observed && layout.is_disjoint() &&
                           (!layout.has_aligned_strides(argument->alignment) ||
                            layout.packed().span() < layout.span() / 4);
        mirror.is_skipped =
            may_skip && mirror.arrays.size() == 1 && !use.sweeps.empty() &&
            std::ranges::all_of(use.sweeps, [&](auto& it) { return it.covers(layout, lanes); });
        has_skipped_ |= mirror.is_skipped;
        mirror.is_packed ? upload_packed(mirror) : upload(mirror);
    }
}

void Transfers::upload(Mirror& mirror) {
    const HostArray& widest = *std::ranges::max_element(
        mirror.arrays, {}, [](const HostArray& array) { return array.argument->alignment; });
    const uint64_t padding = (mirror.begin - widest.layout.address) % widest.argument->alignment;
    for (const auto& [argument, layout, use] : mirror.arrays) {
        if (layout.has_aligned_strides(argument->alignment) &&
            (layout.address - mirror.begin + padding) % argument->alignment == 0)
            continue;
        refuse_misaligned(*argument, mirror.arrays.size() > 1 || !layout.is_disjoint()
                                         ? "it shares its memory"
                                         : "the kernel depends on its layout");
    }
    const uint64_t bytes = mirror.end - mirror.begin;
    mirror.place = heap_.locate(heap_.allocate(padding + bytes, false) + padding);
    if (!mirror.is_skipped) heap_.device().upload(mirror.place, pointer(mirror.begin), bytes);
    for (const auto& [argument, layout, use] : mirror.arrays)
        lanes_[argument->lane] = mirror.place.address() + (layout.address - mirror.begin);
}

void Transfers::upload_packed(Mirror& mirror) {
    const auto& [argument, layout, use] = mirror.arrays[0];
    const Layout packed = layout.packed();
    mirror.place = heap_.locate(heap_.allocate(packed.span(), false));
    if (!mirror.is_skipped) {
        const ir::Allocation staged = host_memory(packed.span());
        copy_elements(packed.moved_by(address_of(staged)), layout);
        heap_.device().upload(mirror.place, staged.memory.get(), staged.bytes);
    }
    lanes_[argument->lane] = mirror.place.address() + packed.address;
    std::ranges::copy(packed.strides, &lanes_[argument->lane + argument->rank] + 1);
}

void Transfers::download(const Mirror& mirror, const HostArray& array) {
    const Layout& layout = array.layout;
    const Layout copy = mirror.is_packed ? layout.packed() : layout.moved_by(-layout.begin());
    const runtime::Place from{mirror.place.buffer,
                              mirror.place.offset + (layout.begin() - mirror.begin)};
    if (!layout.has_gaps())
        return heap_.device().download(pointer(layout.begin()), from, layout.span());
    const ir::Allocation staged = host_memory(copy.span());
    heap_.device().download(staged.memory.get(), from, staged.bytes);
    copy_elements(layout, copy.moved_by(address_of(staged)));
}

ResidentResults Transfers::finish(ir::Outcome& outcome, const front::Datum& result) {
    for (const Mirror& mirror : mirrors_) {
        for (const HostArray& array : mirror.arrays) {
            if (array.use.is_written) download(mirror, array);
        }
    }
    if (outcome.failure) return {};

    struct Wanted {
        uint64_t begin = UINT64_MAX;
        uint64_t end = 0;
        std::vector<size_t> lanes;
    };
    std::map<const runtime::Buffer*, Wanted> wanted;  // results may be views of one another
    ResidentResults resident;
    std::vector<const front::Datum*> arrays;
    collect_arrays(result, outcome.results, arrays);
    for (const front::Datum* array : arrays) {
        uint64_t& address = outcome.results[array->lane];
        const Layout layout =
            Layout::in_lanes(&address, array->rank, ir::Type(array->scalar).bytes());
        std::shared_ptr<runtime::Buffer> buffer = heap_.owner_of(address);
        const auto mirror = std::ranges::find(mirrors_, buffer.get(),
                                              [](const Mirror& it) { return it.place.buffer; });
        if (mirror != mirrors_.end()) {
            address += mirror->begin - mirror->place.address();
        } else if (layout.is_empty()) {
            if (keeps_results_)
                address = (resident[array->lane] = heap_.device().allocate(0))->address;
        } else if (!buffer) {
            throw std::logic_error("internal error: a result lies outside the device's memory");
        } else if (keeps_results_) {
            resident[array->lane] = std::move(buffer);
        } else {
            Wanted& part = wanted[buffer.get()];
            part.begin = std::min(part.begin, layout.begin());
            part.end = std::max(part.end, layout.end());
            part.lanes.push_back(array->lane);
        }
    }
    for (const auto& [buffer, part] : wanted) {
        const ir::Allocation& copy =
            outcome.allocations.emplace_back(host_memory(part.end - part.begin));
        heap_.device().download(copy.memory.get(), {buffer, part.begin - buffer->address},
                                copy.bytes);
        for (const size_t lane : part.lanes) outcome.results[lane] += address_of(copy) - part.begin;
    }
    return resident;
}

}  // namespace

std::pair<ir::Outcome, ResidentResults> run_with_transfers(const Specialization& code,
                                                           runtime::Device& device,
                                                           std::span<const uint64_t> lanes,
                                                           std::span<const ArrayArgument> arrays) {
    for (bool may_skip = true;; may_skip = false) {
        Transfers transfers(device, lanes, arrays, code.program().parameter_uses(), may_skip);
        ir::Outcome outcome = code.run(transfers.heap(), transfers.lanes());
        // An error may have left elements unwritten, which must keep their values. So it runs
        // again.
        if (outcome.failure && transfers.has_skipped()) continue;
        ResidentResults resident = transfers.finish(outcome, code.result());
        return {std::move(outcome), std::move(resident)};
    }
}

}  // namespace lanefold::driver
