// Entry points and control flow. The IR is structured as SPIR-V must be, so each statement maps to
// one construct. What a branch or loop yields passes through function variables.
#include "target/spirv/emit.h"

#include <algorithm>
#include <cstring>
#include <spirv-tools/libspirv.hpp>
#include <stdexcept>

#include "ir/placement.h"
#include "target/spirv/matrices.h"

namespace lanefold::target::spirv {
namespace {

using ir::Kind;
using ir::Op;
using ir::Scalar;
using ir::Statement;
using ir::Value;

constexpr int widest_lavapipe_subgroup = 16;

class EntryEmitter {
public:
    EntryEmitter(Module& module, const Statement& launch, const Features& features,
                 Spelling spelling)
        : module_(module),
          launch_(launch),
          features_(features),
          spelling_(spelling),
          code_(module),
          values_(code_, features.has_float64),
          accesses_(launch, features, code_, values_, globals_),
          placement_(ir::Placement::for_launch(launch)) {}

    void emit(const std::string& name) {
        read_inputs();
        const int threads = fill_subgroup();
        emit(launch_.body(), nullptr);
        const Id function = code_.finish();
        module_.add(Module::EntryPoints, spv::OpEntryPoint,
                    Module::with_text({spv::ExecutionModelGLCompute, function}, name, globals_));
        module_.add(Module::Modes, spv::OpExecutionMode,
                    {function, spv::ExecutionModeLocalSize, static_cast<uint32_t>(threads), 1, 1});
        control_floats(function, 16, features_.float16);
        control_floats(function, 32, features_.float32);
        control_floats(function, 64, features_.float64);
    }

private:
    struct Loop {
        Words state;  // holds the accumulators, and at last the results
        Id after;
        const Statement* multiply;  // whose sums it carries, or null
        Words matrices;             // holds those
    };

    // Lavapipe 22 runs a loop in the spare lanes of a subgroup too, where it may never end. So they
    // become threads, which return at once. Gives the size of a group.
    int fill_subgroup() {
        if (!features_.avoids_lavapipe_faults || launch_.threads > 1 ||
            !contains(launch_.body(), Kind::While))
            return launch_.threads;
        const Typed is_spare = values_.convert(Scalar::Bool, values_.typed(launch_.thread()));
        code_.leave_if(is_spare.id, [&] { code_.perform(spv::OpReturn); });
        return widest_lavapipe_subgroup;
    }

    void control_floats(Id function, uint32_t bits, const FloatControls& controls) {
        const auto ask = [&](bool is_offered, spv::Capability capability, spv::ExecutionMode mode) {
            if (!is_offered || !values_.uses_floats_of(static_cast<int>(bits))) return;
            module_.require(capability);
            module_.add(Module::Modes, spv::OpExecutionMode, {function, mode, bits});
        };
        ask(controls.keeps_specials, spv::CapabilitySignedZeroInfNanPreserve,
            spv::ExecutionModeSignedZeroInfNanPreserve);
        ask(controls.rounds_to_even, spv::CapabilityRoundingModeRTE,
            spv::ExecutionModeRoundingModeRTE);
        ask(controls.keeps_subnormals, spv::CapabilityDenormPreserve,
            spv::ExecutionModeDenormPreserve);
    }

    Id builtin(spv::BuiltIn which, Id type) {
        const Id variable = globals_.emplace_back(module_.global(spv::StorageClassInput, type));
        module_.add(Module::Decorations, spv::OpDecorate,
                    {variable, spv::DecorationBuiltIn, which});
        return code_.compute(spv::OpLoad, type, {variable});
    }

    // Two u32 and then `count` u64.
    std::vector<Typed> push_constants(size_t count) {
        const Id block = module_.fresh();
        Words members{block, module_.integer(32), module_.integer(32)};
        members.resize(members.size() + count, module_.integer(64));
        module_.add(Module::Globals, spv::OpTypeStruct, members);
        module_.add(Module::Decorations, spv::OpDecorate, {block, spv::DecorationBlock});
        const Id variable =
            globals_.emplace_back(module_.global(spv::StorageClassPushConstant, block));
        std::vector<Typed> pushed;
        for (uint32_t k = 0; k + 1 < members.size(); ++k) {
            const Id type = members[k + 1];
            module_.add(Module::Decorations, spv::OpMemberDecorate,
                        {block, k, spv::DecorationOffset, k < 2 ? 4 * k : 8 * (k - 1)});
            const Id pointer = code_.compute(spv::OpAccessChain,
                                             module_.pointer(spv::StorageClassPushConstant, type),
                                             {variable, module_.word(k)});
            pushed.push_back(
                {code_.compute(spv::OpLoad, type, {pointer}), k < 2 ? Scalar::U32 : Scalar::U64});
        }
        return pushed;
    }

    // Vulkan relates a thread's index to its subgroup in no way. So threads that exchange values
    // are numbered by subgroups, which the runtime asks to be full.
    Typed number_of_thread() {
        const auto read = [&](spv::BuiltIn which) {
            return Typed{builtin(which, module_.integer(32)), Scalar::U32};
        };
        if (!contains(launch_.body(), Kind::Exchange) && !contains(launch_.body(), Kind::Multiply))
            return read(spv::BuiltInLocalInvocationIndex);
        module_.require(spv::CapabilityGroupNonUniform);
        const Typed subgroup = read(spv::BuiltInSubgroupId);
        const Typed first = values_.apply(spv::OpIMul, subgroup, read(spv::BuiltInSubgroupSize));
        return values_.apply(spv::OpIAdd, first, read(spv::BuiltInSubgroupLocalInvocationId));
    }

    void read_inputs() {
        const auto parameters = launch_.parameters();
        const size_t pushed_words = features_.pushed_words;
        const std::vector<Typed> pushed = push_constants(std::min(parameters.size(), pushed_words));
        const size_t direct = parameters.size() <= pushed_words ? pushed_words : pushed_words - 1;
        for (size_t k = 0; k < parameters.size(); ++k) {
            const Typed word = k < direct ? pushed[2 + k]
                                          : accesses_.load_word(values_.apply(
                                                spv::OpIAdd, pushed.back(), 8 * (k - direct)));
            const ir::Type type = parameters[k].type();
            const Typed value =
                type.is_float()
                    ? values_.reinterpret(
                          type, values_.convert(ir::integer_scalar(type.bits(), false), word))
                    : values_.convert(type, word);
            values_.set(parameters[k], value.id);
            if (!parameters[k].name().empty())
                module_.add(Module::Names, spv::OpName,
                            Module::with_text({value.id}, parameters[k].name().substr(0, 64)));
        }
        values_.hide_zeros(launch_.body(), pushed[1].id);

        const Id word = module_.integer(32);
        const Id place =
            builtin(spv::BuiltInWorkgroupId, module_.type(spv::OpTypeVector, {word, 3}));
        const auto along = [&](uint32_t axis) {
            return Typed{code_.compute(spv::OpCompositeExtract, word, {place, axis}), Scalar::U32};
        };
        const Typed row = values_.apply(
            spv::OpIAdd, values_.apply(spv::OpIMul, along(1), groups_per_row), pushed[0]);
        values_.set(launch_.group(), values_.apply(spv::OpIAdd, row, along(0)).id);
        const Typed thread = number_of_thread();
        values_.set(launch_.thread(), thread.id);

        // Lavapipe 26 makes a load whose address all lanes share even when none of them is to run
        // it, as after a loop's last iteration. So no address may look shared.
        if (!features_.avoids_lavapipe_faults) return;
        never_ = values_.compare(Op::Ne, pushed[1], values_.constant(Scalar::U32, 0)).id;
        const Typed own_zero =
            values_.convert(Scalar::U64, values_.apply(spv::OpBitwiseAnd, thread, pushed[1]));
        for (Value parameter : parameters) {
            if (parameter.type().is_pointer())
                values_.set(parameter,
                            values_.apply(spv::OpIAdd, values_.typed(parameter), own_zero).id);
        }
    }

    Words variables_for(std::span<const Value> values) {
        Words variables;
        for (Value value : values)
            variables.push_back(code_.variable(values_.type_of(value.type())));
        return variables;
    }
    void write(const Words& variables, std::span<const Value> values) {
        for (size_t k = 0; k < values.size(); ++k)
            code_.perform(spv::OpStore, {variables[k], values_[values[k]]});
    }
    void read(const Words& variables, std::span<const Value> values) {
        for (size_t k = 0; k < values.size(); ++k)
            values_.set(values[k], code_.compute(spv::OpLoad, values_.type_of(values[k].type()),
                                                 {variables[k]}));
    }
    Id negated(Id condition) {
        return code_.compute(spv::OpLogicalNot, module_.boolean(), {condition});
    }

    void branch(const Statement& statement) {
        const Words results = variables_for(statement.results);
        const auto side = [&](size_t k) {
            emit(statement.blocks[k], nullptr);
            write(results, statement.blocks[k].yields);
        };
        code_.branch(values_[statement.condition()], [&] { side(0); }, [&] { side(1); });
        read(results, statement.results);
    }

    // `begin_trip` may leave for the label that it gets.
    void loop(const Statement& statement, const std::function<void(Id)>& begin_trip) {
        const Statement* multiply = MatrixEmitter::carried_by(statement);
        const size_t sums = multiply != nullptr ? multiply->results.size() : 0;
        const auto others = [&](std::span<const Value> values) { return values.subspan(sums); };
        Words matrices;
        if (multiply != nullptr) {
            MatrixEmitter emitter = emitter_of(*multiply);
            for (const Id piece : emitter.start(statement.initial().first(sums)))
                code_.perform(
                    spv::OpStore,
                    {matrices.emplace_back(code_.variable(emitter.type_of_sums())), piece});
        }
        const Words state = variables_for(others(statement.results));
        write(state, others(statement.initial()));
        code_.loop([&](Id after) {
            begin_trip(after);
            read(state, others(statement.accumulators()));
            const Loop context{state, after, multiply, matrices};
            emit(statement.body(), &context);
            write(state, others(statement.body().yields));
        });
        read(state, others(statement.results));
        if (multiply == nullptr) return;
        MatrixEmitter emitter = emitter_of(*multiply);
        emitter.hand_out(read_matrices(emitter, matrices), std::span(statement.results).first(sums),
                         globals_);
    }

    MatrixEmitter emitter_of(const Statement& multiply) {
        return {multiply,
                features_,
                spelling_,
                code_,
                values_,
                accesses_.shared_variable(multiply.operands[0]),
                values_.typed(launch_.thread())};
    }
    Words read_matrices(MatrixEmitter& emitter, Words variables) {
        for (Id& it : variables) it = code_.compute(spv::OpLoad, emitter.type_of_sums(), {it});
        return variables;
    }

    void multiply(const Statement& statement, const Loop* around) {
        MatrixEmitter emitter = emitter_of(statement);
        if (around == nullptr || around->multiply != &statement) {
            const auto sums = std::span(statement.operands).last(statement.results.size());
            return emitter.hand_out(emitter.multiply(emitter.start(sums)), statement.results,
                                    globals_);
        }
        const Words next = emitter.multiply(read_matrices(emitter, around->matrices));
        for (size_t k = 0; k < next.size(); ++k)
            code_.perform(spv::OpStore, {around->matrices[k], next[k]});
    }

    // If a loop has one exit, lavapipe 22 forgets what the lanes that left early had loaded. With
    // two, each exit copies its results.
    void while_loop(const Statement& statement) {
        loop(statement, [&](Id after) {
            if (features_.avoids_lavapipe_faults)
                code_.leave_if(never_, [&] { code_.perform(spv::OpBranch, {after}); });
        });
    }

    // A last step is cut short to end at the bound, since index + step could wrap.
    void for_loop(const Statement& statement) {
        const ir::Type type = statement.index().type();
        const ir::Type natural = ir::integer_scalar(std::max(type.bits(), 32), false);
        const Typed end = values_.typed(statement.end());
        const Typed step = values_.typed(statement.step());
        const Typed zero = values_.constant(type, 0);
        const std::optional<int64_t> known_step = statement.step().as_integer();
        const auto by_direction = [&](const auto& if_rising, const auto& if_falling) {
            if (known_step) return *known_step > 0 ? if_rising() : if_falling();
            return values_.choose(values_.compare(Op::Lt, zero, step), if_rising(), if_falling());
        };
        const auto distance = [&](Typed from, Typed to) {
            const Typed size = by_direction([&] { return values_.apply(spv::OpISub, to, from); },
                                            [&] { return values_.apply(spv::OpISub, from, to); });
            return Typed{size.id, natural};
        };
        const Id next = code_.variable(values_.type_of(type));
        code_.perform(spv::OpStore, {next, values_[statement.begin()]});
        loop(statement, [&](Id after) {
            const Typed index{code_.compute(spv::OpLoad, values_.type_of(type), {next}), type};
            const Typed is_done = by_direction([&] { return values_.compare(Op::Le, end, index); },
                                               [&] { return values_.compare(Op::Le, index, end); });
            code_.leave_if(is_done.id, [&] { code_.perform(spv::OpBranch, {after}); });
            values_.set(statement.index(), index.id);
            Typed advanced = values_.apply(spv::OpIAdd, index, step);
            if (known_step != 1)
                advanced = values_.choose(
                    values_.compare(Op::Lt, distance(zero, step), distance(index, end)), advanced,
                    end);
            code_.perform(spv::OpStore, {next, advanced.id});
        });
    }

    void emit(const Statement& statement, const Loop* around) {
        switch (statement.kind) {
        case Kind::Load:
        case Kind::Store: return accesses_.emit(statement);
        case Kind::Allocate: return;
        case Kind::If: return branch(statement);
        case Kind::For: return for_loop(statement);
        case Kind::While: return while_loop(statement);
        case Kind::Barrier: return code_.barrier(!statement.shared);
        case Kind::Check:
            if (statement.error != ir::Error::Stop) break;
            return code_.leave_if(negated(values_[statement.condition()]),
                                  [&] { code_.perform(spv::OpReturn); });
        case Kind::Exit:
            return code_.leave_if(values_[statement.condition()], [&] {
                write(around->state, std::span(statement.operands).subspan(1));
                code_.perform(spv::OpBranch, {around->after});
            });
        case Kind::Multiply: return multiply(statement, around);
        case Kind::Call: throw std::logic_error("a shader cannot call");
        case Kind::Exchange:
            module_.require(spv::CapabilityGroupNonUniformShuffle);
            return values_.set(
                statement.results[0],
                code_.compute(spv::OpGroupNonUniformShuffleXor, module_.integer(32),
                              {module_.word(spv::ScopeSubgroup), values_[statement.operands[0]],
                               values_[statement.operands[1]]}));
        case Kind::Try:
        case Kind::Launch: break;
        }
        throw std::logic_error("a launch holds a statement that only the host can run");
    }

    void emit(const ir::Block& block, const Loop* around) {
        for (size_t index = 0; index <= block.statements.size(); ++index) {
            for (Value value : placement_.before(block, index)) values_.compute(value);
            if (index < block.statements.size()) emit(block.statements[index], around);
        }
    }

    Module& module_;
    const Statement& launch_;
    const Features& features_;
    Spelling spelling_;
    Words globals_;
    Code code_;
    ValueEmitter values_;
    AccessEmitter accesses_;
    ir::Placement placement_;
    Id never_ = 0;  // false, though the driver cannot tell
};

Words words_of(std::string_view bytes) {
    Words words(bytes.size() / sizeof(uint32_t));
    std::memcpy(words.data(), bytes.data(), words.size() * sizeof(uint32_t));
    return words;
}

bool has_matrices(std::span<const Entry> entries) {
    return std::ranges::any_of(
        entries, [](const Entry& it) { return contains(it.launch->body(), Kind::Multiply); });
}

std::string bytes_of(std::span<const Entry> entries, const Features& features, Spelling spelling) {
    Module module(has_matrices(entries));
    for (const Entry& entry : entries)
        EntryEmitter(module, *entry.launch, features, spelling).emit(entry.name);
    return module.bytes();
}

}  // namespace

std::string emit(std::span<const Entry> entries, const Features& features) {
    std::string bytes = bytes_of(entries, features, Spelling::ForTheValidator);

    // A driver may do anything with an invalid module.
    spvtools::SpirvTools tools(SPV_ENV_VULKAN_1_2);
    std::string faults;
    tools.SetMessageConsumer([&](spv_message_level_t, const char*, const spv_position_t&,
                                 const char* message) { faults += message; });
    if (!tools.Validate(words_of(bytes)))
        throw std::logic_error("internal error: invalid SPIR-V: " + faults);
    return has_matrices(entries) ? bytes_of(entries, features, Spelling::Standard) : bytes;
}

std::string disassemble(std::span<const Entry> entries, const Features& features) {
    std::string text;
    spvtools::SpirvTools(SPV_ENV_VULKAN_1_2)
        .Disassemble(words_of(bytes_of(entries, features, Spelling::ForTheValidator)), &text,
                     SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES | SPV_BINARY_TO_TEXT_OPTION_INDENT);
    return has_matrices(entries) ? "; The device gets the KHR form of each NV instruction.\n" + text
                                 : text;
}

}  // namespace lanefold::target::spirv
