#include "runtime/cuda/order.h"

#include <utility>

namespace lanefold::runtime::cuda {
namespace {

bool is_capturing(Stream stream) {
    int status = 0;
    if (stream != default_stream) driver().capture_status(handle_of(stream), &status);
    return status != 0;
}

[[noreturn]] void refuse_capture() {
    throw DeviceError(
        "a CUDA graph can capture only a kernel that has run before, takes all its arrays straight "
        "from the capturing library, and neither allocates nor reads anything back");
}

}  // namespace

void Order::link(Handle from, Handle to) {
    driver().record(link_.handle(), from);
    driver().wait_for_event(to, link_.handle(), 0);
}

void Order::follow_tail(Handle stream) {
    if (tail_ == Tail::Event) driver().wait_for_event(stream, end_.handle(), 0);
    if (tail_ == Tail::DefaultStream && stream != handle_of(default_stream))
        link(handle_of(default_stream), stream);
}

void Order::leave() {
    // If the driver fails, no stream of a caller is kept.
    const Route route = std::exchange(route_, {});
    Handle stream = handle_of(route.streams[0]);
    is_captured_ = false;
    if (std::exchange(is_joined_, false)) {
        tail_ = is_idle_                             ? Tail::Nowhere
                : route.streams[0] == default_stream ? Tail::DefaultStream
                                                     : Tail::Event;
        if (tail_ == Tail::Event) driver().record(end_.handle(), stream);
    }
    for (const Stream other : route.others()) link(stream, handle_of(other));
}

void Order::move_to(const Route& route) {
    leave();
    const bool is_captured = is_capturing(route.streams[0]);
    for (const Stream other : route.others()) {
        if (is_captured || is_capturing(other)) refuse_capture();
        link(handle_of(other), handle_of(route.streams[0]));
    }
    route_ = route;
    is_captured_ = is_captured;
}

Handle Order::stream() {
    if (is_captured_) refuse_capture();
    if (!is_joined_) follow_tail(first());
    route_.is_apart = false;
    is_joined_ = true;
    is_idle_ = false;
    return first();
}

void Order::wait() {
    driver().synchronize_stream(stream());
    is_idle_ = true;
}

void Order::hand_over(Stream to) {
    if (is_capturing(to)) refuse_capture();
    if (!is_joined_) return follow_tail(handle_of(to));
    if (!is_idle_ && handle_of(to) != first()) link(first(), handle_of(to));
}

void Order::take_over(Stream from, Handle context) {
    Handle own = stream();
    if (handle_of(from) == own && from != per_thread_stream) return;
    if (from == default_stream) return link(handle_of(from), own);
    if (!driver().record_context) return driver().synchronize_context();
    driver().record_context(context, link_.handle());
    driver().wait_for_event(own, link_.handle(), 0);
}

}  // namespace lanefold::runtime::cuda
