// What a kernel leaves to Python while it runs, such as printing, and the formats of floats.
#include <fmt/core.h>

#include "front/lowering/lowering.h"

namespace lanefold::front {

void Lowering::require_python(std::string_view what) {
    lowered_.needs_host = true;
    if (invocation_.caller == Caller::Python && invocation_.is_in_process) return;
    emitter.fail(fmt::format("{} needs a kernel that Python calls, on the CPU", what),
                 "do it in the code that calls the kernel");
}

// An object whose one field holds the value.
Reference Lowering::parcel_of(const Object& value, int part) {
    const Object stored = storable(value, Texts::Constant);
    Shape& shape = shape_here("Parcel", nullptr, nullptr, part);
    shape.include("value", stored_type(stored));
    const Reference parcel = heap.make(shape);
    heap.set(parcel, "value", stored);
    return parcel;
}

Object Lowering::ask(const std::string& name, const Objects& likely_answers,
                     const Object& arguments, std::vector<ir::Statement> raisers) {
    heap.keep_order();
    require_python(name == "print" ? "`print`" : "this use of a string");
    const Reference parcel = parcel_of(arguments);
    Shape& answer = shape_here("Parcel", nullptr, nullptr, -1);
    for (const Object& like : likely_answers)
        answer.include("value", stored_type(storable(like, Texts::AtRunTime)));
    ir::Statement call{
        ir::Kind::Call, {parcel.address}, {emitter.context.variable(Scalar::Pointer)}};
    call.callee = ir::Callee::Host;
    call.number = static_cast<int>(lowered_.requests.size());
    lowered_.requests.push_back({name, parcel.shape, &answer, std::move(raisers)});
    if (name == "call") arrays.note_write_to_any();  // it runs the user's own Python
    return heap.get({&answer, emitter.builder().append(std::move(call)).results[0]}, "value");
}

}  // namespace lanefold::front
