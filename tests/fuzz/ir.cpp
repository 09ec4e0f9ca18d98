// Any text is refused with a SyntaxError, or else what it prints as reads back as the same kernel.
#include "ir/text.h"

using namespace lanefold;

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
    ir::Kernel kernel;
    try {
        kernel = ir::parse({data, size});
    } catch (const ir::SyntaxError&) {
        return 0;
    }
    const std::string printed = ir::print(kernel);
    if (ir::print(ir::parse(printed)) != printed) std::abort();
    return 0;
}
