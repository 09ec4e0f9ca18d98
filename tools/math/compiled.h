// One math function as a compiled loop over arrays.
#pragma once

#include <optional>

#include "catalog.h"
#include "driver/program.h"

namespace lanefold::math_tools {

// Accurate mode on a machine without FMA gives the bits of Reproducible.
struct Variant {
    target::MathMode math = target::MathMode::Accurate;
    bool has_fma = true;
    driver::Backend backend = driver::Backend::Cpu;
    int lanes = 0;  // 0: as many as a vector of the host holds
    int copies = 1;
    std::optional<double> literal_y;  // the second operand, known when compiling
};

// (x, y, out, count): out[i] = function(x[i], y[i])
ir::Kernel loop_over(ir::Function function, ir::Scalar type, const Variant& variant);

class Compiled {
public:
    Compiled(ir::Function function, ir::Scalar type, const Variant& variant);

    void run(const void* x, const void* y, void* out, size_t count) const;
    std::vector<double> operator()(const Inputs& inputs) const;

    const driver::Program& program() const { return program_; }

private:
    ir::Function function_;
    ir::Scalar type_;
    driver::Program program_;
};

}  // namespace lanefold::math_tools
