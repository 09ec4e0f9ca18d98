#include "target/llvm/perf_map.h"

#include <llvm-c/Core.h>
#include <llvm-c/Object.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "support/environment.h"
#include "support/os.h"

namespace lanefold::target {
namespace {

bool is_wanted() {
    std::string choice(support::variable("LANEFOLD_PERF"));
    if (choice.empty()) return os::was_started_by_profiler();
    for (char& letter : choice) letter = static_cast<char>(std::tolower(uint8_t(letter)));
    constexpr std::string_view refusals[] = {"0", "f", "false", "n", "no", "off"};
    return std::ranges::count(refusals, choice) == 0;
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
    std::vector<os::NamedCode> code;
    code.reserve(functions.size());
    for (const auto& [own, extent] : functions)
        code.push_back({section + extent.offset, extent.size, own});
    os::tell_profiler(code);
}

}  // namespace lanefold::target
