// The long accuracy sweep. It prints one line of CSV for each function and width, with the worst
// error of the fused, unfused and fast versions, and fails if any is out of bounds.
//
// A float32 function of one operand is tried on every input. A float64 version screens the
// results, and MPFR measures each one that might be the worst so far. All else goes to MPFR.
#include <dlfcn.h>
#include <fmt/core.h>
#include <immintrin.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <deque>

#include "compiled.h"

namespace lanefold::math_tools {
namespace {

using ir::Function;
using ir::Scalar;
using target::MathMode;

struct Version {
    Version(const Entry& entry, Scalar type, MathMode math)
        : function(entry.function),
          type(type),
          compiled(function, type, {.math = math, .copies = 4}),
          bound(math != MathMode::Fast      ? entry.bound
                : function == Function::Pow ? INFINITY
                                            : 4) {}

    double error(double x, double actual, long double expected) const {
        return ulp_error(type, actual, expected, absolute_below(function, x));
    }

    void measure(double x, double y, double actual) {
        const double found = error(x, actual, reference(function, x, y));
        if (found > worst) std::tie(worst, worst_x, worst_y) = std::tuple(found, x, y);
    }

    Function function;
    Scalar type;
    Compiled compiled;
    double bound;
    double worst = 0;
    double worst_x = 0;
    double worst_y = 0;
};

using Versions = std::deque<Version>;

// The C library's long double version of a function, where it has one.
class LongDouble {
public:
    explicit LongDouble(Function function) : function_(function) {
        const std::string_view name = function == Function::Gamma    ? "tgamma"
                                      : function == Function::PowInt ? "pow"
                                                                     : name_of(function);
        if (function != Function::Ldexp)
            address_ = dlsym(RTLD_DEFAULT, fmt::format("{}l", name).c_str());
    }

    long double operator()(double x, double y) const {
        if (!address_) return reference(function_, x, y);
        if (arity(function_) == 1)
            return reinterpret_cast<long double (*)(long double)>(address_)(x);
        return reinterpret_cast<long double (*)(long double, long double)>(address_)(x, y);
    }

private:
    Function function_;
    void* address_ = nullptr;
};

void sample(Versions& versions, const Inputs& inputs, bool is_screened) {
    const Function function = versions[0].function;
    const LongDouble screen(function);
    std::vector<std::vector<double>> actual;
    for (const Version& version : versions) actual.push_back(version.compiled(inputs));
    for (size_t k = 0; k < inputs.x.size(); ++k) {
        const double x = inputs.x[k];
        const double y = inputs.y[k];
        const long double estimate = is_screened ? screen(x, y) : reference(function, x, y);
        for (size_t v = 0; v < versions.size(); ++v) {
            if (versions[v].error(x, actual[v][k], estimate) > versions[v].worst)
                versions[v].measure(x, y, actual[v][k]);
        }
    }
}

constexpr int run_length = 2048;  // consecutive floats, which are evenly spaced
template <class T>
using Run = std::array<T, run_length>;

double saturated(double x) { return x > 0x1p128 ? 0x1p128 : x < -0x1p128 ? -0x1p128 : x; }

// SLEEF's gamma functions fail on large arguments, which would send all of those to MPFR.
template <double (*function)(double)>
__m256d by_c_library(__m256d x) {
    return _mm256_setr_pd(function(x[0]), function(x[1]), function(x[2]), function(x[3]));
}

class Screen {
public:
    explicit Screen(Function function) {
        if (function == Function::Gamma || function == Function::Lgamma) {
            four_at_once_ =
                function == Function::Gamma ? by_c_library<std::tgamma> : by_c_library<std::lgamma>;
            return;
        }
        const std::string symbol = fmt::format("Sleef_{}d4_u{}avx2", name_of(function),
                                               function == Function::Erfc ? 15 : 10);
        void* library = dlopen("libsleef.so.3", RTLD_NOW);
        four_at_once_ = reinterpret_cast<decltype(four_at_once_)>(
            library ? dlsym(library, symbol.c_str()) : nullptr);
        if (!four_at_once_) throw std::runtime_error(dlerror());
    }

    void operator()(const Run<float>& x, Run<double>& out) const {
        if (!interpolate(x, out)) evaluate(x.data(), out.data(), run_length);
    }

private:
    void evaluate(const float* x, double* out, int count) const {
        for (int k = 0; k < count; k += 4)
            _mm256_storeu_pd(out + k, four_at_once_(_mm256_cvtps_pd(_mm_loadu_ps(x + k))));
    }

    // Most runs are so smooth that a cubic through four points predicts four others to 38 bits.
    bool interpolate(const Run<float>& x, Run<double>& out) const {
        constexpr int step = run_length / 6;
        constexpr std::array at = {0,    2 * step, 4 * step, 6 * step,
                                   step, 3 * step, 5 * step, run_length - 1};
        std::array<float, 8> points{};
        std::array<double, 8> y{};
        for (size_t k = 0; k < at.size(); ++k) points[k] = x[at[k]];
        evaluate(points.data(), y.data(), 8);
        for (double& value : y) value = std::abs(value) < 0x1p-200 ? 0 * value : saturated(value);
        if (std::all_of(y.begin(), y.end(), [&](double value) {
                return std::isnan(y[0])
                           ? std::isnan(value)
                           : std::bit_cast<uint64_t>(value) == std::bit_cast<uint64_t>(y[0]);
            })) {
            out.fill(y[0]);
            return true;
        }
        const double first = y[1] - y[0];
        const double second = (y[2] - 2 * y[1] + y[0]) / 2;
        const double third = (y[3] - 3 * y[2] + 3 * y[1] - y[0]) / 6;
        const auto cubic = [=, start = y[0]](int k) {
            const double t = k * (0.5 / step);
            return start + t * (first + (t - 1) * (second + (t - 2) * third));
        };
        for (size_t k = 4; k < at.size(); ++k) {
            if (!(std::abs(cubic(at[k]) - y[k]) <
                  0x1p-38 * std::min(std::abs(y[0]), std::abs(y[7]))))
                return false;
        }
        for (int k = 0; k < run_length; ++k) out[k] = cubic(k);
        return true;
    }

    __m256d (*four_at_once_)(__m256d) = nullptr;
};

// Free of branches, so that the loop around it is vectorized.
bool may_exceed(double error, float actual, double estimate, double least_size) {
    const double size = std::min(std::max(std::abs(estimate), least_size), 0x1p127);
    const double binade =
        std::bit_cast<double>(std::bit_cast<uint64_t>(size) & (uint64_t{0x7ff} << 52));
    const int is_close =
        std::abs(saturated(actual) - saturated(estimate)) <= error * 0x1p-23 * binade;
    const int has_same_sign = std::signbit(static_cast<double>(actual)) == std::signbit(estimate);
    const int are_nan =
        static_cast<int>(std::isnan(actual)) & static_cast<int>(std::isnan(estimate));
    return ((is_close & has_same_sign) | are_nan) == 0;
}

bool are_identical(const Run<float>& a, const Run<float>& b) {
    uint32_t difference = 0;
    for (int k = 0; k < run_length; ++k)
        difference |= std::bit_cast<uint32_t>(a[k]) ^ std::bit_cast<uint32_t>(b[k]);
    return difference == 0;
}

void try_every_float(Versions& versions, uint64_t stride) {
    const Function function = versions[0].function;
    const Screen screen(function);
    Run<float> x{};
    Run<float> actual{};
    Run<double> estimate{};
    Run<float> nearest{};
    for (uint64_t start = 0; start < uint64_t{1} << 32; start += run_length * stride) {
        for (int k = 0; k < run_length; ++k)
            x[k] = std::bit_cast<float>(static_cast<uint32_t>(start) + k);
        screen(x, estimate);
        std::copy(estimate.begin(), estimate.end(), nearest.begin());
        const double least_size = std::max(0x1p-126, absolute_below(function, x[0]));
        for (Version& version : versions) {
            version.compiled.run(x.data(), nullptr, actual.data(), run_length);
            const double worst = version.worst;
            if (worst > 0.5 && are_identical(actual, nearest)) continue;
            int64_t suspects = 0;
            for (int k = 0; k < run_length; ++k)
                suspects += may_exceed(worst, actual[k], estimate[k], least_size);
            for (int k = 0; k < run_length && suspects > 0; ++k) {
                if (may_exceed(version.worst, actual[k], estimate[k], least_size) &&
                    std::isfinite(version.worst))
                    version.measure(x[k], 0, actual[k]);
            }
        }
    }
}

bool sweep(const Entry& entry, Scalar type, uint64_t samples, uint64_t stride, bool is_screened) {
    Versions versions;
    for (const MathMode math : {MathMode::Accurate, MathMode::Reproducible, MathMode::Fast})
        versions.emplace_back(entry, type, math);
    sample(versions, special_inputs(entry.function, type), false);
    uint64_t tried = 0;
    if (type == Scalar::F32 && arity(entry.function) == 1) {
        try_every_float(versions, stride);
        tried = (uint64_t{1} << 32) / stride;
    } else {
        constexpr uint64_t batch = 10'000;
        for (; tried < samples; tried += batch)
            sample(versions, random_inputs(entry, type, batch, tried), is_screened);
    }
    fmt::print("{},{},{}", name_of(entry.function), to_string(ir::Type(type)), tried);
    for (const Version& version : versions) {
        fmt::print(",{:.3f},{:a}", version.worst, version.worst_x);
        if (arity(entry.function) == 2) fmt::print(" {:a}", version.worst_y);
    }
    fmt::print("\n");
    std::fflush(stdout);
    return std::all_of(versions.begin(), versions.end(), [](const Version& version) {
        return version.worst < version.bound || std::isinf(version.bound);
    });
}

}  // namespace
}  // namespace lanefold::math_tools

int main(int argc, char** argv) {
    using namespace lanefold;
    std::vector<std::string> names;
    std::vector<int> widths = {32, 64};
    uint64_t samples = 10'000'000;
    uint64_t stride = 1;
    bool is_screened = false;
    std::vector<std::string> known;
    for (const auto& entry : math_tools::catalog()) known.emplace_back(name_of(entry.function));

    CLI::App app("Measures the worst error of the math functions.");
    app.add_option("functions", names, "All of them by default")->check(CLI::IsMember(known));
    app.add_option("--width", widths)->check(CLI::IsMember({32, 64}))->allow_extra_args(false);
    app.add_option("--samples", samples, "Inputs for each function that is not tried on all");
    app.add_option("--stride", stride, "Try only one in so many float32 inputs")
        ->check(CLI::Range(1, 1 << 20));
    app.add_flag("--screen", is_screened,
                 "Ask MPFR only about samples that look the worst in long double");
    CLI11_PARSE(app, argc, argv);

    bool is_within_bounds = true;
    fmt::print("function,type,inputs,fused,fused at,unfused,unfused at,fast,fast at\n");
    for (const std::string& name : names.empty() ? known : names) {
        const auto& entry =
            math_tools::catalog()[std::find(known.begin(), known.end(), name) - known.begin()];
        for (const int width : widths)
            is_within_bounds &=
                math_tools::sweep(entry, width == 32 ? ir::Scalar::F32 : ir::Scalar::F64, samples,
                                  stride, is_screened);
    }
    return is_within_bounds ? 0 : 1;
}
