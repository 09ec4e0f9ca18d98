// Every operation on every type, on the first Vulkan device, against the interpreter.
#include <gtest/gtest.h>

#include <cmath>

#include "driver/gpu/gpu_executable.h"
#include "ir/evaluate.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "lower/gpu.h"
#include "runtime/devices.h"
#include "schedule/gpu/grid.h"
#include "schedule/gpu/passes.h"

// The Vulkan loader unloads the drivers that it does not use, whose memory then looks leaked.
extern "C" int __lsan_is_turned_off() { return 1; }

namespace lanefold {
namespace {

using namespace ir;
using Words = std::vector<uint64_t>;

constexpr int64_t edges = 16;

Words edge_values(Type type) {
    Words values;
    if (type.is_float()) {
        for (const double x : {0.0, -0.0, 1.0, -1.0, 0.5, -0.25, 2.5, -3.5, 1.5, 16777217.25, 1e30,
                               -1e300, 8388607.5, 1.0 / 0.0, -1.0 / 0.0, std::nan("")})
            values.push_back(encode_float(type.scalar, x));
        return values;
    }
    const uint64_t top = uint64_t{1} << (type.bits() - 1);
    for (const int64_t x : {0, 1, -1, 2, -2, 3, 7, -7, 8, 31, 32, 64, -1000003})
        values.push_back(normalize(type.scalar, x));
    for (const uint64_t x : {top, top - 1, top + 1}) values.push_back(normalize(type.scalar, x));
    return values;
}

// Literal operands matter too, since drivers rewrite what they can see.
Values every_operation(Value x, Value y) {
    Context& context = x.context();
    Values results;
    for (int number = static_cast<int>(Op::Add); number <= static_cast<int>(Op::CopySign);
         ++number) {
        const auto op = static_cast<Op>(number);
        if ((op >= Op::AddSaturating && op <= Op::ShrRounding) || op == Op::Fma) continue;
        const Type type = is_comparison(op) ? Scalar::Bool : x.type();
        const Value zero = context.integer(x.type(), 0);
        for (const Values& operands :
             {Values{x}, {x, y}, {x, context.integer(x.type(), 7)}, {x, zero}, {zero, x}}) {
            if (type_error(op, type, operands, 0).empty())
                results.push_back(context.intern(op, type, operands));
        }
    }
    for (int number = 0; number <= static_cast<int>(Scalar::F64); ++number) {
        const Type to = static_cast<Scalar>(number);
        const Value converted =
            cast(to.scalar,
                 x.type().is_float() && to.is_integer() ? select(abs(x) < 127.0, abs(x), 0.0) : x);
        results.insert(results.end(), {converted, converted < 1, converted > 1, converted <= -2,
                                       eq(converted, -1)});
    }
    return results;
}

class EveryOperation : public testing::TestWithParam<int> {};

TEST_P(EveryOperation, AgreesWithTheInterpreterOnEdgeValues) {
    const auto type = static_cast<Scalar>(GetParam());
    Kernel kernel;
    Context& context = *kernel.context;
    Builder build(kernel);
    const Value memory = kernel.body.arguments.emplace_back(context.variable(Scalar::Pointer));
    const Value in = array(type, memory, Values{context.i64(edges)}, Values{context.i64(8)});
    Values operations;
    schedule::gpu::build_launch(build, context.i64(edges), edges, [&](Value group, Value thread) {
        operations = every_operation(build.load(in, {cast(Scalar::I64, group)}),
                                     build.load(in, {cast(Scalar::I64, thread)}));
        const Value out = row_major_array(
            Scalar::U64, offset(memory, context.i64(8 * edges)),
            Values{context.i64(std::ssize(operations)), context.i64(edges * edges)});
        for (size_t k = 0; k < operations.size(); ++k) {
            Value result = operations[k];
            if (result.type().is_float())
                result = bitcast(integer_scalar(result.type().bits(), false),
                                 select(ne(result, result), std::nan(""), result));
            build.store(out, {context.i64(k), cast(Scalar::I64, group * edges + thread)},
                        cast(Scalar::U64, result));
        }
    });
    Words expected = edge_values(type);
    expected.resize(edges + operations.size() * edges * edges);
    Words got = expected;
    interpret(kernel, std::array{reinterpret_cast<uint64_t>(expected.data())});

    runtime::Device& device = runtime::open_device(runtime::Api::Vulkan, 0);
    const auto emitter = driver::vulkan_emitter(&device);
    lower::repair_division(kernel, {.machine = emitter->machine()});
    schedule::gpu::close_launches(kernel, {});
    const std::lock_guard lock(device.mutex());
    runtime::DeviceHeap heap(device);
    const uint64_t address = heap.allocate(8 * got.size(), false);
    device.upload(heap.locate(address), got.data(), 8 * edges);
    driver::GpuExecutable executable(kernel, *emitter);
    executable.run(heap, std::array{address});
    device.download(got.data(), heap.locate(address), 8 * got.size());

    for (size_t k = 0; k < operations.size(); ++k) {
        for (size_t pair = 0, at = edges + k * edges * edges; pair < edges * edges; ++pair, ++at) {
            const bool is_subnormal_float =
                operations[k].type() == Scalar::F32 && (expected[at] & 0x7f800000) == 0;
            if (got[at] == expected[at] ||
                (is_subnormal_float && !emitter->machine().gpu.keeps_subnormals))
                continue;
            ADD_FAILURE() << print(operations[k]) << std::hex << " of " << got[pair / edges]
                          << " and " << got[pair % edges] << " is " << got[at] << ", not "
                          << expected[at];
            break;
        }
    }
}

INSTANTIATE_TEST_SUITE_P(Spirv, EveryOperation,
                         testing::Range(0, static_cast<int>(Scalar::F64) + 1));

}  // namespace
}  // namespace lanefold
