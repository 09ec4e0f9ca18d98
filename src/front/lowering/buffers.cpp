// Where bytearray, array.array, memoryview and their kin differ from NumPy's arrays.
#include <fmt/core.h>

#include "front/host_versions.h"
#include "front/lowering/lowering.h"

namespace lanefold::front {
namespace {

Exporter exporter_of(const Object& object) {
    return object.as<Array>() ? object.as<Array>()->exporter : Exporter::NumPy;
}

bool is_text_of_bytes(Exporter exporter) {
    return exporter == Exporter::Bytes || exporter == Exporter::ByteArray;
}

// Whether `==` looks at the items of both.
bool compares_items(Exporter a, Exporter b) {
    return a == Exporter::MemoryView || b == Exporter::MemoryView ||
           (is_text_of_bytes(a) && is_text_of_bytes(b)) ||
           (a == Exporter::TypedArray && b == Exporter::TypedArray);
}

}  // namespace

void Lowering::check_range(const Number& number, Scalar type, ir::Error error,
                           std::string message) {
    if (surely_fits(number, type)) return;
    const ir::Type item = type;
    const Int128 count = Int128{1} << (item.bits() - item.is_signed());
    const Value is_above =
        test(operate(">=", number, python_int(emitter.context, item.is_signed() ? -count : 0)));
    const Value is_below = test(operate("<=", number, python_int(emitter.context, count - 1)));
    emitter.check(is_above & is_below, error, std::move(message));
}

Value Lowering::buffer_element(const Array& buffer, const Number& number) {
    const ir::Type type = buffer.dtype();
    if (type.is_bool()) return test(number);
    if (type.is_float()) return cast(type.scalar, convert(emitter, number, Scalar::F64));
    const bool is_numpys_bool = number.type().is_bool() && !number.weak;
    if (number.type().is_float() || (is_numpys_bool && host_versions().numpy >= 3)) {
        emitter.check(emitter.context.boolean(false), "TypeError",
                      fmt::format("this buffer holds integers, and not {}", describe(number)));
        return emitter.context.literal(type, 0);
    }
    if (buffer.exporter != Exporter::CArray) {
        check_range(
            number, type.scalar,
            buffer.exporter == Exporter::TypedArray ? ir::Error::Overflow : ir::Error::Value,
            buffer.exporter == Exporter::ByteArray
                ? "byte must be in range(0, 256)"
                : fmt::format("the integer does not fit a buffer of {}", dtype_name(type.scalar)));
    }
    return cast(type.scalar, number.value);
}

void Lowering::set_in_buffer(const Array& view, bool is_element, const Object& value) {
    const auto* source = value.as<Array>();
    if (is_element) {
        const Object number =
            source && source->rank() == 0 ? Number{arrays.only_element(*source)} : value;
        return arrays.store(view, {}, settle(emitter, number, [&](const Number& one) {
                                return buffer_element(view, one);
                            }));
    }
    if (view.exporter == Exporter::ByteArray && is_text_of_bytes(exporter_of(value))) {
        emitter.check(equal(source->axes[0].extent, view.axes[0].extent), ir::Error::Value,
                      "in a kernel, a slice of a bytearray takes as many bytes as it has");
        return arrays.assign(view, value);
    }
    if (view.exporter >= Exporter::ByteArray) {
        emitter.fail("assigning to a slice may resize this buffer, which a kernel cannot do",
                     "view it with np.frombuffer");
    }
    // A memoryview neither converts nor broadcasts.
    const std::string_view advice = "to convert or broadcast, view it with np.frombuffer";
    if (!source) {
        emitter.type_error(
            fmt::format("a slice of a memoryview takes a buffer, not {}", describe(value)), advice);
    }
    if (source->dtype() != view.dtype() || source->rank() != 1 || view.rank() != 1) {
        emitter.fail("both sides must have one axis, and items of one type", advice, "ValueError");
    }
    emitter.check(equal(source->axes[0].extent, view.axes[0].extent), ir::Error::Value,
                  "memoryview assignment: lvalue and rvalue have different structures");
    arrays.assign(view, value);
}

// Gives nothing unless it joins or repeats `bytes` or bytearrays.
Object Lowering::operate_on_bytes(std::string_view symbol, const Object& left,
                                  const Object& right) {
    const auto is_bytes = [](const Object& x) { return is_text_of_bytes(exporter_of(x)); };
    const auto is_count = [](const Object& x) {
        return x.as<Number>() && x.as<Number>()->weak && !x.as<Number>()->type().is_float();
    };
    if (!frame_->follows_python && frame_->is_library) return {};
    if (symbol == "+" && is_bytes(left) && is_bytes(right))
        return call_library("joined_bytes", {left, right});
    if (symbol == "*" && is_bytes(left) && is_count(right))
        return call_library("repeated_bytes", {left, right});
    if (symbol == "*" && is_count(left) && is_bytes(right))
        return call_library("repeated_bytes", {right, left});
    return {};
}

// Lets an operator pass only where it works on the items, as it does on an array's.
void Lowering::check_buffer_operands(std::string_view symbol, const Object& left,
                                     const Object& right) {
    const Exporter a = exporter_of(left);
    const Exporter b = exporter_of(right);
    if (!frame_->follows_python && frame_->is_library) return;
    if (a == Exporter::NumPy && b == Exporter::NumPy) return;
    const auto refuse = [&] {
        emitter.fail(fmt::format("`{}` does not apply to bytes or another buffer here", symbol),
                     "to work on each element, view it with np.frombuffer");
    };
    if (symbol == "in") {
        const auto* item = left.as<Number>();
        if (b == Exporter::MappedFile) refuse();
        if (!is_text_of_bytes(b)) return;
        if (!item && !left.as<Either>()) refuse();
        if (!item) return;
        if (item->type().is_float()) emitter.type_error("`in` cannot find a float among bytes");
        return check_range(*item, Scalar::U8, ir::Error::Value, "byte must be in range(0, 256)");
    }
    if (is_none(left) || is_none(right)) return;
    if (a != Exporter::NumPy && b != Exporter::NumPy)
        return compares_items(a, b) ? void() : refuse();
    // NumPy takes `bytes` for a string. Other buffers may repeat, format or compare by themselves.
    const bool compares =
        symbol.find_first_of("<=>") != std::string::npos && symbol != "<<" && symbol != ">>";
    const bool is_own = (symbol == "*" && (left.as<Number>() || right.as<Number>())) ||
                        (a == Exporter::ByteArray && (compares || symbol == "%")) ||
                        (a == Exporter::MemoryView && compares);
    if (is_own || a == Exporter::Bytes || b == Exporter::Bytes) refuse();
}

}  // namespace lanefold::front
