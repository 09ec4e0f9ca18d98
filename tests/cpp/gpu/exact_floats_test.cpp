// Float operations from integers, against the host's, on every kind of operand.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "effort.h"
#include "ir/evaluate.h"
#include "ir/interpreter.h"
#include "ir/walk.h"
#include "lower/float_format.h"
#include "lower/gpu.h"
#include "schedule/gpu/grid.h"

namespace lanefold {
namespace {

using namespace ir;

const int64_t samples = effort(6000);
using Row = std::array<uint64_t, 4>;  // three operands and a result

std::vector<Row> operands_of(Scalar type) {
    const int bits = Type(type).bits();
    const uint64_t sign = uint64_t{1} << (bits - 1);
    const uint64_t infinity = encode_float(type, INFINITY);
    const uint64_t least_normal = infinity & -infinity;
    const uint64_t edges[] = {0,
                              1,
                              3,
                              least_normal - 1,
                              least_normal,
                              encode_float(type, 1),
                              encode_float(type, 1) - 1,
                              encode_float(type, 4),
                              encode_float(type, 2) - 1,
                              infinity - 1,
                              infinity,
                              infinity + 1};
    std::mt19937_64 random;
    const auto any = [&] {
        const uint64_t word = random() >> (64 - bits);
        switch (random() % 5) {
        case 0: return edges[random() % std::size(edges)] | (word & sign);
        case 1: return word & (sign | (4 * least_normal - 1));
        case 2: return word;
        case 3: return encode_float(type, static_cast<double>(random() % 4096) / 8);
        default: return encode_float(type, 1) ^ (word & (sign | (least_normal - 1)));
        }
    };
    std::vector<Row> rows(samples);
    for (Row& row : rows) {
        row = {any(), any(), any()};
        if (random() % 8 == 0) row[1] = (row[0] ^ sign) ^ random() % 4;  // cancels in a sum
        if (random() % 3 == 0)
            row[2] = evaluate(Op::Mul, type, type, std::span(row).first(2)) ^ sign;  // cancels
    }
    return rows;
}

// Makes each Div and Sqrt as wrong as Vulkan allows.
void spoil_estimates(Block& block, double factor) {
    lower::replace_nodes(block, [&](Value node, const Values& operands) {
        return node.is(Op::Div) || node.is(Op::Sqrt) ? remake(node, operands) * factor : Value();
    });
}

// `lower` must replace the operation.
void expect_exact(Op op, size_t arity, Scalar type, Scalar result,
                  const std::function<void(Kernel&)>& lower) {
    Kernel kernel;
    Context& context = *kernel.context;
    Builder build(kernel);
    const Value address = kernel.body.arguments.emplace_back(context.variable(Scalar::Pointer));
    const auto table = [&](Scalar element) {
        return array(element, address, Values{context.i64(samples), context.i64(4)},
                     Values{context.i64(32), context.i64(8)});
    };
    schedule::gpu::build_launch(build, context.i64(samples), 1, [&](Value group, Value) {
        Values operands;
        for (size_t k = 0; k < arity; ++k)
            operands.push_back(build.load(table(type), {cast(Scalar::I64, group), context.i64(k)}));
        build.store(table(result), {cast(Scalar::I64, group), context.i64(3)},
                    make(op, result, operands));
    });
    const Value original = build.last().body().statements.back().stored();
    lower(kernel);
    ASSERT_FALSE(build.last().body().statements.back().stored().is(original));

    std::vector<Row> rows = operands_of(Type(type).is_float() ? type : Scalar::F64);
    interpret(kernel, std::array{reinterpret_cast<uint64_t>(rows.data())});
    for (const Row& row : rows) {
        const uint64_t expected = evaluate(op, result, type, std::span(row).first(arity));
        const auto is_nan = [&](uint64_t bits) { return std::isnan(decode_float(result, bits)); };
        if (Type(result).is_float() && is_nan(expected) && is_nan(row[3])) continue;
        if (Type(result).is_integer() && !(std::abs(decode_float(type, row[0])) < 0x1p63)) continue;
        ASSERT_EQ(row[3], expected)
            << name_of(op) << std::hex << ' ' << row[0] << ' ' << row[1] << ' ' << row[2];
    }
}

TEST(ExactFloats, RoundCorrectlyFromPoorEstimates) {
    target::Settings settings;
    settings.machine.has_fma = settings.machine.gpu.has_exact_division = false;
    for (const Scalar type : {Scalar::F32, Scalar::F64}) {
        expect_exact(Op::Fma, 3, type, type,
                     [&](Kernel& kernel) { lower::emulate_fma(kernel, settings); });
        for (const double error : {-0x5p-23, 0.0, 0x5p-23}) {
            const auto repair = [&](Kernel& kernel) {
                lower::repair_division(kernel, settings);
                spoil_estimates(kernel.body, 1 + error);
            };
            expect_exact(Op::Div, 2, type, type, repair);
            expect_exact(Op::Sqrt, 1, type, type, repair);
        }
    }
}

TEST(ExactFloats, Float64NeedsOnlyIntegers) {
    const auto emulate = [](Kernel& kernel) {
        lower::emulate_float64(kernel, {.machine = {.has_float64 = false}});
        ValueSet nodes;
        for_each_use(kernel.body, [&](Value use) { collect(use, nodes); });
        for (Value node : nodes) {
            EXPECT_TRUE(node.type() != Scalar::F64 || node.operands().empty() ||
                        node.is(Op::Array) || node.is(Op::Select) || node.is(Op::Bitcast))
                << name_of(node.op());
        }
    };
    using enum Op;
    constexpr Scalar f64 = Scalar::F64;
    for (const Op op : {Sqrt, Neg, Abs, Floor, Ceil, Trunc, Rint})
        expect_exact(op, 1, f64, f64, emulate);
    for (const Op op : {Add, Sub, Mul, Div, Min, Max, CopySign})
        expect_exact(op, 2, f64, f64, emulate);
    for (const Op op : {Lt, Le, Eq, Ne}) expect_exact(op, 2, f64, Scalar::Bool, emulate);
    expect_exact(Fma, 3, f64, f64, emulate);
    for (const Scalar other : {Scalar::F32, Scalar::I64, Scalar::U64})
        expect_exact(Cast, 1, other, f64, emulate);
    for (const Scalar other : {Scalar::F32, Scalar::I64, Scalar::Bool})
        expect_exact(Cast, 1, f64, other, emulate);
}

}  // namespace
}  // namespace lanefold
