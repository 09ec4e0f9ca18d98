#pragma once

#include <unistd.h>

namespace lanefold::os {

// Closes an open file. The number is negative if opening it failed.
class Descriptor {
public:
    explicit Descriptor(int number) : number_(number) {}
    ~Descriptor() {
        if (number_ >= 0) close(number_);
    }
    Descriptor(const Descriptor&) = delete;

    operator int() const { return number_; }

private:
    int number_;
};

}  // namespace lanefold::os
