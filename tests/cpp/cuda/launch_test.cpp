// Launches written by hand go through the emitter and the runtime to the stand-in driver, and must
// do what the interpreter does.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <bit>
#include <random>

#include "driver/gpu/cuda_emitter.h"
#include "ir/interpreter.h"
#include "ir/text.h"
#include "lanefold/lanefold.h"
#include "runtime/devices.h"

extern "C" size_t standInCounter(const char* name);

namespace lanefold {
namespace {

using testing::HasSubstr;
using testing::Not;
using Words = std::vector<uint32_t>;

// The first takes cubins. A fault uses one of the others up.
[[maybe_unused]] const int has_cards =
    setenv("STAND_IN_CARDS", "90 121 121 121 121 121 121 121", 1);

constexpr int groups = 3;
constexpr int threads = 64;

// %x and %out are arrays of a word for each thread, whose number is %i.
ir::Kernel kernel_of(const std::string& body) {
    return ir::parse(fmt::format(R"(lanefold ir 1
        kernel k(%a: ptr, %b: ptr) {{
          launch {0} with (%group: u32, %thread: u32, %p: ptr = %a, %q: ptr = %b) @threads({1}) {{
            %x = array<u32>(%p, {2}, 4)
            %out = array<u32>(%q, {2}, 4)
            %t = cast<i64>(%thread)
            %i = add(mul(cast<i64>(%group), {1}), %t)
            %v: u32 = load %x[%i]
            {3}
          }}
        }})",
                                 groups, threads, groups * threads, body));
}

Words random_words() {
    Words words(groups * threads);
    std::ranges::generate(words, std::mt19937());
    return words;
}

Words on_device(const ir::Kernel& kernel, const Words& x, int ordinal) {
    runtime::Device& device = runtime::open_device(runtime::Api::Cuda, ordinal);
    const size_t bytes = 4 * x.size();
    const auto input = device.allocate(bytes);
    const auto output = device.allocate(bytes);
    device.upload({input.get()}, x.data(), bytes);
    device.fill({output.get()}, 0, bytes);
    const std::string code = driver::cuda_emitter(&device)->code(kernel.body.statements[0], "k");
    const auto module = device.load(code, "k", threads);
    device.launch(*module, groups, std::array{input->address, output->address});
    Words out(x.size());
    device.download(out.data(), {output.get()}, bytes);
    return out;
}

void expect_as_interpreted(const std::string& body, const Words& x = random_words()) {
    const ir::Kernel kernel = kernel_of(body);
    Words want(x.size());
    ir::interpret(kernel, std::array{reinterpret_cast<uint64_t>(x.data()),
                                     reinterpret_cast<uint64_t>(want.data())});
    ASSERT_NE(want, Words(x.size()));
    const size_t breaches = standInCounter("breaches");
    const size_t cubins = standInCounter("cubins");
    EXPECT_EQ(on_device(kernel, x, 0), want);
    EXPECT_EQ(standInCounter("breaches"), breaches);
    EXPECT_EQ(standInCounter("cubins"), cubins + 1);
}

std::string ptx_of(const std::string& body) {
    return driver::cubin_emitter(86)->text("ptx", kernel_of(body).body.statements[0], "k");
}

constexpr const char* tile = "%s: ptr = allocate 256 @shared\n%tile = array<u32>(%s, 64, 4)\n";

TEST(CudaLaunch, ThreadsMeetAtBarriersAndExchanges) {
    expect_as_interpreted(std::string(tile) + R"(
        %sum: u32 = for %k: i32 in range(5:i32, 0:i32, -2:i32) with (%acc: u32 = %v) {
          store %tile[%t] = %acc
          barrier
          %far: u32 = load %tile[sub(63, %t)] when lt(%t, 50) else 7:u32
          barrier
          %near: u32 = exchange %far, 17:u32
          yield add(mul(%near, cast<u32>(%k)), %acc)
        }
        check lt(%i, 170) else stop ""
        store %out[%i] = %sum when ne(%t, 9))");
}

TEST(CudaLaunch, EveryAtomicOperation) {
    std::string body;
    int slot = 0;
    for (const char* type : {"i32", "u32", "i64", "u64"}) {
        for (const char* op : {"add", "min", "max", "and", "or", "xor"}) {
            body += fmt::format(
                "store array<{0}>(%q, 90, 8)[{1}] = cast<{0}>(bitcast<i32>(%v)) @atomic({2})\n",
                type, slot++, op);
        }
    }
    expect_as_interpreted(body + R"(
        store array<f64>(%q, 90, 8)[30] = cast<f64>(%v) @atomic(add)
        store array<f32>(%q, 90, 8)[31] = cast<f32>(%t) @atomic(add))");
}

TEST(CudaLaunch, AtomicSumsKeepSubnormals) {
    Words tiny(groups * threads, 3);
    tiny[5] = std::bit_cast<uint32_t>(-0.0F);
    expect_as_interpreted("store array<f32>(%q, 2, 4)[mod(%i, 2)] = bitcast<f32>(%v) @atomic(add)",
                          tiny);
}

TEST(CudaLaunch, EachFloatOperationRoundsOnItsOwn) {
    const std::string ptx = ptx_of(R"(%f = bitcast<f32>(%v)
        store %out[%i] = bitcast<u32>(div(sqrt(add(mul(%f, %f), %f)), %f)))");
    for (const char* exact : {"mul.rn.f32", "add.rn.f32", "sqrt.rn.f32", "div.rn.f32"})
        EXPECT_THAT(ptx, HasSubstr(exact));
    for (const char* loose : {"fma", "ftz", "approx"}) EXPECT_THAT(ptx, Not(HasSubstr(loose)));
}

TEST(CudaLaunch, NeighboursInSharedMemoryAreReadTogether) {
    std::string body = std::string(tile) + "store %tile[%t] = %v\nbarrier\n";
    for (int k = 0; k < 4; ++k)
        body += fmt::format("%e{0}: u32 = load %tile[add(mul(mod(%t, 16), 4), {0})]\n", k);
    EXPECT_THAT(ptx_of(body + "store %out[%i] = add(mul(%e0, %e1), mul(%e2, %e3))"),
                HasSubstr("ld.shared.v4"));
}

TEST(CudaLaunch, ThroughThePublicApi) {
    const Kernel scale("def scale(x, k):\n    x *= x[k]\n    return x[1:]\n", "scale",
                       {.target = Options::Target::Cuda, .device = 7});
    std::vector<float> x{1, 2, 3};
    const size_t launches = standInCounter("launches");
    EXPECT_EQ(std::get<Array>(scale(Array::of(x.data(), {3}), 1)).data, &x[1]);
    EXPECT_THAT(x, testing::ElementsAre(2, 4, 6));
    EXPECT_GT(standInCounter("launches"), launches);
    EXPECT_THROW(scale(Array::of(x.data(), {3}), 3), KernelError);
}

TEST(StandIn, CatchesWhatACardWouldGetWrong) {
    const std::pair<std::string, std::string> faults[] = {
        {"store array<u32>(%q, 999, 4)[add(%i, 1)] = %v", "outside all allocations"},
        {"store array<u32>(offset(%q, 2), 9, 4)[0] = %v", "misaligned"},
        {std::string(tile) + "store %tile[add(%t, 1)] = %v barrier "
                             "%w: u32 = load %tile[%t] store %out[%i] = %w",
         "outside shared memory"},
        {std::string(tile) + "store %tile[%t] = %v %w: u32 = load %tile[sub(63, %t)] "
                             "store %out[%i] = %w",
         "race"},
        {"if lt(%t, 32) { barrier }", "part of a group"},
        {"if lt(%t, 5) { %w: u32 = exchange %v, 1:u32 store %out[%i] = %w }", "part of a warp"},
    };
    int card = 0;
    for (const auto& [body, reason] : faults) {
        testing::internal::CaptureStderr();
        EXPECT_THAT([&] { on_device(kernel_of(body), random_words(), ++card); },
                    testing::ThrowsMessage<runtime::DeviceError>(HasSubstr("LAUNCH_FAILED")));
        EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr(reason));
    }
}

}  // namespace
}  // namespace lanefold
