// Lets whoever waits for a long compilation give it up. Making values asks now and then, so no pass
// has to.
#pragma once

namespace lanefold::ir {

struct Cancelled {};

// While it lives, this thread's compilations ask the function, which must not compile.
class Cancellable {
public:
    explicit Cancellable(bool (*is_asked)());
    ~Cancellable();
    Cancellable(const Cancellable&) = delete;

private:
    friend bool is_cancelled();

    bool (*is_asked_)();
    bool was_asked_ = false;
    Cancellable* outer_;
};

bool is_cancelled();       // once it is true, it stays so
void stop_if_cancelled();  // throws Cancelled

}  // namespace lanefold::ir
