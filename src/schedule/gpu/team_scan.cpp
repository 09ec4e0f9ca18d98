#include "schedule/gpu/team_scan.h"

#include <bit>

#include "schedule/gpu/grid.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

constexpr int bank_bits = 5;

// Not every device can share a narrow number.
Scalar scanned_as(Value value) {
    return value.type().bits() < 32 ? Scalar::I32 : value.type().scalar;
}

// A member's run of items starts in another bank than its neighbour's.
int64_t item_slots(int depth, int threads) {
    return depth == 1 ? 0 : depth * threads + (depth * threads >> bank_bits);
}

Value team_bits(const TeamScan::Layout& layout, int threads) {
    return std::countr_zero<unsigned>(threads) - layout.bits;
}

}  // namespace

TeamScan::TeamScan(Builder& build, const Partials& partials, Values none, const Layout& layout,
                   Value thread, int threads)
    : build_(build),
      partials_(partials),
      none_(std::move(none)),
      depth_(layout.depth),
      threads_(threads),
      bits_(cast(Scalar::U32, layout.bits)),
      width_(cast(Scalar::U32, 1 << layout.bits)),
      member_(layout.interleaves ? thread >> cast(Scalar::U32, team_bits(layout, threads))
                                 : thread & (width_ - 1)),
      first_(cast(Scalar::U32, team_of(layout, thread, threads)) << bits_),
      items_(depth_ > 1 ? arrays(item_slots(depth_, threads)) : Values{}),
      members_(arrays(2 * int64_t{threads})) {}

int64_t TeamScan::bytes_for(const Values& piece, int depth, int threads) {
    int64_t bytes = 0;
    for (Value value : piece) bytes += Type(scanned_as(value)).bytes();
    return bytes * (item_slots(depth, threads) + 2 * int64_t{threads});
}

Value TeamScan::team_of(const Layout& layout, Value thread, int threads) {
    return cast(Scalar::I64, layout.interleaves
                                 ? thread & cast(Scalar::U32, (1 << team_bits(layout, threads)) - 1)
                                 : thread >> cast(Scalar::U32, layout.bits));
}

Value TeamScan::item(Operand k) const {
    return cast(Scalar::I64, cast(Scalar::U32, k.typed_like(member_)) * width_ + member_);
}

Values TeamScan::total(const std::vector<Values>& items) {
    Values piece = items[0];
    for (const Values& item : std::span(items).subspan(1)) piece = partials_.merge(piece, item);
    return across_members(piece).total;
}

// Each member takes over a run of neighbouring items, so that only the runs' totals cross threads.
Values TeamScan::scan(const std::vector<Values>& items) {
    if (depth_ == 1) {
        Sums sums = across_members(items[0]);
        items_ = std::move(sums.before);
        return sums.total;
    }
    for (int k = 0; k < depth_; ++k) store(items_, slot_of(item(k)), items[k]);
    shared_barrier(build_);
    std::vector<Values> running;
    for (int k = 0; k < depth_; ++k) {
        const Values next = load(items_, slot_of(member_ * depth_ + k));
        running.push_back(k == 0 ? next : partials_.merge(running.back(), next));
    }
    const Sums sums = across_members(running.back());
    for (int k = 0; k < depth_; ++k) {
        store(items_, slot_of(member_ * depth_ + k),
              k == 0 ? sums.before : partials_.merge(sums.before, running[k - 1]));
    }
    shared_barrier(build_);
    return sums.total;
}

Values TeamScan::before(Operand k) { return depth_ == 1 ? items_ : load(items_, slot_of(item(k))); }

// Each round doubles the run that a member has summed. Rounds alternate between two halves of the
// memory, so one barrier is enough for each.
TeamScan::Sums TeamScan::across_members(Values piece) {
    Context& context = build_.context();
    const auto publish = [&](Value round, const Values& own) {
        const Value start = (round & 1) * threads_ + first_;
        store(members_, start + member_, own);
        shared_barrier(build_);
        return start;
    };
    const auto behind = [&](Value start, Value distance, const auto& use, Values otherwise) {
        const Value exists = distance <= member_;
        const Values used =
            use(load(members_, start + select(exists, member_ - distance, member_)));
        for (size_t k = 0; k < used.size(); ++k)
            otherwise[k] = select(exists, used[k], otherwise[k]);
        return otherwise;
    };
    piece = build_.loop(
        context.i64(0), cast(Scalar::I64, bits_), piece, [&](Value index, const Values& own) {
            const Value round = cast(Scalar::U32, index);
            const auto merged = [&](const Values& other) { return partials_.merge(other, own); };
            return behind(publish(round, own), 1 << round, merged, own);
        });
    const Value start = publish(bits_, piece);
    return {behind(start, context.integer(Scalar::U32, 1), std::identity(), none_),
            load(members_, start + (width_ - 1))};
}

Value TeamScan::slot_of(Value item) const {
    const Value slot = first_ * depth_ + cast(Scalar::U32, item);
    return slot + (slot >> bank_bits);
}

Values TeamScan::arrays(int64_t slots) {
    Values made;
    for (Value value : none_)
        made.push_back(shared_array(build_.block(), build_.context(), scanned_as(value), {slots}));
    return made;
}

Values TeamScan::load(const Values& arrays, Value slot) {
    Values piece;
    for (Value like : none_) {
        piece.push_back(
            cast(like.type().scalar, build_.load(arrays[piece.size()], {cast(Scalar::I64, slot)})));
    }
    return piece;
}

void TeamScan::store(const Values& arrays, Value slot, const Values& piece) {
    for (size_t k = 0; k < piece.size(); ++k)
        build_.store(arrays[k], {cast(Scalar::I64, slot)}, cast(scanned_as(piece[k]), piece[k]));
}

}  // namespace lanefold::schedule::gpu
