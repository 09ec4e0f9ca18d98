#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <gnu/lib-names.h>
#include <link.h>

#include <algorithm>

#include "support/environment.h"
#include "support/error.h"
#include "support/linux/descriptor.h"
#include "support/os.h"

namespace lanefold::os {
namespace {

std::string build_id_in(const char* notes, size_t size) {
    const auto padded = [](size_t bytes) { return (bytes + 3) / 4 * 4; };
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
        const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
        at += sizeof note + padded(note.n_namesz);
        if (note.n_type == NT_GNU_BUILD_ID) return {notes + at, note.n_descsz};
        at += padded(note.n_descsz);
    }
    return {};
}

int take_own_build_id(dl_phdr_info* object, size_t /*size*/, void* result) {
    const auto own = reinterpret_cast<uintptr_t>(&build_id_in) - object->dlpi_addr;
    const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
    if (std::ranges::none_of(segments, [&](auto& s) { return own - s.p_vaddr < s.p_memsz; }))
        return 0;
    for (const auto& segment : segments) {
        if (segment.p_type != PT_NOTE) continue;
        *static_cast<std::string*>(result) += build_id_in(
            reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr), segment.p_memsz);
    }
    return 1;
}

}  // namespace

void* load_library(std::string_view name, int version) {
    if (void* library = dlopen(fmt::format("lib{}.so.{}", name, version).c_str(), RTLD_NOW))
        return library;
    throw support::Error(dlerror());
}

void* loaded_library(const char* file) { return dlopen(file, RTLD_LAZY | RTLD_NOLOAD); }

void* find_symbol(void* library, const char* name) { return dlsym(library, name); }

// Before glibc 2.34, these were apart from libc. Each of them leads to it.
bool is_in_c_library(const char* name) {
    static void* const parts[] = {dlopen(LIBM_SO, RTLD_LAZY), dlopen(LIBRT_SO, RTLD_LAZY),
                                  dlopen(LIBDL_SO, RTLD_LAZY), dlopen(LIBPTHREAD_SO, RTLD_LAZY)};
    return std::ranges::any_of(parts, [&](void* part) { return part && dlsym(part, name); });
}

std::filesystem::path own_library() {
    Dl_info self{};
    std::error_code unresolved;
    if (dladdr(reinterpret_cast<void*>(&build_id_in), &self) == 0) return {};
    return std::filesystem::canonical(self.dli_fname, unresolved);
}

const std::string& own_build_id() {
    static const std::string id = [] {
        std::string found;
        dl_iterate_phdr(take_own_build_id, &found);
        return found;
    }();
    return id;
}

// perf sets it for what it starts.
bool was_started_by_profiler() { return !support::variable("PERF_BUILDID_DIR").empty(); }

// perf looks only in this file. Python and other compilers may append to it too.
void tell_profiler(std::span<const NamedCode> functions) {
    std::string lines;
    for (const auto& [address, bytes, name] : functions)
        lines += fmt::format("{:x} {:x} {}\n", address, bytes, name);
    const Descriptor file(open(fmt::format("/tmp/perf-{}.map", getpid()).c_str(),
                               O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
                               0600));
    if (file >= 0) std::ignore = write(file, lines.data(), lines.size());
}

}  // namespace lanefold::os
