#include "target/spirv/module.h"

#include <cstring>

namespace lanefold::target::spirv {

Module::Module(bool has_vulkan_model) : glsl_(fresh()), has_vulkan_model_(has_vulkan_model) {
    capabilities_ = {spv::CapabilityShader, spv::CapabilityInt64,
                     spv::CapabilityPhysicalStorageBufferAddresses};
    add(Imports, spv::OpExtInstImport, with_text({glsl_}, "GLSL.std.450"));
    add(Model, spv::OpMemoryModel,
        {spv::AddressingModelPhysicalStorageBuffer64,
         has_vulkan_model ? spv::MemoryModelVulkan : spv::MemoryModelGLSL450});
    if (!has_vulkan_model) return;
    require(spv::CapabilityVulkanMemoryModel);
    require(spv::CapabilityVulkanMemoryModelDeviceScope);
}

void Module::append(Words& to, spv::Op op, const Words& operands) {
    to.push_back(static_cast<uint32_t>(operands.size() + 1) << spv::WordCountShift | op);
    to.insert(to.end(), operands.begin(), operands.end());
}

void Module::add(Section section, const Words& instructions) {
    sections_[section].insert(sections_[section].end(), instructions.begin(), instructions.end());
}

Words Module::with_text(Words before, const std::string& text, const Words& after) {
    const size_t first = before.size();
    before.resize(first + text.size() / 4 + 1);
    std::memcpy(&before[first], text.c_str(), text.size() + 1);
    before.insert(before.end(), after.begin(), after.end());
    return before;
}

Id Module::type(spv::Op op, const Words& operands) {
    Words parts{op};
    parts.insert(parts.end(), operands.begin(), operands.end());
    const auto [entry, is_new] = known_.try_emplace(parts, next_id_);
    if (is_new) {
        parts[0] = fresh();
        add(Globals, op, parts);
    }
    return entry->second;
}

Id Module::real(int bits) {
    if (bits != 32) require(bits == 64 ? spv::CapabilityFloat64 : spv::CapabilityFloat16);
    return type(spv::OpTypeFloat, {static_cast<uint32_t>(bits)});
}

Id Module::block_of(Id member, bool is_coherent) {
    const auto [entry, is_new] =
        known_.try_emplace({spv::OpDecorate, member, is_coherent}, next_id_);
    if (is_new) {
        const Id block = fresh();
        add(Globals, spv::OpTypeStruct, {block, member});
        add(Decorations, spv::OpDecorate, {block, spv::DecorationBlock});
        add(Decorations, spv::OpMemberDecorate, {block, 0, spv::DecorationOffset, 0});
        if (is_coherent)
            add(Decorations, spv::OpMemberDecorate, {block, 0, spv::DecorationCoherent});
    }
    return entry->second;
}

Id Module::constant(Id type, int bits, uint64_t value) {
    const auto low = static_cast<uint32_t>(value);
    const auto high = static_cast<uint32_t>(bits == 64 ? value >> 32 : 0);
    const auto [entry, is_new] = known_.try_emplace({spv::OpConstant, type, low, high}, next_id_);
    if (is_new)
        add(Globals, spv::OpConstant,
            bits == 64 ? Words{type, fresh(), low, high} : Words{type, fresh(), low});
    return entry->second;
}

Id Module::truth(bool value) {
    const Id type = boolean();
    const spv::Op op = value ? spv::OpConstantTrue : spv::OpConstantFalse;
    const auto [entry, is_new] = known_.try_emplace({op}, next_id_);
    if (is_new) add(Globals, op, {type, fresh()});
    return entry->second;
}

Id Module::global(spv::StorageClass storage, Id pointee) {
    const Id type = pointer(storage, pointee);
    const Id variable = fresh();
    add(Globals, spv::OpVariable, {type, variable, storage});
    return variable;
}

std::string Module::bytes() const {
    constexpr uint32_t version = 0x10500;
    Words words{spv::MagicNumber, version, /*generator=*/0, next_id_, 0};
    for (const spv::Capability capability : capabilities_)
        append(words, spv::OpCapability, {capability});
    for (const std::string& extension : extensions_)
        append(words, spv::OpExtension, with_text({}, extension));
    for (const Words& section : sections_)
        words.insert(words.end(), section.begin(), section.end());
    return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint32_t)};
}

Id Code::compute(spv::Op op, Id type, const Words& operands) {
    Words all{type, module.fresh()};
    all.insert(all.end(), operands.begin(), operands.end());
    perform(op, all);
    return all[1];
}

Id Code::variable(Id type) {
    const Id pointer = module.pointer(spv::StorageClassFunction, type);
    const Id id = module.fresh();
    Module::append(variables_, spv::OpVariable, {pointer, id, spv::StorageClassFunction});
    return id;
}

void Code::barrier(bool orders_device_memory) {
    uint32_t semantics =
        spv::MemorySemanticsAcquireReleaseMask | spv::MemorySemanticsWorkgroupMemoryMask;
    if (orders_device_memory) semantics |= spv::MemorySemanticsUniformMemoryMask;
    if (module.has_vulkan_model())
        semantics |= spv::MemorySemanticsMakeAvailableMask | spv::MemorySemanticsMakeVisibleMask;
    const Id group = module.word(spv::ScopeWorkgroup);
    perform(spv::OpControlBarrier, {group, group, module.word(semantics)});
}

void Code::go_on_to(Id label) {
    perform(spv::OpBranch, {label});
    perform(spv::OpLabel, {label});
}

Id Code::finish() {
    const Id nothing = module.type(spv::OpTypeVoid);
    const Id signature = module.type(spv::OpTypeFunction, {nothing});
    const Id function = module.fresh();
    perform(spv::OpReturn);
    perform(spv::OpFunctionEnd);
    module.add(Module::Functions, spv::OpFunction,
               {nothing, function, spv::FunctionControlMaskNone, signature});
    module.add(Module::Functions, spv::OpLabel, {module.fresh()});
    module.add(Module::Functions, variables_);
    module.add(Module::Functions, body_);
    return function;
}

}  // namespace lanefold::target::spirv
