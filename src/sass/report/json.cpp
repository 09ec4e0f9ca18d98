// Reports and listings as JSON. docs/sass.md lists the fields.
#include <llvm/Support/JSON.h>

#include "sass/report/loops.h"
#include "sass/report/show.h"

namespace lanefold::sass {
namespace {

using Json = llvm::json::OStream;

template <class Contents>
std::string object(int indent, Contents contents) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    Json json(stream, indent);
    json.object([&] { contents(json); });
    return text;
}

// Null when empty. Names in a binary need not be UTF-8.
void put(Json& json, llvm::StringRef key, llvm::StringRef text) {
    if (text.empty()) return json.attribute(key, nullptr);
    json.attribute(key, llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text));
}

void put(Json& json, llvm::StringRef key, uint64_t number, bool exists) {
    json.attribute(key, exists ? llvm::json::Value(number) : nullptr);
}

void put_site(Json& json, llvm::StringRef key, const Site& site) {
    json.attributeObject(key, [&] {
        json.attribute("ordinal", site.ordinal);
        json.attribute("address", site.address);
        put(json, "instruction", site.instruction);
        put(json, "source_file", site.source_file);
        put(json, "source_line", site.source_line, !site.source_file.empty());
        put(json, "listing_line", site.listing_line, site.listing_line != 0);
    });
}

void put_kernel(Json& json, const KernelReport& kernel) {
    put(json, "name", kernel.name);
    put(json, "architecture", kernel.architecture);
    put(json, "cubin", kernel.cubin);
    json.attribute("instructions", kernel.instructions);
    put(json, "status",
        kernel.clean()               ? "clean"
        : kernel.not_checked.empty() ? "hazards"
                                     : "not checked");
    put(json, "reason", kernel.not_checked);
    put(json, "first_hazard", kernel.first_hazard().value_or(0), kernel.not_checked.empty());
    json.attributeArray("hazards", [&] {
        for (const Hazard& hazard : kernel.hazards) {
            json.object([&] {
                put(json, "kind", hazard.kind);
                put(json, "register", hazard.register_name);
                put_site(json, "producer", hazard.producer);
                put_site(json, "consumer", hazard.consumer);
                put(json, "problem", hazard.problem);
                put(json, "fix", hazard.fix);
            });
        }
    });
}

void put_registers(Json& json, llvm::StringRef key, const Instruction& instruction, bool results) {
    json.attributeArray(key, [&] {
        for (const Operand& operand : instruction.operands()) {
            if (operand.is_result() != results) continue;
            for (Register reg = operand.first; reg < operand.end(); ++reg) {
                json.value(register_name(reg));
            }
        }
    });
}

void put_instruction(Json& json, const Kernel& kernel, const Instruction& instruction) {
    const Control control = instruction.control;
    json.attribute("address", instruction.address);
    put(json, "instruction", kernel.text_of(instruction));
    json.attribute("stall", control.stall);
    json.attribute("yield", control.yield);
    put(json, "write_barrier", control.write_barrier, control.write_barrier != no_barrier);
    put(json, "read_barrier", control.read_barrier, control.read_barrier != no_barrier);
    json.attributeArray("waits", [&] {
        for (int barrier = 0; barrier < barrier_count; ++barrier) {
            if (control.waits & only(barrier)) json.value(barrier);
        }
    });
    if (!kernel.not_checked.empty()) return;
    put_registers(json, "reads", instruction, false);
    put_registers(json, "writes", instruction, true);
}

void put_loop(Json& json, const Kernel& kernel, const Loop& loop) {
    json.attribute("first", kernel.code[loop.first].address);
    json.attribute("last", kernel.code[loop.last].address);
    json.attribute("least_cycles", loop.least_cycles);
    json.attribute("chain_cycles", loop.chain_cycles);
    json.attribute("chain_waits", loop.chain_waits);
    json.attributeArray("chain", [&] {
        for (const int index : loop.chain) json.value(kernel.code[index].address);
    });
}

}  // namespace

std::string fix_json(size_t changed, std::span<const Unrepaired> left) {
    return object(0,
                  [&](Json& json) {
                      json.attribute("changed", changed);
                      if (left.empty()) return;
                      json.attributeArray("left", [&] {
                          for (const Unrepaired& kernel : left) {
                              json.object([&] {
                                  put(json, "name", kernel.name);
                                  put(json, "cubin", kernel.cubin);
                                  put(json, "reason", kernel.reason);
                              });
                          }
                      });
                  }) +
           '\n';
}

std::string Report::json() const {
    return object(2,
                  [&](Json& json) {
                      json.attribute("strict", strict);
                      json.attributeArray("kernels", [&] {
                          for (const KernelReport& kernel : kernels) {
                              json.object([&] { put_kernel(json, kernel); });
                          }
                      });
                  }) +
           '\n';
}

std::string listing_json(const Kernel& kernel, const KernelReport& report) {
    return object(0, [&](Json& json) {
        put_kernel(json, report);
        json.attributeArray("loops", [&] {
            if (!kernel.not_checked.empty()) return;
            for (const Loop& loop : find_loops(kernel, build_graph(kernel)))
                json.object([&] { put_loop(json, kernel, loop); });
        });
        json.attributeArray("code", [&] {
            if (!is_supported(kernel.sm)) return;
            for (const Instruction& instruction : kernel.code) {
                json.object([&] { put_instruction(json, kernel, instruction); });
            }
        });
    });
}

std::string listings_json(std::span<const std::string> kernels) {
    return object(0,
                  [&](Json& json) {
                      json.attributeArray("kernels", [&] {
                          for (const std::string& kernel : kernels) json.rawValue(kernel);
                      });
                  }) +
           '\n';
}

}  // namespace lanefold::sass
