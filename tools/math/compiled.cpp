#include "compiled.h"

#include "ir/builder.h"

namespace lanefold::math_tools {
namespace {

using ir::Scalar;
using ir::Value;

target::Settings settings_for(const Variant& variant) {
    target::Settings settings{target::host_machine(), variant.math};
    settings.machine.has_fma = variant.has_fma;
    return settings;
}

template <class X, class Y>
std::vector<double> run_as(const Compiled& compiled, const Inputs& inputs) {
    const std::vector<X> x(inputs.x.begin(), inputs.x.end());
    const std::vector<Y> y(inputs.y.begin(), inputs.y.end());
    std::vector<X> out(x.size());
    compiled.run(x.data(), y.data(), out.data(), out.size());
    return {out.begin(), out.end()};
}

}  // namespace

ir::Kernel loop_over(ir::Function function, Scalar type, const Variant& variant) {
    ir::Kernel kernel{.name = std::string(name_of(function))};
    ir::Context& context = *kernel.context;
    ir::Values& arguments = kernel.body.arguments;
    for (const char* name : {"x", "y", "out"})
        arguments.push_back(context.variable(Scalar::Pointer, name));
    const Value count = context.variable(Scalar::I64, "count", {0, ir::max_extent});
    arguments.push_back(count);
    const auto array = [&](int argument, Scalar element) {
        return row_major_array(element, arguments[argument], {&count, 1});
    };

    ir::Builder builder(kernel);
    builder.loop(context.i64(0), count, {}, [&](Value i, const ir::Values&) {
        ir::Values operands = {builder.load(array(0, type), {i})};
        const Scalar second = takes_integer(function) ? Scalar::I64 : type;
        if (variant.literal_y) {
            operands.push_back(cast(second, context.real(Scalar::F64, *variant.literal_y)));
        } else if (arity(function) == 2) {
            operands.push_back(builder.load(array(1, second), {i}));
        }
        builder.store(array(2, type), {i}, call(function, operands));
        return ir::Values{};
    });
    const int full = target::host_machine().vector_bytes / ir::Type(type).bytes();
    builder.last().marks = {.lanes = variant.lanes > 0 ? variant.lanes : full,
                            .copies = variant.copies};
    return kernel;
}

Compiled::Compiled(ir::Function function, Scalar type, const Variant& variant)
    : function_(function),
      type_(type),
      program_(loop_over(function, type, variant), variant.backend, settings_for(variant)) {}

void Compiled::run(const void* x, const void* y, void* out, size_t count) const {
    const auto address = [](const void* pointer) { return reinterpret_cast<uint64_t>(pointer); };
    const uint64_t arguments[] = {address(x), address(y), address(out), count};
    program_.run(arguments, 1);
}

std::vector<double> Compiled::operator()(const Inputs& inputs) const {
    const bool is_narrow = type_ == Scalar::F32;
    if (takes_integer(function_))
        return is_narrow ? run_as<float, int64_t>(*this, inputs)
                         : run_as<double, int64_t>(*this, inputs);
    return is_narrow ? run_as<float, float>(*this, inputs) : run_as<double, double>(*this, inputs);
}

}  // namespace lanefold::math_tools
