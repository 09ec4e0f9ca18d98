// The code for pure values.
//
// An integer of up to 32 bits is held in 32, extended by its own sign, so that no device needs
// narrow arithmetic. Instructions that drivers get wrong, or that Vulkan leaves loose, are avoided:
// signed division and remainder, Trunc, RoundEven, FMin and FMax.
#pragma once

#include "ir/walk.h"
#include "target/spirv/module.h"

namespace lanefold::target::spirv {

// An id, and the type of the IR value that it holds.
struct Typed {
    Id id;
    ir::Type type;
};

class ValueEmitter {
public:
    // Without float64, such a value is held as its bits.
    ValueEmitter(Code& code, bool has_float64)
        : code_(code), module_(code.module), has_float64_(has_float64) {}

    // `zero` is a u32 that is 0 at run time. Float zeros are made from it, here and now, since some
    // drivers fold x + 0 and x * 0 although told not to.
    void hide_zeros(const ir::Block& block, Id zero);

    Id type_of(ir::Type type);
    Id half_type();
    Id operator[](ir::Value value);
    void set(ir::Value variable, Id id) { ids_[variable] = id; }
    void compute(ir::Value value);  // whose operands are at hand

    Typed typed(ir::Value value) { return {(*this)[value], value.type()}; }
    Typed constant(ir::Type type, uint64_t bits);
    Typed apply(spv::Op op, Typed a, Typed b);
    Typed apply(spv::Op op, Typed a, uint64_t b) { return apply(op, a, constant(a.type, b)); }
    Typed compare(ir::Op op, Typed a, Typed b);
    Typed choose(Typed condition, Typed a, Typed b);
    Typed convert(ir::Type to, Typed from);
    Typed reinterpret(ir::Type to, Typed from);
    Typed wrapped(Typed wide);  // extends the low bits again

    bool uses_floats_of(int bits) const { return float_widths_.contains(bits); }

private:
    Typed apply(spv::Op op, Typed a);
    Typed extended(uint32_t instruction, std::initializer_list<Typed> operands);
    Typed exact(Typed result);
    Typed is_negative(Typed a) { return compare(ir::Op::Lt, a, constant(a.type, 0)); }

    Typed on_bools(ir::Op op, Typed a, Typed b);
    Typed on_integers(ir::Value value, Typed a, Typed b);
    Typed on_floats(ir::Value value, Typed a, Typed b);
    Typed floor_quotient(Typed a, Typed b);
    Typed high_product(Typed a, Typed b);
    Typed shift(ir::Value value, Typed a, Typed count);
    Typed leading_zeros(Typed a);
    Typed from_half(Typed bits);
    Typed to_half(Typed single);
    Typed with_sign_of(Typed magnitude, Typed sign);

    Code& code_;
    Module& module_;
    bool has_float64_;
    Id zero_ = 0;
    ir::ValueMap<Id> ids_;
    std::set<int> float_widths_;
};

}  // namespace lanefold::target::spirv
