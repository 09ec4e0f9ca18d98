#include "target/spirv/matrices.h"

#include <algorithm>
#include <bit>
#include <stdexcept>

namespace lanefold::target::spirv {
namespace {

using ir::Scalar;
using ir::Statement;
using ir::Value;

// The extension's numbers, which Debian 12's headers predate.
constexpr auto cooperative_matrix = static_cast<spv::Capability>(6022);
constexpr auto op_type = static_cast<spv::Op>(4456);
constexpr auto op_load = static_cast<spv::Op>(4457);
constexpr auto op_store = static_cast<spv::Op>(4458);
constexpr auto op_multiply_add = static_cast<spv::Op>(4459);
constexpr uint32_t a_is_signed = 1;
constexpr uint32_t b_is_signed = 2;
constexpr uint32_t sums_are_signed = 4 | 8;

constexpr int word_bytes = 8;

Words joined(Words first, const Words& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

}  // namespace

const MatrixShape* Features::shape_for(Scalar a, Scalar b) const {
    const auto found = std::ranges::find(matrices, std::array{a, b}, &MatrixShape::elements);
    return found == matrices.end() ? nullptr : &*found;
}

MatrixEmitter::MatrixEmitter(const Statement& multiply, const Features& features, Spelling spelling,
                             Code& code, ValueEmitter& values, Id memory, Typed thread)
    : statement_(multiply),
      form_(ir::TileProduct::of(multiply).value()),
      is_standard_(spelling == Spelling::Standard),
      code_(code),
      module_(code.module),
      values_(values),
      memory_(memory),
      thread_(thread) {
    const MatrixShape* shape = features.shape_for(form_.tiles[0].element, form_.tiles[1].element);
    if (shape == nullptr || !form_.is_plain())
        throw std::logic_error("the device has no cooperative matrices for this product");
    shape_ = *shape;
    module_.require(is_standard_ ? "SPV_KHR_cooperative_matrix" : "SPV_NV_cooperative_matrix");
    module_.require(is_standard_ ? cooperative_matrix : spv::CapabilityCooperativeMatrixNV);
    if (form_.sum_type() == Scalar::I32) module_.require(spv::CapabilityInt8);
}

const Statement* MatrixEmitter::carried_by(const Statement& loop) {
    const auto& body = loop.body().statements;
    const auto multiply = std::ranges::find(body, ir::Kind::Multiply, &Statement::kind);
    if (multiply == body.end() || exits_early(loop)) return nullptr;
    const size_t count = multiply->results.size();
    const auto are = [&](std::span<const Value> some, std::span<const Value> sums) {
        return some.size() >= count &&
               std::ranges::equal(some.first(count), sums, std::equal_to<Value>());
    };
    if (!are(loop.accumulators(), std::span(multiply->operands).last(count)) ||
        !are(loop.body().yields, multiply->results))
        return nullptr;
    ir::ValueSet sums(multiply->results.begin(), multiply->results.end());
    sums.insert(multiply->operands.end() - std::ssize(multiply->results), multiply->operands.end());
    ir::DependsOn is_a_sum(sums);
    size_t uses = 0;
    for_each_use(loop.body(), [&](Value use) { uses += is_a_sum(use); });
    return uses == 2 * count ? &*multiply : nullptr;
}

Id MatrixEmitter::matrix_type(uint32_t use) {
    const Id element = use == 2                          ? values_.type_of(form_.sum_type())
                       : form_.sum_type() == Scalar::F32 ? values_.half_type()
                                                         : module_.integer(8);
    const Words form{element, module_.word(spv::ScopeSubgroup),
                     module_.word(use == 1 ? shape_.depth : shape_.rows),
                     module_.word(use == 0 ? shape_.depth : shape_.columns)};
    return is_standard_ ? module_.type(op_type, joined(form, {module_.word(use)}))
                        : module_.type(spv::OpTypeCooperativeMatrixNV, form);
}

// The last operands of a load or a store.
Words MatrixEmitter::placing(uint32_t stride, bool by_columns) {
    return joined(is_standard_ ? Words{module_.word(by_columns ? 1 : 0), module_.word(stride)}
                               : Words{module_.word(stride), module_.truth(by_columns)},
                  module_.shared_access());
}

Words MatrixEmitter::start(std::span<const Value> sums) {
    if (!sums[0].is(ir::Op::Literal) ||
        !std::ranges::all_of(sums, [&](Value sum) { return sum.is(sums[0]); }))
        throw std::logic_error("the sums of cooperative matrices start from a literal");
    const Id piece = code_.compute(spv::OpCompositeConstruct, type_of_sums(),
                                   {values_.constant(sums[0].type(), sums[0].payload()).id});
    return Words(size_t(form_.block_rows / shape_.rows) * (form_.block_columns / shape_.columns),
                 piece);
}

Id MatrixEmitter::load_piece(int factor, int along_side, int along_depth) {
    const ir::Tile& tile = form_.tiles[factor];
    const int size = ir::Type(tile.element).bytes();
    const int row_bytes = tile.place_of(1, 0) * ir::Tile::chunk_bytes;
    const int side_stride = tile.runs_along_depth ? row_bytes : size;
    const int depth_stride = tile.runs_along_depth ? size : row_bytes;

    const auto bits = [](int count) { return std::countr_zero<unsigned>(count); };
    const Typed warp = values_.apply(spv::OpShiftRightLogical, thread_, bits(form_.lanes()));
    const Typed block =
        factor == 0 ? values_.apply(spv::OpBitwiseAnd, warp, form_.warps_down() - 1)
                    : values_.apply(spv::OpShiftRightLogical, warp, bits(form_.warps_down()));
    const int block_side = factor == 0 ? form_.block_rows : form_.block_columns;
    Typed byte = values_.apply(spv::OpIMul, block, uint64_t(block_side) * side_stride);
    byte = values_.apply(spv::OpIAdd, byte, values_.typed(statement_.operands[1 + factor]));
    byte = values_.apply(spv::OpIAdd, byte, along_side * side_stride + along_depth * depth_stride);
    const Id pointer = code_.compute(
        spv::OpAccessChain, module_.pointer(spv::StorageClassWorkgroup, module_.integer(64)),
        {memory_, values_.apply(spv::OpShiftRightLogical, byte, bits(word_bytes)).id});
    return code_.compute(
        is_standard_ ? op_load : spv::OpCooperativeMatrixLoadNV, matrix_type(factor),
        joined({pointer}, placing(row_bytes / word_bytes, tile.runs_along_depth == (factor == 1))));
}

Words MatrixEmitter::multiply(Words block) {
    const uint32_t signs = (shape_.elements[0] == Scalar::I8 ? a_is_signed : 0) |
                           (shape_.elements[1] == Scalar::I8 ? b_is_signed : 0) |
                           (shape_.has_signed_sums ? sums_are_signed : 0);
    for (int deep = 0; deep < form_.tiles[0].depth; deep += shape_.depth) {
        Words columns;
        for (int column = 0; column < form_.block_columns; column += shape_.columns)
            columns.push_back(load_piece(1, column, deep));
        auto sums = block.begin();
        for (int row = 0; row < form_.block_rows; row += shape_.rows) {
            const Id rows = load_piece(0, row, deep);
            for (const Id column : columns) {
                Words operands{rows, column, *sums};
                if (is_standard_ && signs != 0) operands.push_back(signs);
                *sums++ =
                    code_.compute(is_standard_ ? op_multiply_add : spv::OpCooperativeMatrixMulAddNV,
                                  type_of_sums(), operands);
            }
        }
    }
    return block;
}

// One row of matrices at a time passes through the subgroup's own part of an array.
void MatrixEmitter::hand_out(const Words& block, std::span<const Value> sums, Words& globals) {
    const int lanes = form_.lanes();
    const int part = shape_.rows * form_.block_columns;
    const Id element = values_.type_of(form_.sum_type());
    const Id table = globals.emplace_back(module_.global(
        spv::StorageClassWorkgroup,
        module_.type(spv::OpTypeArray, {element, module_.word(part * (form_.threads() / lanes))})));
    const Typed lane = values_.apply(spv::OpBitwiseAnd, thread_, lanes - 1);
    const Typed first =
        values_.apply(spv::OpIMul, values_.apply(spv::OpISub, thread_, lane), part / lanes);
    const Typed own = values_.apply(spv::OpIAdd, first, lane);
    const auto pointer = [&](Typed base, int further) {
        return code_.compute(spv::OpAccessChain,
                             module_.pointer(spv::StorageClassWorkgroup, element),
                             {table, values_.apply(spv::OpIAdd, base, further).id});
    };
    auto piece = block.begin();
    for (auto sum = sums.begin(); sum != sums.end();) {
        for (int column = 0; column < form_.block_columns; column += shape_.columns)
            code_.perform(
                is_standard_ ? op_store : spv::OpCooperativeMatrixStoreNV,
                joined({pointer(first, column), *piece++}, placing(form_.block_columns, false)));
        code_.barrier(/*orders_device_memory=*/false);
        for (int at = 0; at < part; at += lanes)
            values_.set(*sum++, code_.compute(spv::OpLoad, element,
                                              joined({pointer(own, at)}, module_.shared_access())));
        code_.barrier(/*orders_device_memory=*/false);
    }
}

}  // namespace lanefold::target::spirv
