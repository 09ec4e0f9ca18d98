#include "ir/cancellation.h"

#include <utility>

namespace lanefold::ir {

static thread_local Cancellable* innermost = nullptr;

Cancellable::Cancellable(bool (*is_asked)())
    : is_asked_(is_asked), outer_(std::exchange(innermost, this)) {}

Cancellable::~Cancellable() { innermost = outer_; }

bool is_cancelled() {
    if (innermost == nullptr) return false;
    if (!innermost->was_asked_) innermost->was_asked_ = innermost->is_asked_();
    return innermost->was_asked_;
}

void stop_if_cancelled() {
    if (is_cancelled()) throw Cancelled();
}

}  // namespace lanefold::ir
