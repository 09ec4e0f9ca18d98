#include "target/llvm/freestanding.h"

#include <fmt/core.h>
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/xxhash.h>

#include <filesystem>
#include <map>

#include "ir/text.h"
#include "target/llvm/control.h"
#include "target/llvm/float_state.h"
#include "target/status.h"

namespace lanefold::target {
namespace {

using ir::Statement;

// What the functions of one object have in common.
struct Unit {
    const ir::Kernel& kernel;
    const Machine& machine;
    bool is_small;
    llvm::Module& module;
    llvm::DIBuilder debug{module};
    llvm::DIFile* file = nullptr;
    std::map<int, llvm::Function*> functions;
};

uint32_t first_line(const ir::Kernel& kernel) {
    uint32_t line = 0;
    ir::walk(kernel.body, [&](const Statement& statement) {
        if (line == 0) line = statement.position.line;
    });
    return line;
}

// It serves debuggers, and tells `explain` which loop an instruction belongs to.
void begin_line_table(Unit& unit) {
    ir::Position first;
    ir::walk(unit.kernel.body, [&](const Statement& statement) {
        if (first.line == 0) first = statement.position;
    });
    const std::filesystem::path path = unit.kernel.context->file_name(first.file);
    if (!path.has_filename()) return;
    unit.file = unit.debug.createFile(path.filename().string(), "");
    unit.debug.createCompileUnit(llvm::dwarf::DW_LANG_Python, unit.file, "Lanefold", true, "", 0,
                                 "", llvm::DICompileUnit::LineTablesOnly);
    unit.module.addModuleFlag(llvm::Module::Warning, "Debug Info Version",
                              llvm::DEBUG_METADATA_VERSION);
}

// The text of a function names those that it calls only by number.
std::string identity_of(const ir::Kernel& function, const Unit& unit) {
    std::string text = unit.machine.name + ir::print(function);
    ir::walk(function.body, [&](const Statement& call) {
        if (call.is(ir::Kind::Call)) text += identity_of(unit.kernel.functions[call.number], unit);
    });
    return text;
}

bool may_raise(const ir::Kernel& function) { return contains(function.body, ir::Kind::Check); }

class FreestandingEmitter final : ControlEmitter {
public:
    FreestandingEmitter(const ir::Kernel& kernel, Unit& unit)
        : ControlEmitter(kernel.body, unit.machine, unit.module), kernel_(kernel), unit_(unit) {
        values_.has_aligned_elements = true;
    }

    // It returns its results, and then a status if it may raise.
    llvm::Function* define_shared() {
        std::vector<llvm::Type*> parameters;
        std::vector<llvm::Type*> results;
        for (const ir::Value input : kernel_.body.arguments)
            parameters.push_back(values_.type(input.type()));
        for (const ir::Value yield : kernel_.body.yields)
            results.push_back(values_.type(yield.type()));
        if (may_raise(kernel_)) results.push_back(b.getInt32Ty());
        llvm::Type* all = llvm::StructType::get(b.getContext(), results);
        const std::string name = fmt::format("__lanefold_{}_{:016x}", kernel_.name,
                                             llvm::xxh3_64bits(identity_of(kernel_, unit_)));
        if (llvm::Function* known = module_.getFunction(name)) return known;
        begin(llvm::FunctionType::get(all, parameters, false), name);
        function_->setLinkage(llvm::Function::LinkOnceODRLinkage);
        function_->setVisibility(llvm::Function::HiddenVisibility);
        function_->setComdat(module_.getOrInsertComdat(name));
        for (size_t k = 0; k < parameters.size(); ++k)
            values_.bind(kernel_.body.arguments[k], function_->getArg(k));
        emit(kernel_.body, nullptr);

        llvm::Value* returned = llvm::PoisonValue::get(all);
        llvm::IRBuilder<> failed(on_failure_);
        if (may_raise(kernel_)) {
            const unsigned last = results.size() - 1;
            failed.CreateRet(failed.CreateInsertValue(
                returned, failed.CreateLoad(b.getInt32Ty(), status_), last));
            returned = b.CreateInsertValue(returned, b.getInt32(0), last);
        } else {
            failed.CreateUnreachable();
        }
        for (unsigned k = 0; k < kernel_.body.yields.size(); ++k)
            returned = b.CreateInsertValue(returned, values_[kernel_.body.yields[k]], k);
        b.CreateRet(returned);
        return function_;
    }

    void define(const CFunction& declared) {
        std::vector<llvm::Type*> types(declared.parameters.size() + declared.results.size(),
                                       b.getPtrTy());
        for (size_t k = 0; k < declared.parameters.size(); ++k)
            types[k] = values_.memory_type(declared.parameters[k]);
        begin(llvm::FunctionType::get(b.getInt32Ty(), types, false), kernel_.name);
        function_->addRetAttr(llvm::Attribute::SExt);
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
        if (unit_.machine.has_float32) use_default_float_state(*function_);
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
            if (module_.getModuleFlag(feature) == nullptr)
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

    void begin(llvm::FunctionType* type, const std::string& name) {
        begin_function(type, name);
        function_->addFnAttr("no-builtins");
        function_->setDSOLocal(true);
        function_->addFnAttr("warn-stack-size", "0");  // see Code::stack_bytes
        if (unit_.is_small) {
            function_->addFnAttr(llvm::Attribute::OptimizeForSize);
            function_->addFnAttr(llvm::Attribute::MinSize);
            function_->addFnAttr("nooutline");  // it would take stack that nothing reports
        }
        if (module_.getTargetTriple().isOSLinux()) follow_linux_conventions();
        if (unit_.file != nullptr) {
            llvm::DIBuilder& debug = unit_.debug;
            const uint32_t line = first_line(kernel_);
            function_->setSubprogram(debug.createFunction(
                unit_.file, name, "", unit_.file, line,
                debug.createSubroutineType(debug.getOrCreateTypeArray({})), line,
                llvm::DINode::FlagZero, llvm::DISubprogram::SPFlagDefinition));
        }
        status_ = b.CreateAlloca(b.getInt32Ty());
    }

    void call(const Statement& call) {
        const ir::Kernel& function = unit_.kernel.functions[call.number];
        llvm::Function*& callee = unit_.functions[call.number];
        if (callee == nullptr) callee = FreestandingEmitter(function, unit_).define_shared();
        std::vector<llvm::Value*> arguments;
        for (const ir::Value argument : call.operands) arguments.push_back(values_[argument]);
        llvm::Value* all = b.CreateCall(callee, arguments);
        if (may_raise(function)) {
            llvm::Value* status = b.CreateExtractValue(all, call.results.size());
            b.CreateStore(status, status_);
            leave_if(b.CreateIsNotNull(status), on_failure_, values_.unlikely());
        }
        for (unsigned k = 0; k < call.results.size(); ++k)
            values_.bind(call.results[k], b.CreateExtractValue(all, k));
    }

    void locate(const Statement& statement) {
        if (llvm::DISubprogram* scope = function_->getSubprogram())
            b.SetCurrentDebugLocation(
                llvm::DILocation::get(b.getContext(), statement.position.line, 0, scope));
    }

    void emit(const Statement& statement, Join* loop_end) override {
        locate(statement);
        if (statement.is(ir::Kind::Call) && statement.callee == ir::Callee::Function)
            return call(statement);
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
    Unit& unit_;
    llvm::Value* status_ = nullptr;
};

}  // namespace

Code freestanding_code(const ir::Kernel& kernel, const CFunction& function, const CpuTarget& target,
                       bool is_small) {
    return {target.processor, [&](llvm::Module& module) {
                Unit unit{kernel, target.machine, is_small, module};
                begin_line_table(unit);
                FreestandingEmitter(kernel, unit).define(function);
                if (unit.file != nullptr) unit.debug.finalize();
            }};
}

}  // namespace lanefold::target
