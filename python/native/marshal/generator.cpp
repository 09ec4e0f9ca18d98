#include "marshal/generator.h"

#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "marshal/classes.h"
#include "marshal/failures.h"

namespace lanefold::python {
namespace {

nb::object contents_of(const Exchange::Copy& copy) {
    const ObjectLayout& layout = *copy.layout;
    const nb::object holder =
        layout.type ? live(*layout.type).attributes_of(copy.original) : copy.original;
    nb::object items = checked(PySequence_List(holder.ptr()));
    if (PyDict_Check(holder.ptr())) items += checked(PyDict_Values(holder.ptr()));
    return items;
}

std::span<PyObject* const> items_in(nb::handle list) {
    return {PySequence_Fast_ITEMS(list.ptr()), size_t(PyList_GET_SIZE(list.ptr()))};
}

// The addresses of all the objects that one leads to.
class Reach {
public:
    Reach(const ObjectLayout& layout, const char* address) : pending_{{&layout, address, 1}} {
        while (!pending_.empty()) {
            const auto [own, first, count] = pending_.back();
            pending_.pop_back();
            for (int64_t k = 0; own->has_pointers && k < count; ++k) {
                for (const auto& field : own->fields) follow(field.value, first + k * own->bytes);
            }
        }
    }

    std::unordered_set<const char*> found;

private:
    void follow(const ValueLayout& value, const char* base) {
        if (value.cases.empty()) return;
        const ValueLayout::Case& each = value.case_at(base);
        for (const ValueLayout& item : each.items) follow(item, base);
        const ObjectLayout* target = each.target;
        if (target == nullptr) return;
        const char* address = nullptr;
        int64_t count = 1;
        std::memcpy(static_cast<void*>(&address), base + each.leaves[0], sizeof address);
        if (target->has_count) std::memcpy(&count, base + each.leaves[1], sizeof count);
        if (target->has_count && target->sort == Sort::List)
            target = (*target)["items"].cases.at(0).target;
        if (address != nullptr && found.insert(address).second)
            pending_.emplace_back(target, address, count);
    }

    std::vector<std::tuple<const ObjectLayout*, const char*, int64_t>> pending_;
};

}  // namespace

WaitingCall::WaitingCall(std::shared_ptr<const Version> version, Call& call)
    : version_(std::move(version)), sharing_(*call.sharing) {
    std::swap(call_, call);
    call_.sharing = &sharing_;
    call_.exchange = std::make_shared<Exchange>(*version_, call_);
    Exchange& exchange = *call_.exchange;
    if (!exchange.copy_in(call_.lanes))
        throw std::runtime_error("a container changed while its kernel was called");
    exchange.pin = [this](uint64_t address) { return pin(address); };

    const auto [lane, holder] = version_->code->lowered().resumption.value();
    const int bytes = version_->layouts.of(*holder).bytes;
    void* memory = exchange.heap.allocate(bytes, runtime::Heap::Filling::Traced);
    if (memory == nullptr) throw std::bad_alloc();
    holder_ = {static_cast<char*>(memory), size_t(bytes)};
    mark_ = exchange.heap.mark();
    lanes_ = call_.lanes;
    lanes_.resize(lane);
    lanes_.insert(lanes_.end(), {reinterpret_cast<uint64_t>(memory), 0});
    for (const Exchange::Copy& copy : exchange.copies) contents_.push_back(contents_of(copy));
    callers_ = contents_.size();
}

// Such an object is like one of the caller's, for as long as the generator can reach it.
void WaitingCall::follow_what_was_yielded() {
    Exchange& exchange = *call_.exchange;
    std::vector<Exchange::Copy> followed = std::exchange(exchange.yielded, {});
    for (; exchange.copies.size() > callers_; exchange.copies.pop_back())
        followed.push_back(std::move(exchange.copies.back()));
    contents_.resize(callers_);
    if (followed.empty()) return;
    const Reach reach(version_->layouts.of(*version_->code->lowered().resumption.value().holder),
                      holder_.data());
    for (Exchange::Copy& copy : followed) {
        if (!reach.found.contains(copy.address)) continue;
        contents_.push_back(contents_of(copy));
        exchange.copies.push_back(std::move(copy));
    }
}

nb::object WaitingCall::pin(uint64_t address) {
    using Pin = std::pair<std::shared_ptr<WaitingCall>, std::multiset<uint64_t>::iterator>;
    return nb::capsule(new Pin(shared_from_this(), pinned_.insert(address)),
                       [](void* pointer) noexcept {
                           const Exclusive exclusive;
                           const std::unique_ptr<Pin> pin(static_cast<Pin*>(pointer));
                           pin->first->pinned_.erase(pin->second);
                       });
}

void WaitingCall::refuse_changes_from_outside() const {
    bool is_same = has_same_names(*version_, call_);
    for (size_t k = 0; is_same && k < contents_.size(); ++k) {
        const Exchange::Copy& copy = call_.exchange->copies[k];
        const nb::object now =
            copy.layout->sort == Sort::List ? snapshot(copy.original) : contents_of(copy);
        is_same = std::ranges::equal(items_in(now), items_in(contents_[k]));
    }
    if (!is_same)
        throw std::runtime_error(
            "a name or a container that a kernel's generator uses has changed while it waited; "
            "keep what changes in an array");
}

void WaitingCall::collect() {
    call_.exchange->heap.release(mark_, std::vector(pinned_.begin(), pinned_.end()));
}

nb::object WaitingCall::step(const Run& run) {
    const bool has_started = lanes_.back() != 0;
    if (has_started) refuse_changes_from_outside();
    Exchange& exchange = *call_.exchange;
    if (exchange.heap.may_release(mark_)) collect();
    ir::Outcome outcome = run(*version_, call_, lanes_);
    lanes_.back() = 1;
    std::ranges::move(std::exchange(outcome.allocations, {}), std::back_inserter(interpreted_));
    nb::object item = result_of(*version_, outcome, call_);
    follow_what_was_yielded();
    for (size_t k = 0; k < callers_; ++k) {
        if (exchange.copies[k].layout->is_changed) contents_[k] = contents_of(exchange.copies[k]);
    }
    if (has_started && item.is_none()) {
        std::ranges::fill(holder_, 0);
        collect();
    }
    return item;
}

}  // namespace lanefold::python
