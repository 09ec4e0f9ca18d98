#include "ir/placement.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "ir/operations.h"
#include "ir/walk.h"

namespace lanefold::ir {
namespace {

constexpr int most_bytes_in_flight = 160;  // for one thread of a GPU

constexpr size_t most_copies_on_average = 8;

// A point before statement number `index` of a scope.
struct Point {
    int scope = -1;
    size_t index = 0;
};

struct Scope {
    const Block* block;
    Point owner;
    int depth;
    bool is_loop_body;
    bool is_rare;
};

struct Site {
    int earliest = 0;  // the deepest scope that defines a variable under the value
    Point latest;      // the last point before all uses
};

class Placer {
public:
    explicit Placer(const std::function<bool(const Statement&, size_t)>& is_sealed)
        : is_sealed_(is_sealed) {}

    void scan(const Scope& scope) {
        const int here = static_cast<int>(scopes.size());
        scopes.push_back(scope);
        const Block& block = *scope.block;
        for (Value argument : block.arguments) sites[argument].earliest = here;
        for (size_t index = 0; index < block.statements.size(); ++index) {
            const Statement& statement = block.statements[index];
            for (Value operand : statement.operands) use(operand, {here, index});
            for (size_t k = 0; k < statement.blocks.size(); ++k) {
                if (is_sealed_ && is_sealed_(statement, k)) continue;
                const bool is_rare = k == 0 ? statement.rare : statement.is(Kind::Try);
                scan({&statement.blocks[k],
                      {here, index},
                      scope.depth + 1,
                      statement.is_loop(),
                      is_rare});
            }
            for (Value result : statement.results) sites[result].earliest = here;
        }
        for (Value yield : block.yields) use(yield, {here, block.statements.size()});
    }

    void use(Value root, Point point) {
        post_order(
            root, [&](Value value) { return sites.contains(value); },
            [&](Value value) {
                int earliest = 0;
                for (Value operand : value.operands()) {
                    const int scope = sites.at(operand).earliest;
                    if (scopes[scope].depth > scopes[earliest].depth) earliest = scope;
                }
                sites[value].earliest = earliest;
                if (!value.operands().empty()) order.push_back(value);
            });
        Point& latest = sites.at(root).latest;
        latest = latest.scope < 0 ? point : before_both(latest, point);
    }

    Point outside_invariant_loops(const Site& site) const {
        Point best = site.latest;
        for (Point at = best; at.scope != site.earliest && !scopes[at.scope].is_rare;) {
            const Scope& scope = scopes[at.scope];
            at = scope.owner;
            if (scope.is_loop_body) best = at;
        }
        return best;
    }

    std::vector<Scope> scopes;
    ValueMap<Site> sites;
    Values order;  // operands first

private:
    Point before_both(Point a, Point b) const {
        while (a.scope != b.scope) {
            Point& deeper = scopes[a.scope].depth >= scopes[b.scope].depth ? a : b;
            deeper = scopes[deeper.scope].owner;
        }
        return {a.scope, std::min(a.index, b.index)};
    }

    const std::function<bool(const Statement&, size_t)>& is_sealed_;
};

void for_each_unsealed_use(const Block& block, const Placement::BlockTest& is_sealed,
                           const std::function<void(Value)>& visit) {
    for (const Statement& statement : block.statements) {
        std::ranges::for_each(statement.operands, visit);
        for (size_t k = 0; k < statement.blocks.size(); ++k) {
            if (!is_sealed || !is_sealed(statement, k))
                for_each_unsealed_use(statement.blocks[k], is_sealed, visit);
        }
    }
    std::ranges::for_each(block.yields, visit);
}

// Moves each value that comes from a load to just after its last operand, and with it what else it
// needs. Otherwise all the loads of an unrolled loop would come before all its arithmetic.
void move_up_to_loads(const Block& block, const ValueSet& shared, std::vector<Values>& points) {
    const auto& statements = block.statements;
    std::vector<size_t> pause(points.size(), statements.size());  // after any loads in a row
    for (size_t first = 0; first < statements.size();) {
        size_t end = first;
        for (int bytes = 0; end < statements.size() && bytes < most_bytes_in_flight;) {
            const Statement& it = statements[end];
            if (!it.is(Kind::Load) || shared.contains(address_of(it.array()))) break;
            bytes += std::max(4, it.marks.lanes * it.array().type().bytes());
            end += it.marks.lanes;
        }
        if (end == first) end += statements[first].is_access() ? statements[first].marks.lanes : 1;
        pause[first] = first;
        for (++first; first < end; ++first) pause[first] = end;
    }
    struct Listed {
        size_t point;
        bool is_data;
    };
    ValueMap<Listed> listed;
    Values order;
    for (size_t k = 0, stretch = 0; k < points.size(); ++k) {
        for (Value value : std::exchange(points[k], {})) {
            size_t earliest = stretch;
            bool is_data = false;
            for (Value operand : value.operands()) {
                const auto found = listed.find(operand);
                if (found == listed.end() || !found->second.is_data) continue;
                earliest = std::max(earliest, found->second.point);
                is_data = true;
            }
            listed[value] = {is_data ? std::min(pause[earliest], k) : k, is_data};
            order.push_back(value);
        }
        if (k == statements.size()) break;
        for (Value result : statements[k].results) listed[result] = {k + 1, true};
        if (!statements[k].blocks.empty() || statements[k].is(Kind::Exit)) stretch = k + 1;
    }
    for (Value value : std::views::reverse(order)) {
        for (Value operand : value.operands()) {
            if (const auto found = listed.find(operand); found != listed.end())
                found->second.point = std::min(found->second.point, listed[value].point);
        }
    }
    for (Value value : order) points[listed[value].point].push_back(value);
}

}  // namespace

Placement::Placement(const Block& root, bool hoist, const BlockTest& is_sealed,
                     const BlockTest& is_cold) {
    Placer placer(is_sealed);
    placer.scan({&root, {}, 0, false, false});
    for (auto value = placer.order.rbegin(); value != placer.order.rend(); ++value) {
        Site& site = placer.sites.at(*value);
        if (hoist) site.latest = placer.outside_invariant_loops(site);
        for (Value operand : value->operands()) placer.use(operand, site.latest);
    }
    for (const Scope& scope : placer.scopes)
        values_[scope.block].resize(scope.block->statements.size() + 1);
    for (Value value : placer.order) {
        const Point point = placer.sites.at(value).latest;
        values_[placer.scopes[point.scope].block][point.index].push_back(value);
    }
    if (is_cold) move_into_cold_blocks(root, is_sealed, is_cold);
}

// Two appends to one list share the arithmetic of growing it, which would otherwise precede them
// both.
void Placement::move_into_cold_blocks(const Block& root, const BlockTest& is_sealed,
                                      const BlockTest& is_cold) {
    std::vector<const Block*> hot{&root};
    std::vector<const Block*> cold;
    ValueSet needed;
    for (size_t next = 0; next < hot.size(); ++next) {
        const Block& block = *hot[next];
        for (const Statement& statement : block.statements) {
            for (const Value operand : statement.operands) collect(operand, needed);
            for (size_t k = 0; k < statement.blocks.size(); ++k) {
                if (!is_sealed || !is_sealed(statement, k))
                    (is_cold(statement, k) ? cold : hot).push_back(&statement.blocks[k]);
            }
        }
        for (const Value yield : block.yields) collect(yield, needed);
    }
    ValueSet strays;
    for (const Block* block : hot) {
        for (const Values& point : values_.at(block)) {
            for (const Value value : point) {
                if (!needed.contains(value)) strays.insert(value);
            }
        }
    }
    if (strays.empty()) return;

    std::vector<Values> copies;
    size_t copied = 0;
    for (const Block* block : cold) {
        Values& own = copies.emplace_back();
        ValueSet seen;
        const auto is_done = [&](Value it) { return needed.contains(it) || seen.contains(it); };
        for_each_unsealed_use(*block, is_sealed, [&](Value use) {
            post_order(use, is_done, [&](Value value) {
                seen.insert(value);
                if (strays.contains(value)) own.push_back(value);
            });
        });
        copied += own.size();
        if (copied > most_copies_on_average * strays.size()) return;
    }
    for (const Block* block : hot) {
        for (Values& point : values_.at(block))
            std::erase_if(point, [&](Value value) { return strays.contains(value); });
    }
    for (size_t k = 0; k < cold.size(); ++k) {
        Values& first = values_.at(cold[k])[0];
        first.insert(first.begin(), copies[k].begin(), copies[k].end());
    }
}

Placement Placement::for_launch(const Statement& launch) {
    Placement placement(launch.body());
    ValueSet shared;
    for (const Statement& statement : launch.body().statements) {
        if (statement.is(Kind::Allocate)) shared.insert(statement.results[0]);
    }
    for (auto& [block, points] : placement.values_) move_up_to_loads(*block, shared, points);
    return placement;
}

std::span<const Value> Placement::before(const Block& block, size_t index) const {
    return values_.at(&block)[index];
}

}  // namespace lanefold::ir
