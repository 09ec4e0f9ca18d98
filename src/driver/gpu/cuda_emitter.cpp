#include "driver/gpu/cuda_emitter.h"

#include <fmt/core.h>

#include <algorithm>

#include "driver/gpu/ptxas.h"
#include "driver/gpu/tensor_probe.h"
#include "ir/walk.h"
#include "lanefold/sass.h"
#include "runtime/cuda/device.h"
#include "target/llvm/ptx.h"

namespace lanefold::driver {
namespace {

// A card runs PTX for its own architecture or any older one.
constexpr int ptx_architectures[] = {90, 89, 86, 80, 75, 70, 60};

constexpr int typical_architecture = 80;

// Every ptxas since CUDA 12.0 reads our version of PTX, and 12.8 is the first for Blackwell.
Release oldest_toolkit(int sm) { return {12, sm >= 100 ? 8 : 0}; }

// What every driver allows. Each parameter takes 8 bytes of 4 KiB.
constexpr size_t max_parameters = 512;

class CudaEmitter final : public GpuEmitter {
public:
    // With a reason not to assemble, the driver gets PTX.
    CudaEmitter(int sm, std::string why_not_assembled, std::optional<Cache> cache = {},
                runtime::Device* device = nullptr)
        : sm_(sm),
          why_not_assembled_(std::move(why_not_assembled)),
          cache_(std::move(cache)),
          device_(device) {}

    target::Machine machine() const override {
        using enum target::TensorCores;
        return {.name = fmt::format("sm_{}", sm_),
                .has_math_builtins = true,
                .has_half_conversions = true,
                .gpu = {.has_copies_in_flight = sm_ >= 80,
                        .tensor_cores = sm_ == 90   ? FourWarps
                                        : sm_ >= 80 ? Warp
                                                    : None}};
    }

    void require_features(const ir::Statement& launch) const override {
        if (launch.parameters().size() <= max_parameters) return;
        throw runtime::DeviceError(
            fmt::format("a loop nest needs {} addresses, extents, strides and numbers, and CUDA "
                        "passes at most {}; split it",
                        launch.parameters().size(), max_parameters));
    }

    std::string objection_to(const ir::Statement& multiply) const override {
        if (device_ == nullptr ||
            multiplies_rightly(*device_, *this, *ir::TileProduct::of(multiply)))
            return {};
        return "warning: this device's tensor cores failed a test";
    }

    std::string code(const ir::Statement& launch, const std::string& name) const override {
        const target::Ptx ptx = ptx_of(launch, name);
        const std::string cubin =
            why_not_assembled_.empty() ? assemble_once(ptx.text, sm_, cache_) : "";
        keep_stages(name, ptx, cubin);
        return cubin.empty() ? ptx.text : cubin;
    }

    std::vector<std::string> remarks(const ir::Statement& launch) const override {
        if (!why_not_assembled_.empty()) {
            return {fmt::format("PTX for sm_{}, left to the driver to assemble: {}",
                                ptx_architecture(sm_), why_not_assembled_)};
        }
        const Resources used = assemble(ptx_of(launch, "entry").text, sm_).entries.at("entry");
        return {fmt::format("sm_{}: {} registers, {}, {} bytes of shared memory; no SASS hazards",
                            sm_, used.registers,
                            used.spilled_bytes == 0
                                ? "no spills"
                                : fmt::format("{} bytes spilled", used.spilled_bytes),
                            used.shared_bytes)};
    }

    std::vector<std::string_view> stages() const override { return {"llvm", "ptx"}; }

    std::string text(std::string_view stage, const ir::Statement& launch,
                     const std::string& name) const override {
        const target::Ptx ptx = ptx_of(launch, name);
        return stage == "llvm" ? ptx.llvm_text : ptx.text;
    }

private:
    target::Ptx ptx_of(const ir::Statement& launch, const std::string& name) const {
        const target::PtxEntry entry{&launch, name};
        return target::compile_to_ptx({&entry, 1}, ptx_architecture(sm_));
    }

    int sm_;
    std::string why_not_assembled_;
    std::optional<Cache> cache_;
    runtime::Device* device_;
};

std::string why_not_assembled(int sm, bool has_driver) {
    if (std::ranges::count(assembled_architectures, sm) == 0)
        return fmt::format("the SASS checker does not know sm_{}", sm);
    try {
        static const Release assembler = release_of("ptxas");
        static const Release disassembler = release_of("nvdisasm");
        const Release needed = oldest_toolkit(sm);
        const auto too_old = [&](const char* tool, Release release) {
            return fmt::format("{} is from CUDA {}.{}, and Lanefold needs {}.{} or later", tool,
                               release.major, release.minor, needed.major, needed.minor);
        };
        if (assembler < needed) return too_old("ptxas", assembler);
        if (sm >= 100 && disassembler < needed) return too_old("nvdisasm", disassembler);
        if (!has_driver || assembler.major <= runtime::cuda::driver_release()) return "";
        return fmt::format("ptxas is from CUDA {}, which is newer than the driver",
                           assembler.major);
    } catch (const sass::Error& missing) {
        return missing.what();
    }
}

}  // namespace

int ptx_architecture(int sm) {
    const auto* found = std::ranges::find_if(ptx_architectures, [&](int it) { return it <= sm; });
    return found != std::end(ptx_architectures) ? *found : 0;
}

std::unique_ptr<GpuEmitter> cubin_emitter(int sm) { return std::make_unique<CudaEmitter>(sm, ""); }

std::unique_ptr<GpuEmitter> cuda_emitter(runtime::Device* device, bool cached) {
    const int card =
        device ? std::stoi(device->capabilities().architecture.substr(3)) : typical_architecture;
    if (ptx_architecture(card) != 0) {
        return std::make_unique<CudaEmitter>(card, why_not_assembled(card, device != nullptr),
                                             cached ? Cache::from_environment() : std::nullopt,
                                             device);
    }
    throw runtime::DeviceError(
        fmt::format("the {} is an sm_{} card, and Lanefold needs sm_60 or newer",
                    device->capabilities().name, card));
}

}  // namespace lanefold::driver
