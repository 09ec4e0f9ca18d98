#include "target/llvm/control.h"

#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <llvm/IR/PatternMatch.h>
#include <algorithm>

#include "target/llvm/lifetimes.h"
#include "target/predication.h"

namespace lanefold::target {
namespace {

using ir::Kind;
using ir::Statement;

// Moves a For loop on, by the machine's own means where the loop's marks allow. The mask and the
// test that ends the loop come from one count, since a Helium loop obeys the mask alone.
class Stepper {
public:
    // In the block before the loop.
    Stepper(const Statement& loop, ValueEmitter& values)
        : b(values.b),
          values_(values),
          mask_(native_mask(loop, values.machine)),
          predication_(mask_ ? values.machine.predication : Predication::None),
          is_unit_(loop.step().as_integer() == 1),
          before_(b.GetInsertBlock()),
          end_(values[loop.end()]),
          step_(values[loop.step()]) {
        llvm::Value* begin = values[loop.begin()];
        // The mark of predication promises a rising loop, whose step may be a scaled one.
        falling_ = loop.marks.tail == ir::Tail::Predicated ? b.getFalse() : b.CreateIsNeg(step_);
        runs = b.CreateSelect(falling_, b.CreateICmpSGT(begin, end_), b.CreateICmpSLT(begin, end_));
        if (predication_ == Predication::WhileLower) {
            start_ = values.active_lanes(mask_.type(), begin, end_);
        } else if (loop.marks.hardware && values.machine.has_hardware_loops) {
            start_ = b.CreateIntCast(b.CreateSub(end_, begin), b.getInt32Ty(), true);
        }
    }

    llvm::Value* runs;

    // At the top of the body, just after its other phis.
    void begin_step(llvm::PHINode* index) {
        index_ = index;
        if (start_ != nullptr) {
            state_ = llvm::IRBuilder<>(index).CreatePHI(start_->getType(), 2);
            state_->addIncoming(start_, before_);
        }
        if (predication_ == Predication::ElementCount)
            values_.bind(mask_, values_.helium_mask(mask_.type(), state_));
        if (predication_ == Predication::WhileLower) values_.bind(mask_, state_);
        if (predication_ == Predication::VectorLength) ask_for_a_length();
    }

    // At the bottom. Returns whether there is another step.
    llvm::Value* end_step() {
        const bool is_exact = is_unit_ || predication_ != Predication::None;
        llvm::Value* next = b.CreateAdd(index_, step_, "", false, /*HasNSW=*/is_exact);
        index_->addIncoming(next, b.GetInsertBlock());
        if (predication_ == Predication::WhileLower) {
            llvm::Value* mask = values_.active_lanes(mask_.type(), next, end_);
            state_->addIncoming(mask, b.GetInsertBlock());
            return b.CreateExtractElement(mask, uint64_t{0});
        }
        if (state_ != nullptr) {
            llvm::Value* step = b.CreateIntCast(step_, state_->getType(), true);
            state_->addIncoming(b.CreateNSWSub(state_, step), b.GetInsertBlock());
            return b.CreateICmpSGT(state_, step);
        }
        if (predication_ == Predication::VectorLength) values_.length_mask = {};
        if (is_exact) return b.CreateICmpNE(next, end_);
        // Any other step may overflow, so it is compared with the distance that is left.
        const auto toward_end = [&](llvm::Value* x) {
            return b.CreateSelect(falling_, b.CreateNeg(x), x);
        };
        return b.CreateICmpUGT(toward_end(b.CreateSub(end_, index_)), toward_end(step_));
    }

private:
    // The machine may grant fewer lanes than it has, so the index moves by what it grants.
    void ask_for_a_length() {
        const llvm::ElementCount lanes = values_.element_count(mask_.type());
        llvm::Value* length =
            values_.intrinsic("llvm.experimental.get.vector.length", b.getInt32Ty(),
                              {b.CreateSub(end_, index_), b.getInt32(lanes.getKnownMinValue()),
                               b.getInt1(lanes.isScalable())});
        values_.bind(mask_, values_.first_lanes(mask_.type(), length));
        values_.length_mask = mask_;
        values_.vector_length = length;
        step_ = b.CreateIntCast(length, index_->getType(), false);
    }

    llvm::IRBuilder<>& b;
    ValueEmitter& values_;
    ir::Value mask_;
    Predication predication_;
    bool is_unit_;
    llvm::BasicBlock* before_;
    llvm::Value* end_;
    llvm::Value* step_;
    llvm::Value* falling_;
    llvm::PHINode* index_ = nullptr;
    // The count of what is left, or SVE's mask.
    llvm::Value* start_ = nullptr;
    llvm::PHINode* state_ = nullptr;
};

// An arm that only may allocate, as one with an append does, is as likely to run as any.
bool allocates_alone(const Statement& branch, size_t side) {
    const auto allocates = [](const Statement& it) {
        return it.is(Kind::Allocate) || (it.is_loop() && contains(it.body(), Kind::Allocate));
    };
    const ir::Block& other = branch.blocks[1 - side];
    return std::ranges::any_of(branch.blocks[side].statements, allocates) &&
           !contains(other, Kind::Allocate) && !contains(other, Kind::For) &&
           !contains(other, Kind::While);
}

bool is_cold(const Statement& owner, size_t block) {
    return owner.is(Kind::If) && (owner.rare ? block == 0 : allocates_alone(owner, block));
}

// The arm that should stand aside, if one should. One that allocates takes long anyway, so the
// other gets the registers. One that only computes would become a select, though a pass has chosen
// a branch.
std::optional<size_t> minor_arm(const Statement& branch) {
    for (size_t side = 0; side < 2; ++side) {
        const ir::Block& own = branch.blocks[side];
        const ir::Block& other = branch.blocks[1 - side];
        if (allocates_alone(branch, side)) return side;
        const auto is_at_hand = [](ir::Value value) { return value.operands().empty(); };
        if (branch.serial && own.statements.empty() && other.statements.empty() &&
            std::ranges::all_of(other.yields, is_at_hand))
            return side;
    }
    return std::nullopt;
}

llvm::MDNode* weights_of(const Statement& branch, llvm::LLVMContext& context) {
    constexpr uint32_t odds = 200;
    const std::optional<size_t> minor = minor_arm(branch);
    if (!minor) return nullptr;
    return llvm::MDBuilder(context).createBranchWeights(minor == 0 ? 1 : odds,
                                                        minor == 0 ? odds : 1);
}

}  // namespace

ControlEmitter::ControlEmitter(const ir::Block& root, const Machine& machine, llvm::Module& module,
                               const BlockTest& is_sealed)
    : module_(module),
      b(module.getContext()),
      values_(b, machine),
      placement_(root, true, is_sealed, machine.has_caches ? is_cold : BlockTest()) {}

void ControlEmitter::begin_function(llvm::FunctionType* type, const std::string& name) {
    function_ = llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module_);
    function_->addFnAttr(llvm::Attribute::NoUnwind);
    if (module_.getTargetTriple().isX86())
        function_->addFnAttr("prefer-vector-width",
                             std::to_string(8 * values_.machine.vector_bytes));
    b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "entry", function_));
    on_failure_ = values_.new_block("failed");
}

ControlEmitter::Join ControlEmitter::join(const char* name, Span variables) {
    Join made{values_.new_block(name), variables};
    llvm::IRBuilder<> inside(made.block);
    for (ir::Value variable : variables)
        made.phis.push_back(inside.CreatePHI(values_.held_type(variable.type()), 2));
    return made;
}

// Gives the join its values for the edge from the current block, which the caller then makes.
llvm::BasicBlock* ControlEmitter::edge_to(Join& to, Span values) {
    for (size_t k = 0; k < values.size(); ++k)
        to.phis[k]->addIncoming(values_.held(values[k]), b.GetInsertBlock());
    return to.block;
}

void ControlEmitter::enter(Join& at) {
    at.block->moveAfter(b.GetInsertBlock());
    b.SetInsertPoint(at.block);
    for (size_t k = 0; k < at.phis.size(); ++k) values_.bind(at.variables[k], at.phis[k]);
}

void ControlEmitter::leave_if(llvm::Value* condition, llvm::BasicBlock* to, llvm::MDNode* weights) {
    llvm::BasicBlock* next = values_.new_block("next");
    // Split into a branch for each clause, a condition that never holds could be mispredicted.
    using namespace llvm::PatternMatch;
    const bool is_one_test = match(condition, m_CombineOr(m_Cmp(), m_Not(m_Cmp())));
    b.CreateCondBr(condition, to, next, weights,
                   is_one_test ? nullptr : llvm::MDNode::get(b.getContext(), {}));
    b.SetInsertPoint(next);
}

// Where any one clause is enough to leave, each is as well predicted as the whole, and a jump costs
// less than keeping its outcome. What was joined ahead of the block stays one test.
void ControlEmitter::leave_at_any_clause(llvm::Value* condition, llvm::BasicBlock* to,
                                         llvm::MDNode* weights) {
    using namespace llvm::PatternMatch;
    const llvm::BasicBlock* here = b.GetInsertBlock();
    const auto leave = [&](const auto& self, llvm::Value* test, bool if_true, int depth) -> void {
        const auto* own = llvm::dyn_cast<llvm::Instruction>(test);
        if (own && own->getParent() == here && depth > 0 && values_.machine.has_threads) {
            llvm::Value* x = nullptr;
            llvm::Value* y = nullptr;
            if (match(test, m_Not(m_Value(x)))) return self(self, x, !if_true, depth);
            if (if_true ? match(test, m_Or(m_Value(x), m_Value(y)))
                        : match(test, m_And(m_Value(x), m_Value(y)))) {
                self(self, x, if_true, depth - 1);
                return self(self, y, if_true, depth - 1);
            }
        }
        leave_if(if_true ? test : b.CreateNot(test), to, weights);
    };
    leave(leave, condition, true, 8);
}

void ControlEmitter::exit_if(llvm::Value* condition, Join& loop_end, Span results) {
    llvm::BasicBlock* exit = values_.new_block("exit");
    leave_at_any_clause(condition, exit, nullptr);
    const llvm::IRBuilderBase::InsertPointGuard resume(b);
    b.SetInsertPoint(exit);
    b.CreateBr(edge_to(loop_end, results));
}

void ControlEmitter::raise_if(llvm::Value* condition, const Statement& raiser, Span details) {
    llvm::BasicBlock* raise = values_.new_block("raise");
    leave_at_any_clause(condition, raise, values_.unlikely());
    const llvm::IRBuilderBase::InsertPointGuard resume(b);
    b.SetInsertPoint(raise);
    record_failure(raiser, details);
    b.CreateBr(on_failure_);
}

ControlEmitter::Span ControlEmitter::emit_arm(const Statement& owner, size_t block) {
    const ir::Block& arm = owner.blocks[block];
    emit(arm, nullptr);
    return arm.yields;
}

void ControlEmitter::branch(const Statement& statement) {
    llvm::BasicBlock* arms[] = {values_.new_block("then"), values_.new_block("else")};
    Join after = join("merge", statement.results);
    b.CreateCondBr(values_[statement.condition()], arms[0], arms[1],
                   statement.rare ? values_.unlikely() : weights_of(statement, b.getContext()));
    for (size_t k = 0; k < 2; ++k) {
        b.SetInsertPoint(arms[k]);
        const Span yields = emit_arm(statement, k);
        b.CreateBr(edge_to(after, yields));
    }
    enter(after);
}

void ControlEmitter::attempt(const Statement& statement) {
    llvm::BasicBlock* replay = values_.new_block("replay");
    llvm::BasicBlock* outer = std::exchange(on_failure_, replay);
    const Span yields = emit_arm(statement, 0);
    for (size_t k = 0; k < yields.size(); ++k)
        values_.bind(statement.results[k], values_[yields[k]]);
    on_failure_ = outer;
    const llvm::IRBuilderBase::InsertPointGuard resume(b);
    b.SetInsertPoint(replay);
    emit_arm(statement, 1);
    b.CreateBr(outer);
}

void ControlEmitter::for_loop(const Statement& loop) {
    Stepper stepper(loop, values_);
    Join top = join("for", loop.body().arguments);
    Join after = join("done", loop.results);

    ir::Values first{loop.begin()};
    first.insert(first.end(), loop.initial().begin(), loop.initial().end());
    llvm::BasicBlock* skip = edge_to(after, loop.initial());
    b.CreateCondBr(stepper.runs, edge_to(top, first), skip);
    enter(top);
    stepper.begin_step(top.phis[0]);
    top.phis.erase(top.phis.begin());
    emit(loop.body(), &after);
    before_next_iteration(loop);

    llvm::Value* more = stepper.end_step();
    llvm::BasicBlock* finish = edge_to(after, loop.body().yields);
    b.CreateCondBr(more, edge_to(top, loop.body().yields), finish);
    enter(after);
}

void ControlEmitter::while_loop(const Statement& loop) {
    Join top = join("while", loop.accumulators());
    Join after = join("done", loop.results);
    b.CreateBr(edge_to(top, loop.initial()));
    enter(top);
    emit(loop.body(), &after);
    before_next_iteration(loop);
    b.CreateBr(edge_to(top, loop.body().yields));
    enter(after);
}

void ControlEmitter::emit(const Statement& statement, Join* loop_end) {
    const auto after_condition = [&] { return Span(statement.operands).subspan(1); };
    switch (statement.kind) {
    case Kind::Load:
    case Kind::Store: return emit_access(statement, values_);
    case Kind::Check:
        return raise_if(b.CreateNot(values_[statement.condition()]), statement, after_condition());
    case Kind::Allocate: return allocate(statement);
    case Kind::If: return branch(statement);
    case Kind::For: return for_loop(statement);
    case Kind::While: return while_loop(statement);
    case Kind::Exit: return exit_if(values_[statement.condition()], *loop_end, after_condition());
    case Kind::Try: return attempt(statement);
    case Kind::Call:
        throw std::invalid_argument("only a kernel that runs in this process can call");
    case Kind::Launch:
    case Kind::Barrier:
    case Kind::Exchange:
    case Kind::Multiply: throw std::invalid_argument("a CPU cannot run a launch");
    }
}

void ControlEmitter::emit(const ir::Block& block, Join* loop_end) {
    const std::vector<ir::Values> live =
        uses_heap(block) ? live_pointers(block) : std::vector<ir::Values>();
    const auto emit_steps = [&](std::span<const Step> steps) {
        for (const auto& [value, statement] : steps) {
            if (value) {
                compute(value);
                continue;
            }
            const size_t outer = live_.size();
            if (!live.empty()) {
                const ir::Values& own = live[statement - block.statements.data()];
                live_.insert(live_.end(), own.begin(), own.end());
            }
            emit(*statement, loop_end);
            live_.resize(outer);
        }
    };
    const std::vector<Step> steps = steps_of(block);
    if (!cuts_.is_cut(block)) return emit_steps(steps);
    for (std::span<const Step> rest = steps; !rest.empty();) {
        const std::span<const Step> piece = cuts_.first_piece(rest);
        rest = rest.subspan(piece.size());
        llvm::BasicBlock* first = start_block("piece");
        emit_steps(piece);
        pieces_.push_back({first, start_block("next")});
    }
}

llvm::BasicBlock* ControlEmitter::start_block(const char* name) {
    llvm::BasicBlock* block = values_.new_block(name);
    b.CreateBr(block);
    b.SetInsertPoint(block);
    return block;
}

}  // namespace lanefold::target
