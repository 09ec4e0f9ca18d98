// Loads and stores: flattens subscripts, and picks the cheapest form for the lanes' addresses.

#include <numeric>
#include <optional>

#include "ir/operations.h"
#include "target/llvm/values.h"

namespace lanefold::target {
namespace {

using ir::Op;

constexpr int64_t longest_shuffled_stride = 4;

class Access {
public:
    Access(const ir::Statement& statement, ValueEmitter& values)
        : b(values.b),
          values_(values),
          statement_(statement),
          type_(statement.stored().type()),
          is_load_(statement.is(ir::Kind::Load)),
          alignment_(values.has_aligned_elements ? type_.bytes() : 1) {}

    void emit() {
        const ir::Value gate = statement_.gate();
        content_ = values_.to_memory(values_[statement_.stored()], type_);
        // LLVM would turn a blend and a store into the masked store that the blend is there to
        // avoid.
        if (!is_load_ && statement_.stored().is(Op::Select) && !values_.machine.has_mask_registers)
            content_ = b.CreateFreeze(content_);
        if (gate.type().is_vector() && !gate.is_true()) mask_ = values_[gate];
        flatten();
        // A scalar's gate may be as hard to predict as its data; a whole vector's seldom is.
        if (!type_.is_vector() && !gate.is_true() && values_.machine.issue_width > 1)
            mask_ = values_[gate];
        llvm::Value* loaded =
            mask_ != nullptr || gate.is_true() ? transfer() : transfer_if(values_[gate]);
        if (is_load_) values_.bind(statement_.results[0], values_.from_memory(loaded, type_));
    }

private:
    // Lane k is at first_ + k * step_ + scattered_[k].
    void flatten() {
        const ir::Value array = statement_.array();
        first_ = values_[address_of(array)];
        step_ = b.getInt64(0);
        for (size_t axis = 0; axis < rank_of(array); ++axis) {
            ir::Value subscript = statement_.subscripts()[axis];
            llvm::Value* stride = values_[strides_of(array)[axis]];
            if (subscript.is(Op::Ramp))
                step_ = b.CreateAdd(step_, b.CreateMul(values_[subscript[1]], stride));
            if (subscript.is(Op::Ramp) || subscript.is(Op::Splat)) subscript = subscript[0];
            if (subscript.type().is_vector()) {
                scattered_.push_back({values_[subscript], stride});
            } else {
                first_ = b.CreatePtrAdd(first_, b.CreateMul(values_[subscript], stride));
            }
        }
    }

    llvm::Value* transfer_if(llvm::Value* condition) {
        llvm::BasicBlock* before = b.GetInsertBlock();
        llvm::BasicBlock* taken = values_.new_block("gated");
        llvm::BasicBlock* after = values_.new_block("after");
        b.CreateCondBr(condition, taken, after);
        b.SetInsertPoint(taken);
        llvm::Value* loaded = transfer();
        b.CreateBr(after);
        b.SetInsertPoint(after);
        if (!is_load_) return nullptr;
        llvm::PHINode* result = b.CreatePHI(loaded->getType(), 2);
        result->addIncoming(loaded, taken);
        result->addIncoming(content_, before);
        return result;
    }

    std::optional<int64_t> stride_in_elements() const {
        const auto* step = llvm::dyn_cast<llvm::ConstantInt>(step_);
        if (!scattered_.empty() || step == nullptr || step->getSExtValue() % type_.bytes() != 0)
            return std::nullopt;
        return step->getSExtValue() / type_.bytes();
    }

    llvm::Value* transfer() {
        if (!type_.is_vector())
            return mask_ == nullptr ? whole(first_, content_, nullptr)
                                    : element(first_, content_, mask_);
        const int64_t stride = stride_in_elements().value_or(0);
        const int narrowest = values_.machine.masked_access_bytes;
        const bool can_mask = mask_ == nullptr || (narrowest != 0 && type_.bytes() >= narrowest);
        if (can_mask && stride == 1) return whole(first_, content_, mask_);
        // In a predicated loop, data may not move between lanes.
        if (type_.is_scalable || (values_.machine.folds_tails() && mask_ != nullptr))
            return apart();
        // Helium takes four moves to reverse a register.
        if (stride == -1 && type_.lanes == 4 && values_.machine.has_scalar_operands) return apart();
        if (can_mask && stride == -1) return reversed();
        const bool skips = stride > 1 && stride <= longest_shuffled_stride;
        if (skips && is_load_ && mask_ == nullptr && !values_.machine.has_scalar_operands)
            return every(stride);
        if (values_.machine.folds_tails()) return apart();
        if (skips && values_.machine.has_mask_registers) return masking_gaps(stride);
        if (is_load_ && values_.machine.has_fast_gather && type_.bytes() >= 4 &&
            !scattered_.empty())
            return gather_or_scatter();
        return lane_by_lane();
    }

    llvm::Value* whole(llvm::Value* address, llvm::Value* content, llvm::Value* mask) {
        if (mask == nullptr) {
            if (is_load_) return b.CreateAlignedLoad(content->getType(), address, alignment_);
            return b.CreateAlignedStore(content, address, alignment_);
        }
        if (has_vector_length()) return up_to_length("llvm.vp.load", "llvm.vp.store", address);
        if (is_load_)
            return b.CreateMaskedLoad(content->getType(), address, alignment_, mask, content);
        return b.CreateMaskedStore(content, address, alignment_, mask);
    }

    bool has_vector_length() const { return statement_.gate().is(values_.length_mask); }

    // Nothing reads the lanes past the length, so they need no fallback.
    llvm::Value* up_to_length(const char* load, const char* store, llvm::Value* address) {
        std::vector<llvm::Value*> arguments{address, llvm::ConstantInt::getTrue(mask_->getType()),
                                            values_.vector_length};
        if (!is_load_) arguments.insert(arguments.begin(), content_);
        auto* call = llvm::cast<llvm::CallInst>(values_.intrinsic(
            is_load_ ? load : store, is_load_ ? content_->getType() : b.getVoidTy(), arguments));
        call->addParamAttr(is_load_ ? 0 : 1,
                           llvm::Attribute::getWithAlignment(b.getContext(), alignment_));
        return is_load_ ? b.CreateFreeze(call) : nullptr;
    }

    llvm::Value* element_address(int64_t elements) {
        return b.CreatePtrAdd(first_, b.getInt64(elements * type_.bytes()));
    }

    llvm::Value* reversed() {
        llvm::Value* mask = mask_ == nullptr ? nullptr : b.CreateVectorReverse(mask_);
        llvm::Value* done =
            whole(element_address(1 - type_.lanes), b.CreateVectorReverse(content_), mask);
        return is_load_ ? b.CreateVectorReverse(done) : nullptr;
    }

    // Reads the whole span and keeps every stride'th element. The last vector ends at the last
    // lane's element, so nothing beyond the array is touched.
    llvm::Value* every(int64_t stride) {
        const int lanes = type_.lanes;
        const int64_t span = (lanes - 1) * stride + 1;
        llvm::Value* result = llvm::PoisonValue::get(content_->getType());
        for (int next = 0; next < lanes;) {
            const int64_t start = std::min(next * stride, span - lanes);
            std::vector<int> pattern(lanes);
            std::iota(pattern.begin(), pattern.end(), 0);
            for (; next < lanes && next * stride < start + lanes; ++next)
                pattern[next] = lanes + next * stride - start;
            result = b.CreateShuffleVector(result, whole(element_address(start), content_, nullptr),
                                           pattern);
        }
        return result;
    }

    // Covers the span with whole vectors, masked where no lane is and where a lane is off.
    llvm::Value* masking_gaps(int64_t stride) {
        const int lanes = type_.lanes;
        llvm::Type* mask_type = values_.type(type_.with_scalar(ir::Scalar::Bool));
        llvm::Value* on = mask_ != nullptr ? mask_ : llvm::Constant::getAllOnesValue(mask_type);
        llvm::Value* off = llvm::Constant::getNullValue(mask_type);
        llvm::Value* zeros = llvm::Constant::getNullValue(content_->getType());
        llvm::Value* result = zeros;
        for (int start = 0; start <= (lanes - 1) * stride; start += lanes) {
            std::vector<int> spread(lanes, lanes), collect(lanes);
            std::iota(collect.begin(), collect.end(), 0);
            for (int at = 0; at < lanes; ++at) {
                if ((start + at) % stride != 0) continue;
                spread[at] = static_cast<int>((start + at) / stride);
                collect[spread[at]] = lanes + at;
            }
            llvm::Value* content = is_load_ ? zeros : b.CreateShuffleVector(content_, spread);
            llvm::Value* done =
                whole(element_address(start), content, b.CreateShuffleVector(on, off, spread));
            if (is_load_) result = b.CreateShuffleVector(result, done, collect);
        }
        return is_load_ ? values_.select(on, result, content_) : nullptr;
    }

    llvm::Value* apart() {
        return values_.machine.predication == Predication::ElementCount ? helium_gather_or_scatter()
                                                                        : gather_or_scatter();
    }

    // Of each lane from the first, in bytes.
    llvm::Value* offsets(int bits) {
        const ir::Type offset = type_.with_scalar(ir::integer_scalar(bits, true));
        const auto splat = [&](llvm::Value* scalar) {
            return b.CreateVectorSplat(values_.element_count(type_),
                                       b.CreateTrunc(scalar, values_.type(offset.scalar)));
        };
        llvm::Value* sum = b.CreateMul(b.CreateStepVector(values_.type(offset)), splat(step_));
        for (const auto& [subscripts, stride] : scattered_)
            sum = b.CreateAdd(
                sum, b.CreateMul(b.CreateTrunc(subscripts, sum->getType()), splat(stride)));
        return sum;
    }

    // LLVM 22's own lowering of gathers for Helium can compute wrong addresses. The instructions
    // take unsigned offsets as narrow as the lanes.
    llvm::Value* helium_gather_or_scatter() {
        const int bits = 128 / type_.lanes;
        const int64_t reach = stride_in_elements().value_or(-1) * type_.bytes() * (type_.lanes - 1);
        if (bits < 8 * type_.bytes() || bits > 32 ||
            (bits < 32 && (reach < 0 || reach >> bits != 0)))
            return lane_by_lane();
        llvm::Type* stored =
            values_.type(type_.with_scalar(ir::integer_scalar(8 * type_.bytes(), true)));
        llvm::Type* full = values_.type(type_.with_scalar(ir::integer_scalar(bits, true)));
        std::vector<llvm::Value*> arguments{first_, offsets(bits)};
        if (!is_load_) arguments.push_back(b.CreateZExt(b.CreateBitCast(content_, stored), full));
        arguments.insert(arguments.end(), {b.getInt32(8 * type_.bytes()), /*shift=*/b.getInt32(0)});
        if (is_load_) arguments.push_back(/*unsigned=*/b.getInt32(1));
        if (mask_ != nullptr) arguments.push_back(mask_);
        const std::string suffix = mask_ != nullptr ? ".offset.predicated" : ".offset";
        if (!is_load_)
            return values_.intrinsic("llvm.arm.mve.vstr.scatter" + suffix, b.getVoidTy(),
                                     arguments);
        llvm::Value* loaded = b.CreateBitCast(
            b.CreateTrunc(values_.intrinsic("llvm.arm.mve.vldr.gather" + suffix, full, arguments),
                          stored),
            content_->getType());
        // Lanes that are off come as zero.
        return mask_ == nullptr ? loaded : with_fallback(mask_, loaded);
    }

    llvm::Value* gather_or_scatter() {
        llvm::Value* addresses = b.CreatePtrAdd(first_, offsets(64));
        if (has_vector_length())
            return up_to_length("llvm.vp.gather", "llvm.vp.scatter", addresses);
        if (!is_load_) return b.CreateMaskedScatter(content_, addresses, alignment_, mask_);
        return b.CreateMaskedGather(content_->getType(), addresses, alignment_, mask_, content_);
    }

    // An element that is off goes to a spare slot, which is cheaper than a branch. Loads have a
    // slot of their own, which holds 0, so that they never wait for such a store.
    llvm::Value* element(llvm::Value* address, llvm::Value* content, llvm::Value* is_on) {
        llvm::Value* done =
            whole(values_.select(is_on, address, values_.spare_slot(is_load_)), content, nullptr);
        return is_load_ ? with_fallback(is_on, done) : nullptr;
    }

    llvm::Value* with_fallback(llvm::Value* is_on, llvm::Value* loaded) {
        const auto* fallback = llvm::dyn_cast<llvm::Constant>(content_);
        return fallback != nullptr && fallback->isNullValue()
                   ? loaded
                   : values_.select(is_on, loaded, content_);
    }

    llvm::Value* address_of_lane(int lane) {
        llvm::Value* address = b.CreatePtrAdd(first_, b.CreateMul(step_, b.getInt64(lane)));
        for (const auto& [subscripts, stride] : scattered_)
            address = b.CreatePtrAdd(address,
                                     b.CreateMul(b.CreateExtractElement(subscripts, lane), stride));
        return address;
    }

    llvm::Value* lane_by_lane() {
        // One vector to take apart is cheaper than several subscripts and a mask.
        llvm::Value* addresses = mask_ != nullptr || scattered_.size() > 1
                                     ? b.CreatePtrAdd(first_, offsets(64))
                                     : nullptr;
        if (mask_ != nullptr)
            addresses = values_.select(
                mask_, addresses, b.CreateVectorSplat(type_.lanes, values_.spare_slot(is_load_)));
        llvm::Value* result = llvm::PoisonValue::get(content_->getType());
        for (int lane = 0; lane < type_.lanes; ++lane) {
            llvm::Value* address = addresses != nullptr ? b.CreateExtractElement(addresses, lane)
                                                        : address_of_lane(lane);
            llvm::Value* done = whole(address, b.CreateExtractElement(content_, lane), nullptr);
            if (is_load_) result = b.CreateInsertElement(result, done, lane);
        }
        return is_load_ && mask_ != nullptr ? with_fallback(mask_, result) : result;
    }

    llvm::IRBuilder<>& b;
    ValueEmitter& values_;
    const ir::Statement& statement_;
    ir::Type type_;
    bool is_load_;
    llvm::Align alignment_;
    llvm::Value* content_ = nullptr;  // what is stored, or the fallback
    llvm::Value* mask_ = nullptr;
    llvm::Value* first_ = nullptr;
    llvm::Value* step_ = nullptr;
    std::vector<std::pair<llvm::Value*, llvm::Value*>> scattered_;  // subscripts and their stride
};

}  // namespace

void emit_access(const ir::Statement& access, ValueEmitter& values) {
    Access(access, values).emit();
}

}  // namespace lanefold::target
