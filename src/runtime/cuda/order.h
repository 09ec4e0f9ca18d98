// Keeps a device's work in order while it moves between its callers' streams.
//
// All work that touches Lanefold's own memory forms one queue, whose parts on different streams are
// linked by an event. So the pool may hand out a buffer on any stream. Every function here needs
// the context to be current.
#pragma once

#include "runtime/cuda/api.h"
#include "runtime/cuda/device.h"

namespace lanefold::runtime::cuda {

class Order {
public:
    const Route& route() const { return route_; }
    bool is_captured() const { return is_captured_; }
    void move_to(const Route& route);

    // Where to put a launch, and where to put other work. The second joins the queue.
    Handle launching_stream() { return route_.is_apart ? first() : stream(); }
    Handle stream();

    // The host waits for the queue.
    void wait();
    // The stream waits for the queue.
    void hand_over(Stream to);
    // The queue waits for what the stream holds. That may be `any_stream`, or one that is gone.
    void take_over(Stream from, Handle context);

private:
    Handle first() const { return handle_of(route_.streams[0]); }
    void leave();
    void link(Handle from, Handle to);
    void follow_tail(Handle stream);

    Route route_;
    bool is_captured_ = false;
    bool is_joined_ = false;  // the queue ends on the route's first stream
    // Where it ends otherwise. Another library may destroy its stream, so that end is an event.
    enum class Tail : uint8_t { Nowhere, DefaultStream, Event } tail_ = Tail::Nowhere;
    bool is_idle_ = true;
    Event end_, link_;
};

}  // namespace lanefold::runtime::cuda
