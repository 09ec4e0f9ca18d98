// The algebra of views. Nothing here emits a statement or checks a subscript.
#pragma once

#include "front/values/object.h"

namespace lanefold::front {

Array whole(std::shared_ptr<Buffer> buffer);
Array view_of_memory(Value memory, Origins origins, std::string read_only, Order order);
bool is_whole(const Array& array);

Values locate(const Array& array, const Values& subscripts);  // the same element in the buffer
Array fix_axis(Array array, size_t axis, Value subscript);
Array insert_axis(Array array, size_t axis, Value one);

// The positions start + k * step, for k below count.
struct Span {
    Value start;
    Value count;
    Value step;
};
// What a slice picks from an axis. Each bound may be null; the step is not 0.
Span clamp_slice(Value extent, Value start, Value stop, Value step);
Array slice_axis(Array array, size_t axis, const Span& span);

// The view as an Op::Array of its own. Its buffer must be in memory.
Value memory_of(const Array& array);

Value product(ir::Context& context, const Values& factors);

// Whether two views of memory may share an element, and whether they are the same view.
Value may_overlap(const Array& a, const Array& b);
Value coincide(const Array& a, const Array& b);

}  // namespace lanefold::front
