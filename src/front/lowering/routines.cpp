// The primitives by which the library calls the runtime's routines: see library/intrinsics.pyi.
#include <algorithm>

#include "front/lowering/builtins.h"
#include "front/lowering/lowering.h"
#include "ir/routines.h"

namespace lanefold::front {
namespace {

Object has_routines(Lowering& in, const Objects& /*x*/) {
    return python(in.emitter.context.boolean(in.invocation().is_in_process &&
                                             in.invocation().borrow && in.open_derivatives == 0));
}

Object is_on_gpu(Lowering& in, const Objects& /*x*/) {
    return python(in.emitter.context.boolean(in.invocation().is_on_gpu));
}

Object in_any_order(Lowering& in, const Objects& x) {
    std::vector<ir::Statement>& statements = in.emitter.builder().block().statements;
    const size_t first = statements.size();
    in.call(x[0], Objects{});
    for (size_t k = first; k < statements.size() && in.invocation().is_on_gpu; ++k)
        statements[k].unordered |= statements[k].is(ir::Kind::For);
    return none();
}

Object is_in_a_loop(Lowering& in, const Objects& /*x*/) {
    return python(in.emitter.context.boolean(
        std::ranges::count(in.emitter.regions, Region::Loop, &Region::kind) > 0));
}

Object is_small(Lowering& in, const Objects& x) {
    const Value extent = in.index_of(x[0]);
    const Value most = in.index_of(x[1]);
    if (!in.invocation().lanes) return python(in.emitter.context.boolean(true));
    const std::optional<bool> known = in.lies_in_call(extent, 0, most.payload());
    return python(known ? in.emitter.context.boolean(*known) : extent <= most);
}

Object borrowed(Lowering& in, const Objects& x) {
    const std::string& dtype = symbol_text(x[1]);
    return python(in.emitter.i64(
        in.invocation().borrow(symbol_text(x[0]), dtype.substr(dtype.rfind('.') + 1))));
}

Object call_routine(Lowering& in, const Objects& x) {
    ir::Statement call{.kind = ir::Kind::Call,
                       .results = {in.emitter.context.variable(Scalar::I64)},
                       .callee = ir::Callee::Routine};
    call.number = static_cast<int>(std::ranges::find(ir::routine_names, symbol_text(x[0])) -
                                   ir::routine_names.begin());
    for (const Object& written : in.items_of(x[1])) in.arrays.prepare_write(*written.as<Array>());
    for (const Object& word : in.items_of(x[2])) {
        const auto* array = word.as<Array>();
        if (array != nullptr) in.arrays.materialize(*array);
        call.operands.push_back(array ? address_of(memory_of(*array)) : in.index_of(word));
    }
    const Value result = in.emitter.builder().append(std::move(call)).results[0];
    for (const Object& written : in.items_of(x[1])) in.arrays.note_write(*written.as<Array>());
    return python(result);
}

constexpr Native routine_table[] = {
    {".intrinsics.has_routines", 0, 0, has_routines},
    {".intrinsics.is_on_gpu", 0, 0, is_on_gpu},
    {".intrinsics.in_any_order", 1, 1, in_any_order},
    {".intrinsics.is_in_a_loop", 0, 0, is_in_a_loop},
    {".intrinsics.is_small", 2, 2, is_small},
    {".intrinsics.borrowed", 2, 2, borrowed},
    {".intrinsics.call_routine", 3, 3, call_routine},
};

}  // namespace

std::span<const Native> routine_intrinsics() { return routine_table; }

}  // namespace lanefold::front
