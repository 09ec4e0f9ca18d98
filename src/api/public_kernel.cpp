// Implements include/lanefold/lanefold.h.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <mutex>

#include "abi/policy.h"
#include "driver/compiling.h"
#include "driver/gpu/gpu_targets.h"
#include "driver/gpu/transfers.h"
#include "driver/source_kernel.h"
#include "driver/specialization.h"
#include "ir/evaluate.h"
#include "lanefold/lanefold.h"
#include "runtime/devices.h"
#include "runtime/float_state.h"

namespace lanefold {
namespace {

using front::Datum;
using ir::Scalar;
using Kind = Datum::Kind;

template <class Work>
auto compiling_publicly(const Work& work) {
    try {
        return driver::compiling(work);
    } catch (const front::CompileError& error) {
        throw CompileError(error.what(), error.line, error.column);
    }
}

// The arguments of one call.
struct Encoded : abi::Packing {
    std::vector<Datum> types;
    std::vector<Array> arrays;
    std::vector<driver::ArrayArgument> to_copy;  // for a GPU

    explicit Encoded(const std::vector<Object>& arguments) : types(arguments.size()) {
        for (size_t k = 0; k < arguments.size(); ++k) add(arguments[k], &types[k]);
    }

    void add(const Object& object, Datum* datum) {
        const auto number = [&](Scalar scalar, bool weak, uint64_t bits) {
            pack_number(scalar, weak, bits, false, datum);
        };
        if (const auto* x = std::get_if<bool>(&object)) return number(Scalar::Bool, true, *x);
        if (const auto* x = std::get_if<int64_t>(&object)) return number(Scalar::I64, true, *x);
        if (const auto* x = std::get_if<uint64_t>(&object)) return number(Scalar::U64, false, *x);
        if (const auto* x = std::get_if<double>(&object))
            return number(Scalar::F64, true, std::bit_cast<uint64_t>(*x));
        if (const auto* x = std::get_if<float>(&object))
            return number(Scalar::F32, false, std::bit_cast<uint32_t>(*x));
        if (const auto* x = std::get_if<std::complex<double>>(&object)) return add_parts(*x, datum);
        if (const auto* x = std::get_if<std::complex<float>>(&object)) return add_parts(*x, datum);
        if (const auto* x = std::get_if<Array>(&object)) return add_array(*x, datum);
        if (const auto* x = std::get_if<std::string>(&object)) return pack_constant(*x, datum);
        const auto* items = std::get_if<std::vector<Object>>(&object);
        key.push_back(items ? abi::tag(Kind::Tuple, items->size()) : abi::tag(Kind::None));
        if (!items) return;
        *datum = {.kind = Kind::Tuple, .items = std::vector<Datum>(items->size())};
        for (size_t k = 0; k < items->size(); ++k) add((*items)[k], &datum->items[k]);
    }

    template <class Part>
    void add_parts(std::complex<Part> number, Datum* datum) {
        key.push_back(abi::tag(Kind::Complex));
        *datum = {.kind = Kind::Complex, .items = std::vector<Datum>(2)};
        add(number.real(), &datum->items.front());
        add(number.imag(), &datum->items.back());
    }

    void add_array(Array array, Datum* datum) {
        const bool is_complex = array.dtype >= DType::C64;
        const Scalar scalar = !is_complex                 ? static_cast<Scalar>(array.dtype)
                              : array.dtype == DType::C64 ? Scalar::F32
                                                          : Scalar::F64;
        const int part = ir::Type(scalar).bytes();
        const int item = is_complex ? 2 * part : part;
        const size_t rank = array.shape.size();
        if (array.strides.empty()) {
            array.strides.resize(rank);
            uint64_t packed = item;
            for (size_t axis = rank; axis-- > 0; packed *= array.shape[axis])
                array.strides[axis] = static_cast<int64_t>(packed);
        }
        if (array.strides.size() != rank)
            throw std::invalid_argument("an array has one stride for each axis, or none");
        if (std::ranges::any_of(array.shape, [](int64_t extent) { return extent < 0; }))
            throw std::invalid_argument("an array has an axis of negative length");
        const abi::ArrayView view{array.data, array.shape,     array.strides,
                                  scalar,     array.read_only, is_complex};
        if (const char* excess = view.excess())
            throw std::invalid_argument(fmt::format("a kernel cannot take {}", excess));
        to_copy.push_back({lanes.size(), rank, item, part});
        pack_array(view, datum);
        arrays.push_back(std::move(array));
    }
};

struct Version {
    abi::Key key;
    driver::Specialization code;
};

// One owner for all the memory that the results of a call may point into.
struct Memory {
    std::vector<ir::Allocation> made;
    std::vector<Array> given;
    std::shared_ptr<const Version> version;  // for its constants
};

Object decode(const Datum& datum, const std::vector<uint64_t>& lanes,
              const std::shared_ptr<Memory>& memory) {
    if (datum.kind == Kind::Either) return decode(driver::chosen_case(datum, lanes), lanes, memory);
    if (datum.kind == Kind::None) return {};
    if (datum.kind == Kind::Text) return datum.text;
    if (datum.kind != Kind::Number && datum.kind != Kind::Array) {
        std::vector<Object> items;
        items.reserve(datum.items.size());
        for (const Datum& item : datum.items) items.push_back(decode(item, lanes, memory));
        return items;
    }
    const uint64_t* first = &lanes[datum.lane];
    if (datum.kind == Kind::Array) {
        const uint64_t* strides = first + 1 + datum.rank;
        return Array{static_cast<DType>(datum.scalar),
                     reinterpret_cast<void*>(*first),
                     {first + 1, strides},
                     {strides, strides + datum.rank},
                     datum.read_only,
                     memory};
    }
    switch (datum.scalar) {
    case Scalar::Bool: return *first != 0;
    case Scalar::U64: return *first;
    case Scalar::F16:
    case Scalar::BF16:
    case Scalar::F32: return static_cast<float>(ir::decode_float(datum.scalar, *first));
    case Scalar::F64: return ir::decode_float(datum.scalar, *first);
    default: return static_cast<int64_t>(*first);
    }
}

}  // namespace

struct Kernel::State {
    Datum function;
    Options options;
    target::Settings settings;
    std::mutex mutex;
    abi::Recent<Version> versions;

    bool is_gpu() const { return options.target >= Options::Target::Vulkan; }
    runtime::Api api() const {
        return options.target == Options::Target::Cuda ? runtime::Api::Cuda : runtime::Api::Vulkan;
    }

    ir::Outcome run(const driver::Specialization& code, const Encoded& call) const {
        if (!is_gpu()) return code.run(call.lanes, options.threads);
        runtime::Device& device = runtime::open_device(api(), options.device);
        const std::lock_guard lock(device.mutex());
        ir::Outcome outcome =
            driver::run_with_transfers(code, device, call.lanes, call.to_copy).first;
        for (const auto& [position, text] : code.program().take_warnings())
            fmt::print(stderr, "{}:{}: warning: {}\n", code.program().file_name(position),
                       position.line, text);
        return outcome;
    }

    std::shared_ptr<const Version> find(const Encoded& call) {
        const std::scoped_lock lock(mutex);
        const auto suits = [&](const Version& version) { return version.code.suits(call.lanes); };
        if (auto known = versions.find(call.key, suits)) return known;
        const front::Invocation invocation{
            .function = function, .arguments = call.types, .lanes = &call.lanes};
        const auto compile = [&](const auto& destination) {
            return new Version{call.key, {invocation, destination, settings}};
        };
        versions.add(std::shared_ptr<const Version>(compiling_publicly([&] {
            return is_gpu() ? compile(driver::device_emitter(api(), options.device, false))
                            : compile(static_cast<driver::Backend>(options.target));
        })));
        return versions.all().back();
    }
};

Kernel::Kernel(std::string_view source, const std::string& function, const Options& options)
    : state_(std::make_shared<State>()) {
    if (options.threads < 0) throw std::invalid_argument("the number of threads is negative");
    state_->options = options;
    compiling_publicly([&] {
        const driver::SourceKernel kernel(front::parse_module(options.file_name, source), function);
        state_->function = kernel.function();
        state_->settings = {
            .machine = target::host_machine(),
            .math = options.math ? static_cast<target::MathMode>(*options.math) : kernel.math(),
            .bounds = options.bounds.value_or(kernel.bounds())};
    });
}

Object Kernel::call(const std::vector<Object>& arguments) const {
    const runtime::DefaultFloatState floats;  // results are converted, too
    Encoded call(arguments);
    const auto version = state_->find(call);
    const driver::Specialization& code = version->code;
    ir::Outcome outcome = state_->run(code, call);
    if (const auto& failure = outcome.failure) {
        throw KernelError(ir::exception_name(*failure),
                          fmt::format("{} ({})", failure->message, code.place_of(*failure)));
    }
    return decode(code.result(), outcome.results,
                  std::make_shared<Memory>(
                      Memory{std::move(outcome.allocations), std::move(call.arrays), version}));
}

std::string Kernel::explain(const std::vector<Object>& arguments) const {
    const Encoded call(arguments);
    return driver::compiling([&] { return state_->find(call)->code.explain(call.lanes); });
}

std::string Kernel::source(std::string_view stage, const std::vector<Object>& arguments) const {
    return state_->find(Encoded(arguments))->code.program().source(stage);
}

}  // namespace lanefold
