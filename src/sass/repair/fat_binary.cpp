#include "sass/repair/fat_binary.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Compression.h>

#include <cstring>

#include "sass/read/cubin.h"

namespace lanefold::sass {
namespace {

// A container is a header and then entries, each a header and a payload. NVIDIA does not document
// the layout, so the caller has cuobjdump confirm the result.
namespace container {
constexpr size_t header_size = 16;
constexpr size_t size_at = 8;
constexpr std::string_view version("\1\0\x10\0", 4);
}  // namespace container

namespace entry {
constexpr size_t least_header_size = 64;
constexpr size_t header_size_at = 4;
constexpr size_t payload_size_at = 8;
constexpr size_t packed_size_at = 16;
constexpr size_t flags_at = 40;
constexpr size_t unpacked_size_at = 56;
constexpr uint16_t cubin_kind = 2;
constexpr uint64_t lz4 = 0x2000;
constexpr uint64_t zstd = 0x8000;
}  // namespace entry

}  // namespace

template <class Number>
Number FatBinary::get(size_t offset) const {
    Number value = 0;
    std::memcpy(&value, bytes_.data() + offset, sizeof value);
    return value;
}

template <class Number>
void FatBinary::set(size_t offset, Number value) {
    std::memcpy(bytes_.data() + offset, &value, sizeof value);
}

FatBinary::FatBinary(std::string bytes)
    : bytes_(std::move(bytes)), may_grow_(bytes_.starts_with(fat_binary_magic)) {
    const std::string start = std::string(fat_binary_magic).append(container::version);
    for (size_t at = bytes_.find(start); at != std::string::npos;)
        at = bytes_.find(start, read_container(at));
}

// Returns where to look for the next. Bytes that only resemble a header add no entry.
size_t FatBinary::read_container(size_t start) {
    size_t at = start + container::header_size;
    if (at > bytes_.size() || get<uint64_t>(start + container::size_at) > bytes_.size() - at)
        return start + 1;
    const size_t end = at + get<uint64_t>(start + container::size_at);
    std::vector<Entry> found;
    while (at != end) {
        if (end - at < entry::least_header_size) return start + 1;
        const uint64_t header = get<uint32_t>(at + entry::header_size_at);
        const uint64_t payload = get<uint64_t>(at + entry::payload_size_at);
        if (header < entry::least_header_size || header > end - at || payload > end - at - header)
            return start + 1;
        if (get<uint16_t>(at) == entry::cubin_kind) found.push_back({start, at});
        at += header + payload;
    }
    entries_.insert(entries_.end(), found.begin(), found.end());
    return end;
}

std::string FatBinary::replace(size_t number, std::string_view cubin) {
    const auto [start, at] = entries_[number];
    const size_t payload = at + get<uint32_t>(at + entry::header_size_at);
    const uint64_t room = get<uint64_t>(at + entry::payload_size_at);
    const uint64_t flags = get<uint64_t>(at + entry::flags_at);
    if ((flags & (entry::lz4 | entry::zstd)) == 0) {
        if (cubin.size() > room) return "its cubin is stored in an unknown way";
        bytes_.replace(payload, cubin.size(), cubin);
        return {};
    }
    if (may_grow_) {
        std::string padded(cubin);
        padded.resize(std::max<size_t>((cubin.size() + 7) / 8 * 8, room));
        const uint64_t growth = padded.size() - room;
        bytes_.replace(payload, room, padded);
        set<uint64_t>(at + entry::payload_size_at, padded.size());
        set<uint32_t>(at + entry::packed_size_at, 0);
        set<uint64_t>(at + entry::unpacked_size_at, 0);
        set<uint64_t>(at + entry::flags_at, flags & ~(entry::lz4 | entry::zstd));
        set<uint64_t>(start + container::size_at,
                      get<uint64_t>(start + container::size_at) + growth);
        for (Entry& later : entries_) {
            if (later.container > at) later.container += growth;
            if (later.header > at) later.header += growth;
        }
        return {};
    }

    llvm::SmallVector<uint8_t> packed;
    if ((flags & entry::zstd) != 0 && llvm::compression::zstd::isAvailable()) {
        constexpr int tightest = 22;
        llvm::compression::zstd::compress(llvm::arrayRefFromStringRef(cubin), packed, tightest);
    }
    if (packed.empty() || packed.size() > room)
        return "its repaired cubin cannot be compressed into the old one's place; build with nvcc "
               "--no-compress";
    set<uint32_t>(at + entry::packed_size_at, packed.size());
    packed.resize(room);
    bytes_.replace(payload, room, llvm::toStringRef(packed));
    return {};
}

}  // namespace lanefold::sass
