#include "ir/interpreter.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include <utility>
#include "ir/evaluate.h"
#include "ir/foreign.h"
#include "ir/launch.h"
#include "ir/operations.h"
#include "ir/placement.h"
#include "ir/routines.h"
#include "ir/walk.h"

namespace lanefold::ir {
namespace {

struct Lane {
    uint64_t bits = 0;
    bool is_invalid = false;

    uint64_t or_zero() const { return is_invalid ? 0 : bits; }
};

class Interpreter final : Threads {
public:
    explicit Interpreter(const Kernel& kernel, Host* host = nullptr, Routines routines = nullptr)
        : kernel_(kernel), host_(host), routines_(routines), keeps_all_(host != nullptr) {
        placements_.emplace_back(kernel.body);
        for (const Kernel& function : kernel.functions) placements_.emplace_back(function.body);
        placement_ = placements_.data();
    }

    Outcome run(std::span<const uint64_t> arguments, Accelerator* accelerator = nullptr) {
        accelerator_ = accelerator;
        for (size_t at : pointer_slots_) lanes_[at] = {};
        const Block& body = kernel_.body;
        for (size_t k = 0; k < arguments.size(); ++k) set(body.arguments[k], arguments[k]);
        Outcome outcome;
        try {
            run(body);
        } catch (Failure& failure) {
            outcome.failure = std::move(failure);
            if (host_ != nullptr) outcome.allocations = std::move(allocations_);
            return outcome;
        }
        std::vector<uint64_t> addresses;
        for (Value yield : body.yields) {
            outcome.results.push_back(get(yield));
            if (yield.type().is_pointer()) addresses.push_back(get(yield));
        }
        keep_only(addresses);
        outcome.allocations = std::move(allocations_);
        return outcome;
    }

private:
    // A scalar answers for every lane.
    Lane lane(Value value, int k) {
        if (value.is(Op::Literal)) return {value.payload()};
        if (value.is(Op::Invalid)) return {0, true};
        if (value.is(Op::Table) && accelerator_ != nullptr)
            return {accelerator_->address_of_table(value)};
        if (value.is(Op::Table))
            return {reinterpret_cast<uint64_t>(value.context().table_bytes(value).data())};
        return lanes_[slot(value) + (value.type().is_vector() ? k : 0)];
    }
    uint64_t get(Value value, int k = 0) { return lane(value, k).or_zero(); }
    int64_t get_signed(Value value, int k = 0) { return static_cast<int64_t>(get(value, k)); }
    void set(Value value, int k, Lane content) { lanes_[slot(value) + k] = content; }
    void set(Value value, uint64_t bits) override { set(value, 0, {bits}); }
    uint64_t read(Value value) override { return get(value); }

    void fork(int count) override {
        threads_.assign(count, lanes_);
        thread_ = 0;
    }
    void enter(int thread) override {
        const size_t size = lanes_.size();
        std::swap(lanes_, threads_[thread_]);
        thread_ = thread;
        std::swap(lanes_, threads_[thread_]);
        lanes_.resize(size);
    }

    size_t slot(Value value) {
        if (value.id() >= slots_.size()) slots_.resize(value.context().node_count());
        if (slots_[value.id()] == 0) {
            slots_[value.id()] = lanes_.size();
            if (value.type().is_pointer()) pointer_slots_.push_back(lanes_.size());
            lanes_.resize(lanes_.size() + value.type().lanes);
        }
        return slots_[value.id()];
    }

    // Assigns all at once, since a source may be a destination too.
    void assign(std::span<const Value> to, std::span<const Value> from) override {
        moving_.clear();
        for (Value value : from) {
            for (int k = 0; k < value.type().lanes; ++k) moving_.push_back(lane(value, k));
        }
        auto next = moving_.begin();
        for (Value value : to) {
            for (int k = 0; k < value.type().lanes; ++k) set(value, k, *next++);
        }
    }

    static Lane apply(Op op, Scalar result, Scalar operand, std::span<const Lane> inputs,
                      uint64_t payload = 0) {
        std::array<uint64_t, 4> bits{};
        for (size_t k = 0; k < inputs.size(); ++k) {
            if (inputs[k].is_invalid) return {0, true};
            bits[k] = inputs[k].bits;
        }
        return {evaluate(op, result, operand, {bits.data(), inputs.size()}, payload)};
    }

    Lane fold_lanes(Value value) {
        const Scalar scalar = value.type().scalar;
        std::array<Lane, max_lanes> lanes;
        for (int k = 0; k < value[0].type().lanes; ++k) lanes[k] = lane(value[0], k);
        for (int half = value[0].type().lanes / 2; half > 0; half /= 2) {
            for (int k = 0; k < half; ++k) {
                lanes[k] = apply(static_cast<Op>(value.payload()), scalar, scalar,
                                 std::array{lanes[k], lanes[k + half]});
            }
        }
        return lanes[0];
    }

    Lane compute(Value value, int k) {
        const Scalar scalar = value.type().scalar;
        switch (value.op()) {
        case Op::Array: return {};
        case Op::Owned:
        case Op::Scaled:
        case Op::Splat: return lane(value[0], 0);
        case Op::AddPartial: {
            const int share = value[1].type().lanes / value.type().lanes;
            Lane sum = lane(value[0], k);
            for (int term = k * share; term < (k + 1) * share; ++term)
                sum = apply(Op::Add, scalar, scalar, std::array{sum, lane(value[1], term)});
            return sum;
        }
        case Op::ActiveLanes: {
            const Lane base = lane(value[0], 0);
            const Lane count = lane(value[1], 0);
            if (base.is_invalid || count.is_invalid) return base.is_invalid ? base : count;
            return {base.bits < count.bits && count.bits - base.bits > static_cast<uint64_t>(k)};
        }
        case Op::Extract: return lane(value[0], static_cast<int>(value.payload()));
        case Op::Reduce: return fold_lanes(value);
        case Op::Ramp: {
            const Lane step = apply(Op::Mul, scalar, scalar,
                                    std::array{lane(value[1], 0), Lane{static_cast<uint64_t>(k)}});
            return apply(Op::Add, scalar, scalar, std::array{lane(value[0], 0), step});
        }
        case Op::Shuffle: {
            const int source = value.context().pattern_lanes(value)[k];
            const int width = value[0].type().lanes;
            return lane(value[source / width], source % width);
        }
        case Op::Select: {
            const Lane condition = lane(value[0], k);
            return condition.is_invalid ? condition : lane(value[condition.bits != 0 ? 1 : 2], k);
        }
        default:
            std::array<Lane, 4> inputs;
            const auto operands = value.operands();
            for (size_t n = 0; n < operands.size(); ++n) inputs[n] = lane(operands[n], k);
            const Value typed = value.is(Op::Call) ? operands.back() : operands[0];
            return apply(value.op(), scalar, typed.type().scalar, {inputs.data(), operands.size()},
                         value.payload());
        }
    }

    void compute(std::span<const Value> values) {
        for (Value value : values) {
            for (int k = 0; k < value.type().lanes; ++k) set(value, k, compute(value, k));
        }
    }

    // Null where the access is off.
    char* address(const Statement& access, int k) {
        if (get(access.gate(), k) == 0) return nullptr;
        const auto subscripts = access.subscripts();
        for (Value subscript : subscripts) {
            if (lane(subscript, k).is_invalid) return nullptr;
        }
        uint64_t at = get(address_of(access.array()));
        for (size_t axis = 0; axis < subscripts.size(); ++axis) {
            const int64_t index = get_signed(subscripts[axis], k);
            const int64_t extent = get_signed(extents_of(access.array())[axis]);
            if (index < 0 || index >= extent) {
                throw std::logic_error(
                    fmt::format("line {}: unchecked subscript {} on an axis of {} elements",
                                access.position.line, index, extent));
            }
            at += index * get(strides_of(access.array())[axis]);
        }
        return reinterpret_cast<char*>(at);
    }

    // A device takes the address of a run's first access for all of it.
    void follow_run(const Statement& access) {
        const auto at = reinterpret_cast<uint64_t>(address(access, 0));
        const uint64_t bytes = access.array().type().bytes();
        if (access.marks.lanes > 1) {
            left_in_run_ = access.marks.lanes;
            next_in_run_ = at - at % (bytes * left_in_run_);
        }
        if (left_in_run_ == 0) return;
        if (at != 0 && at != next_in_run_)
            throw std::logic_error(
                fmt::format("line {}: a run is misaligned, or has a gap", access.position.line));
        --left_in_run_;
        next_in_run_ += bytes;
    }

    void load(const Statement& statement) {
        const Type type = statement.results[0].type();
        for (int k = 0; k < type.lanes; ++k) {
            Lane content = lane(statement.fallback(), k);
            if (const char* at = address(statement, k)) {
                uint64_t bits = 0;
                if (accelerator_ != nullptr) {
                    accelerator_->read(&bits, reinterpret_cast<uint64_t>(at), type.bytes());
                } else {
                    std::memcpy(&bits, at, type.bytes());
                }
                content = {type.is_bool() ? bits != 0 : normalize(type.scalar, bits)};
            }
            set(statement.results[0], k, content);
        }
    }

    void store(const Statement& statement) {
        const Type type = statement.stored().type();
        for (int k = 0; k < type.lanes; ++k) {
            Lane content = lane(statement.stored(), k);
            char* at = content.is_invalid ? nullptr : address(statement, k);
            if (at == nullptr) continue;
            if (accelerator_ != nullptr)
                throw std::logic_error("the host cannot store to a device");
            if (statement.atomic) {
                uint64_t old = 0;
                std::memcpy(&old, at, type.bytes());
                content = apply(*statement.atomic, type.scalar, type.scalar,
                                std::array{Lane{normalize(type.scalar, old)}, content});
            }
            std::memcpy(at, &content.bits, type.bytes());
        }
    }

    [[noreturn]] void raise(const Statement& statement, std::span<const Value> details) {
        std::vector<int64_t> numbers;
        for (Value detail : details) numbers.push_back(get_signed(detail));
        if (is_in_launch_) throw FailedThread{&statement, std::move(numbers)};
        throw failure_of(statement, numbers);
    }

    void keep_only(const std::vector<uint64_t>& addresses) {
        if (keeps_all_) return;
        std::erase_if(allocations_, [&](const Allocation& allocation) {
            return std::none_of(addresses.begin(), addresses.end(),
                                [&](uint64_t at) { return allocation.holds(at); });
        });
    }

    void allocate(const Statement& statement) {
        if (statement.shared) return;  // made before its group starts
        keeps_all_ |= statement.traced;
        std::vector<uint64_t> reachable;
        reachable.reserve(pointer_slots_.size());
        for (size_t at : pointer_slots_) reachable.push_back(lanes_[at].bits);
        keep_only(reachable);

        const int64_t bytes = get_signed(statement.operands[0]);
        if (accelerator_ != nullptr && bytes >= 0) {
            const auto address = accelerator_->allocate(bytes, statement.zeroed, reachable);
            if (!address) raise(statement, statement.operands);
            return set(statement.results[0], *address);
        }
        void* memory = nullptr;
        if (bytes < 0 || posix_memalign(&memory, 64, bytes + 1) != 0)
            raise(statement, statement.operands);
        if (statement.zeroed) std::memset(memory, 0, bytes);
        allocations_.push_back({{memory, {}}, static_cast<size_t>(bytes)});
        set(statement.results[0], reinterpret_cast<uint64_t>(memory));
    }

    // Runs one trip, and says whether the loop goes on.
    bool iterate(const Statement& loop) {
        const Statement* exit = run(loop.body());
        if (exit != nullptr) {
            assign(loop.results, std::span(exit->operands).subspan(1));
        } else {
            assign(loop.accumulators(), loop.body().yields);
        }
        return exit == nullptr;
    }

    void run_for(const Statement& loop) {
        const __int128 end = get_signed(loop.end());
        const int64_t step = get_signed(loop.step());
        if (step == 0) throw std::logic_error("a For loop's step is 0");
        assign(loop.accumulators(), loop.initial());
        for (__int128 index = get_signed(loop.begin()); step > 0 ? index < end : index > end;
             index += step) {
            set(loop.index(), static_cast<uint64_t>(index));
            if (!iterate(loop)) return;
        }
        assign(loop.results, loop.accumulators());
    }

    void run_yielding(const Statement& statement, const Block& block) {
        run(block);
        assign(statement.results, block.yields);
    }

    void launch(const Statement& statement) {
        const int64_t groups = get_signed(statement.groups());
        if (groups < 0 || groups > max_groups)
            throw std::logic_error(fmt::format("a launch of {} groups", groups));
        if (accelerator_ != nullptr) {
            words_.clear();
            for (Value argument : statement.arguments()) words_.push_back(get(argument));
            return accelerator_->launch(statement, groups, words_);
        }
        assign(statement.parameters(), statement.arguments());
        is_in_launch_ = true;
        const std::optional<FailedThread> first = run_launch(statement, groups, *this);
        is_in_launch_ = false;
        if (first) throw failure_of(*first->check, first->details);
    }

    void call(const Statement& statement) {
        constexpr int deepest_call = 2000;
        std::vector<uint64_t> words;
        for (const Value argument : statement.operands) words.push_back(get(argument));
        if (statement.callee == Callee::Foreign) {
            const uint64_t result = call_foreign(statement, words);
            for (const Value value : statement.results) set(value, result);
            return;
        }
        if (statement.callee == Callee::Routine) {
            if (statement.number == clock_routine)
                return set(statement.results[0], ticks_ += 1 + ticks_ * ticks_ % 11);
            if (routines_ == nullptr)
                throw std::invalid_argument("the kernel calls a routine, and has no runtime");
            return set(statement.results[0], routines_(statement.number, words.data()));
        }
        if (statement.callee == Callee::Host) {
            if (host_ == nullptr)
                throw std::invalid_argument("the kernel asks a host, and has none");
            return set(statement.results[0], host_->answer(statement.number, words[0]));
        }
        if (depth_ == deepest_call) raise(statement, {});
        keeps_all_ = true;
        const Block& body = kernel_.functions[statement.number].body;
        std::vector<Lane> callers = lanes_;
        const Placement* outer = std::exchange(placement_, &placements_[statement.number + 1]);
        for (size_t k = 0; k < words.size(); ++k) set(body.arguments[k], words[k]);
        ++depth_;
        run(body);
        --depth_;
        words.clear();
        for (const Value yield : body.yields) words.push_back(get(yield));
        placement_ = outer;
        callers.resize(lanes_.size());
        lanes_ = std::move(callers);
        for (size_t k = 0; k < words.size(); ++k) set(statement.results[k], words[k]);
    }

    // Returns the Exit that was taken, if any.
    const Statement* run(const Block& block) { return run(block, 0, block.statements.size()); }

    const Statement* run(const Block& block, size_t first, size_t end) override {
        for (size_t index = first; index < end; ++index) {
            compute(placement_->before(block, index));
            const Statement& statement = block.statements[index];
            if (statement.is_access() && is_in_launch_) follow_run(statement);
            switch (statement.kind) {
            case Kind::Load: load(statement); break;
            case Kind::Store: store(statement); break;
            case Kind::Allocate: allocate(statement); break;
            case Kind::For: run_for(statement); break;
            case Kind::Launch: launch(statement); break;
            case Kind::Call: call(statement); break;
            case Kind::Barrier:
            case Kind::Exchange:
            case Kind::Multiply: throw std::logic_error("a thread cannot wait on its own");
            case Kind::If:
                run_yielding(statement, statement.blocks[get(statement.condition()) != 0 ? 0 : 1]);
                break;
            case Kind::Check:
                if (get(statement.condition()) == 0)
                    raise(statement, std::span(statement.operands).subspan(1));
                break;
            case Kind::Exit:
                if (get(statement.condition()) != 0) return &statement;
                break;
            case Kind::While:
                assign(statement.accumulators(), statement.initial());
                while (iterate(statement)) {
                }
                break;
            case Kind::Try: try { run_yielding(statement, statement.blocks[0]);
                } catch (const Failure&) {
                    run(statement.blocks[1]);
                    throw;
                }
                break;
            }
        }
        compute(placement_->before(block, end));
        return nullptr;
    }

    const Kernel& kernel_;
    Host* host_;
    Routines routines_;
    bool keeps_all_;
    std::vector<Placement> placements_;  // of the kernel, and then of its functions
    const Placement* placement_;
    int depth_ = 0;
    std::vector<size_t> slots_;  // by node id; 0 until the node has lanes
    std::vector<Lane> lanes_{Lane{}};
    std::vector<Lane> moving_;
    std::vector<size_t> pointer_slots_;
    std::vector<Allocation> allocations_;

    Accelerator* accelerator_ = nullptr;
    std::vector<uint64_t> words_;
    uint64_t ticks_ = 0;  // uneven, so that each choice is taken
    bool is_in_launch_ = false;
    int left_in_run_ = 0;
    uint64_t next_in_run_ = 0;
    std::vector<std::vector<Lane>> threads_;  // the lanes of all but the one that runs
    int thread_ = 0;
};

std::string fill_in(std::string_view message, std::span<const int64_t> details) {
    std::string text;
    for (size_t at = 0; at < message.size(); ++at) {
        const std::string_view rest = message.substr(at);
        const size_t number =
            rest.size() > 2 && rest[0] == '{' && rest[2] == '}' ? rest[1] - '0' : details.size();
        if (number < details.size()) {
            text += std::to_string(details[number]);
            at += 2;
        } else {
            text += rest[0];
            if (rest.starts_with("{{") || rest.starts_with("}}")) ++at;
        }
    }
    return text;
}

}  // namespace

std::string exception_name(const Failure& failure) {
    switch (failure.error) {
    case Error::Index: return "IndexError";
    case Error::Value: return "ValueError";
    case Error::ZeroDivision: return "ZeroDivisionError";
    case Error::Overflow: return "OverflowError";
    case Error::Assertion: return "AssertionError";
    case Error::UnboundLocal: return "UnboundLocalError";
    case Error::Memory: return "MemoryError";
    default: return failure.exception;
    }
}

Failure failure_of(const Statement& raiser, std::span<const int64_t> details) {
    if (raiser.is(Kind::Allocate)) {
        return {Error::Memory, {}, fill_in("cannot allocate {0} bytes", details), raiser.position};
    }
    if (raiser.is(Kind::Call))
        return {Error::Raised, "RecursionError", "maximum recursion depth exceeded",
                raiser.position};
    return {raiser.error, raiser.exception, fill_in(raiser.message, details), raiser.position,
            std::vector(details.begin(), details.end())};
}

Outcome interpret(const Kernel& kernel, std::span<const uint64_t> arguments, Host* host,
                  Routines routines) {
    return Interpreter(kernel, host, routines).run(arguments);
}

struct HostInterpreter::State {
    Interpreter interpreter;
};

HostInterpreter::HostInterpreter(const Kernel& kernel) : state_(new State{Interpreter(kernel)}) {}

HostInterpreter::~HostInterpreter() = default;

Outcome HostInterpreter::run(std::span<const uint64_t> arguments, Accelerator& accelerator) {
    return state_->interpreter.run(arguments, &accelerator);
}

}  // namespace lanefold::ir
