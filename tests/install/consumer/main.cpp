#include <lanefold/lanefold.h>

#include <cstdio>

int main() {
    const lanefold::Kernel total("def total(a, k): return (a * k).sum()", "total");
    const std::vector<double> values{1, 2, 3};
    std::printf("%g\n", std::get<double>(total(lanefold::Array::of(values.data(), {3}), 2.0)));
    try {
        lanefold::Kernel("def broken(:", "broken");
    } catch (const lanefold::CompileError& error) {
        std::printf("line %d\n", static_cast<int>(error.line));
    }
}
