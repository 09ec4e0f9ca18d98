// A SPIR-V module under construction: its sections, and one id for each type and constant.
#pragma once

#include <map>
#include <set>
#include <spirv/unified1/spirv.hpp>
#include <string>
#include <vector>

namespace lanefold::target::spirv {

using Id = uint32_t;
using Words = std::vector<uint32_t>;

class Module {
public:
    // In the order in which they are written out.
    enum Section {
        Imports,
        Model,
        EntryPoints,
        Modes,
        Names,
        Decorations,
        Globals,
        Functions,
        section_count
    };

    // Cooperative matrices need Vulkan's own memory model.
    explicit Module(bool has_vulkan_model);

    Id fresh() { return next_id_++; }
    void add(Section section, spv::Op op, const Words& operands) {
        append(sections_[section], op, operands);
    }
    void add(Section section, const Words& instructions);
    void require(spv::Capability capability) { capabilities_.insert(capability); }
    void require(const std::string& extension) { extensions_.insert(extension); }

    Id type(spv::Op op, const Words& operands = {});
    Id boolean() { return type(spv::OpTypeBool); }
    Id integer(int bits) { return type(spv::OpTypeInt, {static_cast<uint32_t>(bits), 0}); }
    Id real(int bits);
    Id pointer(spv::StorageClass storage, Id pointee) {
        return type(spv::OpTypePointer, {storage, pointee});
    }
    // A Block of one member, through which a device address is read.
    Id block_of(Id member, bool is_coherent);

    Id constant(Id type, int bits, uint64_t value);
    Id word(uint32_t value) { return constant(integer(32), 32, value); }
    Id truth(bool value);
    Id global(spv::StorageClass storage, Id pointee);

    // The memory operands by which barriers order an access to shared memory.
    Words shared_access() const {
        return has_vulkan_model_ ? Words{spv::MemoryAccessNonPrivatePointerMask} : Words{};
    }
    bool has_vulkan_model() const { return has_vulkan_model_; }

    Id glsl() const { return glsl_; }
    std::string bytes() const;

    static void append(Words& to, spv::Op op, const Words& operands);
    static Words with_text(Words before, const std::string& text, const Words& after = {});

private:
    Id next_id_ = 1;
    Id glsl_;
    bool has_vulkan_model_;
    std::set<spv::Capability> capabilities_;
    std::set<std::string> extensions_;
    Words sections_[section_count];
    std::map<Words, Id> known_;
};

// The instructions of one function.
class Code {
public:
    explicit Code(Module& module) : module(module) {}

    Id compute(spv::Op op, Id type, const Words& operands);
    void perform(spv::Op op, const Words& operands = {}) { Module::append(body_, op, operands); }
    Id variable(Id type);
    void barrier(bool orders_device_memory);

    template <class Then, class Else>
    void branch(Id condition, const Then& if_true, const Else& if_false) {
        const Id first = module.fresh();
        const Id second = module.fresh();
        const Id after = module.fresh();
        perform(spv::OpSelectionMerge, {after, spv::SelectionControlMaskNone});
        perform(spv::OpBranchConditional, {condition, first, second});
        perform(spv::OpLabel, {first});
        if_true();
        perform(spv::OpBranch, {after});
        perform(spv::OpLabel, {second});
        if_false();
        go_on_to(after);
    }

    // `body` gets the label that ends the loop.
    template <class Body>
    void loop(const Body& body) {
        const Id header = module.fresh();
        const Id next = module.fresh();
        const Id after = module.fresh();
        go_on_to(header);
        perform(spv::OpLoopMerge, {after, next, spv::LoopControlMaskNone});
        go_on_to(module.fresh());
        body(after);
        go_on_to(next);
        perform(spv::OpBranch, {header});
        perform(spv::OpLabel, {after});
    }

    // `leave` must end its block, with a branch out of a loop or a return.
    template <class Leave>
    void leave_if(Id condition, const Leave& leave) {
        const Id leaving = module.fresh();
        const Id staying = module.fresh();
        perform(spv::OpSelectionMerge, {staying, spv::SelectionControlMaskNone});
        perform(spv::OpBranchConditional, {condition, leaving, staying});
        perform(spv::OpLabel, {leaving});
        leave();
        perform(spv::OpLabel, {staying});
    }

    // Adds it to the module as a function with no parameters and no result.
    Id finish();

    Module& module;

private:
    void go_on_to(Id label);

    Words variables_;
    Words body_;
};

}  // namespace lanefold::target::spirv
