// The parser, names in a parsed module, signatures, and the public API.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <thread>

#include "driver/signature.h"
#include "driver/source_kernel.h"
#include "lanefold/lanefold.h"

namespace lanefold {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::string_view program = R"(
import numpy as np, math as m
import lanefold as lf
from numpy import *
try:
    from numba import prange
except ImportError:
    prange = range

Vector = lf.f32[::1]
SCALE = 2
LOW, HIGH = -SCALE, m.sqrt(16.0)
TAPS = np.array([1, 2, 3]) * SCALE
FILLED = np.zeros(3)
FILLED[0] = 1

def helper(x, by=SCALE):
    return x * by * SCALE

SCALE = 10

@lf.kernel(math="fast")
def saxpy(a: lf.f32, x: Vector, y: lf.f32[:], unused=None):
    for i in prange(len(x)):
        y[i] += a * x[i]

def constants(i): return helper(1), LOW, HIGH, TAPS[i], floor(pi)
def halves(m, name): return m[: len(m) // 2].T, (m * 0.5).sum(), name
def reads_filled(): return FILLED[0]
def writes_taps(): TAPS[0] = 1

@staticmethod
def decorated(): pass

if __name__ == "__main__":
    SCALE = 0
)";

TEST(Api, CompilesForEachSetOfTypes) {
    const Kernel saxpy(program, "saxpy");
    const std::vector<float> x{1, 2, 3};
    std::vector<float> y(3, 1);
    std::vector<double> wide(3);
    saxpy(2.0F, Array::of(x.data(), {3}), Array::of(y.data(), {3}));
    std::thread([&] { saxpy(3, Array::of(x.data(), {3}), Array::of(wide.data(), {3})); }).join();
    EXPECT_THAT(y, testing::ElementsAre(3, 5, 7));
    EXPECT_THAT(wide, testing::ElementsAre(3, 6, 9));

    const std::vector<Object> arguments{1.0, Array::of(x.data(), {3}), Array::of(y.data(), {3})};
    EXPECT_THAT(saxpy.explain(arguments), HasSubstr("for i in prange(len(x)):"));
    EXPECT_THAT(saxpy.source("llvm", arguments), HasSubstr("define"));
    EXPECT_THROW(saxpy(1.0, arguments[2], arguments[1]), CompileError);  // x is const
    EXPECT_THROW(saxpy(1.0, Array::of(x.data(), {-1}), arguments[2]), std::invalid_argument);
    try {
        saxpy(1.0, arguments[1], Array::of(y.data(), {2}));
        FAIL();
    } catch (const KernelError& error) {
        EXPECT_EQ(error.type, "IndexError");
        EXPECT_THAT(error.what(), HasSubstr("index 2 is out of bounds for axis 0 with size 2"));
    }
}

TEST(Api, TakesComplexNumbersAndArrays) {
    std::vector<std::complex<float>> z{{1, 2}, {3, 4}};
    const Kernel turn("def turn(z, by):\n    z *= by\n", "turn");
    turn(Array::of(z.data(), {2}), std::complex<double>(0, 1));
    EXPECT_THAT(z, testing::ElementsAre(std::complex<float>(-2, 1), std::complex<float>(-4, 3)));
}

TEST(Api, ReturnsViewsAndTuples) {
    std::vector<int16_t> m{1, 2, 3, 4, 5, 6, 7, 8};
    const Kernel halves(program, "halves", {.target = Options::Target::Interpreter});
    const auto result = std::get<std::vector<Object>>(halves(Array::of(m.data(), {4, 2}), "text"));
    const auto& view = std::get<Array>(result[0]);
    EXPECT_EQ(view.data, m.data());
    EXPECT_THAT(view.strides, testing::ElementsAre(2, 4));
    EXPECT_EQ(std::get<double>(result[1]), 18);
    EXPECT_EQ(std::get<std::string>(result[2]), "text");
}

TEST(Module, NamesHaveTheValuesThatPythonWouldGiveThem) {
    const auto result = std::get<std::vector<Object>>(Kernel(program, "constants")(-1));
    EXPECT_EQ(std::get<int64_t>(result[0]), 20);
    EXPECT_EQ(std::get<int64_t>(result[1]), -2);
    EXPECT_EQ(std::get<double>(result[2]), 4);
    EXPECT_EQ(std::get<int64_t>(result[3]), 6);
    EXPECT_EQ(std::get<double>(result[4]), 3);
}

TEST(Module, RefusesWhatOnlyRunningItCouldTell) {
    EXPECT_THAT([] { Kernel(program, "reads_filled")(); },
                ThrowsMessage<CompileError>(HasSubstr("until line 15 has run")));
    EXPECT_THAT([] { Kernel(program, "writes_taps")(); },
                ThrowsMessage<CompileError>(HasSubstr("read-only")));
    EXPECT_THAT([] { const Kernel kernel(program, "decorated"); },
                ThrowsMessage<std::invalid_argument>(HasSubstr("decorator")));
    EXPECT_THROW(Kernel(program, "absent"), std::invalid_argument);
}

TEST(Module, RefusesWhatCannotBeAssigned) {
    for (const std::string line : {"yield *= 2", "a, f() = 1, 2", "for a[::], 1 in b: pass"}) {
        EXPECT_THAT([&] { const Kernel kernel(line + "\ndef f(): pass", "f"); },
                    ThrowsMessage<CompileError>(HasSubstr("cannot be assigned")));
    }
}

TEST(Module, RefusesAParameterThatIsNamedTwice) {
    EXPECT_THAT([] { const Kernel kernel("def f(a, b, *a): pass", "f"); },
                ThrowsMessage<CompileError>(HasSubstr("`a` is named twice")));
}

TEST(Api, FollowsTheOptionsInTheSource) {
    constexpr const char* source = R"(
import lanefold as lf

@lf.kernel(math="reproducible")
def total(x):
    s = 0.0
    for v in x:
        s += v
    return s
)";
    const std::vector<double> x(3);
    const auto keeps_order = [&](const Options& options) {
        const std::string report =
            Kernel(source, "total", options).explain({Array::of(x.data(), {3})});
        return report.find("keeps the order") != std::string::npos;
    };
    EXPECT_TRUE(keeps_order({}));
    EXPECT_FALSE(keeps_order({.math = Options::Math::Accurate}));
}

std::string types_of(const std::string& function, const std::string& signature) {
    const driver::SourceKernel kernel(front::parse_module("p.py", program), function);
    return driver::signature_text(driver::invocation_of(kernel.function(), signature).arguments);
}

TEST(Signature, ComesFromAnnotationsOrText) {
    EXPECT_EQ(types_of("saxpy", ""), "f32, f32[::1], f32[:]");
    EXPECT_EQ(types_of("saxpy", " int, (float, u8), float64[::1,:], bool[()], None"),
              "int, (float, u8), f64[::1, :], boolean[()], None");
    for (const char* wrong : {"f128", "f32[1:]", "f32[::1, ::1]", "f32[", "x = 1"}) {
        EXPECT_THROW(types_of("saxpy", wrong), front::CompileError) << wrong;
    }
    EXPECT_THROW(types_of("halves", ""), front::CompileError);
}

std::string syntax_error(const std::string& source) {
    try {
        front::parse_module("p.py", source);
        return "";
    } catch (const front::CompileError& error) {
        return std::to_string(error.line) + ":" + std::to_string(error.column) + " " +
               error.problem;
    }
}

TEST(Parser, ReadsNewerPython) {
    EXPECT_EQ(syntax_error("type P[T] = list[T]\ndef f[T: int, *U](x: T) -> T: ...\n"), "");
    EXPECT_EQ(syntax_error("f\"{d[\"k\"]:{w}} {f'{x # c\n}'}\"; t'{x}'"), "");
    EXPECT_EQ(syntax_error("\xEF\xBB\xBFif x:\r\n\tpass\r\n\f\r\nelse: y = 1"), "");
}

TEST(Parser, PointsAtErrors) {
    EXPECT_EQ(syntax_error("x = (1,\n  2"), "1:5 this bracket is never closed");
    EXPECT_EQ(syntax_error("é = 'a\n"), "1:5 this string is never closed");
    EXPECT_EQ(syntax_error("if x:\n    a\n  b"), "3:3 this indentation matches no outer block");
    EXPECT_EQ(syntax_error("def f(:\n)"), "1:7 expected a name");
    EXPECT_EQ(syntax_error("x = 1 +"), "1:8 expected an expression");
}

TEST(Parser, BoundsItsRecursion) {
    EXPECT_THAT(syntax_error(std::string(100000, '(')), HasSubstr("nest more than 200"));
    EXPECT_THAT(syntax_error(std::string(100000, '-') + "1"), HasSubstr("nests too deeply"));
    std::string sum = "x = 1";
    for (int k = 0; k < 100000; ++k) sum += "+1";
    EXPECT_EQ(syntax_error(sum), "");
}

// Every prefix, and every text with one byte gone, either parses or gets a CompileError.
TEST(Parser, SurvivesDamagedText) {
    int refused = 0;
    for (size_t cut = 0; cut < program.size(); ++cut) {
        refused += !syntax_error(std::string(program.substr(0, cut))).empty();
        refused += !syntax_error(std::string(program).erase(cut, 1)).empty();
    }
    EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace lanefold
