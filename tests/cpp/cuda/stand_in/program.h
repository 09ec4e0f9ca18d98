// An LLVM module that was bound for PTX, compiled for the host instead.
#pragma once

#include <map>
#include <memory>
#include <string>

namespace stand_in {

class Program {
public:
    struct Entry {
        void (*kernel)(const uint64_t* parameters);
        size_t parameters;
        uint32_t required_threads;  // 0 for any number
        size_t shared_bytes;
    };

    // Throws std::runtime_error for anything that it cannot simulate.
    explicit Program(const std::string& llvm_text);

    const std::map<std::string, Entry>& entries() const { return entries_; }

private:
    std::shared_ptr<void> code_;
    std::map<std::string, Entry> entries_;
};

}  // namespace stand_in
