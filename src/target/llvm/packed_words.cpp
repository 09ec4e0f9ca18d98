// The DSP instructions of Cortex-M4, M7 and M33, on two halves or four bytes of a register. LLVM
// knows no such vectors, and would take them apart.
#include "target/llvm/values.h"
#include "target/predication.h"

namespace lanefold::target {
namespace {

using ir::Op;

bool is_a_word(ir::Type type) {
    return type.is_integer() && type.is_vector() && type.lanes * type.bytes() == 4;
}

const char* instruction_for(Op op, bool is_signed) {
    switch (op) {
    case Op::Add: return "sadd";
    case Op::Sub: return "ssub";
    case Op::AddSaturating: return is_signed ? "qadd" : "uqadd";
    case Op::SubSaturating: return is_signed ? "qsub" : "uqsub";
    default: return nullptr;
    }
}

// The one or two words whose lanes a sum takes or multiplies. Unsigned halves have no instruction.
ir::Values factors_of(ir::Value sum) {
    if (!sum.is(Op::Reduce) || sum.payload() != static_cast<uint64_t>(Op::Add) ||
        !sum.type().is_integer() || sum.type().bits() < 32)
        return {};
    const ir::Values parts = absorbed_by_sum(sum[0]);
    if (parts.empty()) return {};
    ir::Values factors{parts.back()[0]};
    if (parts.size() >= 3 && parts[parts.size() - 3].is(Op::Mul))
        factors.push_back(parts[parts.size() - 2][0]);
    const ir::Type type = factors[0].type();
    return is_a_word(type) && type.scalar != ir::Scalar::U16 && is_exact_sum(sum[0]) ? factors
                                                                                     : ir::Values{};
}

}  // namespace

llvm::Value* ValueEmitter::in_packed_words(ir::Value value) {
    if (!machine.has_packed_words) return nullptr;
    llvm::Type* word = b.getInt32Ty();
    const auto as_word = [&](ir::Value vector) { return b.CreateBitCast((*this)[vector], word); };
    const ir::Type of = value.type();
    if (is_a_word(of)) {
        const char* name = instruction_for(value.op(), of.is_signed());
        if (name == nullptr) return nullptr;
        return b.CreateBitCast(
            intrinsic(std::string("llvm.arm.") + name + std::to_string(of.bits()), word,
                      {as_word(value[0]), as_word(value[1])}),
            type(of));
    }

    const bool is_added = value.is(Op::Add);
    const size_t place = is_added && factors_of(value[0]).empty() ? 1 : 0;
    const ir::Values factors = factors_of(is_added ? value[place] : value);
    if (factors.empty()) return nullptr;
    llvm::Value* sum =
        is_added ? (*this)[value[1 - place]] : llvm::Constant::getNullValue(type(of));
    const ir::Type narrow = factors[0].type();
    for (int byte = 0; byte < narrow.lanes / 2; ++byte) {
        std::array<llvm::Value*, 2> halves{nullptr, b.getInt32(0x00010001)};
        for (size_t k = 0; k < factors.size(); ++k) {
            halves[k] = as_word(factors[k]);
            if (narrow.bytes() == 2) continue;
            llvm::Value* rotated = b.CreateIntrinsic(llvm::Intrinsic::fshr, {word},
                                                     {halves[k], halves[k], b.getInt32(8 * byte)});
            halves[k] = intrinsic(narrow.is_signed() ? "llvm.arm.sxtb16" : "llvm.arm.uxtb16", word,
                                  {rotated});
        }
        sum = intrinsic(of.bits() == 32 ? "llvm.arm.smlad" : "llvm.arm.smlald", type(of),
                        {halves[0], halves[1], sum});
    }
    return sum;
}

}  // namespace lanefold::target
