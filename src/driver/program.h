// A kernel made ready to run.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "driver/gpu/parameter_uses.h"
#include "ir/interpreter.h"
#include "ir/kernel.h"
#include "target/settings.h"

namespace lanefold::runtime {
class DeviceHeap;
class Host;
}  // namespace lanefold::runtime

namespace lanefold::driver {

class GpuEmitter;

enum class Backend : uint8_t { Cpu, Interpreter };

// Make one within `compiling`. Its methods see to that themselves.
class Program {
public:
    // Runs the backend's passes on `kernel`. Machine code is made when it is first needed.
    // With `cached`, the CPU's code may come from the disk, and goes there if not.
    Program(ir::Kernel kernel, Backend backend, target::Settings settings, bool cached = false);
    // For a GPU, whose emitter gives the machine in place of `settings`.
    Program(ir::Kernel kernel, std::shared_ptr<const GpuEmitter> emitter,
            target::Settings settings);
    ~Program();

    // Makes the machine code now, rather than in the first run.
    void prepare() const;

    // Safe to call from several threads at once. With 0 threads it uses LANEFOLD_THREADS, or else
    // the CPUs that this process may run on.
    ir::Outcome run(std::span<const uint64_t> arguments, int threads = 0,
                    runtime::Host* host = nullptr) const;

    // For a GPU: see GpuExecutable::run. What it copies depends on the uses of the parameters.
    ir::Outcome run(runtime::DeviceHeap& heap, std::span<const uint64_t> arguments) const;
    std::span<const ParameterUse> parameter_uses() const;
    // What is known only from a GPU's machine code, which this makes.
    std::vector<ir::Remark> remarks_on_code() const;
    // For a GPU: see LoneWork.
    std::vector<ir::Remark> take_warnings() const;
    void foresee(std::span<const uint64_t> arguments, std::vector<ir::Remark>& remarks) const;

    const ir::Kernel& given() const;
    // The kernel after the last pass, with the remarks of all of them.
    const ir::Kernel& kernel() const;
    const std::string& file_name(ir::Position position) const;

    // "ir" (as given), a pass's name (after its last run), "llvm", "asm", "spirv" or "ptx".
    // Throws std::invalid_argument, listing the known stages.
    std::string source(std::string_view stage) const;

private:
    std::string text_at(std::string_view stage) const;

    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace lanefold::driver
