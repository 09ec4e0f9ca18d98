// Puts repaired cubins back into a fat binary, or into a library or program that holds some.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lanefold::sass {

class FatBinary {
public:
    explicit FatBinary(std::string bytes);

    size_t cubin_count() const { return entries_.size(); }
    // Returns why there is no room for it, or nothing. Cubins are numbered in the order of the
    // file.
    std::string replace(size_t number, std::string_view cubin);
    std::string take_bytes() { return std::move(bytes_); }

private:
    struct Entry {
        size_t container = 0;  // the offsets of the headers
        size_t header = 0;
    };

    template <class Number>
    Number get(size_t offset) const;
    template <class Number>
    void set(size_t offset, Number value);
    size_t read_container(size_t start);

    std::string bytes_;
    std::vector<Entry> entries_;
    bool may_grow_ = false;  // nothing refers to places in the file
};

}  // namespace lanefold::sass
