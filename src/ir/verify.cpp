#include "ir/verify.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "ir/operations.h"
#include "ir/routines.h"
#include "ir/text.h"
#include "ir/tile_product.h"
#include "ir/walk.h"

namespace lanefold::ir {
namespace {

bool all_of_type(std::span<const Value> values, Type type) {
    return std::all_of(values.begin(), values.end(),
                       [&](Value value) { return value.type() == type; });
}

bool same_types(std::span<const Value> a, std::span<const Value> b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                      [](Value x, Value y) { return x.type() == y.type(); });
}

bool is_call(Function function, Type type, std::span<const Value> operands) {
    if (static_cast<int>(operands.size()) != arity(function) || operands[0].type() != type)
        return false;
    const Type last = operands.back().type();
    if (function == Function::PowInt) {
        return (type.is_float() || type.is_integer()) && last.is_integer() &&
               last.is_as_wide_as(type);
    }
    return type.is_float() &&
           last == (function == Function::Ldexp ? type.with_scalar(Scalar::I64) : type);
}

bool is_well_typed(Op op, Type type, std::span<const Value> operands, uint64_t payload) {
    if (op <= Op::Table) return operands.empty();
    if (operands.empty()) return false;
    const size_t count = operands.size();
    const Type first = operands[0].type();
    const Type element = type.scalar;
    const bool is_number = type.is_integer() || type.is_float();
    const bool is_bits = type.is_integer() || type.is_bool();
    const auto takes = [&](size_t wanted) {
        return count == wanted && all_of_type(operands, type);
    };
    switch (op) {
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Min:
    case Op::Max: return takes(2) && is_number;
    case Op::Neg:
    case Op::Abs: return takes(1) && is_number;
    case Op::Div:
    case Op::CopySign: return takes(2) && type.is_float();
    case Op::FloorDiv:
    case Op::Mod:
    case Op::MulHigh:
    case Op::Shl:
    case Op::Shr:
    case Op::AddSaturating:
    case Op::SubSaturating:
    case Op::ShrRounding: return takes(2) && type.is_integer();
    case Op::MulFixed:
    case Op::MulFixedRounding: return takes(2) && type.is_signed();
    case Op::AddExcess:
    case Op::SubExcess:
    case Op::MulExcess:
    case Op::ShlExcess: return takes(4) && type.scalar == Scalar::I64;
    case Op::LeadingZeros: return takes(1) && type.is_integer();
    case Op::And:
    case Op::Or:
    case Op::Xor: return takes(2) && is_bits;
    case Op::Not: return takes(1) && is_bits;
    case Op::Lt:
    case Op::Le:
    case Op::Eq:
    case Op::Ne:
        return count == 2 && all_of_type(operands, first) &&
               type == first.with_scalar(Scalar::Bool);
    case Op::Select:
        return count == 3 && first.is_bool() && (first.lanes == 1 || first.is_as_wide_as(type)) &&
               all_of_type(operands.subspan(1), type);
    case Op::Cast:
        if (payload == loose_cast &&
            (count != 1 || first.scalar != Scalar::F32 || type.scalar != Scalar::F64))
            return false;
        if (first.is_pointer() != type.is_pointer()) {
            const Type number = type.is_pointer() ? first : type;
            if (!number.is_integer() || number.bits() != 64) return false;
        }
        return count == 1 && first.is_as_wide_as(type);
    case Op::Bitcast:
        return count == 1 && first.is_as_wide_as(type) && first.bits() == type.bits() &&
               is_number && !first.is_pointer();
    case Op::ToHalf:
        return count == 1 && first.scalar == Scalar::F32 && type == first.with_scalar(Scalar::U16);
    case Op::FromHalf:
        return count == 1 && first.scalar == Scalar::U16 && type == first.with_scalar(Scalar::F32);
    case Op::Sqrt:
    case Op::Floor:
    case Op::Ceil:
    case Op::Trunc:
    case Op::Rint: return takes(1) && type.is_float();
    case Op::Fma: return takes(3) && type.is_float();
    case Op::Call: return is_call(static_cast<Function>(payload), type, operands);
    case Op::Offset:
        return count == 2 && type == Scalar::Pointer && first == type &&
               operands[1].type() == Scalar::I64;
    case Op::Owned: return takes(1) && type == Scalar::Pointer && payload != 0;
    case Op::Array:
        return count % 2 == 1 && count / 2 <= max_rank && !type.is_vector() &&
               first == Scalar::Pointer && all_of_type(operands.subspan(1), Scalar::I64);
    case Op::Splat: return count == 1 && type.is_vector() && first == element;
    case Op::Ramp:
        return count == 2 && type.is_vector() && type.is_integer() &&
               all_of_type(operands, element);
    case Op::Extract:
        return count == 1 && first.is_vector() && type == first.scalar && payload < first.lanes;
    case Op::Shuffle:
        return count == 2 && all_of_type(operands, first) && first.is_vector() &&
               type.is_vector() && type.scalar == first.scalar && !first.is_scalable;
    case Op::AddPartial: {
        const Type terms = operands.back().type();
        return count == 2 && first == type && type.is_vector() && type.is_integer() &&
               terms.scalar == type.scalar && terms.lanes >= type.lanes &&
               terms.is_scalable == type.is_scalable;
    }
    case Op::ActiveLanes:
        return count == 2 && type.is_vector() && type.is_bool() && first.is_integer() &&
               !first.is_vector() && all_of_type(operands, first);
    case Op::Scaled: return takes(1) && type.is_integer() && !type.is_vector();
    case Op::Reduce: {
        const auto by = static_cast<Op>(payload);
        const bool is_arithmetic = by == Op::Add || by == Op::Mul || by == Op::Min || by == Op::Max;
        const bool is_bitwise = by == Op::And || by == Op::Or || by == Op::Xor;
        if (first.is_scalable && first.is_float() && by != Op::Add) return false;
        return count == 1 && first.is_vector() && type == first.scalar &&
               (is_arithmetic ? is_number : is_bitwise && is_bits);
    }
    default: return false;
    }
}

class Verifier {
public:
    explicit Verifier(const Kernel& kernel, std::span<const Kernel> functions)
        : context_(*kernel.context), functions_(functions), homes_(context_.node_count()) {}

    void check(const Block& block, const Statement* owner, int depth) {
        require(depth <= max_block_depth, "blocks are nested too deeply");
        const uint32_t outer = std::exchange(scope_, static_cast<uint32_t>(is_open_.size()));
        is_open_.push_back(true);
        for (Value argument : block.arguments) define(argument);
        for (const Statement& statement : block.statements) {
            position_ = statement.position;
            for (size_t k = 0; k < statement.operands.size(); ++k) {
                use(statement.operands[k], k == 0 && statement.is_access());
            }
            const Statement* outer_launch = launch_;
            if (statement.is(Kind::Launch)) launch_ = &statement;
            for (const Block& inner : statement.blocks) check(inner, &statement, depth + 1);
            launch_ = outer_launch;
            position_ = statement.position;
            check_shape(statement, owner);
            for (Value result : statement.results) define(result);
        }
        for (size_t k = 0; k < block.statements.size(); ++k)
            check_run(std::span(block.statements).subspan(k));
        for (Value yield : block.yields) use(yield, false);
        is_open_[std::exchange(scope_, outer)] = false;
    }

    void require(bool holds, std::string_view fault) const {
        if (!holds)
            throw MalformedKernel(
                fmt::format("{}:{}: {}", position_.line, position_.column, fault));
    }

private:
    uint32_t& home_of(Value value) {
        require(&value.context() == &context_, "a value belongs to another kernel");
        return homes_[value.id()];
    }

    void define(Value variable) {
        require(variable && variable.is(Op::Variable), "only a variable can be defined");
        require(std::exchange(home_of(variable), scope_) == unseen, "a variable is defined twice");
    }

    void use(Value root, bool is_array) {
        require(static_cast<bool>(root), "an operand is missing");
        require(root.is(Op::Array) == is_array,
                "an array is the first operand of a load or store, and nothing else");
        const auto is_visible = [&](Value value) -> bool { return is_open_[home_of(value)]; };
        if (is_visible(root)) return;
        post_order(root, is_visible, [&](Value value) {
            if (value.is(Op::Variable)) require(false, print(value) + " is used outside its scope");
            const std::string fault =
                type_error(value.op(), value.type(), value.operands(), value.payload());
            require(fault.empty(), fault);
            uint32_t home = outermost;
            for (Value operand : value.operands()) home = std::max(home, home_of(operand));
            home_of(value) = home;
        });
    }

    void check_access(const Statement& access) const {
        require(access.operands.size() == 3 + rank_of(access.array()),
                "an access needs one subscript for each axis");
        const Type type = access.stored().type();
        const auto fits = [&](Value value) {
            return value.type().lanes == 1 || value.type().is_as_wide_as(type);
        };
        require(type.scalar == access.array().type().scalar,
                "an access has another type than its array");
        require(access.gate().type().is_bool() && fits(access.gate()),
                "a gate is a Bool, scalar or as wide as the access");
        for (Value subscript : access.subscripts()) {
            const Scalar scalar = subscript.type().scalar;
            require((scalar == Scalar::I64 || scalar == Scalar::Index) && fits(subscript),
                    "a subscript is an i64 or index, scalar or as wide as the access");
        }
        require(access.results.size() == (access.is(Kind::Load) ? 1 : 0) &&
                    all_of_type(access.results, type),
                "a load has one result, of its fallback's type, and a store none");
        if (!access.atomic) return;
        if (access.is(Kind::Load))
            return require(type == Scalar::U64, "an atomic load reads one u64");
        const Op op = *access.atomic;
        const bool is_for_integers =
            op == Op::Min || op == Op::Max || op == Op::And || op == Op::Or || op == Op::Xor;
        require(!type.is_vector() && !type.is_pointer() && type.bits() >= 32 &&
                    (op == Op::Add || (is_for_integers && type.is_integer())),
                "an atomic store adds numbers of 32 or 64 bits, or takes the min, max, and, or or "
                "xor of such integers");
    }

    void check_run(std::span<const Statement> rest) const {
        const Statement& first = rest[0];
        const size_t count = first.marks.lanes;
        if (!first.is_access() || count == 1 || launch_ == nullptr) return;
        const auto belongs = [&](const Statement& it) {
            return it.kind == first.kind && it.gate().is(first.gate()) && !it.atomic &&
                   it.stored().type() == first.array().type() &&
                   (&it == &first || it.marks.lanes == 1);
        };
        require(count <= rest.size() && std::ranges::all_of(rest.first(count), belongs),
                "the accesses of a run follow each other, and have one kind, type and gate");
    }

    void check_launch(const Statement& launch) const {
        const Values& arguments = launch.body().arguments;
        require(launch_ == nullptr, "a launch cannot stand in another");
        require(launch.groups().type() == Scalar::I64 && arguments.size() >= 2 &&
                    all_of_type(std::span(arguments).first(2), Scalar::U32) &&
                    same_types(launch.arguments(), launch.parameters()),
                "a launch takes an i64 and its arguments, and binds two u32 and its parameters");
        require(launch.results.empty() && launch.body().yields.empty(), "a launch has no results");
        require(std::has_single_bit<unsigned>(launch.threads) && launch.threads <= max_threads,
                "a launch's threads are a power of two, at most 1024");
    }

    void check_call(const Statement& call) const {
        const auto is_scalar = [](Value value) { return !value.type().is_vector(); };
        require(launch_ == nullptr && std::ranges::all_of(call.operands, is_scalar) &&
                    std::ranges::all_of(call.results, is_scalar),
                "a call stands outside launches, and takes and gives scalars");
        if (call.callee == Callee::Host) {
            require(call.operands.size() == 1 && all_of_type(call.operands, Scalar::Pointer) &&
                        same_types(call.operands, call.results),
                    "the host takes a ptr and gives a ptr");
        } else if (call.callee == Callee::Foreign) {
            require(!call.operands.empty() && call.operands[0].type() == Scalar::I64 &&
                        call.results.size() <= 1,
                    "a foreign call starts with an i64 address, and has at most one result");
        } else if (call.callee == Callee::Routine) {
            require(call.number >= 0 && call.number < std::ssize(routine_names),
                    "there is no such routine");
            require(call.results.size() == 1 && all_of_type(call.results, Scalar::I64),
                    "a routine gives an i64");
        } else {
            require(call.number >= 0 && call.number < std::ssize(functions_),
                    "there is no such function");
            const Block& body = functions_[call.number].body;
            require(
                same_types(call.operands, body.arguments) && same_types(call.results, body.yields),
                "a call differs from its function in its arguments or results");
        }
    }

    void check_loop(const Statement& loop) const {
        if (loop.is(Kind::For)) {
            require(loop.operands.size() >= 3 && !loop.body().arguments.empty(),
                    "a for loop needs a range and an index");
            const Type type = loop.index().type();
            require(type.is_signed() && !type.is_vector() &&
                        all_of_type(std::span(loop.operands).first(3), type),
                    "a for loop's index and range share one signed integer type");
            require(loop.step().as_integer() != 0, "a for loop's step is 0");
            require(!loop.marks.threaded || (loop.results.empty() && !exits_early(loop)),
                    "a threaded loop has no accumulators and no exit");
        }
        require(
            same_types(loop.initial(), loop.accumulators()) &&
                same_types(loop.initial(), loop.body().yields) &&
                same_types(loop.initial(), loop.results),
            "a loop's initial values, accumulators, yields and results differ in number or type");
    }

    void check_shape(const Statement& statement, const Statement* owner) const {
        const auto& operands = statement.operands;
        const auto& blocks = statement.blocks;
        const bool has_two_blocks = statement.is(Kind::If) || statement.is(Kind::Try);
        require(blocks.size() == (has_two_blocks                                      ? 2
                                  : statement.is_loop() || statement.is(Kind::Launch) ? 1
                                                                                      : 0),
                "wrong number of blocks");
        require(!operands.empty() || statement.is(Kind::While) || statement.is(Kind::Try) ||
                    statement.is(Kind::Barrier) || statement.is(Kind::Call),
                "an operand is missing");
        if (has_two_blocks)
            require(blocks[0].arguments.empty() && blocks[1].arguments.empty(),
                    "only loops have arguments");
        if (statement.is(Kind::Check) || statement.is(Kind::If) || statement.is(Kind::Exit)) {
            require(statement.condition().type() == Scalar::Bool, "a condition is a scalar Bool");
            require(statement.is(Kind::If) || statement.results.empty(),
                    "a check or exit has no results");
        }
        require(!statement.rare || statement.is(Kind::If), "only a branch can be rare");
        require(!statement.plain || statement.is_loop(), "only a loop can be plain");
        const Marks& marks = statement.marks;
        require(std::has_single_bit<unsigned>(marks.lanes) && marks.lanes <= max_lanes &&
                    marks.copies >= 1 && marks.copies <= max_lanes,
                "lanes are a power of two, and lanes and copies at most 64");
        switch (statement.kind) {
        case Kind::Load:
        case Kind::Store: return check_access(statement);
        case Kind::For:
        case Kind::While: return check_loop(statement);
        case Kind::Check:
            require(statement.error == Error::Stop ? launch_ != nullptr
                                                   : launch_ == nullptr || operands.size() > 1,
                    "only a thread of a launch can stop, and its other checks end in a rank");
            return require(operands.size() <= 1 + max_check_details + (launch_ != nullptr) &&
                               all_of_type(std::span(operands).subspan(1), Scalar::I64),
                           "a check has at most 8 details, all i64");
        case Kind::Allocate:
            require(statement.zeroed || !statement.traced, "a traced block is zeroed");
            require(
                statement.shared
                    ? owner == launch_ && launch_ != nullptr && operands[0].as_integer() >= 0
                    : launch_ == nullptr,
                "a launch allocates shared memory alone, of a literal size and in its own body");
            return require(operands.size() == 1 && all_of_type(operands, Scalar::I64) &&
                               statement.results.size() == 1 &&
                               all_of_type(statement.results, Scalar::Pointer),
                           "allocate takes an i64 and gives a ptr");
        case Kind::If:
            return require(operands.size() == 1 &&
                               same_types(statement.results, blocks[0].yields) &&
                               same_types(statement.results, blocks[1].yields),
                           "the branches of an if must yield its results");
        case Kind::Exit:
            return require(owner != nullptr && owner->is_loop() &&
                               same_types(std::span(operands).subspan(1), owner->results),
                           "an exit stands directly in a loop, and gives its results");
        case Kind::Try:
            return require(operands.empty() && same_types(statement.results, blocks[0].yields) &&
                               blocks[1].yields.empty(),
                           "the body of a try yields its results, and the replay nothing");
        case Kind::Call: return check_call(statement);
        case Kind::Launch: return check_launch(statement);
        case Kind::Barrier:
            return require(launch_ != nullptr && operands.empty() && statement.results.empty(),
                           "a barrier stands in a launch, and has no operands or results");
        case Kind::Multiply: {
            const std::optional<TileProduct> form = TileProduct::of(statement);
            return require(
                launch_ != nullptr && form && form->threads() == launch_->threads,
                "a multiply stands in a launch, and its form suits its sums and threads");
        }
        case Kind::Exchange:
            return require(
                launch_ != nullptr && operands.size() == 2 && all_of_type(operands, Scalar::U32) &&
                    operands[1].is(Op::Literal) && operands[1].as_integer() < launch_->threads &&
                    same_types(statement.results, std::span(operands).first(1)),
                "an exchange stands in a launch, takes a u32 and a literal u32 below its "
                "threads, and gives a u32");
        }
    }

    // Blocks are numbered as they open. A value's home is the innermost that defines a variable
    // under it, so it is checked once however many branches use it.
    static constexpr uint32_t unseen = 0;
    static constexpr uint32_t outermost = 1;
    const Context& context_;
    std::span<const Kernel> functions_;
    std::vector<uint32_t> homes_;  // by id
    std::vector<bool> is_open_{false};
    uint32_t scope_ = unseen;
    Position position_;
    const Statement* launch_ = nullptr;  // the one around the statement being checked
};

}  // namespace

std::string type_error(Op op, Type type, std::span<const Value> operands, uint64_t payload) {
    const auto is_array = [](Value operand) { return operand.is(Op::Array); };
    if (std::any_of(operands.begin(), operands.end(), is_array)) return "an array is not a value";
    if (type.is_pointer() && type.is_vector()) return "there are no vectors of pointers";
    if (is_well_typed(op, type, operands, payload)) return {};
    std::string types;
    for (Value operand : operands) types += (types.empty() ? "" : ", ") + to_string(operand.type());
    const std::string_view name =
        op == Op::Call ? name_of(static_cast<Function>(payload)) : name_of(op);
    return fmt::format("{} cannot make {} from ({})", name, to_string(type), types);
}

void verify(const Kernel& kernel) {
    const auto verify_part = [&](const Kernel& part) {
        Verifier verifier(part, kernel.functions);
        verifier.check(part.body, nullptr, 0);
        for (const Values* values : {&part.body.arguments, &part.body.yields}) {
            for (Value value : *values)
                verifier.require(!value.type().is_vector(), "parameters and results are scalars");
        }
    };
    verify_part(kernel);
    std::ranges::for_each(kernel.functions, verify_part);
}

}  // namespace lanefold::ir
