#include "target/llvm/freestanding.h"

#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/Module.h>

#include <filesystem>

#include "target/llvm/control.h"
#include "target/llvm/float_state.h"
#include "target/status.h"

namespace lanefold::target {
namespace {

using ir::Statement;

class FreestandingEmitter final : ControlEmitter {
public:
    FreestandingEmitter(const ir::Kernel& kernel, const Machine& machine, llvm::Module& module)
        : ControlEmitter(kernel.body, machine, module), kernel_(kernel) {
        values_.has_aligned_elements = true;
    }

    void define(const CFunction& declared) {
        std::vector<llvm::Type*> types(declared.parameters.size() + declared.results.size(),
                                       b.getPtrTy());
        for (size_t k = 0; k < declared.parameters.size(); ++k)
            types[k] = values_.memory_type(declared.parameters[k]);
        begin_function(llvm::FunctionType::get(b.getInt32Ty(), types, false), kernel_.name);
        function_->addRetAttr(llvm::Attribute::SExt);
        function_->addFnAttr("no-builtins");
        function_->setDSOLocal(true);
        if (module_.getTargetTriple().isOSLinux()) follow_linux_conventions();
        begin_line_table();
        status_ = b.CreateAlloca(b.getInt32Ty());
        llvm::IRBuilder<> failed(on_failure_);
        failed.CreateRet(failed.CreateLoad(b.getInt32Ty(), status_));

        llvm::Argument* argument = function_->arg_begin();
        for (ir::Value parameter : kernel_.body.arguments) {
            const ir::Type type = declared.parameters[argument->getArgNo()];
            values_.bind(parameter,
                         resized(values_.from_memory(argument++, type), type, parameter.type()));
        }
        emit(kernel_.body, nullptr);
        for (size_t k = 0; k < declared.results.size(); ++k) {
            const ir::Value result = kernel_.body.yields[k];
            const ir::Type type = declared.results[k];
            b.CreateStore(values_.to_memory(resized(values_[result], result.type(), type), type),
                          argument++);
        }
        b.CreateRet(b.getInt32(0));
        use_default_float_state(*function_);
    }

private:
    using ControlEmitter::emit;

    llvm::Value* resized(llvm::Value* value, ir::Type from, ir::Type to) {
        return from == to ? value : b.CreateIntCast(value, values_.type(to), from.is_signed());
    }

    // Profilers unwind through .eh_frame. A program keeps the processor's protection of branches
    // only if each of its objects has the note for it; older processors skip its instructions.
    void follow_linux_conventions() {
        function_->setUWTableKind(llvm::UWTableKind::Async);
        const auto mark = [&](const char* feature) {
            module_.addModuleFlag(llvm::Module::Min, feature, 1);
        };
        if (module_.getTargetTriple().isX86()) {
            mark("cf-protection-branch");
            mark("cf-protection-return");
        } else if (module_.getTargetTriple().isAArch64()) {
            for (const char* feature : {"branch-target-enforcement", "guarded-control-stack"}) {
                mark(feature);
                function_->addFnAttr(feature);
            }
            mark("sign-return-address");
            function_->addFnAttr("sign-return-address", "non-leaf");
            function_->addFnAttr("sign-return-address-key", "a_key");
        }
    }

    // It serves debuggers, and tells `explain` which loop an instruction belongs to.
    void begin_line_table() {
        ir::Position first;
        ir::walk(kernel_.body, [&](const Statement& statement) {
            if (first.line == 0) first = statement.position;
        });

        const std::filesystem::path path = kernel_.context->file_name(first.file);
        if (!path.has_filename()) return;
        llvm::DIBuilder debug(module_);
        llvm::DIFile* file = debug.createFile(path.filename().string(), "");
        debug.createCompileUnit(llvm::dwarf::DW_LANG_Python, file, "Lanefold", true, "", 0, "",
                                llvm::DICompileUnit::LineTablesOnly);
        function_->setSubprogram(debug.createFunction(
            file, kernel_.name, "", file, first.line,
            debug.createSubroutineType(debug.getOrCreateTypeArray({})), first.line,
            llvm::DINode::FlagZero, llvm::DISubprogram::SPFlagDefinition));
        debug.finalize();
        module_.addModuleFlag(llvm::Module::Warning, "Debug Info Version",
                              llvm::DEBUG_METADATA_VERSION);
    }

    void locate(const Statement& statement) {
        if (llvm::DISubprogram* scope = function_->getSubprogram())
            b.SetCurrentDebugLocation(
                llvm::DILocation::get(b.getContext(), statement.position.line, 0, scope));
    }

    void emit(const Statement& statement, Join* loop_end) override {
        locate(statement);
        ControlEmitter::emit(statement, loop_end);
    }

    void before_next_iteration(const Statement& loop) override { locate(loop); }

    void record_failure(const Statement& raiser, Span) override {
        b.CreateStore(b.getInt32(status_of(raiser)), status_);
    }

    void allocate(const Statement& statement) override {
        values_.bind(statement.results[0],
                     values_.stack_memory(statement.operands[0].as_integer().value()));
    }

    const ir::Kernel& kernel_;
    llvm::Value* status_ = nullptr;
};

}  // namespace

Code freestanding_code(const ir::Kernel& kernel, const CFunction& function,
                       const CpuTarget& target) {
    return {target.processor, [&](llvm::Module& module) {
                FreestandingEmitter(kernel, target.machine, module).define(function);
            }};
}

}  // namespace lanefold::target
