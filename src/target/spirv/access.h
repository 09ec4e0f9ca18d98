// The code for loads, stores and atomic updates, in device memory and in shared memory.
#pragma once

#include "target/spirv/emit.h"
#include "target/spirv/values.h"

namespace lanefold::target::spirv {

class AccessEmitter {
public:
    // Declares the launch's shared arrays, and adds them to `globals`.
    AccessEmitter(const ir::Statement& launch, const Features& features, Code& code,
                  ValueEmitter& values, Words& globals);

    // A run is emitted at its last access, when all its operands are at hand.
    void emit(const ir::Statement& access);
    Typed load_word(Typed address);  // a U64
    Id shared_variable(ir::Value address) const { return shared_.at(address).variable; }

private:
    bool is_shared(const ir::Statement& access) const;
    bool has_storage_for(ir::Type type);
    Typed address_of(const ir::Statement& access);
    Id device_pointer(Typed address, Id element);
    Id shared_pointer(const ir::Statement& access, bool to_its_run = false);
    Id load_shared(Id type, Id pointer);
    void store_shared(Id pointer, Id content);
    Id scope_of(const ir::Statement& access);

    // The word that holds a narrow element, and the element's first bit in it.
    std::pair<Id, Typed> enclosing_word(Typed address);

    using Run = std::span<const ir::Statement>;
    Id words_type(Run run);
    Words load_run(Run run);
    void store_run(Run run);
    void emit_gated(Run run);

    Typed load(const ir::Statement& access);
    void store(const ir::Statement& access);
    void update(const ir::Statement& access);
    void add_by_swapping(const ir::Statement& access);

    const Features& features_;
    Code& code_;
    Module& module_;
    ValueEmitter& values_;
    // An array in shared memory. Its items are vectors as long as its longest run.
    struct Shared {
        uint32_t run = 1;
        Id item;
        Id variable;
    };
    ir::ValueMap<Shared> shared_;
    Run run_;
    bool is_coherent_ = false;  // whether threads meet in device memory
};

}  // namespace lanefold::target::spirv
