#include "schedule/gpu/factors.h"

#include <algorithm>
#include <utility>

#include "ir/tile_product.h"
#include "schedule/gpu/grid.h"
#include "schedule/gpu/runs.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;
using analysis::Polynomial;

constexpr int64_t deepest_exact_sum = INT32_MAX / (255 * 255);

// Whether a number of so many bits passes through the type unharmed, as far as the sum can tell.
bool keeps(Type type, int bits, bool is_signed, Type sum) {
    return type.is_integer() &&
           (type.bits() >= sum.bits() || (type.is_signed() == is_signed && type.bits() >= bits) ||
            (type.is_signed() && type.bits() > bits));
}

std::optional<Widened> as_widened(Value value, Type sum) {
    if (value.is(Op::FromHalf)) return Widened{value[0], Scalar::F16};
    if (value.is(Op::Bitcast) && value.type() == Scalar::F32) {
        const Polynomial bits = Polynomial::of(value[0]);
        const Value low = bits.constant() == 0 && bits.content() == 1 << 16
                              ? bits.scaled_down(1 << 16).as_atom()
                              : Value();
        if (!low || !low.is(Op::Cast) || low[0].type() != Scalar::U16) return std::nullopt;
        return Widened{low[0], Scalar::BF16};
    }
    Value narrow = value;
    while (narrow.is(Op::Cast)) narrow = narrow[0];
    if (narrow.type() != Scalar::I8 && narrow.type() != Scalar::U8) return std::nullopt;
    for (; value.is(Op::Cast); value = value[0]) {
        if (!keeps(value.type(), 8, narrow.type().is_signed(), sum)) return std::nullopt;
    }
    return Widened{narrow, narrow.type().scalar};
}

std::optional<Factor> factor_of(const Site& site, const Product& product, int which,
                                const Statement& load, Scalar element) {
    Context& context = site.build.context();
    const Band& band = product.tiling.band;
    DependsOn is_local(defined_within(*band[0]));
    const auto is_given = [&](Value value) { return !is_local(value) && site.is_on_host(value); };
    Place place = place_of(load);
    bool is_affine = load.gate().is_true() && is_given(place.root);
    const auto stride_along = [&](const Statement& loop) {
        const Polynomial stride = place.bytes.coefficient_of(loop.index());
        place.bytes = place.bytes.substitute(loop.index(), Polynomial::of(loop.begin()));
        is_affine &= stride.is_valid() && place.bytes.is_valid() &&
                     std::ranges::all_of(stride.atoms(), is_given);
        return is_affine ? stride.to_value(context) : context.i64(0);
    };
    Factor factor{.element = element,
                  .depth_stride = stride_along(*product.loop),
                  .side = product.side(which).count,
                  .depth = trips_of(*product.loop)};
    for (const Statement* loop : band) factor.strides.push_back(stride_along(*loop));
    factor.side_stride = std::exchange(factor.strides[product.side(which).level], context.i64(0));
    if (!is_affine || is_overwritten(band, load) ||
        !std::ranges::all_of(place.bytes.atoms(), is_given) ||
        factor.strides[product.side(1 - which).level].as_integer() != 0)
        return std::nullopt;
    factor.address = offset(place.root, place.bytes.to_value(context));
    factor.runs_along_depth = Type(element).is_integer() || factor.side_stride.as_integer() != 2;
    return factor;
}

void copy_array(const Site& site, Value to, Value from) {
    Builder& build = site.build;
    Values at;
    const std::function<Values()> nest = [&] {
        if (at.size() == rank_of(to)) {
            build.store(to, at, build.load(from, at));
            return Values{};
        }
        build.loop(build.context().i64(0), extents_of(to)[at.size()], {},
                   [&](Value index, const Values&) {
                       at.push_back(index);
                       return nest();
                   });
        build.last().marks.threaded = build.last().no_overlap = true;
        return Values{};
    };
    const Block loops = build.nested({}, nest);
    std::vector<Remark> unsaid;
    build_map({build, site.settings, unsaid, site.is_on_host},
              band_at(loops.statements[0], site.settings));
}

// Returns the copy's address, the stride of its rows, and its strides along the band.
Values pack(const Site& site, const Band& band, const Factor& factor) {
    Context& context = site.build.context();
    const int size = Type(factor.element).bytes();
    const Value row_stride = pieces(factor.row_bytes(), Tile::chunk_bytes) * Tile::chunk_bytes;
    Values extents{factor.rows(), factor.runs_along_depth ? factor.depth : factor.side};
    Values from{factor.row_stride(),
                factor.runs_along_depth ? factor.depth_stride : factor.side_stride};
    Values to{row_stride, context.i64(size)};
    Values strides = factor.strides;
    Value bytes = factor.rows() * row_stride;
    for (size_t level = band.size(); level-- > 0;) {
        if (strides[level].as_integer() == 0) continue;
        extents.insert(extents.begin(), trips_of(*band[level]));
        from.insert(from.begin(), strides[level]);
        to.insert(to.begin(), strides[level] = bytes);
        bytes = bytes * extents[0];
    }
    const Value memory = site.build.allocate(bytes, /*zeroed=*/true);
    const Scalar bits = integer_scalar(8 * size, false);
    copy_array(site, array(bits, memory, extents, to), array(bits, factor.address, extents, from));
    strides.insert(strides.begin(), {memory, row_stride});
    return strides;
}

}  // namespace

std::optional<std::array<Widened, 2>> factors_in(const Statement& loop) {
    const Value before = loop.accumulators()[0];
    const Value after = loop.body().yields[0];
    const Type sum = before.type();
    Value term;
    if (after.is(Op::Fma) && after[2].is(before)) term = after;
    if (after.is(Op::Add) && (after[0].is(before) || after[1].is(before)))
        term = after[after[0].is(before) ? 1 : 0];
    if (!term || (sum.is_float() && sum != Scalar::F32)) return std::nullopt;
    std::vector<Type> passed{term.type()};
    while (term.is(Op::Cast) && sum.is_integer()) passed.push_back((term = term[0]).type());
    if (!term.is(Op::Mul) && !term.is(after)) return std::nullopt;
    const std::optional<Widened> a = as_widened(term[0], sum);
    const std::optional<Widened> b = as_widened(term[1], sum);
    if (!a || !b || (sum.is_float() && a->element != b->element)) return std::nullopt;
    const bool is_signed = a->element == Scalar::I8 || b->element == Scalar::I8;
    if (sum.is_integer() &&
        !std::ranges::all_of(passed, [&](Type type) { return keeps(type, 16, is_signed, sum); }))
        return std::nullopt;
    return std::array{*a, *b};
}

const Statement* sole_product_loop(const std::vector<const Statement*>& statements) {
    const Statement* loop = nullptr;
    for (const Statement* statement : statements) {
        if (!statement->is_access() && std::exchange(loop, statement) != nullptr) return nullptr;
    }
    const bool suits = loop != nullptr && loop->is(Kind::For) && loop->step().as_integer() == 1 &&
                       loop->results.size() == 1 && is_straight(*loop) &&
                       loop->body().statements.size() == 2;
    return suits ? loop : nullptr;
}

bool may_use_tensor_cores(const Site& site, const Statement& columns) {
    const Statement* loop = sole_product_loop(statements_of({&columns}));
    return site.gpu().tensor_cores != target::TensorCores::None && loop != nullptr &&
           factors_in(*loop) &&
           (site.settings.math != target::MathMode::Reproducible ||
            !loop->results[0].type().is_float());
}

std::optional<Product> find_product(const Site& site, const Band& band) {
    const std::optional<Tiling> tiling = find_tiling(site.build.context(), band);
    if (!tiling || tiling->is_triangle) return std::nullopt;
    Product product{*tiling, sole_product_loop(statements_of(band))};
    if (product.loop == nullptr) return std::nullopt;
    const Statement& loop = *product.loop;
    const std::optional<std::array<Widened, 2>> widened = factors_in(loop);
    if (!widened) return std::nullopt;
    std::array<bool, 2> found{};
    for (const auto& [narrow, element] : *widened) {
        for (const Statement& load : loop.body().statements) {
            for (int which = 0; which < 2 && load.is(Kind::Load) && load.results[0].is(narrow);
                 ++which) {
                const std::optional<Factor> factor = factor_of(site, product, which, load, element);
                if (!factor) continue;
                product.factors[which] = *factor;
                found[which] = true;
            }
        }
    }
    product.fits = loop.results[0].type().bits() <= 32 ? site.build.context().boolean(true)
                                                       : trips_of(loop) <= deepest_exact_sum;
    return found[0] && found[1] ? std::optional(product) : std::nullopt;
}

Factor in_whole_chunks(const Site& site, const Band& band, const Factor& factor) {
    Value bits = cast(Scalar::I64, factor.address) | factor.row_stride() | factor.row_bytes();
    for (Value stride : factor.strides) bits = bits | stride;
    const Value step = factor.runs_along_depth ? factor.depth_stride : factor.side_stride;
    const auto as_it_is = [&] {
        Values parts = factor.strides;
        parts.insert(parts.begin(), {factor.address, factor.row_stride()});
        return parts;
    };
    const Values parts = site.build.branch(
        eq(bits & (Tile::chunk_bytes - 1), 0) & eq(step, Type(factor.element).bytes()), as_it_is,
        [&] { return pack(site, band, factor); });
    Factor whole = factor;
    whole.address = parts[0];
    (factor.runs_along_depth ? whole.side_stride : whole.depth_stride) = parts[1];
    for (size_t level = 0; level < band.size(); ++level) {
        if (factor.strides[level].as_integer() != 0) whole.strides[level] = parts[2 + level];
    }
    return whole;
}

}  // namespace lanefold::schedule::gpu
