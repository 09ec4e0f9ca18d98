#include "target/llvm/pieces.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Local.h>

namespace lanefold::target {
namespace {

// A value that a piece uses more often is loaded once, on entry.
constexpr size_t max_loads_of_value = 2;
constexpr uint64_t frame_alignment = 64;

llvm::Function* function_of(llvm::Value* value) {
    if (auto* argument = llvm::dyn_cast<llvm::Argument>(value)) return argument->getParent();
    auto* instruction = llvm::dyn_cast<llvm::Instruction>(value);
    return instruction != nullptr ? instruction->getFunction() : nullptr;
}

llvm::BasicBlock::iterator just_after(llvm::Value* value) {
    auto* instruction = llvm::dyn_cast<llvm::Instruction>(value);
    if (instruction != nullptr && !llvm::isa<llvm::AllocaInst>(instruction))
        return *instruction->getInsertionPointAfterDef();
    return function_of(value)->getEntryBlock().getFirstNonPHIOrDbgOrAlloca();
}

llvm::Instruction* place_of(const llvm::Use& use) {
    auto* user = llvm::cast<llvm::Instruction>(use.getUser());
    auto* phi = llvm::dyn_cast<llvm::PHINode>(user);
    return phi != nullptr ? phi->getIncomingBlock(use)->getTerminator() : user;
}

class Mover {
public:
    explicit Mover(llvm::Function& whole)
        : whole_(whole), b(&whole.getEntryBlock(), whole.getEntryBlock().begin()) {
        frame_ = b.CreateAlloca(b.getInt8Ty(), b.getInt64(0), "frame");
        frame_->setAlignment(llvm::Align(frame_alignment));
    }

    // The piece's function returns the number of the exit that it took.
    void move(const Piece& piece) {
        const auto [blocks, exits] = extent_of(piece);
        for (llvm::BasicBlock* exit : exits) {
            while (auto* phi = llvm::dyn_cast<llvm::PHINode>(&exit->front()))
                llvm::DemotePHIToStack(phi);
        }
        llvm::Function* function = new_function();
        llvm::Instruction* way_in = piece.first->getSinglePredecessor()->getTerminator();
        b.SetInsertPoint(way_in);
        llvm::SwitchInst* onward = b.CreateSwitch(b.CreateCall(function, {frame_}), exits[0]);
        way_in->eraseFromParent();
        for (llvm::BasicBlock* block : blocks)
            function->splice(function->end(), &whole_, block->getIterator());
        for (uint32_t k = 0; k < exits.size(); ++k) {
            b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "exit", function));
            b.CreateRet(b.getInt32(k));
            for (llvm::BasicBlock* block : blocks)
                block->getTerminator()->replaceSuccessorWith(exits[k], b.GetInsertBlock());
            if (k > 0) onward->addCase(b.getInt32(k), exits[k]);
        }
    }

    void connect() {
        connect(whole_);
        for (llvm::Function* function : functions_) connect(*function);
        frame_->setOperand(0, b.getInt64(frame_bytes_));
        // With this, LLVM may move the loads out of loops.
        for (llvm::Function* function : functions_)
            function->addDereferenceableParamAttr(0, frame_bytes_);
    }

private:
    using Blocks = llvm::SetVector<llvm::BasicBlock*>;

    // Its blocks, and the others that they lead to.
    static std::pair<Blocks, Blocks> extent_of(const Piece& piece) {
        Blocks blocks;
        Blocks exits;
        for (llvm::BasicBlock* block = piece.first; block != piece.next;
             block = block->getNextNode())
            blocks.insert(block);
        exits.insert(piece.next);
        for (llvm::BasicBlock* block : blocks) {
            for (llvm::BasicBlock* target : llvm::successors(block)) {
                if (!blocks.contains(target)) exits.insert(target);
            }
        }
        return {std::move(blocks), std::move(exits)};
    }

    llvm::Function* new_function() {
        llvm::Function* function = llvm::Function::Create(
            llvm::FunctionType::get(b.getInt32Ty(), {b.getPtrTy()}, false),
            llvm::Function::InternalLinkage,
            whole_.getName() + ".piece" + llvm::Twine(functions_.size()), whole_.getParent());
        llvm::LLVMContext& context = b.getContext();
        function->addFnAttrs(llvm::AttrBuilder(context, whole_.getAttributes().getFnAttrs()));
        function->addParamAttrs(0, llvm::AttrBuilder(context)
                                       .addAttribute(llvm::Attribute::NoAlias)
                                       .addAlignmentAttr(llvm::Align(frame_alignment)));
        return functions_.emplace_back(function);
    }

    llvm::Value* frame_in(llvm::Function& function) const {
        return &function == &whole_ ? static_cast<llvm::Value*>(frame_) : function.getArg(0);
    }

    llvm::Value* slot(uint64_t offset) {
        return b.CreateInBoundsPtrAdd(frame_in(*b.GetInsertBlock()->getParent()),
                                      b.getInt64(offset));
    }

    // Where the value is in the frame. It is stored there as soon as it is made.
    uint64_t offset_of(llvm::Value* value) {
        const auto [entry, is_new] = offsets_.try_emplace(value);
        if (!is_new) return entry->second;
        const llvm::DataLayout& layout = whole_.getDataLayout();
        const llvm::Align alignment =
            std::min(layout.getABITypeAlign(value->getType()), llvm::Align(frame_alignment));
        entry->second = llvm::alignTo(frame_bytes_, alignment);
        frame_bytes_ = entry->second + layout.getTypeAllocSize(value->getType());
        b.SetInsertPoint(just_after(value));
        b.CreateAlignedStore(value, slot(entry->second), alignment);
        return entry->second;
    }

    llvm::Value* load(llvm::Value* value, llvm::Instruction* before) {
        const uint64_t offset = offset_of(value);
        b.SetInsertPoint(before);
        return b.CreateAlignedLoad(value->getType(), slot(offset),
                                   llvm::commonAlignment(llvm::Align(frame_alignment), offset));
    }

    void connect(llvm::Function& function) {
        llvm::MapVector<llvm::Value*, llvm::SmallVector<llvm::Use*, 2>> foreign;
        bool calls_pieces = false;  // which make their values after its entry
        for (llvm::Instruction& instruction : llvm::instructions(function)) {
            for (llvm::Use& use : instruction.operands()) {
                if (use == frame_) {
                    calls_pieces = true;
                    use = frame_in(function);
                } else if (auto* home = function_of(use); home != nullptr && home != &function) {
                    foreign[use].push_back(&use);
                }
            }
        }
        for (const auto& [value, uses] : foreign) {
            llvm::Value* on_entry = !calls_pieces && uses.size() > max_loads_of_value
                                        ? load(value, &function.getEntryBlock().front())
                                        : nullptr;
            for (llvm::Use* use : uses)
                use->set(on_entry != nullptr ? on_entry : load(value, place_of(*use)));
        }
    }

    llvm::Function& whole_;
    llvm::IRBuilder<> b;
    llvm::AllocaInst* frame_;
    uint64_t frame_bytes_ = 1;
    llvm::DenseMap<llvm::Value*, uint64_t> offsets_;
    std::vector<llvm::Function*> functions_;
};

}  // namespace

void move_out(llvm::Function& whole, std::span<const Piece> pieces) {
    if (pieces.empty()) return;
    Mover mover(whole);
    for (const Piece& piece : pieces) mover.move(piece);
    mover.connect();
}

}  // namespace lanefold::target
