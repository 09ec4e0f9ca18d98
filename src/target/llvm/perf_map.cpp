#include "target/llvm/perf_map.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <llvm-c/Core.h>
#include <llvm-c/Object.h>
#include <unistd.h>

#include <strings.h>

#include <algorithm>
#include <map>

namespace lanefold::target {
namespace {

bool is_wanted() {
    const char* choice = std::getenv("LANEFOLD_PERF");
    if (choice != nullptr && *choice != '\0') {
        constexpr const char* refusals[] = {"0", "f", "false", "n", "no", "off"};
        return std::ranges::none_of(refusals,
                                    [&](const char* no) { return strcasecmp(choice, no) == 0; });
    }
    return std::getenv("PERF_BUILDID_DIR") != nullptr;  // perf sets it for what it starts
}

struct Extent {
    uint64_t offset;
    uint64_t size;
};

// All are in one section, and their names start alike.
std::map<std::string, Extent> functions_in(std::string_view object, const std::string& name) {
    std::map<std::string, Extent> functions;
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRange(object.data(), object.size(), "", 0);
    char* fault = nullptr;
    if (LLVMBinaryRef file = LLVMCreateBinary(buffer, nullptr, &fault)) {
        LLVMSymbolIteratorRef symbol = LLVMObjectFileCopySymbolIterator(file);
        for (; !LLVMObjectFileIsSymbolIteratorAtEnd(file, symbol); LLVMMoveToNextSymbol(symbol)) {
            if (const std::string own = LLVMGetSymbolName(symbol); own.starts_with(name))
                functions[own] = {LLVMGetSymbolAddress(symbol), LLVMGetSymbolSize(symbol)};
        }
        LLVMDisposeSymbolIterator(symbol);
        LLVMDisposeBinary(file);
    }
    LLVMDisposeMessage(fault);
    LLVMDisposeMemoryBuffer(buffer);
    return functions;
}

}  // namespace

void announce_to_perf(std::string_view object, const std::string& name, const void* address) {
    if (!is_wanted()) return;
    auto functions = functions_in(object, name);
    const uint64_t section = reinterpret_cast<uint64_t>(address) - functions[name].offset;
    std::string lines;
    for (const auto& [own, extent] : functions)
        lines += fmt::format("{:x} {:x} {}\n", section + extent.offset, extent.size, own);

    // perf looks only here. Python and other compilers may append to the same file.
    const int file =
        open(fmt::format("/tmp/perf-{}.map", getpid()).c_str(),
             O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (file < 0) return;
    [[maybe_unused]] const ssize_t written = write(file, lines.data(), lines.size());
    close(file);
}

}  // namespace lanefold::target
