// The public affine builder: a thin, checked shell over ir::Builder and ir::Affine.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "driver/compiling.h"
#include "driver/pipeline.h"
#include "driver/program.h"
#include "ir/affine.h"
#include "ir/builder.h"
#include "ir/evaluate.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "lanefold/affine.h"
#include "runtime/float_state.h"

namespace lanefold::affine {
namespace {

using ir::Op;
using ir::Scalar;

Scalar scalar_of(Type type) {
    constexpr Scalar scalars[] = {Scalar::I32, Scalar::I64, Scalar::F32, Scalar::F64};
    return scalars[static_cast<size_t>(type)];
}

// Names go into IR text.
std::string identifier(std::string name) {
    const auto is_part = [](unsigned char c) {
        return std::isalnum(c) != 0 || c == '_' || c >= 0x80;
    };
    if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ||
        !std::all_of(name.begin(), name.end(), is_part)) {
        throw Error(fmt::format("'{}' is not a name: use letters, digits and underscores", name));
    }
    return name;
}

// Reports the faults of the layers beneath as the one public kind.
template <class Action>
auto checked(const Action& action) {
    try {
        return action();
    } catch (const std::invalid_argument& fault) {
        throw Error(fault.what());
    } catch (const ir::MalformedKernel& fault) {
        throw Error(fault.what());
    }
}

uint64_t lane_of(const Argument& argument, ir::Value parameter) {
    const ir::Type type = parameter.type();
    const auto* address = std::get_if<void*>(&argument);
    const auto* whole = std::get_if<int64_t>(&argument);
    const auto* real = std::get_if<double>(&argument);
    if (type.is_pointer() && address) return reinterpret_cast<uint64_t>(*address);
    if (type.is_float() && !address) {
        return ir::encode_float(type.scalar, real ? *real : static_cast<double>(*whole));
    }
    if (!type.is_integer() || !whole) {
        throw Error(fmt::format("{} takes {}", parameter.name(),
                                type.is_pointer() ? "an address"
                                : type.is_float() ? "a number"
                                                  : "an integer"));
    }
    if (*whole < parameter.promise().min || *whole > parameter.promise().max ||
        ir::normalize(type.scalar, *whole) != static_cast<uint64_t>(*whole)) {
        throw Error(fmt::format("{} is out of range for {}", *whole, parameter.name()));
    }
    return *whole;
}

}  // namespace

struct Builder::State {
    const Builder* owner;
    ir::Kernel kernel;
    ir::Builder builder{kernel};
    ir::Affine affine;
    ir::Values values;
    int depth = 0;

    ir::Context& context() const { return *kernel.context; }

    template <class Public>
    static State& of(const Public& value) {
        if (!value.handle_.builder) throw Error("a value that no builder made is used");
        return *value.handle_.builder->state_;
    }

    template <class Public>
    Public wrap(ir::Value value) {
        Public wrapped;
        wrapped.handle_ = {owner, values.size()};
        values.push_back(value);
        return wrapped;
    }
    template <class Public>
    std::vector<Public> wrap(const ir::Values& all) {
        std::vector<Public> wrapped;
        wrapped.reserve(all.size());
        for (const ir::Value value : all) wrapped.push_back(wrap<Public>(value));
        return wrapped;
    }

    template <class Public>
    ir::Value unwrap(const Public& value) const {
        if (&of(value) != this) throw Error("a value of another builder is used");
        return values[value.handle_.number];
    }
    ir::Value unwrap(const Natural& number) const {
        const auto* constant = std::get_if<int64_t>(&number);
        return constant ? context().i64(*constant) : unwrap(std::get<Value>(number));
    }
    template <class Public>
    ir::Values unwrap(const std::vector<Public>& all) const {
        ir::Values unwrapped;
        unwrapped.reserve(all.size());
        for (const Public& value : all) unwrapped.push_back(unwrap(value));
        return unwrapped;
    }

    template <class Public>
    static Public combine(Op op, const Public& a, const Public& b) {
        const runtime::DefaultFloatState floats;
        State& state = of(a);
        const std::array operands{state.unwrap(a), state.unwrap(b)};
        const std::string fault = ir::type_error(op, operands[0].type(), operands, 0);
        if (!fault.empty()) throw Error(fault);
        return state.wrap<Public>(ir::binary(op, operands[0], operands[1]));
    }

    Index scale(ir::Value (ir::Affine::*operation)(ir::Value, ir::Value), Index index,
                const Natural& by) {
        return wrap<Index>(checked([&] { return (affine.*operation)(unwrap(index), unwrap(by)); }));
    }

    ir::Value parameter(ir::Type type, const std::string& name, ir::Promise promise = {}) {
        return kernel.body.arguments.emplace_back(
            context().variable(type, identifier(name), promise));
    }

    ir::Values checked_subscripts(ir::Value array, const Indices& indices) {
        if (indices.size() != rank_of(array)) {
            throw Error(fmt::format("{} has {} axes, not {}", address_of(array).name(),
                                    rank_of(array), indices.size()));
        }
        ir::Values subscripts;
        for (size_t axis = 0; axis < indices.size(); ++axis) {
            const ir::Value at = subscripts.emplace_back(cast(Scalar::I64, unwrap(indices[axis])));
            const ir::Value extent = extents_of(array)[axis];
            builder.check(
                (0 <= at) & (at < extent), ir::Error::Index,
                fmt::format("index {{0}} is out of bounds for axis {} of {} with size {{1}}", axis,
                            address_of(array).name()),
                {at, extent});
        }
        return subscripts;
    }

    // A copy in a context of its own, so that building can go on while it is compiled or run.
    ir::Kernel finish(const Values& results) const {
        if (depth > 0) throw Error("a kernel cannot be finished inside one of its loops");
        ir::Kernel whole = kernel;
        whole.body.yields = unwrap(results);
        checked([&] { ir::verify(whole); });
        return ir::parse(ir::print(whole));
    }
};

Value operator+(Value a, Value b) { return Builder::State::combine(Op::Add, a, b); }
Value operator-(Value a, Value b) { return Builder::State::combine(Op::Sub, a, b); }
Value operator*(Value a, Value b) { return Builder::State::combine(Op::Mul, a, b); }
Value operator/(Value a, Value b) { return Builder::State::combine(Op::Div, a, b); }
Index operator+(Index a, Index b) { return Builder::State::combine(Op::Add, a, b); }
Index operator-(Index a, Index b) { return Builder::State::combine(Op::Sub, a, b); }

Index operator-(Index a) {
    Builder::State& state = Builder::State::of(a);
    return state.wrap<Index>(state.affine.neg(state.unwrap(a)));
}

Builder::Builder(const std::string& kernel_name) : state_(new State{this}) {
    state_->kernel.name = identifier(kernel_name);
}

Builder::~Builder() {
    driver::with_stack_to_destroy([state = state_.release()] { delete state; });
}

Value Builder::natural(const std::string& name) {
    return state_->wrap<Value>(state_->parameter(Scalar::I64, name, {0, ir::max_extent}));
}

Value Builder::scalar(const std::string& name, Type type) {
    return state_->wrap<Value>(state_->parameter(scalar_of(type), name));
}

Array Builder::array(const std::string& name, Type type, const Shape& shape) {
    if (shape.size() > ir::max_rank)
        throw Error(fmt::format("an array has at most {} axes", ir::max_rank));
    for (const Natural& extent : shape) lit(extent);
    const ir::Value address = state_->parameter(Scalar::Pointer, name);
    return state_->wrap<Array>(
        ir::row_major_array(scalar_of(type), address, state_->unwrap(shape)));
}

Value Builder::integer(Type type, int64_t number) {
    const runtime::DefaultFloatState floats;
    return state_->wrap<Value>(state_->context().integer(scalar_of(type), number));
}

Value Builder::real(Type type, double number) {
    const runtime::DefaultFloatState floats;
    if (!ir::Type(scalar_of(type)).is_float()) throw Error("a real constant needs a float type");
    return state_->wrap<Value>(state_->context().real(scalar_of(type), number));
}

Value Builder::convert(Type type, Index index) {
    const runtime::DefaultFloatState floats;
    return state_->wrap<Value>(cast(scalar_of(type), state_->unwrap(index)));
}

Index Builder::lit(const Natural& number) {
    return state_->wrap<Index>(checked([&] { return state_->affine.lit(state_->unwrap(number)); }));
}

Index Builder::mul(Index index, const Natural& constant) {
    return state_->scale(&ir::Affine::mul, index, constant);
}

Index Builder::semimul(Index index, const Natural& factor) {
    return state_->scale(&ir::Affine::semimul, index, factor);
}

Index Builder::floordiv(Index index, const Natural& divisor) {
    return state_->scale(&ir::Affine::floordiv, index, divisor);
}

Index Builder::ceildiv(Index index, const Natural& divisor) {
    return state_->scale(&ir::Affine::ceildiv, index, divisor);
}

Index Builder::rem(Index index, const Natural& divisor) {
    return state_->scale(&ir::Affine::rem, index, divisor);
}

Index Builder::linearize(const Indices& indices, const Shape& shape) {
    State& s = *state_;
    return s.wrap<Index>(
        checked([&] { return s.affine.linearize(s.unwrap(indices), s.unwrap(shape)); }));
}

Indices Builder::delinearize(Index index, const Shape& shape) {
    State& s = *state_;
    return s.wrap<Index>(
        checked([&] { return s.affine.delinearize(s.unwrap(index), s.unwrap(shape)); }));
}

Indices Builder::map(const std::function<Indices(const Indices&)>& function, const Indices& indices,
                     const Shape& input_moduli, const Shape& output_moduli) {
    State& s = *state_;
    ir::Affine::Function symbolic;
    for (size_t k = 0; k < indices.size(); ++k) {
        symbolic.parameters.push_back(s.context().variable(Scalar::Index, "input"));
    }
    symbolic.results = s.unwrap(function(s.wrap<Index>(symbolic.parameters)));
    return s.wrap<Index>(checked([&] {
        return s.affine.map(symbolic, s.unwrap(indices), s.unwrap(input_moduli),
                            s.unwrap(output_moduli));
    }));
}

Value Builder::load(Array array, const Indices& subscripts) {
    State& s = *state_;
    const ir::Value element =
        s.builder.load(s.unwrap(array), s.checked_subscripts(s.unwrap(array), subscripts));
    if (s.depth > 0) s.affine.add_varying(element);
    return s.wrap<Value>(element);
}

void Builder::store(Array array, const Indices& subscripts, Value value) {
    State& s = *state_;
    const ir::Value target = s.unwrap(array);
    if (s.unwrap(value).type() != target.type()) {
        throw Error(fmt::format("{} holds {}, not {}", address_of(target).name(),
                                to_string(target.type()), to_string(s.unwrap(value).type())));
    }
    s.builder.store(target, s.checked_subscripts(target, subscripts), s.unwrap(value));
}

Values Builder::loop(Index begin, Index end, Index step, const Values& initial, const Body& body,
                     int lanes) {
    State& s = *state_;
    if (s.depth >= ir::max_block_depth)
        throw Error(fmt::format("loops are nested more than {} deep", ir::max_block_depth));
    ir::Statement loop{
        ir::Kind::For, {s.unwrap(begin), s.unwrap(end), s.unwrap(step)}, {}, {ir::Block{}}};
    loop.marks.lanes = lanes;
    ir::Values accumulators;
    loop.body().arguments = {s.context().variable(Scalar::Index, "i")};
    for (const ir::Value value : s.unwrap(initial)) {
        loop.operands.push_back(value);
        accumulators.push_back(
            loop.body().arguments.emplace_back(s.context().variable(value.type())));
        loop.results.push_back(s.context().variable(value.type()));
    }
    for (const ir::Value argument : loop.body().arguments) s.affine.add_varying(argument);
    {
        // If the body throws, building goes on as though the loop had never begun.
        struct Inside {
            State& state;
            ir::Builder outer;
            ~Inside() {
                state.builder = outer;
                --state.depth;
            }
        } const inside{s, s.builder};
        s.builder = ir::Builder(s.context(), loop.body());
        ++s.depth;
        loop.body().yields =
            s.unwrap(body(s.wrap<Index>(loop.index()), s.wrap<Value>(accumulators)));
    }
    if (!loop.step().is(Op::Literal))
        s.builder.check(ne(loop.step(), 0), ir::Error::Value, "a loop's step is 0");
    const ir::Values results = s.builder.append(std::move(loop)).results;
    if (s.depth > 0) {
        for (const ir::Value result : results) s.affine.add_varying(result);
    }
    return s.wrap<Value>(results);
}

std::string Builder::text(const Values& results, const std::vector<std::string>& passes) const {
    return driver::compiling([&] {
        ir::Kernel kernel = state_->finish(results);
        for (const std::string& name : passes) {
            const driver::Pass* pass = checked([&] { return &driver::find_pass(name); });
            driver::run_passes({pass, 1}, kernel, {});
        }
        return ir::print(kernel);
    });
}

Function Builder::compile(const Values& results) const {
    const auto program = driver::compiling([&] {
        return std::make_shared<const driver::Program>(state_->finish(results),
                                                       driver::Backend::Cpu,
                                                       target::Settings{target::host_machine()});
    });
    return [program](const std::vector<Argument>& arguments) {
        const runtime::DefaultFloatState floats;
        const ir::Block& body = program->kernel().body;
        if (arguments.size() != body.arguments.size()) {
            throw Error(fmt::format("{} takes {} arguments, not {}", program->kernel().name,
                                    body.arguments.size(), arguments.size()));
        }
        std::vector<uint64_t> lanes(arguments.size());
        for (size_t k = 0; k < arguments.size(); ++k)
            lanes[k] = lane_of(arguments[k], body.arguments[k]);
        const ir::Outcome outcome = program->run(lanes);
        if (outcome.failure) throw Error(outcome.failure->message);
        std::vector<Argument> returned;
        for (size_t k = 0; k < outcome.results.size(); ++k) {
            const ir::Type type = body.yields[k].type();
            if (type.is_float()) {
                returned.emplace_back(ir::decode_float(type.scalar, outcome.results[k]));
            } else {
                returned.emplace_back(static_cast<int64_t>(outcome.results[k]));
            }
        }
        return returned;
    };
}

}  // namespace lanefold::affine
