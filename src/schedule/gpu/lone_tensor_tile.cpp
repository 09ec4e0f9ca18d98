// One tile of a product of 16-bit floats on tensor cores. Its factors may lie anywhere, so each
// thread gathers one chunk of each by the loop's own loads.
#include <algorithm>
#include <bit>

#include "analysis/reuse.h"
#include "schedule/gpu/factors.h"
#include "schedule/gpu/grid.h"
#include "schedule/gpu/streams.h"
#include "schedule/gpu/tiles.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

constexpr int side = 64;
constexpr int depth = 32;
constexpr int in_a_chunk = 8;

struct Source {
    const Statement* load;
    Widened value;
};

struct Sources {
    const Statement* loop;
    std::array<Source, 2> factors;  // for the rows, and for the columns
};

std::optional<Sources> find_sources(const Band& band) {
    const Statement* loop = sole_product_loop(statements_of(band));
    const auto widened = loop != nullptr ? factors_in(*loop) : std::nullopt;
    if (!widened || !loop->results[0].type().is_float()) return std::nullopt;
    ValueSet data = defined_within(*band[0]);
    for (const Statement* level : {band[0], band[1], loop}) data.erase(level->index());
    Sources sources{loop};
    for (const Statement& load : loop->body().statements) {
        const auto uses = [&](DependsOn on) {
            return std::ranges::any_of(load.operands, std::ref(on));
        };
        const bool by_column = uses(DependsOn(band[1]->index()));
        if (!load.is(Kind::Load) || !load.gate().is_true() || is_overwritten(band, load))
            return std::nullopt;
        if (uses(DependsOn(data)) || (by_column && uses(DependsOn(band[0]->index()))))
            return std::nullopt;
        for (const Widened& value : *widened) {
            Value bare = value.narrow;
            while (bare.is(Op::Cast)) bare = bare[0];
            if (bare.is(load.results[0])) sources.factors[by_column ? 1 : 0] = {&load, value};
        }
    }
    const bool has_both = std::ranges::all_of(sources.factors, &Source::load);
    return has_both ? std::optional(sources) : std::nullopt;
}

class LoneTileBuilder {
public:
    LoneTileBuilder(const Site& site, const Tiling& tiling, const TileHost& host)
        : build_(site.build),
          context_(site.build.context()),
          tiling_(tiling),
          host_(host),
          sources_(find_sources(tiling.band).value()),
          form_{{tile_of(0), tile_of(1)}, 16, 32} {}

    void build() {
        const Value memory = host_.memory(Scalar::U64);
        const int second = form_.tiles[0].bytes();
        const Value words = row_major_array(Scalar::U64, memory, Values{context_.i64(second / 4)});
        const auto stage = [&](Value number, const Values& sums) {
            const std::array chunks{gather(0, number), gather(1, number)};
            for (int which = 0; which < 2; ++which) {
                const auto [row, chunk] = own_chunk(which);
                const Value place = cast(Scalar::I64, form_.tiles[which].place_of(row, chunk));
                for (int k = 0; k < 2; ++k)
                    build_.store(words, {place * 2 + (which * second / 8 + k)}, chunks[which][k]);
            }
            shared_barrier(build_);
            Values next = form_.append(
                build_, memory,
                {context_.integer(Scalar::U32, 0), context_.integer(Scalar::U32, second)}, sums);
            shared_barrier(build_);
            return next;
        };
        const Values sums = build_.loop(context_.i64(0), pieces(trips_of(*sources_.loop), depth),
                                        Values(form_.sums(), context_.real(Scalar::F32, 0)), stage);
        finish_in_registers(build_, tiling_, *sources_.loop, form_, host_.thread,
                            {host_.groups[0] * side, host_.groups[1] * side}, sums);
    }

private:
    Tile tile_of(int which) const {
        const Source& source = sources_.factors[which];
        const bool runs_along_side =
            analysis::motion_of(*source.load, *tiling_.band[which]) == analysis::Motion::Contiguous;
        return {source.value.element, side, depth, !runs_along_side};
    }

    std::array<Value, 2> own_chunk(int which) const {
        const int chunks = form_.tiles[which].chunks();
        return {host_.thread >> std::countr_zero<unsigned>(chunks), host_.thread & (chunks - 1)};
    }

    // As two words. Whatever lies past the end of the side or the depth is zero.
    Values gather(int which, Value stage) {
        const Statement& level = *tiling_.band[which];
        const Source& source = sources_.factors[which];
        const bool is_deep = form_.tiles[which].runs_along_depth;
        const auto [row, chunk] = own_chunk(which);
        const std::array own{cast(Scalar::I64, row), cast(Scalar::I64, chunk) * in_a_chunk};
        const auto at = [&](int k) {
            return std::array{host_.groups[which] * side + own[is_deep ? 0 : 1] + (is_deep ? 0 : k),
                              stage * depth + own[is_deep ? 1 : 0] + (is_deep ? k : 0)};
        };
        const auto is_inside = [&](int k) {
            return (at(k)[0] < trips_of(level)) & (at(k)[1] < trips_of(*sources_.loop));
        };
        const auto fetch = [&](bool is_whole) {
            Values words(2, context_.integer(Scalar::U64, 0));
            for (int k = 0; k < in_a_chunk; ++k) {
                Substitution rename;
                rename.set(level.index(), level.begin() + at(k)[0]);
                rename.set(sources_.loop->index(), sources_.loop->begin() + at(k)[1]);
                Statement& load = build_.append(clone(*source.load, rename));
                if (!is_whole) load.operands[1] = is_inside(k);
                load.operands[2] = context_.literal(load.fallback().type(), 0);
                words[k / 4] = words[k / 4] | cast(Scalar::U64, rename(source.value.narrow))
                                                  << k % 4 * 16;
            }
            return words;
        };
        return build_.branch(
            is_inside(in_a_chunk - 1), [&] { return fetch(true); }, [&] { return fetch(false); });
    }

    Builder& build_;
    Context& context_;
    const Tiling& tiling_;
    const TileHost& host_;
    Sources sources_;
    TileProduct form_;
};

}  // namespace

bool suits_a_tensor_tile(const Band& band) { return find_sources(band).has_value(); }

void build_tensor_tile(const Site& site, const Tiling& tiling, const TileHost& host) {
    LoneTileBuilder(site, tiling, host).build();
}

void finish_in_registers(Builder& build, const Tiling& tiling, const Statement& loop,
                         const TileProduct& form, Value thread, const Values& numbers,
                         const Values& sums) {
    const Band& band = tiling.band;
    const std::array<Value, 2> corner = form.corner_of(thread);
    std::vector<Jam::Copy> copies;
    for (int k = 0; k < form.sums(); ++k) {
        Values own = numbers;
        for (int which = 0; which < 2; ++which) {
            Value& number = own[tiling.sides[1 - which].level];
            number = number + cast(Scalar::I64, corner[which] + form.place_of(thread, k)[which]);
        }
        copies.push_back(copy_at(band, own, /*may_be_outside=*/true));
    }
    Jam jam(build, *band[0], copies);
    jam.extra_gate = [&](const Statement& load, size_t copy) {
        return is_overwritten(band, load) ? copies[copy].active : Value();
    };
    for (const Statement* statement : statements_of(band)) {
        if (statement != &loop) {
            jam.run(*statement);
            continue;
        }
        Values totals = jam.initial_state(loop);
        for (size_t k = 0; k < sums.size(); ++k)
            totals[k] = totals[k] + cast(totals[k].type().scalar, sums[k]);
        jam.set_results(loop, totals);
    }
}

}  // namespace lanefold::schedule::gpu
