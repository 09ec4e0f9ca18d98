// The plan for cooperative matrices, with the subgroups and shapes of several drivers. The
// interpreter runs it, and the emitter validates it. If LANEFOLD_SPIRV_KEEP names a folder, the
// modules are saved there, for a newer validator or a driver's compiler.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>

#include "driver/pipeline.h"
#include "driver/signature.h"
#include "driver/source_kernel.h"
#include "front/module_resolver.h"
#include "ir/walk.h"
#include "observe.h"
#include "target/spirv/emit.h"

namespace lanefold::matrices {
namespace {

using namespace ir;

constexpr std::string_view program = R"(
import numpy as np
from lanefold import f32, i8, i32, u8

def bytes_in(a: i8[:, ::1], b: i8[:, ::1], out: i32[:, ::1]):
    for i in range(len(a)):
        for j in range(b.shape[1]):
            for k in range(len(b)):
                out[i, j] += np.int32(a[i, k]) * np.int32(b[k, j])

def halves_in(a: i8[:, ::1], b: i8[:, ::1], out: f32[:, ::1]):
    x, y = a.astype(np.float16), b.astype(np.float16)
    x[0, 0] = y[0, 0] = 1
    out[:] = np.maximum(x @ y, 0)
)";

struct Driver {
    const char* name;
    int lanes;
    std::array<int, 3> shape;
};

class Matrices : public testing::TestWithParam<Driver> {};

TEST_P(Matrices, GiveThePlainProduct) {
    const auto& [driver_name, lanes, shape] = GetParam();
    const auto module = front::parse_module("kernels.py", std::string(program));
    for (const Scalar element : {Scalar::I8, Scalar::F16}) {
        const char* name = element == Scalar::I8 ? "bytes_in" : "halves_in";
        front::Invocation call =
            driver::invocation_of(driver::SourceKernel(module, name).function(), "");
        call.has_half_conversions = true;
        Kernel plain = front::lower(call).kernel;
        driver::run_passes(driver::interpreter_pipeline(), plain, {});
        target::Settings settings;
        settings.machine.gpu = {.subgroup_size = lanes, .tensor_cores = target::TensorCores::Warp};
        Kernel scheduled = front::lower(call).kernel;
        driver::run_passes(driver::gpu_pipeline(), scheduled, settings);
        EXPECT_EQ(observe(scheduled, call.arguments, 37), observe(plain, call.arguments, 37));

        std::vector<target::spirv::Entry> entries;
        for (const Statement* launch : launches_of(scheduled)) {
            if (contains(launch->body(), Kind::Multiply)) entries.push_back({launch, "main"});
        }
        ASSERT_FALSE(entries.empty()) << name;
        target::spirv::Features features;
        features.matrices = {
            {{element, element}, shape[0], shape[1], shape[2], element == Scalar::I8}};
        const std::string code = target::spirv::emit({&entries.back(), 1}, features);
        EXPECT_THAT(code, testing::HasSubstr("SPV_KHR_cooperative_matrix"));
        if (const char* folder = std::getenv("LANEFOLD_SPIRV_KEEP"))
            std::ofstream(fmt::format("{}/{}_{}.spv", folder, driver_name, name)) << code;
    }
}

INSTANTIATE_TEST_SUITE_P(Gpu, Matrices,
                         testing::Values(Driver{"lavapipe", 8, {8, 8, 8}},
                                         Driver{"intel", 16, {8, 16, 32}},
                                         Driver{"nvidia", 32, {16, 8, 16}},
                                         Driver{"amd", 64, {16, 16, 16}}),
                         [](const auto& it) { return it.param.name; });

}  // namespace
}  // namespace lanefold::matrices
