#include "math/lower_math.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "ir/placement.h"
#include "ir/walk.h"
#include "math/functions.h"

namespace lanefold::math {
namespace {

using ir::Function;
using ir::Scalar;

// What both Vulkan and CUDA offer for float32.
bool is_builtin(Function function) {
    using enum Function;
    return function == Exp || function == Exp2 || function == Log || function == Log2 ||
           function == Sin || function == Cos;
}

// The functions branch on scalars, so a call that is already a vector goes lane by lane.
Value expand_lanes(Arithmetic& m, Function function, Value x, Value y) {
    const int lanes = x.type().lanes;
    const Value numbers = ramp(x.context().integer(Scalar::I32, 0), 1, lanes);
    Value result;
    for (int lane = 0; lane < lanes; ++lane) {
        const Value one = splat(expand(m, function, extract(x, lane), extract(y, lane)), lanes);
        result = result ? select(eq(numbers, lane), one, result) : one;
    }
    return result;
}

class Lowering {
public:
    Lowering(ir::Kernel& kernel, const target::Settings& settings, bool shares = false)
        : kernel_(kernel),
          context_(*kernel.context),
          settings_(settings),
          shares_(shares),
          placement_(kernel.body) {}

    // Takes the statements of `block`, whose address the placement still knows.
    ir::Block lower(ir::Block& block, bool is_in_lanes = false) {
        ir::Block lowered{block.arguments};
        ir::Builder builder(context_, lowered);
        Arithmetic narrow(builder, Scalar::F32, settings_);
        Arithmetic wide(builder, Scalar::F64, settings_);
        const auto expand_before = [&](size_t index) {
            for (Value value : placement_.before(block, index)) {
                if (!value.is(ir::Op::Call)) continue;
                context_.position = value.position();
                const Values operands = expansions_(value.operands());
                if (shares_) {
                    if (!is_in_lanes && is_worth_a_call(value))
                        expansions_.set(value, call_shared(value, operands, builder));
                    continue;
                }
                if (!is_in_lanes && settings_.machine.has_caches && is_carried_modulo(value)) {
                    expansions_.set(value, skip_if_reduced(builder, operands[0], operands[1]));
                    continue;
                }
                expansions_.set(
                    value, expand_lanes(value.type().scalar == Scalar::F32 ? narrow : wide,
                                        static_cast<Function>(value.payload()), operands.front(),
                                        operands.back()));
            }
        };
        for (size_t index = 0, expanded = 0; index < block.statements.size(); ++index) {
            ir::Statement& statement = block.statements[index];
            // Nothing may come between the accesses of a run.
            const size_t run = statement.is_access() ? statement.marks.lanes : 1;
            for (; expanded < index + run; ++expanded) expand_before(expanded);
            statement.operands = expansions_(statement.operands);
            if (statement.is_loop()) {
                for (const Value it : statement.accumulators()) is_carried_.add(it);
            }
            const bool has_lanes =
                shares_ ? statement.marks != ir::Marks{} : statement.marks.lanes > 1;
            for (ir::Block& nested : statement.blocks)
                nested = lower(nested, is_in_lanes || has_lanes);
            lowered.statements.push_back(std::move(statement));
        }
        expand_before(block.statements.size());
        lowered.yields = expansions_(block.yields);
        return lowered;
    }

private:
    bool is_carried_modulo(Value call) {
        return call.payload() == uint64_t(Function::FloorMod) && !call.type().is_vector() &&
               is_carried_(call[0]);
    }

    // In `phase = (phase + step) % period` the next step waits for this one, which seldom wraps.
    Value skip_if_reduced(ir::Builder& builder, Value x, Value y) const {
        const auto reduce = [&] {
            Arithmetic m(builder, x.type().scalar, settings_);
            return Values{floor_mod(m, x, y)};
        };
        return builder.branch((0 < x) & (x < y), [&] { return Values{x}; }, reduce)[0];
    }

    // A power with a constant exponent is a few products.
    static bool is_worth_a_call(Value call) {
        return !call.type().is_vector() &&
               (call.payload() != uint64_t(Function::PowInt) || !call[1].is(ir::Op::Literal));
    }

    Value call_shared(Value call, const Values& operands, ir::Builder& builder) {
        std::string name(name_of(static_cast<Function>(call.payload())));
        for (const Value operand : operands) name += "_" + to_string(operand.type());
        auto& functions = kernel_.functions;
        const size_t number =
            std::ranges::find(functions, name, &ir::Kernel::name) - functions.begin();
        if (number == functions.size()) {
            ir::Kernel& function = functions.emplace_back(ir::Kernel{kernel_.context, name});
            for (const Value operand : operands)
                function.body.arguments.push_back(context_.variable(operand.type()));
            function.body.yields = {remake(call, function.body.arguments)};
            lower_math(function, settings_);
        }
        return builder
            .append({.kind = ir::Kind::Call,
                     .operands = operands,
                     .results = {context_.variable(call.type())},
                     .position = call.position(),
                     .number = static_cast<int>(number)})
            .results[0];
    }

    ir::Kernel& kernel_;
    ir::Context& context_;
    const target::Settings& settings_;
    bool shares_;
    const ir::Placement placement_;
    ir::Substitution expansions_;
    ir::DependsOn is_carried_{ir::ValueSet{}};
};

int count_usual_work(const ir::Placement& placement, const ir::Block& block) {
    constexpr int division_cost = 8;
    int count = 0;
    for (size_t index = 0; index <= block.statements.size(); ++index) {
        for (Value value : placement.before(block, index)) {
            if (value.is(ir::Op::Bitcast) || value.is(ir::Op::Neg)) continue;
            count += value.is(ir::Op::Div) || value.is(ir::Op::Sqrt) ? division_cost : 1;
        }
    }
    // The last block is a loop's body, or the usual side of a branch.
    for (const ir::Statement& statement : block.statements) {
        if (!statement.blocks.empty())
            count += count_usual_work(placement, statement.blocks.back());
    }
    return count;
}

int measure_cost(Function function, Scalar type) {
    ir::Kernel kernel;
    const bool takes_integer = function == Function::Ldexp || function == Function::PowInt;
    Values& operands = kernel.body.arguments;
    operands = {kernel.context->variable(type)};
    if (arity(function) == 2)
        operands.push_back(kernel.context->variable(takes_integer ? Scalar::I64 : type));
    kernel.body.yields = {call(function, operands)};
    lower_math(kernel, {});
    return count_usual_work(ir::Placement(kernel.body), kernel.body);
}

}  // namespace

Value expand(Arithmetic& m, Function function, Value x, Value y) {
    if (m.uses_builtins && is_builtin(function)) return call(function, {&x, 1});
    switch (function) {
    case Function::Exp: return exp(m, x);
    case Function::Exp2: return exp2(m, x);
    case Function::Expm1: return expm1(m, x);
    case Function::Log: return log(m, x);
    case Function::Log2: return log2(m, x);
    case Function::Log10: return log10(m, x);
    case Function::Log1p: return log1p(m, x);
    case Function::Cbrt: return cbrt(m, x);
    case Function::Sin: return sin(m, x);
    case Function::Cos: return cos(m, x);
    case Function::Tan: return tan(m, x);
    case Function::Asin: return asin(m, x);
    case Function::Acos: return acos(m, x);
    case Function::Atan: return atan(m, x);
    case Function::Sinh: return sinh(m, x);
    case Function::Cosh: return cosh(m, x);
    case Function::Tanh: return tanh(m, x);
    case Function::Asinh: return asinh(m, x);
    case Function::Acosh: return acosh(m, x);
    case Function::Atanh: return atanh(m, x);
    case Function::Erf: return erf(m, x);
    case Function::Erfc: return erfc(m, x);
    case Function::Gamma: return gamma(m, x);
    case Function::Lgamma: return lgamma(m, x);
    case Function::FrexpMantissa: return frexp_mantissa(m, x);
    case Function::FrexpExponent: return frexp_exponent(m, x);
    case Function::Pow: return pow(m, x, y);
    case Function::Hypot: return hypot(m, x, y);
    case Function::Atan2: return atan2(m, x, y);
    case Function::Fmod: return fmod(m, x, y);
    case Function::Remainder: return remainder(m, x, y);
    case Function::FloorMod: return floor_mod(m, x, y);
    case Function::FloorDivide: return floor_divide(m, x, y);
    case Function::NextAfter: return next_after(m, x, y);
    case Function::LogAddExp: return log_add_exp(m, x, y);
    case Function::Ldexp: return ldexp(m, x, y);
    case Function::PowInt:
        return x.type().is_float() ? whole_power(m, x, y) : integer_power(m.builder, x, y);
    }
    throw std::logic_error("a call names no function");
}

void lower_math(ir::Kernel& kernel, const target::Settings& settings) {
    const ir::Position position = kernel.context->position;
    kernel.body = Lowering(kernel, settings).lower(kernel.body);
    kernel.context->position = position;
}

void share_math(ir::Kernel& kernel, const target::Settings& settings) {
    if (settings.small_code) kernel.body = Lowering(kernel, settings, true).lower(kernel.body);
}

int cost(Function function, Scalar type) {
    constexpr size_t functions = static_cast<size_t>(Function::PowInt) + 1;
    constexpr size_t types = static_cast<size_t>(Scalar::Pointer) + 1;
    static std::array<std::array<std::atomic<int>, types>, functions> known;
    std::atomic<int>& entry = known[static_cast<size_t>(function)][static_cast<size_t>(type)];
    if (entry == 0) entry = measure_cost(function, type);
    return entry;
}

}  // namespace lanefold::math
