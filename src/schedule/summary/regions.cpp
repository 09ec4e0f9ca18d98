#include "schedule/summary/regions.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/polynomial.h"
#include "analysis/reuse.h"
#include "ir/walk.h"

namespace lanefold::schedule {
namespace {

using namespace ir;
using Side = std::vector<const Statement*>;

class Surveyor {
public:
    void add(const Statement& statement) {
        if (statement.is_access()) return add_access(statement);
        if (statement.is(Kind::For)) open_.push_back({&statement, DependsOn(statement.index())});
        for (size_t k = statement.first_hot_block(); k < statement.blocks.size(); ++k) {
            for (const Statement& inner : statement.blocks[k].statements) add(inner);
        }
        if (statement.is(Kind::For)) open_.pop_back();
    }

    std::vector<Region> regions;

private:
    struct Open {
        const Statement* loop;
        DependsOn moves;  // with what is loaded from places that do
    };

    void add_access(const Statement& access) {
        Region region{&access, sides_of(access), access.is(Kind::Store)};
        for (auto& [loop, moves] : open_) {
            if (access.is(Kind::Load) && std::ranges::any_of(access.subscripts(), std::ref(moves)))
                moves.add(access.results[0]);
        }
        const auto same = std::ranges::find_if(regions, [&](const Region& other) {
            return other.access->array().is(access.array()) && other.sides == region.sides;
        });
        if (same == regions.end()) {
            regions.push_back(std::move(region));
        } else {
            same->is_written |= region.is_written;
        }
    }

    // Loops that each move a subscript by one element overlap. Any other is a side of its own.
    std::vector<Side> sides_of(const Statement& access) {
        std::vector<Side> sides;
        std::vector<bool> is_counted(open_.size());
        for (const Value subscript : access.subscripts()) {
            const auto form = analysis::Polynomial::of(analysis::unwrapped(subscript));
            Side overlapping;
            for (size_t k = 0; k < open_.size(); ++k) {
                auto& [loop, moves] = open_[k];
                if (is_counted[k] || !moves(subscript)) continue;
                is_counted[k] = true;
                const auto rate = form.coefficient_of(loop->index()).as_constant();
                (rate == 1 || rate == -1 ? overlapping : sides.emplace_back()).push_back(loop);
            }
            if (!overlapping.empty()) sides.push_back(std::move(overlapping));
        }
        return sides;
    }

    std::vector<Open> open_;
};

}  // namespace

std::vector<Region> regions_of(const Statement& loop) {
    Surveyor surveyor;
    surveyor.add(loop);
    return std::move(surveyor.regions);
}

std::vector<Region> regions_of(const Block& body) {
    Surveyor surveyor;
    for (const Statement& statement : body.statements) surveyor.add(statement);
    return std::move(surveyor.regions);
}

std::string bytes_of(std::span<const Region> regions, const LoopNames& name) {
    // Regions of one shape make one term.
    std::vector<std::pair<std::string, int>> terms;
    for (const Region& region : regions) {
        std::string shape;
        for (const Side& side : region.sides) {
            std::vector<std::string> trips(side.size());
            std::ranges::transform(side, trips.begin(), [&](auto* loop) { return name(*loop); });
            shape += side.size() > 1 ? fmt::format("*({})", fmt::join(trips, "+")) : "*" + trips[0];
        }
        auto term = std::ranges::find(terms, shape, &std::pair<std::string, int>::first);
        if (term == terms.end()) term = terms.insert(term, {shape, 0});
        term->second += region.access->array().type().bytes();
    }
    std::string text;
    for (const auto& [shape, bytes] : terms)
        text += fmt::format("{}{}{}", text.empty() ? "" : "+", bytes, shape);
    return text.empty() ? "0" : text;
}

}  // namespace lanefold::schedule
