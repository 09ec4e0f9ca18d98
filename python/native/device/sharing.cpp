#include "device/sharing.h"

#include "dispatch/call.h"
#include "runtime/devices.h"

namespace lanefold::python {
namespace {

namespace cuda = runtime::cuda;
using cuda::Stream;

class Borrowed final : public runtime::Buffer {
public:
    Borrowed(runtime::Device& device, const runtime::Layout& layout, std::shared_ptr<void> owner)
        : Buffer(layout.begin(), layout.span()), device_(device), owner_(std::move(owner)) {}

    // The owner reuses the memory in the order of a stream that we do not know. Work on an array
    // that is not on loan always ends on the default stream.
    ~Borrowed() override {
        if (!has_outlived_loan) return;
        std::optional<Unlocked> unlocked;
        if (Py_IsInitialized() && PyGILState_Check()) unlocked.emplace();
        cuda::wait_for_default_stream(device_);
    }

    std::atomic<bool> has_outlived_loan = false;

private:
    runtime::Device& device_;
    std::shared_ptr<void> owner_;
};

// Asks a library for its current stream, which is 0 if the library is not in use.
class StreamQuery {
public:
    StreamQuery(const char* module, const char* function)
        : module_(PyUnicode_InternFromString(module)), function_(function, "lanefold._tensors") {}

    Stream operator()(const runtime::Device& device) {
        if (!dict_item(PyImport_GetModuleDict(), module_)) return 0;
        const Exclusive exclusive;
        return nb::cast<Stream>((*function_)(device.capabilities().ordinal));
    }

private:
    PyObject* module_;
    KeptSupport function_;
};

StreamQuery torch_stream("torch", "torch_stream");
StreamQuery cupy_stream("cupy", "cupy_stream");

bool always_waits() {
    static std::atomic<int> is_set = -1;
    if (is_set < 0) is_set = nb::cast<bool>(support("_is_set", "lanefold")("LANEFOLD_CUDA_WAIT"));
    return is_set != 0;
}

void drop_reference(void* object) {
    if (!Py_IsInitialized()) return;
    const nb::gil_scoped_acquire locked;
    Py_DECREF(static_cast<PyObject*>(object));
}

}  // namespace

DeviceArray borrow(runtime::Device& device, nb::handle dtype, const runtime::Layout& layout,
                   bool read_only, std::shared_ptr<void> owner, Lender lender) {
    nb::object view = view_of(dtype, layout, read_only);
    if (!is_aligned(view))
        throw nb::value_error("a GPU needs aligned elements, and those of this CUDA array are not");
    return {&device, std::make_shared<Borrowed>(device, layout, std::move(owner)), std::move(view),
            lender};
}

Itinerary::Itinerary(runtime::Device& device, std::span<const DeviceArray* const> arrays)
    : device_(device), is_cuda_(device.capabilities().api == runtime::Api::Cuda) {
    if (!is_cuda_) return;
    bool has_torch = false;
    bool has_cupy = false;
    bool has_stranger = false;
    bool has_shared = false;
    bool has_own = false;
    for (const DeviceArray* array : arrays) {
        const Lender lender = array != nullptr ? array->lender : Lender::None;
        has_torch |= lender == Lender::Torch;
        has_cupy |= lender == Lender::CuPy;
        has_stranger |= lender == Lender::Other;
        has_own |= lender == Lender::None;
        if (array == nullptr || lender != Lender::None) continue;
        auto* borrowed = dynamic_cast<Borrowed*>(array->buffer.get());
        if (borrowed != nullptr) borrowed->has_outlived_loan = true;
        has_shared |= borrowed != nullptr || array->buffer->is_shared();
    }
    const bool has_loan = has_torch || has_cupy || has_stranger;
    const bool is_free = !has_loan && !has_shared;  // any one stream will do
    bool needs_default = has_stranger || has_shared;
    for (const Stream stream : {has_torch || has_shared || is_free ? torch_stream(device) : 0,
                                has_cupy || has_shared || is_free ? cupy_stream(device) : 0}) {
        needs_default |= stream == cuda::default_stream && !is_free;
        if (stream > cuda::default_stream && !(is_free && route_.count > 0)) route_.add(stream);
    }
    if (needs_default) route_.add(cuda::default_stream);
    must_wait_ = has_stranger || (has_loan && always_waits());
    route_.is_apart = has_loan && !has_own && !must_wait_;
}

void Itinerary::join() {
    must_wait_ = false;
    run([&] { cuda::join_queue(device_); });
}

cuda::Route Itinerary::enter() const { return is_cuda_ ? cuda::reroute(device_, route_) : route_; }

void Itinerary::leave(const cuda::Route& before) const {
    if (!is_cuda_) return;
    try {
        if (must_wait_) cuda::wait_for_route(device_);
    } catch (...) {
        cuda::reroute(device_, before);
        throw;
    }
    cuda::reroute(device_, before);
}

void hand_over(const DeviceArray& array, Stream stream) {
    runtime::Device& device = usable(array);
    array.buffer->share_with(stream);
    const bool waits = stream != cuda::default_stream && always_waits();
    with_device(device,
                [&] { waits ? cuda::wait_for_route(device) : cuda::hand_over(device, stream); });
}

nb::dict export_interface(const DeviceArray& array) {
    if (array.device->capabilities().api != runtime::Api::Cuda)
        throw nb::attribute_error("a Vulkan array has no __cuda_array_interface__");
    // PyTorch ignores the stream that is named, so the current ones are put in order too.
    for (const Stream stream : {torch_stream(*array.device), cupy_stream(*array.device)}) {
        if (stream > cuda::default_stream) hand_over(array, stream);
    }
    hand_over(array, cuda::default_stream);
    array.buffer->share_with(runtime::Buffer::any_stream);

    const runtime::Layout layout = array.layout();
    const bool is_packed = nb::cast<bool>(array.view.attr("flags").attr("c_contiguous"));
    nb::dict interface;
    interface["version"] = 3;
    interface["shape"] = array.view.attr("shape");
    interface["typestr"] = array.view.attr("dtype").attr("str");
    interface["data"] =
        nb::make_tuple(layout.is_empty() ? 0 : layout.address, array.is_read_only());
    interface["strides"] = is_packed ? nb::none() : nb::object(array.view.attr("strides"));
    interface["stream"] = cuda::default_stream;
    return interface;
}

DeviceArray import_interface(nb::handle owner, nb::handle dtype, uint64_t address,
                             const nb::tuple& shape, const nb::tuple& strides, bool read_only,
                             Stream stream) {
    runtime::Layout layout{address, nb::cast<int64_t>(dtype.attr("itemsize"))};
    for (const nb::handle extent : shape) layout.extents.push_back(nb::cast<int64_t>(extent));
    for (const nb::handle stride : strides) layout.strides.push_back(nb::cast<int64_t>(stride));
    if (layout.strides.size() != layout.extents.size())
        throw nb::value_error("__cuda_array_interface__ does not give a stride for each axis");
    runtime::start_driver(runtime::Api::Cuda);
    const std::optional<int> card = cuda::card_of(address);
    if (!card || (address == 0 && !layout.is_empty()))
        throw nb::value_error("__cuda_array_interface__ gives an address that is on no card");
    runtime::Device& device = runtime::open_device(runtime::Api::Cuda, *card);
    if (stream > cuda::default_stream) {
        const cuda::Route route{{stream, cuda::default_stream}, 2};
        with_device(device, [&] { cuda::reroute(device, cuda::reroute(device, route)); });
    }
    return borrow(device, dtype, layout, read_only, {Py_NewRef(owner.ptr()), drop_reference},
                  Lender::Other);
}

}  // namespace lanefold::python
