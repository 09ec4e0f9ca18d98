#include "target/spirv/access.h"

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <utility>

#include "ir/operations.h"

namespace lanefold::target::spirv {
namespace {

using ir::Kind;
using ir::Op;
using ir::Scalar;
using ir::Statement;
using ir::Type;
using ir::Value;

// The type of an element's bits, for narrow ones and Bool.
Type narrow_type(Type type) { return type.is_bool() ? Scalar::U8 : type; }

spv::Op atomic_for(Op op, Type type) {
    switch (op) {
    case Op::Add: return type.is_float() ? spv::OpAtomicFAddEXT : spv::OpAtomicIAdd;
    case Op::Min: return type.is_signed() ? spv::OpAtomicSMin : spv::OpAtomicUMin;
    case Op::Max: return type.is_signed() ? spv::OpAtomicSMax : spv::OpAtomicUMax;
    case Op::And: return spv::OpAtomicAnd;
    case Op::Or: return spv::OpAtomicOr;
    default: return spv::OpAtomicXor;
    }
}

}  // namespace

AccessEmitter::AccessEmitter(const Statement& launch, const Features& features, Code& code,
                             ValueEmitter& values, Words& globals)
    : features_(features), code_(code), module_(code.module), values_(values) {
    ir::ValueMap<int64_t> sizes;
    ir::Values arrays;
    ir::ValueSet tiles;  // matrices are loaded from single words
    walk(launch.body(), [&](const Statement& statement) {
        if (statement.is(Kind::Allocate))
            sizes[statement.results[0]] = *statement.operands[0].as_integer();
        is_coherent_ |= statement.is(Kind::Barrier) && !statement.shared;
        if (statement.is(Kind::Multiply)) tiles.insert(statement.operands[0]);
        if (!statement.is_access()) return;
        const Value address = ir::address_of(statement.array());
        if (!sizes.contains(address)) return;
        if (!shared_.contains(address)) arrays.push_back(statement.array());
        shared_[address].run = std::max<uint32_t>(shared_[address].run, statement.marks.lanes);
    });
    for (const Value array : arrays) {
        Shared& shared = shared_[ir::address_of(array)];
        if (tiles.contains(ir::address_of(array))) shared.run = 1;
        const Id element = values_.type_of(array.type());
        shared.item =
            shared.run == 1 ? element : module_.type(spv::OpTypeVector, {element, shared.run});
        const int64_t items =
            (sizes[ir::address_of(array)] / array.type().bytes() - 1) / shared.run + 1;
        shared.variable =
            module_.global(spv::StorageClassWorkgroup,
                           module_.type(spv::OpTypeArray, {shared.item, module_.word(items)}));
        globals.push_back(shared.variable);
    }
}

bool AccessEmitter::is_shared(const Statement& access) const {
    return shared_.contains(ir::address_of(access.array()));
}

bool AccessEmitter::has_storage_for(Type type) {
    if (!(type.bytes() == 1 ? features_.storage8 : features_.storage16)) return false;
    module_.require(type.bytes() == 1 ? spv::CapabilityStorageBuffer8BitAccess
                                      : spv::CapabilityStorageBuffer16BitAccess);
    return true;
}

Typed AccessEmitter::address_of(const Statement& access) {
    Typed address = values_.typed(ir::address_of(access.array()));
    for (size_t axis = 0; axis < access.subscripts().size(); ++axis) {
        const Typed bytes = values_.apply(spv::OpIMul, values_.typed(access.subscripts()[axis]),
                                          values_.typed(strides_of(access.array())[axis]));
        address = values_.apply(spv::OpIAdd, address, bytes);
    }
    return address;
}

Id AccessEmitter::device_pointer(Typed address, Id element) {
    constexpr auto storage = spv::StorageClassPhysicalStorageBuffer;
    const Id block = code_.compute(
        spv::OpConvertUToPtr, module_.pointer(storage, module_.block_of(element, is_coherent_)),
        {address.id});
    return code_.compute(spv::OpAccessChain, module_.pointer(storage, element),
                         {block, module_.word(0)});
}

Id AccessEmitter::shared_pointer(const Statement& access, bool to_its_run) {
    const Type type = access.array().type();
    Typed index = values_.constant(Scalar::U32, 0);
    for (size_t axis = 0; axis < access.subscripts().size(); ++axis) {
        const Typed subscript =
            values_.convert(Scalar::U32, values_.typed(access.subscripts()[axis]));
        const int64_t stride = strides_of(access.array())[axis].as_integer().value() / type.bytes();
        index = values_.apply(spv::OpIAdd, index, values_.apply(spv::OpIMul, subscript, stride));
    }
    const Shared& shared = shared_.at(ir::address_of(access.array()));
    Words chain{shared.variable,
                values_.apply(spv::OpShiftRightLogical, index, std::countr_zero(shared.run)).id};
    if (shared.run > 1 && !to_its_run)
        chain.push_back(values_.apply(spv::OpBitwiseAnd, index, shared.run - 1).id);
    return code_.compute(spv::OpAccessChain,
                         module_.pointer(spv::StorageClassWorkgroup,
                                         to_its_run ? shared.item : values_.type_of(type)),
                         chain);
}

Id AccessEmitter::load_shared(Id type, Id pointer) {
    Words operands = module_.shared_access();
    operands.insert(operands.begin(), pointer);
    return code_.compute(spv::OpLoad, type, operands);
}

void AccessEmitter::store_shared(Id pointer, Id content) {
    Words operands = module_.shared_access();
    operands.insert(operands.begin(), {pointer, content});
    code_.perform(spv::OpStore, operands);
}

Id AccessEmitter::scope_of(const Statement& access) {
    return module_.word(is_shared(access) ? spv::ScopeWorkgroup : spv::ScopeDevice);
}

std::pair<Id, Typed> AccessEmitter::enclosing_word(Typed address) {
    const Typed byte = values_.apply(spv::OpBitwiseAnd, values_.convert(Scalar::U32, address), 3);
    return {device_pointer(values_.apply(spv::OpBitwiseAnd, address, ~uint64_t{3}),
                           module_.integer(32)),
            values_.apply(spv::OpIMul, byte, 8)};
}

Typed AccessEmitter::load_word(Typed address) {
    const Id word = module_.integer(64);
    return {code_.compute(spv::OpLoad, word,
                          {device_pointer(address, word), spv::MemoryAccessAlignedMask, 8}),
            Scalar::U64};
}

Typed AccessEmitter::load(const Statement& access) {
    const Type type = access.array().type();
    const auto bytes = static_cast<uint32_t>(type.bytes());
    if (is_shared(access))
        return {load_shared(values_.type_of(type), shared_pointer(access)), type};
    if (access.atomic) {
        module_.require(spv::CapabilityInt64Atomics);
        const Id word = values_.type_of(type);
        const Id pointer = device_pointer(address_of(access), word);
        return {
            code_.compute(spv::OpAtomicLoad, word, {pointer, scope_of(access), module_.word(0)}),
            type};
    }
    const auto read = [&](Id element, Id pointer, uint32_t alignment) {
        return code_.compute(spv::OpLoad, element,
                             {pointer, spv::MemoryAccessAlignedMask, alignment});
    };
    if (bytes >= 4)
        return {read(values_.type_of(type),
                     device_pointer(address_of(access), values_.type_of(type)), bytes),
                type};

    Typed bits{0, narrow_type(type)};
    if (has_storage_for(type)) {
        const Id element = module_.integer(8 * type.bytes());
        bits.id =
            code_.compute(type.is_signed() ? spv::OpSConvert : spv::OpUConvert, module_.integer(32),
                          {read(element, device_pointer(address_of(access), element), bytes)});
    } else {
        const auto [pointer, first_bit] = enclosing_word(address_of(access));
        bits.id = read(module_.integer(32), pointer, 4);
        bits = values_.wrapped(values_.apply(spv::OpShiftRightLogical, bits, first_bit));
    }
    return values_.convert(type, bits);
}

void AccessEmitter::store(const Statement& access) {
    const Typed value = values_.typed(access.stored());
    const auto bytes = static_cast<uint32_t>(value.type.bytes());
    if (is_shared(access)) return store_shared(shared_pointer(access), value.id);
    const auto write = [&](Id element, Id content) {
        code_.perform(spv::OpStore, {device_pointer(address_of(access), element), content,
                                     spv::MemoryAccessAlignedMask, bytes});
    };
    if (bytes >= 4) return write(values_.type_of(value.type), value.id);

    const Typed bits = values_.convert(Scalar::U32, value);
    if (has_storage_for(value.type)) {
        const Id element = module_.integer(8 * value.type.bytes());
        return write(element, code_.compute(spv::OpUConvert, element, {bits.id}));
    }
    // Other threads may be writing the rest of the word.
    const auto [pointer, first_bit] = enclosing_word(address_of(access));
    const Typed mask = values_.apply(
        spv::OpShiftLeftLogical, values_.constant(Scalar::U32, (1U << 8 * bytes) - 1), first_bit);
    const auto change = [&, word = pointer](spv::Op op, Typed operand) {
        code_.compute(op, module_.integer(32),
                      {word, scope_of(access), module_.word(0), operand.id});
    };
    change(spv::OpAtomicAnd, values_.apply(spv::OpBitwiseXor, mask, UINT32_MAX));
    change(spv::OpAtomicOr,
           values_.apply(spv::OpBitwiseAnd, values_.apply(spv::OpShiftLeftLogical, bits, first_bit),
                         mask));
}

void AccessEmitter::add_by_swapping(const Statement& access) {
    const Typed addend = values_.typed(access.stored());
    const Type word = ir::integer_scalar(addend.type.bits(), false);
    const Id word_type = values_.type_of(word);
    const Id pointer = device_pointer(address_of(access), word_type);
    const Id relaxed = module_.word(0);
    const Id expected = code_.variable(word_type);
    code_.perform(spv::OpStore, {expected, code_.compute(spv::OpAtomicLoad, word_type,
                                                         {pointer, scope_of(access), relaxed})});
    code_.loop([&](Id done) {
        const Typed old{code_.compute(spv::OpLoad, word_type, {expected}), word};
        const Typed sum = values_.reinterpret(
            word, values_.apply(spv::OpFAdd, values_.reinterpret(addend.type, old), addend));
        const Id found =
            code_.compute(spv::OpAtomicCompareExchange, word_type,
                          {pointer, scope_of(access), relaxed, relaxed, sum.id, old.id});
        code_.leave_if(values_.compare(Op::Eq, {found, word}, old).id,
                       [&] { code_.perform(spv::OpBranch, {done}); });
        code_.perform(spv::OpStore, {expected, found});
    });
}

void AccessEmitter::update(const Statement& access) {
    const Type type = access.array().type();
    const bool is_wide = type.bits() == 64;
    if (is_shared(access) && (is_wide || type.is_float()))
        throw std::logic_error("only 32-bit integers are updated atomically in shared memory");
    const bool is_native_float =
        type.is_float() && (is_wide ? features_.float64_atomic_add : features_.float32_atomic_add);
    if (is_native_float) {
        module_.require("SPV_EXT_shader_atomic_float_add");
        module_.require(is_wide ? spv::CapabilityAtomicFloat64AddEXT
                                : spv::CapabilityAtomicFloat32AddEXT);
    } else if (is_wide) {
        module_.require(spv::CapabilityInt64Atomics);
    }
    if (type.is_float() && !is_native_float) return add_by_swapping(access);
    const Id element = values_.type_of(type);
    const Id pointer =
        is_shared(access) ? shared_pointer(access) : device_pointer(address_of(access), element);
    code_.compute(atomic_for(*access.atomic, type), element,
                  {pointer, scope_of(access), module_.word(0), values_[access.stored()]});
}

// A run moves as words, which need no storage of narrow types.
Id AccessEmitter::words_type(Run run) {
    const auto count = static_cast<uint32_t>(run.size() * run[0].array().type().bytes() / 4);
    const Id word = module_.integer(32);
    return count == 1 ? word : module_.type(spv::OpTypeVector, {word, count});
}

Words AccessEmitter::load_run(Run run) {
    const Type type = run[0].array().type();
    Words elements;
    if (is_shared(run[0])) {
        const Id whole = load_shared(shared_.at(ir::address_of(run[0].array())).item,
                                     shared_pointer(run[0], /*to_its_run=*/true));
        for (uint32_t k = 0; k < run.size(); ++k)
            elements.push_back(
                code_.compute(spv::OpCompositeExtract, values_.type_of(type), {whole, k}));
        return elements;
    }
    const auto size = static_cast<uint32_t>(type.bytes());
    const auto bytes = static_cast<uint32_t>(run.size() * size);
    const Id whole = code_.compute(
        spv::OpLoad, words_type(run),
        {device_pointer(address_of(run[0]), words_type(run)), spv::MemoryAccessAlignedMask, bytes});
    const auto word_at = [&](uint32_t byte) {
        return Typed{bytes == 4 ? whole
                                : code_.compute(spv::OpCompositeExtract, module_.integer(32),
                                                {whole, byte / 4}),
                     Scalar::U32};
    };
    for (uint32_t byte = 0; byte < bytes; byte += size) {
        Typed bits = word_at(byte);
        if (size == 8) {
            const Typed high = values_.convert(Scalar::U64, word_at(byte + 4));
            bits = values_.apply(spv::OpBitwiseOr, values_.convert(Scalar::U64, bits),
                                 values_.apply(spv::OpShiftLeftLogical, high, 32));
        } else if (size < 4) {
            bits = values_.apply(spv::OpShiftRightLogical, bits, byte % 4 * 8);
            bits = values_.wrapped({bits.id, narrow_type(type)});
        }
        elements.push_back(
            (type.is_float() ? values_.reinterpret(type, bits) : values_.convert(type, bits)).id);
    }
    return elements;
}

void AccessEmitter::store_run(Run run) {
    const Type type = run[0].array().type();
    const size_t size = type.bytes();
    Words words;
    if (is_shared(run[0])) {
        for (const Statement& store : run) words.push_back(values_[store.stored()]);
        const Id item = shared_.at(ir::address_of(run[0].array())).item;
        return store_shared(shared_pointer(run[0], /*to_its_run=*/true),
                            code_.compute(spv::OpCompositeConstruct, item, words));
    }
    for (size_t k = 0; k < run.size(); ++k) {
        Typed bits = values_.typed(run[k].stored());
        if (type.is_float())
            bits = values_.reinterpret(ir::integer_scalar(type.bits(), false), bits);
        Typed word = values_.convert(Scalar::U32, bits);
        if (size < 4) {
            word = values_.apply(spv::OpBitwiseAnd, word, (1U << 8 * size) - 1);
            word = values_.apply(spv::OpShiftLeftLogical, word, k * size % 4 * 8);
        }
        if (k * size % 4 != 0) {
            word = values_.apply(spv::OpBitwiseOr, word, Typed{words.back(), Scalar::U32});
            words.pop_back();
        }
        words.push_back(word.id);
        if (size == 8) {
            const Typed high =
                values_.apply(spv::OpShiftRightLogical, values_.convert(Scalar::U64, bits), 32);
            words.push_back(values_.convert(Scalar::U32, high).id);
        }
    }
    const Id whole = words.size() == 1
                         ? words[0]
                         : code_.compute(spv::OpCompositeConstruct, words_type(run), words);
    code_.perform(spv::OpStore,
                  {device_pointer(address_of(run[0]), words_type(run)), whole,
                   spv::MemoryAccessAlignedMask, static_cast<uint32_t>(4 * words.size())});
}

void AccessEmitter::emit_gated(Run run) {
    const Statement& first = run[0];
    const bool is_gated = !first.gate().is_true();
    if (first.is(Kind::Store)) {
        const auto write = [&] {
            run.size() > 1 ? store_run(run) : first.atomic ? update(first) : store(first);
        };
        return is_gated ? code_.branch(values_[first.gate()], write, [] {}) : write();
    }
    const auto read = [&] { return run.size() > 1 ? load_run(run) : Words{load(first).id}; };
    Words results;
    if (is_gated) {
        const Id type = values_.type_of(first.array().type());
        Words fallbacks;
        for (const Statement& load : run) {
            results.push_back(code_.variable(type));
            fallbacks.push_back(values_[load.fallback()]);
        }
        const auto keep = [&](const Words& elements) {
            for (size_t k = 0; k < run.size(); ++k)
                code_.perform(spv::OpStore, {results[k], elements[k]});
        };
        code_.branch(values_[first.gate()], [&] { keep(read()); }, [&] { keep(fallbacks); });
        for (Id& result : results) result = code_.compute(spv::OpLoad, type, {result});
    } else {
        results = read();
    }
    for (size_t k = 0; k < run.size(); ++k) values_.set(run[k].results[0], results[k]);
}

void AccessEmitter::emit(const Statement& access) {
    const size_t length = access.marks.lanes;
    const bool is_whole =
        !is_shared(access) || shared_.at(ir::address_of(access.array())).run == length;
    if (run_.empty()) run_ = {&access, is_whole ? length : 1};
    if (&access == &run_.back()) emit_gated(std::exchange(run_, {}));
}

}  // namespace lanefold::target::spirv
