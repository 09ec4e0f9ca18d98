// The `pack-stores` pass gives lanes to code without loops, such as a product of 4 x 4 matrices.
//
//     out[0] = a * x[0]
//     ...                   ->     out[0:4] = a * x[0:4]
//     out[3] = a * x[3]
//
// Each lane computes what it did. A block is changed only if that leaves it fewer operations.
#include <algorithm>
#include <map>
#include <set>

#include "schedule/passes.h"
#include "schedule/rewrite.h"
#include "simplify/memory.h"

namespace lanefold::schedule {
namespace {

using namespace ir;
using analysis::Polynomial;

constexpr int vector_bytes = 16;
constexpr size_t most_statements = 1000;
constexpr int most_depth = 64;

using Places = std::vector<size_t>;  // in the block, by lane

bool has_lanes(Op op) {
    switch (op) {
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Fma:
    case Op::Neg:
    case Op::Abs:
    case Op::And:
    case Op::Or:
    case Op::Xor:
    case Op::AddSaturating:
    case Op::SubSaturating: return true;
    default: return false;
    }
}

// The operations that the block's stores and yields need.
size_t work_in(const Block& block) {
    ValueSet needed;
    size_t accesses = 0;
    for (const Value yield : block.yields) collect(yield, needed);
    for (auto statement = block.statements.rbegin(); statement != block.statements.rend();
         ++statement) {
        if (statement->is(Kind::Load) && !needed.contains(statement->results[0])) continue;
        ++accesses;
        for_each_use(*statement, [&](Value use) { collect(use, needed); });
    }
    return accesses +
           std::ranges::count_if(needed, [](Value node) { return has_lanes(node.op()); });
}

class Packer {
public:
    Packer(Block& block, simplify::Memory& memory) : block_(block), memory_(memory) {
        for (size_t place = 0; place < block.statements.size(); ++place) {
            if (is_plain(place, Kind::Load)) loads_[at(place).results[0]] = place;
        }
    }

    void run() {
        for (size_t place = 0; place < block_.statements.size(); ++place) {
            const Places stores = run_from(place);
            if (stores.empty()) continue;
            Values values;
            for (const size_t store : stores) values.push_back(at(store).stored());
            const Value vector = packed(values, 0);
            if (!vector || !may_meet_at_last(stores)) continue;
            Builder(vector.context(), after_[std::ranges::max(stores)])
                .store(at(place).array(), lanes_of(at(place), stores.size()), vector);
            dropped_.insert(stores.begin(), stores.end());
        }
        if (dropped_.empty()) return;
        Block changed{block_.arguments, {}, block_.yields};
        for (size_t place = 0; place < block_.statements.size(); ++place) {
            if (!dropped_.contains(place)) changed.statements.push_back(at(place));
            std::ranges::copy(after_[place].statements, std::back_inserter(changed.statements));
        }
        if (work_in(changed) < work_in(block_)) block_ = std::move(changed);
    }

private:
    const Statement& at(size_t place) const { return block_.statements[place]; }

    bool is_plain(size_t place, Kind kind) const {
        const Statement& access = at(place);
        return access.is(kind) && access.gate().is_true() && !access.atomic && !access.unordered &&
               !access.subscripts().empty() && !access.stored().type().is_vector() &&
               !access.array().type().is_bool() && access.array().type().bytes() <= 4 &&
               strides_of(access.array()).back().as_integer() == access.array().type().bytes();
    }

    bool follows(size_t first, size_t other, int64_t distance) const {
        const auto a = at(first).subscripts();
        const auto b = at(other).subscripts();
        return at(first).array().is(at(other).array()) &&
               simplify::same_values(a.first(a.size() - 1), b.first(b.size() - 1)) &&
               Polynomial::of(b.back()) - Polynomial::of(a.back()) == distance;
    }

    static Values lanes_of(const Statement& access, size_t lanes) {
        Values subscripts(access.subscripts().begin(), access.subscripts().end());
        subscripts.back() = ramp(subscripts.back(), 1, static_cast<int>(lanes));
        return subscripts;
    }

    Places run_from(size_t first) const {
        if (!is_plain(first, Kind::Store) || dropped_.contains(first)) return {};
        const size_t lanes = vector_bytes / at(first).array().type().bytes();
        Places stores{first};
        for (size_t place = first + 1; place < block_.statements.size() && stores.size() < lanes;
             ++place) {
            if (is_plain(place, Kind::Store) && !dropped_.contains(place) &&
                follows(first, place, std::ssize(stores)))
                stores.push_back(place);
        }
        return stores.size() == lanes ? stores : Places{};
    }

    // Whether the accesses may all wait for the last of them.
    bool may_meet_at_last(const Places& group) const {
        for (const size_t place : group) {
            for (size_t later = place + 1; later < std::ranges::max(group); ++later) {
                const Statement& other = at(later);
                if (std::ranges::count(group, later) > 0) continue;
                if (!other.is_access()) return false;
                if ((other.is(Kind::Store) || at(place).is(Kind::Store)) &&
                    memory_.may_alias(at(place), other))
                    return false;
            }
        }
        return true;
    }

    Value packed(const Values& lanes, int depth) {
        const Value first = lanes[0];
        const int count = static_cast<int>(lanes.size());
        if (std::ranges::all_of(lanes, [&](Value lane) { return lane.is(first); }))
            return splat(first, count);
        std::vector<uint32_t> key;
        for (const Value lane : lanes) key.push_back(lane.id());
        if (const auto known = vectors_.find(key); known != vectors_.end()) return known->second;
        const bool are_alike = std::ranges::all_of(
            lanes, [&](Value lane) { return lane.is(first.op()) && lane.type() == first.type(); });
        if (!are_alike || depth > most_depth) return vectors_[key] = {};
        return vectors_[key] = first.is(Op::Variable) ? loaded(lanes) : computed(lanes, depth);
    }

    Value loaded(const Values& lanes) {
        Places places;
        for (const Value lane : lanes) {
            const auto load = loads_.find(lane);
            if (load == loads_.end() ||
                (!places.empty() && !follows(places[0], load->second, std::ssize(places))))
                return {};
            places.push_back(load->second);
        }
        if (!may_meet_at_last(places)) return {};
        return Builder(lanes[0].context(), after_[std::ranges::max(places)])
            .load(at(places[0]).array(), lanes_of(at(places[0]), places.size()));
    }

    // The simplifier orders the operands of a product by their age, which may differ between lanes.
    bool is_swapped(Value first, Value lane) const {
        if (!commutes(first.op(), false) && !first.is(Op::Fma)) return false;
        const auto likeness = [&](Value a, Value b) {
            const bool are_loads = loads_.contains(a) && loads_.contains(b);
            return a.is(b)     ? 2
                   : are_loads ? int{at(loads_.at(a)).array().is(at(loads_.at(b)).array())}
                               : int{a.is(b.op())};
        };
        return likeness(first[0], lane[1]) + likeness(first[1], lane[0]) >
               likeness(first[0], lane[0]) + likeness(first[1], lane[1]);
    }

    Value computed(const Values& lanes, int depth) {
        const Value first = lanes[0];
        if (!has_lanes(first.op())) return {};
        Values operands;
        for (size_t k = 0; k < first.operands().size(); ++k) {
            Values parts;
            for (const Value lane : lanes)
                parts.push_back(lane[k < 2 && is_swapped(first, lane) ? 1 - k : k]);
            operands.push_back(packed(parts, depth + 1));
            if (!operands.back()) return {};
        }
        return make(first.op(), operands[0].type(), operands);
    }

    Block& block_;
    simplify::Memory& memory_;
    ValueMap<size_t> loads_;
    std::map<std::vector<uint32_t>, Value> vectors_;  // by the ids of their lanes; null if none
    std::map<size_t, Block> after_;                   // what follows each place
    std::set<size_t> dropped_;
};

void pack_within(Block& block, simplify::Memory& memory) {
    for (Statement& statement : block.statements) {
        if (statement.is(Kind::Allocate)) memory.add_allocation(statement.results[0]);
        if (statement.plain || statement.marks.lanes > 1 || statement.marks.copies > 1) continue;
        const simplify::Memory::Scope scope(memory, statement);
        for (Block& inner : statement.blocks) pack_within(inner, memory);
    }
    if (block.statements.size() <= most_statements) Packer(block, memory).run();
}

}  // namespace

void pack_stores(Kernel& kernel, const target::Settings& settings) {
    if (settings.machine.vector_bytes < vector_bytes) return;
    analysis::Facts facts;
    simplify::Memory memory(facts);
    for (const Value parameter : kernel.body.arguments) memory.add_parameter(parameter);
    if (!settings.may_overlap) memory.promise_parameters_apart();
    pack_within(kernel.body, memory);
}

}  // namespace lanefold::schedule
