// Any bytes are refused with an Error, or else read: as a cubin, or as a listing that is checked,
// shown and repaired.
#include "lanefold/sass.h"

#include "sass/read/cubin.h"

using namespace lanefold;

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
    const std::string_view bytes(data, size);
    const sass::Options options{.strict = size % 2 == 1};
    std::string fixed;
    try {
        if (sass::identify(bytes, "fuzz") != sass::FileKind::Text) {
            sass::read_cubin(bytes, "fuzz");
            return 0;
        }
        sass::check_text(bytes, options).json();
        sass::show_text(bytes, options, size % 3 == 0 ? sass::Format::Json : sass::Format::Text);
        fixed = sass::fix_text(bytes, options);
    } catch (const sass::Error&) {
        return 0;
    }
    if (!sass::check_text(fixed, options).clean()) std::abort();
    return 0;
}
