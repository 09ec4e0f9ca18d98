// Implements include/lanefold/lanefold.h.
#include <fmt/core.h>

#include <bit>
#include <map>
#include <mutex>

#include "driver/compiling.h"
#include "driver/gpu_targets.h"
#include "driver/signature.h"
#include "driver/source_kernel.h"
#include "driver/specialization.h"
#include "driver/transfers.h"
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
struct Encoded {
    std::vector<Datum> types;
    std::vector<uint64_t> lanes;
    std::vector<Array> arrays;
    std::vector<driver::ArrayArgument> to_copy;  // for a GPU
    std::string key;

    explicit Encoded(const std::vector<Object>& arguments) {
        for (const Object& argument : arguments) types.push_back(add(argument));
        key += driver::signature_text(types);
    }

    Datum number(Scalar scalar, bool weak, uint64_t bits) {
        lanes.push_back(bits);
        return {
            .kind = Kind::Number, .lane = int(lanes.size()) - 1, .scalar = scalar, .weak = weak};
    }

    Datum add(const Object& object) {
        if (const auto* x = std::get_if<bool>(&object)) return number(Scalar::Bool, true, *x);
        if (const auto* x = std::get_if<int64_t>(&object)) return number(Scalar::I64, true, *x);
        if (const auto* x = std::get_if<uint64_t>(&object)) return number(Scalar::U64, false, *x);
        if (const auto* x = std::get_if<double>(&object))
            return number(Scalar::F64, true, std::bit_cast<uint64_t>(*x));
        if (const auto* x = std::get_if<float>(&object))
            return number(Scalar::F32, false, std::bit_cast<uint32_t>(*x));
        if (const auto* x = std::get_if<Array>(&object)) return add_array(*x);
        if (const auto* x = std::get_if<std::string>(&object)) {
            key += fmt::format("{} ", x->size());
            return Datum::named(Kind::Text, *x);
        }
        const auto* items = std::get_if<std::vector<Object>>(&object);
        if (!items) return {};
        Datum tuple{Kind::Tuple};
        for (const Object& item : *items) tuple.items.push_back(add(item));
        return tuple;
    }

    Datum add_array(Array array) {
        const auto scalar = static_cast<Scalar>(array.dtype);
        const int rank = static_cast<int>(array.shape.size());
        const bool is_packed = array.strides.empty();
        if (rank > int{ir::max_rank} ||
            (!is_packed && array.strides.size() != array.shape.size())) {
            throw std::invalid_argument(
                "an array has at most 32 axes, and one stride for each or none");
        }
        array.strides.resize(rank);
        Datum datum{.kind = Kind::Array,
                    .lane = int(lanes.size()),
                    .scalar = scalar,
                    .rank = rank,
                    .read_only = array.read_only};
        const int64_t item = ir::Type(scalar).bytes();
        uint64_t packed = item;
        bool is_contiguous = true;
        for (int axis = rank - 1; axis >= 0; --axis) {
            const int64_t extent = array.shape[axis];
            if (extent < 0 || extent > ir::max_extent) {
                throw std::invalid_argument(
                    fmt::format("an array has an axis of length {}", extent));
            }
            if (is_packed) array.strides[axis] = static_cast<int64_t>(packed);
            is_contiguous &= extent == 1 || array.strides[axis] == static_cast<int64_t>(packed);
            if (datum.unit_axis < 0 && extent != 1 && array.strides[axis] == item)
                datum.unit_axis = axis;
            packed *= extent;
        }
        if (is_contiguous) datum.unit_axis = rank - 1;
        to_copy.push_back({lanes.size(), size_t(rank), int(item), int(item)});
        lanes.push_back(reinterpret_cast<uint64_t>(array.data));
        lanes.insert(lanes.end(), array.shape.begin(), array.shape.end());
        lanes.insert(lanes.end(), array.strides.begin(), array.strides.end());
        key += array.read_only ? "r" : "w";
        arrays.push_back(std::move(array));
        return datum;
    }
};

// One owner for all the memory that the results of a call may point into.
struct Memory {
    std::vector<ir::Allocation> made;
    std::vector<Array> given;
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
    std::multimap<std::string, driver::Specialization> versions;

    bool is_gpu() const { return options.target >= Options::Target::Vulkan; }
    runtime::Api api() const {
        return options.target == Options::Target::Cuda ? runtime::Api::Cuda : runtime::Api::Vulkan;
    }

    ir::Outcome run(const driver::Specialization& code, const Encoded& call) const {
        if (!is_gpu()) return code.run(call.lanes, options.threads);
        runtime::Device& device = runtime::open_device(api(), options.device);
        const std::lock_guard lock(device.mutex());
        return driver::run_with_transfers(code, device, call.lanes, call.to_copy).first;
    }

    const driver::Specialization& find(const Encoded& call) {
        const std::scoped_lock lock(mutex);
        for (auto [version, end] = versions.equal_range(call.key); version != end; ++version) {
            if (version->second.suits(call.lanes)) return version->second;
        }
        const front::Invocation invocation{
            .function = function, .arguments = call.types, .lanes = &call.lanes};
        const auto add = [&](const auto& destination) {
            return versions.emplace(std::piecewise_construct, std::tie(call.key),
                                    std::tie(invocation, destination, settings));
        };
        const auto version = compiling_publicly([&] {
            return is_gpu() ? add(driver::device_emitter(api(), options.device, false))
                            : add(static_cast<driver::Backend>(options.target));
        });
        return version->second;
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
    const driver::Specialization& code = state_->find(call);
    ir::Outcome outcome = state_->run(code, call);
    if (const auto& failure = outcome.failure) {
        throw KernelError(ir::exception_name(*failure),
                          fmt::format("{} ({})", failure->message, code.place_of(*failure)));
    }
    return decode(
        code.result(), outcome.results,
        std::make_shared<Memory>(Memory{std::move(outcome.allocations), std::move(call.arrays)}));
}

std::string Kernel::explain(const std::vector<Object>& arguments) const {
    return driver::compiling([&] { return state_->find(Encoded(arguments)).explain(); });
}

std::string Kernel::source(std::string_view stage, const std::vector<Object>& arguments) const {
    return state_->find(Encoded(arguments)).program().source(stage);
}

}  // namespace lanefold
