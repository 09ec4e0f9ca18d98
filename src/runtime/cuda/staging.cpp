#include "runtime/cuda/staging.h"

#include <algorithm>
#include <cstring>

#include "runtime/bulk_copy.h"

namespace lanefold::runtime::cuda {

Staging::Room Staging::take(Ring& ring, size_t bytes) {
    if (ring.used + bytes > ring.slot_bytes) {
        const size_t next = (ring.current + 1) % slots;
        Slot& slot = ring.all[next];
        if (slot.bytes == nullptr)
            driver().allocate_pinned(reinterpret_cast<void**>(&slot.bytes), ring.slot_bytes, 0);
        driver().synchronize_event(slot.last_copy.handle());
        ring.current = next;
        ring.used = 0;
    }
    Slot& slot = ring.all[ring.current];
    const Room room{slot.bytes + ring.used, slot.last_copy.handle()};
    ring.used += (bytes + 63) / 64 * 64;
    return room;
}

// The host's part of one chunk overlaps the bus's part of the next.
size_t Staging::chunk_of(size_t bytes) {
    return std::clamp<size_t>(bytes / 8 / 4096 * 4096, 1 << 20, large_bytes);
}

void Staging::upload(uint64_t to, const char* from, size_t bytes) {
    Handle stream = order_.stream();
    const size_t chunk = chunk_of(bytes);
    for (size_t done = 0; done < bytes; done += chunk) {
        const size_t size = std::min(chunk, bytes - done);
        const Room room = take(bytes <= small_bytes ? small_ : large_, size);
        bulk_copy(room.bytes, from + done, size);
        driver().upload(to + done, room.bytes, size, stream);
        driver().record(room.event, stream);
    }
}

void Staging::download(char* to, Place from, size_t bytes) {
    if (bytes <= small_bytes) return gather(std::array{Download{to, from, bytes}});
    Handle stream = order_.stream();
    const size_t chunk = chunk_of(bytes);
    const size_t chunks = (bytes + chunk - 1) / chunk;
    const auto size_of = [&](size_t k) { return std::min(chunk, bytes - k * chunk); };
    std::array<Room, slots> rooms{};
    for (size_t asked = 0, done = 0; done < chunks; ++done) {
        for (; asked < std::min(chunks, done + slots); ++asked) {
            const Room room = rooms[asked % slots] = take(large_, large_bytes);
            driver().download(room.bytes, from.address() + asked * chunk, size_of(asked), stream);
            driver().record(room.event, stream);
        }
        driver().synchronize_event(rooms[done % slots].event);
        bulk_copy(to + done * chunk, rooms[done % slots].bytes, size_of(done));
    }
}

void Staging::gather(std::span<const Download> parts) {
    Handle stream = order_.stream();
    size_t total = 0;
    for (const Download& part : parts) total += part.bytes;
    char* const first = total > 0 ? take(small_, total).bytes : nullptr;
    char* staged = first;
    for (const auto& [to, from, bytes] : parts) {
        if (bytes > 0) driver().download(staged, from.address(), bytes, stream);
        staged += bytes;
    }
    order_.wait();
    staged = first;
    for (const auto& [to, from, bytes] : parts) {
        std::copy_n(staged, bytes, static_cast<char*>(to));
        staged += bytes;
    }
}

}  // namespace lanefold::runtime::cuda
