// Reads kernels from text: the output of `nvdisasm -hex` or `cuobjdump -sass`, or instructions
// with control codes in CuAssembler's notation. A line that cannot be understood is an Error,
// never skipped. Memory is proportional to the largest kernel.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "sass/model/code.h"

namespace lanefold::sass {

struct ListingOptions {
    std::string origin;         // the file's name, for errors
    std::string architecture;   // of text that names none
    bool is_generated = false;  // by a tool just now, so its line numbers mean nothing to a user
    bool allow_missing_control = false;
};

using KernelSink = std::function<void(Kernel&)>;

class ListingReader {
public:
    ListingReader(ListingOptions options, KernelSink sink);
    ~ListingReader();

    // The text may be cut anywhere.
    void feed(std::string_view piece);
    void finish();

private:
    class State;
    std::unique_ptr<State> state_;
};

std::vector<Kernel> read_listing(std::string_view text, const ListingOptions& options = {});

}  // namespace lanefold::sass
