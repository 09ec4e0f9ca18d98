// fuse i to i.3 by 128
//
//     t = allocate n rows                   for i_band, on threads:
//     for i: t[i] = F(i)             ->         t = allocate 128 rows
//     for i.3: out[i] = G(t[i])                 for i in the band: t[i - first] = F(i)
//                                               for i.3 in the band: out[i] = G(t[i - first])
//
// The nests may stand in branches, and have checks and allocations between them, which move ahead.
// They write only arrays that are allocated here, and each iteration only its own row of those.
#include <algorithm>

#include "ir/effects.h"
#include "schedule/bands.h"
#include "schedule/plan/primitive.h"
#include "schedule/plan/region.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

// An array that the nests write.
struct Written {
    const Statement* allocation;
    Value row_bytes;
    bool is_contracted = false;
};

class Fusion {
public:
    Fusion(Site& site, size_t count)
        : site_(site), statements_(std::span(site.block->statements).subspan(site.at, count)) {}

    void check() {
        for (const Statement& statement : statements_) {
            if (statement.is(Kind::Allocate)) written_[statement.results[0]] = {&statement};
            require(is_preamble(statement) || !effects(statement).may_fail(), "a nest may raise");
        }
        for (const Statement& statement : statements_) {
            if (!is_preamble(statement))
                require(
                    for_each_rows(statement, [&](const Statement& rows) { find_row_bytes(rows); }),
                    "something other than a loop over rows stands between them");
        }
        const analysis::Facts::Scope scope(site_.facts);
        for (const Statement& statement : statements_) {
            if (!is_preamble(statement)) check_rows(statement);
            site_.facts.pass(statement);
        }
        find_contracted();
    }

    const Range& rows() const { return rows_; }

    Values build(Builder& build, Value height) {
        Values results;
        for (const Statement& statement : statements_) {
            if (!is_preamble(statement)) continue;
            if (statement.is(Kind::Allocate)) results.push_back(statement.results[0]);
            Statement& moved = build.append(statement);
            if (statement.is(Kind::Allocate) && written_.at(results.back()).is_contracted)
                moved.set_begin(site_.context.i64(0));
        }
        loop_like(build, *like_, site_.context.i64(0), ceildiv(rows_.end, height), {},
                  [&](Value band, const Values&) {
                      const Value first = maximum(minimum(band * height, rows_.end), 0);
                      build_band(build, {first, minimum(first + height, rows_.end)}, height);
                      return Values{};
                  });
        build.last().marks.threaded = site_.settings.machine.has_threads;
        name_index(build.last(), like_->index().name() + "_band");
        return results;
    }

private:
    // The last version of a nest is the general one.
    void find_row_bytes(const Statement& rows) {
        like_ = &rows;
        rows_ = {rows.begin(), rows.end()};
        walk(rows.body(), [&](const Statement& store) {
            if (!store.is(Kind::Store)) return;
            const auto found = written_.find(address_of(store.array()));
            require(found != written_.end() && rank_of(store.array()) > 0,
                    "a nest writes an array that is not allocated here");
            found->second.row_bytes = strides_of(store.array())[0];
        });
    }

    void check_rows(const Statement& statement) {
        for (size_t side = 0; statement.is(Kind::If) && side < 2; ++side) {
            const analysis::Facts::Scope scope(site_.facts);
            site_.facts.enter(statement, side);
            for (const Statement& inner : statement.blocks[side].statements) check_rows(inner);
        }
        if (statement.is(Kind::If)) return;
        require(statement.begin().as_integer() == 0 && are_equal(statement.end(), rows_.end),
                "the nests differ in their rows");
        walk(statement.body(), [&](const Statement& access) {
            require(!access.marks.threaded, "a loop in it is already on threads");
            if (!access.is_access()) return;
            const Value address = address_of(access.array());
            require(root_of(address).operands().empty() &&
                        !DependsOn(defined_within(statement))(address),
                    "an array is chosen at run time");
            const auto found = written_.find(root_of(address));
            if (found == written_.end() || !found->second.row_bytes) return;
            require(address.is(found->first) && rank_of(access.array()) > 0 &&
                        access.subscripts()[0].is(statement.index()) &&
                        has_packed_rows(access.array(), found->second.row_bytes),
                    "an iteration needs other rows than its own");
        });
    }

    bool are_equal(Value a, Value b) { return a.is(b) || site_.facts.proves(eq(a, b)); }

    bool has_packed_rows(Value array, Value row_bytes) {
        Value bytes = site_.context.i64(array.type().bytes());
        for (size_t axis = rank_of(array); axis-- > 0;) {
            if (!(analysis::Polynomial::of(strides_of(array)[axis]) ==
                  analysis::Polynomial::of(bytes)))
                return false;
            bytes = bytes * extents_of(array)[axis];
        }
        return are_equal(strides_of(array)[0], row_bytes);
    }

    // Those that only the accesses of the nests use.
    void find_contracted() {
        ValueSet used;
        const auto use = [&](Value value) { collect(value, used); };
        const auto use_apart_from_accesses = [&](const Statement& statement) {
            std::ranges::for_each(std::span(statement.operands).subspan(statement.is_access()),
                                  use);
            for (const Block& block : statement.blocks) std::ranges::for_each(block.yields, use);
        };
        for (const Statement& statement : statements_) {
            use_apart_from_accesses(statement);
            for (const Block& block : statement.blocks) walk(block, use_apart_from_accesses);
        }
        for (const Statement& later :
             std::span(site_.block->statements).subspan(site_.at + statements_.size()))
            for_each_use(later, use);
        std::ranges::for_each(site_.block->yields, use);
        bool contracts = false;
        for (auto& [address, array] : written_)
            contracts |= array.is_contracted = array.row_bytes && !used.contains(address);
        require(contracts, "no array passes only between these nests");
    }

    void build_band(Builder& build, Range band, Value height) {
        ValueMap<Value> own;
        for (const Statement& statement : statements_) {
            if (!statement.is(Kind::Allocate)) continue;
            const Written& array = written_.at(statement.results[0]);
            if (array.is_contracted)
                own[statement.results[0]] =
                    build.allocate(minimum(height, rows_.end) * array.row_bytes, statement.zeroed);
        }
        for (Statement statement : statements_) {
            if (is_preamble(statement)) continue;
            for_each_rows(statement, [&](Statement& rows) {
                rows.set_begin(band.begin);
                rows.set_end(minimum(band.end, rows.end()));
                walk(rows.body(), [&](Statement& access) {
                    if (!access.is_access() || !own.contains(address_of(access.array()))) return;
                    const Value whole = access.array();
                    Values extents(extents_of(whole).begin(), extents_of(whole).end());
                    extents[0] = band.end - band.begin;
                    access.set_array(array(whole.type().scalar, own[address_of(whole)], extents,
                                           strides_of(whole)));
                    access.operands[3] = rows.index() - band.begin;
                });
            });
            build.append(std::move(statement));
        }
    }

    Site& site_;
    std::span<const Statement> statements_;
    ValueMap<Written> written_;  // by address
    Range rows_;
    const Statement* like_ = nullptr;
};

void fuse(Draft& draft, Words& words) {
    const Label first = words.loop();
    words.expect("to");
    const Label last = words.loop();
    words.expect("by");
    const Size size = words.size();
    const Condition condition = words.condition();
    words.end();

    const auto [depth, count] = run_of_statements(draft, first, last);
    Site site(draft, first, depth);
    const std::vector<Statement>& statements = site.block->statements;
    const size_t end = site.at + count;
    const Value height = size.count(site);
    const Value holds = condition.holds(site);
    while (site.at > 0 && is_preamble(statements[site.at - 1])) --site.at;

    Fusion fusion(site, end - site.at);
    fusion.check();
    require(site.facts.interval(fusion.rows().end).magnitude() <= max_extent,
            "the rows may be too many");
    replace_when(
        site, holds, Expected::Seldom, [&](Builder& build) { return fusion.build(build, height); },
        end - site.at);
}

const Primitive fuse_primitive("fuse LOOP to LOOP by SIZE [when CONDITION]", fuse);

}  // namespace

}  // namespace lanefold::schedule
