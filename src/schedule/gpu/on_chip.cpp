#include "schedule/gpu/on_chip.h"

#include <algorithm>
#include <utility>

#include "schedule/gpu/grid.h"
#include "schedule/gpu/independence.h"
#include "schedule/gpu/runs.h"
#include "schedule/gpu/team.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

// For each thread: the words of a Tree, if the device has no subgroups.
constexpr int64_t tree_bytes = 32;

// Counted from the start of its allocation, or null.
Value number_of_element(const Statement& access) {
    const analysis::Polynomial bytes = place_of(access).bytes;
    const int size = access.array().type().bytes();
    if (!bytes.is_valid() || bytes.content() % size != 0 || bytes.constant() % size != 0) return {};
    return bytes.scaled_down(size).to_value(access.array().context());
}

}  // namespace

void append_zero_fill(Builder& build, Value array) {
    build.loop(build.context().i64(0), extents_of(array)[0], {}, [&](Value at, const Values&) {
        build.store(array, {at}, build.context().literal(array.type(), 0));
        return Values{};
    });
    build.last().marks.threaded = build.last().no_overlap = true;
}

bool may_use_barriers_on_chip(const Band& band) {
    Statement nest = *band[0];
    std::erase_if(innermost_body(nest, band.size()).statements,
                  [](const Statement& it) { return it.is(Kind::Allocate); });
    return may_use_barriers(nest);
}

OnChip::OnChip(const Band& band, const target::Gpu& gpu, int teams, int64_t reserved)
    : band_(band), teams_(teams), fits_(band[0]->index().context().boolean(false)) {
    if (!find_arrays()) return;
    assign_slots();
    const int64_t for_trees = tree_bytes * gpu.threads / std::min(gpu.subgroup_size, gpu.threads);
    fits_ = divide((gpu.shared_bytes - reserved - for_trees) / teams, gpu.threads / teams);
}

const OnChip::Array* OnChip::array_of(const Statement& statement) const {
    if (!statement.is_access()) return nullptr;
    const Value root = root_of(address_of(statement.array()));
    const auto found =
        std::ranges::find_if(arrays_, [&](const Array& it) { return it.pointer.is(root); });
    return found == arrays_.end() ? nullptr : &*found;
}

// Each must have one type, a size that the host knows, and no use but in accesses.
bool OnChip::find_arrays() {
    DependsOn is_local(defined_within(*band_[0]));
    const std::vector<Statement>& statements = band_.back()->body().statements;
    ValueSet pointers;
    bool is_sound = true;
    for (size_t at = 0; at < statements.size(); ++at) {
        const Statement& statement = statements[at];
        if (statement.is(Kind::Allocate)) {
            is_sound &= !is_local(statement.operands[0]);
            pointers.insert(statement.results[0]);
            arrays_.push_back({.pointer = statement.results[0],
                               .length = statement.operands[0],
                               .first_use = statement.zeroed ? at : SIZE_MAX});
        }
        for (const Statement* access : accesses_in(statement)) {
            if (array_of(*access) == nullptr) continue;
            Array& array = arrays_[array_of(*access) - arrays_.data()];
            if (array.element.is_pointer()) array.element = access->array().type();
            is_sound &= array.element == access->array().type() && !array.element.is_pointer() &&
                        !access->atomic && number_of_element(*access);
            array.first_use = std::min(array.first_use, at);
            array.last_use = at;
        }
    }
    DependsOn is_handed_on(pointers);
    walk(band_[0]->body(), [&](const Statement& it) {
        Values uses(it.operands.begin() + (array_of(it) != nullptr ? 1 : 0), it.operands.end());
        for (const Block& block : it.blocks)
            uses.insert(uses.end(), block.yields.begin(), block.yields.end());
        is_sound &= std::ranges::none_of(uses, std::ref(is_handed_on));
    });
    std::erase_if(arrays_, [](const Array& it) { return it.element.is_pointer(); });
    for (Array& array : arrays_) array.length = floordiv(array.length, array.element.bytes());
    std::ranges::sort(arrays_, {},
                      [](const Array& it) { return std::pair(it.first_use, it.pointer.id()); });
    return is_sound;
}

// One loop may also turn the earlier into the later, element by element.
bool OnChip::may_follow(const Array& earlier, const Array& later) const {
    if (earlier.last_use != later.first_use) return earlier.last_use < later.first_use;
    const Statement& loop = band_.back()->body().statements[later.first_use];
    if (!loop.is(Kind::For)) return false;
    bool has_met_later = false;
    for (const Statement& statement : loop.body().statements) {
        for (const Statement* access : accesses_in(statement)) {
            const Array* array = array_of(*access);
            if (array != &earlier && array != &later) continue;
            if (access != &statement || !number_of_element(*access).is(loop.index()) ||
                (array == &earlier && has_met_later))
                return false;
            has_met_later = array == &later;
        }
    }
    return true;
}

void OnChip::assign_slots() {
    for (Array& array : arrays_) {
        const Scalar element = in_shared_memory(array.element);
        auto slot = std::ranges::find_if(slots_, [&](const Slot& it) {
            return it.element == element && may_follow(*it.latest, array) &&
                   it.length.is(Op::Literal) == array.length.is(Op::Literal);
        });
        if (slot == slots_.end()) slot = slots_.insert(slot, {element, &array, array.length});
        slot->latest = &array;
        slot->length = maximum(slot->length, array.length);
        array.slot = slot - slots_.begin();
    }
}

// Slots of unknown length get equal shares of what the others leave. A capacity is an odd multiple
// of a team's size, so that the teams of a warp use different banks.
Value OnChip::divide(int64_t bytes, int team_size) {
    const int64_t unit = std::clamp(team_size, 4, 16);
    int64_t open_bytes = 0;  // of one element in each
    Value fits = fits_.context().boolean(true);
    for (Slot& slot : slots_) {
        const std::optional<int64_t> length = slot.length.as_integer();
        if (length && (*length < 0 || *length > bytes)) return ~fits;
        if (length) slot.capacity = ((*length + unit - 1) / unit | 1) * unit;
        bytes -= slot.capacity * Type(slot.element).bytes();
        if (!length) open_bytes += Type(slot.element).bytes();
    }
    if (bytes < open_bytes * unit) return ~fits;
    for (Slot& slot : slots_) {
        if (slot.capacity == 0) slot.capacity = ((bytes / open_bytes / unit - 1) | 1) * unit;
    }
    for (const Array& array : arrays_)
        fits = fits & (0 <= array.length) & (array.length <= slots_[array.slot].capacity);
    return fits;
}

Statement OnChip::placed(Builder& build, Value team) const {
    Context& context = build.context();
    Values memory;
    for (const Slot& slot : slots_)
        memory.push_back(
            shared_array(build.block(), context, slot.element, {teams_, slot.capacity}));

    Statement nest = *band_[0];
    Block& body = innermost_body(nest, band_.size());
    Builder rebuild(context, body);
    for (Statement& statement : std::exchange(body.statements, {})) {
        if (!statement.is(Kind::Allocate)) {
            rebuild.append(std::move(statement));
            continue;
        }
        for (const Array& array : arrays_) {
            if (statement.zeroed && array.pointer.is(statement.results[0]))
                append_zero_fill(rebuild, row_major_array(array.element.scalar, array.pointer,
                                                          {&array.length, 1}));
        }
    }
    Substitution narrowed;
    walk(body, [&](Statement& access) {
        const Array* array = array_of(access);
        if (array == nullptr) return;
        const Scalar held = slots_[array->slot].element;
        access.operands = {memory[array->slot], access.gate(), cast(held, access.stored()), team,
                           number_of_element(access)};
        if (access.is(Kind::Store) || array->element == held) return;
        const Value word = context.variable(held);
        narrowed.set(std::exchange(access.results[0], word), cast(array->element.scalar, word));
    });
    narrowed.apply(body);
    return nest;
}

void OnChip::narrow_barriers(Statement& launch) const {
    Accesses others = accesses_in(*band_[0]);
    std::erase_if(others, [&](const Statement* it) { return array_of(*it) != nullptr; });
    for (const Statement* a : others) {
        for (const Statement* b : others) {
            if (a != b && may_conflict(*a, *b)) return;
        }
    }
    walk(launch.body(), [](Statement& it) { it.shared |= it.is(Kind::Barrier); });
}

}  // namespace lanefold::schedule::gpu
