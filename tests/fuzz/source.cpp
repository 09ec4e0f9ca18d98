// Any text is refused with a CompileError, or else its function `kernel` lowers to sound IR. The
// first line is a comment that holds the signature.
#include "driver/signature.h"
#include "driver/source_kernel.h"
#include "ir/verify.h"

using namespace lanefold;

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
    const std::string_view text(data, size);
    const std::string signature(text.starts_with("#") ? text.substr(1, text.find('\n') - 1) : "");
    try {
        const auto module = front::parse_module("fuzz.py", text);
        front::Datum function;
        try {
            function = driver::SourceKernel(module, "kernel").function();
        } catch (const std::invalid_argument&) {
            return 0;
        }
        ir::verify(front::lower(driver::invocation_of(function, signature)).kernel);
    } catch (const front::CompileError&) {  // NOLINT(bugprone-empty-catch)
    }
    return 0;
}
