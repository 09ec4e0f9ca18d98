// Streams, events and copies. Work runs only when something waits for it.
#include <algorithm>
#include <cstring>

#include "card.h"
#include "threads.h"

namespace stand_in {
namespace {

void run_up_to(const Event& event) {
    for (const auto& [stream, steps] : event) {
        for (; stream->done < steps; ++stream->done) {
            stream->queue.front().run();
            stream->queue.pop_front();
        }
    }
}

void wait_for(Card& card, const Event& event) {
    try {
        run_up_to(event);
    } catch (const Fault& fault) {
        for (Stream& stream : card.streams) stream.queue.clear();
        card.has_faulted = true;
        require(false, LaunchFailed, fault.what());
    }
}

Event end_of(Stream& stream) {
    require(stream.capture == nullptr, CaptureUnsupported, "a wait for a stream in capture");
    return {{&stream, stream.added}};
}

Event end_of(Card& card) {
    Event all;
    for (Stream& stream : card.streams) all.push_back(end_of(stream)[0]);
    return all;
}

Event& event_of(Card& card, void* handle) {
    return *find_handle(card.events, handle, "no such event in this context");
}

// Other memory would be read or written before the call returned.
void require_pinned(const Card& card, const void* first, size_t bytes) {
    const auto holds = [&](const std::vector<char>& block) {
        const size_t offset = uintptr_t(first) - uintptr_t(block.data());
        return offset <= block.size() && bytes <= block.size() - offset;
    };
    require(std::ranges::any_of(card.pinned, holds), InvalidValue,
            "an asynchronous copy of memory that is not pinned");
}

}  // namespace

size_t Card::queued() const {
    size_t total = 0;
    for (const Stream& stream : streams)
        total += std::ranges::count(stream.queue, true, &Stream::Step::is_work);
    return total;
}

Stream& stream_of(Card& card, const void* handle) {
    if (uintptr_t(handle) <= 1) return card.streams.front();
    if (uintptr_t(handle) == 2) {
        Stream*& own = card.per_thread_streams[std::this_thread::get_id()];
        return own != nullptr ? *own : *(own = &card.streams.emplace_back());
    }
    Stream& stream = *find_handle(card.streams, handle, "no such stream in this context");
    require(!stream.is_destroyed, InvalidHandle, "the stream has been destroyed");
    return stream;
}

void enqueue(Stream& stream, std::function<void()> work) {
    require(stream.capture == nullptr, CaptureUnsupported, "only launches and fills are captured");
    stream.queue.push_back({std::move(work), true});
    ++stream.added;
}

void wait_for(Card& card, Stream& stream) {
    count("waits");
    wait_for(card, end_of(stream));
}

extern "C" {

Status cuStreamCreate(void** stream, unsigned flags) {
    return in_context([&](Card& card) {
        require(flags == 1, InvalidValue, "only non-blocking streams are simulated");
        *stream = &card.streams.emplace_back();
    });
}

Status cuStreamDestroy_v2(void* stream) {
    return in_context([&](Card& card) { stream_of(card, stream).is_destroyed = true; });
}

Status cuStreamSynchronize(void* stream) {
    return in_context([&](Card& card) { wait_for(card, stream_of(card, stream)); });
}

Status cuCtxSynchronize() {
    return in_context([&](Card& card) { count("waits"), wait_for(card, end_of(card)); });
}

Status cuEventCreate(void** event, unsigned /*flags*/) {
    return in_context([&](Card& card) { *event = &card.events.emplace_back(); });
}

Status cuEventRecord(void* event, void* stream) {
    return in_context([&](Card& card) { event_of(card, event) = end_of(stream_of(card, stream)); });
}

Status cuCtxRecordEvent(void* context, void* event) {
    return in_context([&](Card& card) {
        require(context == &card, InvalidContext, "the event is of another context");
        event_of(card, event) = end_of(card);
    });
}

Status cuStreamWaitEvent(void* handle, void* event, unsigned /*flags*/) {
    return in_context([&](Card& card) {
        Stream& stream = stream_of(card, handle);
        enqueue(stream, [then = event_of(card, event)] { run_up_to(then); });
        stream.queue.back().is_work = false;
    });
}

Status cuEventSynchronize(void* event) {
    return in_context([&](Card& card) { wait_for(card, event_of(card, event)); });
}

Status cuMemHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
    return in_context(
        [&](Card& card) { *memory = card.pinned.emplace_back(bytes, char{0x5a}).data(); });
}

Status cuMemcpyHtoDAsync_v2(uint64_t to, const void* from, size_t bytes, void* stream) {
    return in_context([&](Card& card) {
        require_pinned(card, from, bytes);
        enqueue(stream_of(card, stream),
                [=, to = bytes_at(card, to, bytes)] { std::memcpy(to, from, bytes); });
        count("uploaded", bytes);
    });
}

Status cuMemcpyDtoHAsync_v2(void* to, uint64_t from, size_t bytes, void* stream) {
    return in_context([&](Card& card) {
        require_pinned(card, to, bytes);
        enqueue(stream_of(card, stream),
                [=, from = bytes_at(card, from, bytes)] { std::memcpy(to, from, bytes); });
        count("downloaded", bytes);
    });
}

Status cuMemcpyHtoD_v2(uint64_t to, const void* from, size_t bytes) {
    return in_context([&](Card& card) {
        enqueue(card.streams.front(),
                [to = bytes_at(card, to, bytes),
                 staged = std::string(static_cast<const char*>(from), bytes)] {
                    std::memcpy(to, staged.data(), staged.size());
                });
        count("uploaded", bytes);
    });
}

Status cuMemcpyDtoH_v2(void* to, uint64_t from, size_t bytes) {
    return in_context([&](Card& card) {
        wait_for(card, card.streams.front());
        std::memcpy(to, bytes_at(card, from, bytes), bytes);
        count("downloaded", bytes);
    });
}

Status cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t bytes, void* stream) {
    return in_context([&](Card& card) {
        enqueue(stream_of(card, stream),
                [to = bytes_at(card, to, bytes), from = bytes_at(card, from, bytes), bytes] {
                    std::memcpy(to, from, bytes);
                });
    });
}

Status cuMemcpyDtoD_v2(uint64_t to, uint64_t from, size_t bytes) {
    return cuMemcpyDtoDAsync_v2(to, from, bytes, nullptr);
}

}  // extern "C"
}  // namespace stand_in
