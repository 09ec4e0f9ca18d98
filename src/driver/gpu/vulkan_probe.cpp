#include "driver/gpu/vulkan_probe.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "ir/evaluate.h"
#include "schedule/gpu/grid.h"
#include "schedule/gpu/passes.h"

namespace lanefold::driver {
namespace {

using namespace ir;

constexpr int64_t samples = 4096;
constexpr int64_t long_loop = 1 << 18;

// Runs threads that each turn a row of 64-bit words into answers, in place.
class Prober {
public:
    using Rows = std::vector<std::vector<uint64_t>>;
    struct Thread {
        Value number;
        Value address;  // of its row
        Values row;
    };
    using Question = std::function<Values(Builder& build, const Thread& thread)>;

    Prober(runtime::Device& device, const target::spirv::Features& features)
        : device_(device), features_(features) {}

    Rows ask(Rows rows, int threads, const Question& question) {
        const size_t width = rows[0].size();
        Kernel kernel;
        Context& context = *kernel.context;
        Builder build(kernel);
        const Value address = context.variable(Scalar::Pointer);
        const Value table = row_major_array(
            Scalar::U64, address, Values{context.i64(std::ssize(rows)), context.i64(width)});
        schedule::gpu::build_launch(build, context.i64(1), threads, [&](Value group, Value thread) {
            const Value number = cast(Scalar::I64, group * threads + thread);
            Thread own{thread, offset(address, number * (8 * width))};
            for (size_t k = 0; k < width; ++k)
                own.row.push_back(build.load(table, {number, context.i64(k)}));
            const Values answers = question(build, own);
            for (size_t k = 0; k < answers.size(); ++k)
                build.store(table, {number, context.i64(k)}, cast(Scalar::U64, answers[k]));
        });
        schedule::gpu::close_launches(kernel, {});
        const target::spirv::Entry entry{&build.last(), "probe"};

        std::vector<uint64_t> words;
        for (const auto& row : rows) words.insert(words.end(), row.begin(), row.end());
        const auto buffer = device_.allocate(8 * words.size());
        const auto module =
            device_.load(target::spirv::emit({&entry, 1}, features_), entry.name, threads);
        device_.upload({buffer.get()}, words.data(), 8 * words.size());
        device_.launch(*module, rows.size() / threads, std::array{buffer->address});
        device_.download(words.data(), {buffer.get()}, 8 * words.size());
        for (size_t k = 0; k < words.size(); ++k) rows[k / width][k % width] = words[k];
        return rows;
    }

private:
    runtime::Device& device_;
    const target::spirv::Features& features_;
};

[[noreturn]] void refuse(const runtime::Device& device, std::string_view fault) {
    throw runtime::DeviceError(
        fmt::format("{} cannot give NumPy's answers: {}", device.capabilities().name, fault));
}

// Also tries the test that `watch-loops` relies on: a loop of two after the long one.
int find_loop_budget(Prober& prober, const runtime::Device& device) {
    const auto counts =
        prober.ask({{long_loop, 2}}, 1, [](Builder& build, const Prober::Thread& thread) {
            Values counts;
            for (Value trips : thread.row) {
                const Value zero = build.context().integer(Scalar::I32, 0);
                counts.push_back(
                    build.loop(zero, cast(Scalar::I32, trips), {zero},
                               [](Value, const Values& n) { return Values{n[0] + 1}; })[0]);
            }
            return counts;
        })[0];
    if (counts[0] == long_loop) return 0;
    if (counts[1] == 2 || counts[0] < 1024)
        refuse(device, "its driver ends long loops early, in a way that cannot be detected");
    return static_cast<int>(counts[0]);
}

bool neighbours_share_subgroups(Prober& prober, const target::Gpu& gpu) {
    const int mask = gpu.subgroup_size - 1;
    const auto exchange = [&](Builder& build, const Prober::Thread& thread) {
        Context& context = build.context();
        const Values operands{thread.number, context.integer(Scalar::U32, mask)};
        return build.append({Kind::Exchange, operands, {context.variable(Scalar::U32)}}).results;
    };
    const auto partners = prober.ask(Prober::Rows(gpu.threads, {0}), gpu.threads, exchange);
    for (int thread = 0; thread < gpu.threads; ++thread) {
        if (partners[thread][0] != static_cast<uint64_t>(thread ^ mask)) return false;
    }
    return true;
}

// Memory units do the atomic sums, and may flush subnormals where the arithmetic units do not.
bool atomic_sums_keep_subnormals(Prober& prober, Scalar type) {
    const auto add_to_itself = [&](Builder& build, const Prober::Thread& thread) {
        const Value word = cast(integer_scalar(Type(type).bits(), false), thread.row[0]);
        build.store(array(type, thread.address, {}, {}), {}, bitcast(type, word));
        build.last().atomic = Op::Add;
        return Values{};
    };
    return prober.ask({{1}}, 1, add_to_itself)[0][0] == 2;
}

// Compares each operation with the host's, on operands of every size, which differ between lanes.
void probe_arithmetic(Prober& prober, Scalar type, const runtime::Device& device,
                      target::Machine& machine) {
    constexpr Op operations[] = {Op::Add, Op::Mul, Op::Div, Op::Sqrt, Op::Fma};
    const auto arity = [](Op op) -> size_t { return op == Op::Sqrt ? 1 : op == Op::Fma ? 3 : 2; };
    const int bits = Type(type).bits();
    std::mt19937_64 random;
    Prober::Rows rows(samples);
    for (size_t k = 0; k < rows.size(); ++k) {
        for (size_t n = 0; n < std::size(operations); ++n) {
            // Half are of like size, or sums would seldom round.
            const uint64_t any = random() >> (64 - bits);
            rows[k].push_back(
                k % 2 == 0
                    ? any
                    : encode_float(type, 1 + std::ldexp(static_cast<double>(random()), -62)));
        }
    }
    rows[0] = std::vector<uint64_t>(std::size(operations), 1);  // the least subnormal

    const auto answers =
        prober.ask(rows, machine.gpu.threads, [&](Builder&, const Prober::Thread& thread) {
            Values row = thread.row;
            for (Value& word : row) word = bitcast(type, cast(integer_scalar(bits, false), word));
            Values results;
            for (const Op op : operations)
                results.push_back(bitcast(integer_scalar(bits, false),
                                          make(op, type, std::span(row).first(arity(op)))));
            return results;
        });

    const double least_normal = bits == 32 ? 0x1p-126 : 0x1p-1022;
    const auto is_subnormal = [&](uint64_t word) {
        return word << (65 - bits) != 0 && std::abs(decode_float(type, word)) < least_normal;
    };
    for (size_t k = 0; k < rows.size(); ++k) {
        for (size_t n = 0; n < std::size(operations); ++n) {
            const Op op = operations[n];
            const auto operands = std::span(rows[k]).first(arity(op));
            const uint64_t expected = evaluate(op, type, type, operands);
            if (answers[k][n] == expected || std::isnan(decode_float(type, expected))) continue;
            if (is_subnormal(expected) || std::ranges::any_of(operands, is_subnormal)) {
                if (op == Op::Add || op == Op::Mul) machine.gpu.keeps_subnormals = false;
                if (!machine.gpu.keeps_subnormals) continue;
            }
            if (op == Op::Add || op == Op::Mul)
                refuse(device, "it does not round sums and products to the nearest float");
            (op == Op::Fma ? machine.has_fma : machine.gpu.has_exact_division) = false;
        }
    }
}

// Every 16th float16 and its neighbourhood: the tie above it, a float32 on either side of that, and
// a product that only its own rounding makes a tie.
bool converts_halves_rightly(Prober& prober, int threads) {
    const auto apply = [](Op op, uint64_t bits) {
        const bool widens = op == Op::FromHalf;
        return evaluate(op, widens ? Scalar::F32 : Scalar::U16, widens ? Scalar::U16 : Scalar::F32,
                        {&bits, 1});
    };
    Prober::Rows rows;
    for (uint64_t k = 0; k < samples; ++k) {
        const uint64_t half = 16 * k + k % 64 * 15 / 63;
        const double low = decode_float(Scalar::F32, apply(Op::FromHalf, half));
        const double high = decode_float(Scalar::F32, apply(Op::FromHalf, (half + 1) & 0xFFFF));
        const double middle = std::isinf(high) ? std::copysign(65520, low) : (low + high) / 2;
        const uint64_t tie = encode_float(Scalar::F32, middle);
        rows.push_back({half, tie - 1, tie, tie + 1, encode_float(Scalar::F32, middle / 3)});
    }
    const auto answers = prober.ask(rows, threads, [](Builder&, const Prober::Thread& thread) {
        const Value half = cast(Scalar::U16, thread.row[0]);
        Values results{bitcast(Scalar::U32, make(Op::FromHalf, Scalar::F32, {&half, 1}))};
        for (size_t k = 1; k < thread.row.size(); ++k) {
            Value single = bitcast(Scalar::F32, cast(Scalar::U32, thread.row[k]));
            if (k + 1 == thread.row.size()) single = single * 3.0;
            results.push_back(make(Op::ToHalf, Scalar::U16, {&single, 1}));
        }
        return results;
    });
    const auto are_same = [](uint64_t a, uint64_t b) {
        return a == b || (std::isnan(decode_float(Scalar::F32, a)) &&
                          std::isnan(decode_float(Scalar::F32, b)));
    };
    for (size_t k = 0; k < rows.size(); ++k) {
        rows[k].back() = encode_float(Scalar::F32, 3 * decode_float(Scalar::F32, rows[k].back()));
        if (!are_same(answers[k][0], apply(Op::FromHalf, rows[k][0]))) return false;
        for (size_t n = 1; n < rows[k].size(); ++n) {
            if (!are_same(apply(Op::FromHalf, answers[k][n]),
                          apply(Op::FromHalf, apply(Op::ToHalf, rows[k][n]))))
                return false;
        }
    }
    return true;
}

}  // namespace

void probe_vulkan(runtime::Device& device, target::spirv::Features& features,
                  target::Machine& machine) {
    Prober prober(device, features);
    machine.gpu.loop_budget = find_loop_budget(prober, device);
    if (machine.gpu.subgroup_size > 1 && !neighbours_share_subgroups(prober, machine.gpu))
        machine.gpu.subgroup_size = 1;
    probe_arithmetic(prober, Scalar::F32, device, machine);
    if (machine.has_float64) probe_arithmetic(prober, Scalar::F64, device, machine);
    machine.has_half_conversions =
        machine.has_half_conversions && converts_halves_rightly(prober, machine.gpu.threads);
    if (!machine.gpu.keeps_subnormals) return;
    features.float32_atomic_add =
        features.float32_atomic_add && atomic_sums_keep_subnormals(prober, Scalar::F32);
    features.float64_atomic_add = features.float64_atomic_add && machine.has_float64 &&
                                  atomic_sums_keep_subnormals(prober, Scalar::F64);
}

}  // namespace lanefold::driver
