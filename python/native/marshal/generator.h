// A generator that a kernel has returned: see front::Resumption.
#pragma once

#include "dispatch/versions.h"
#include "marshal/exchange.h"

namespace lanefold::python {

class WaitingCall : public std::enable_shared_from_this<WaitingCall> {
public:
    // It takes over the call.
    WaitingCall(std::shared_ptr<const Version> version, Call& call);

    using Run = std::function<ir::Outcome(const Version&, const Call&, std::span<const uint64_t>)>;
    // The first step makes the generator. Each other gives a tuple of its next item, or None.
    nb::object step(const Run& run);

private:
    nb::object pin(uint64_t address);
    void refuse_changes_from_outside() const;
    void collect();
    void follow_what_was_yielded();

    std::shared_ptr<const Version> version_;
    Sharing sharing_;
    Call call_;
    std::vector<uint64_t> lanes_;
    std::span<char> holder_;
    std::vector<ir::Allocation> interpreted_;  // the interpreter has no heap
    size_t mark_ = 0;                          // of the heap, after the holder
    std::multiset<uint64_t> pinned_;           // the addresses of arrays that Python has
    size_t callers_ = 0;  // the copies after these are of objects that the generator has yielded
    std::vector<nb::object> contents_;  // a list for each of the caller's objects
};

}  // namespace lanefold::python
