#include "driver/specialization.h"

#include <fmt/core.h>

#include <algorithm>

#include "driver/signature.h"

namespace lanefold::driver {
namespace {

front::Lowered lower_with(front::Invocation& invocation, const target::Settings& settings) {
    invocation.bounds = settings.bounds;
    invocation.reproducible = settings.math == target::MathMode::Reproducible;
    return front::lower(invocation);
}

}  // namespace

Specialization::Specialization(front::Invocation invocation, Backend backend,
                               const target::Settings& settings, bool cached)
    : signature_(signature_text(invocation.arguments)),
      lowered_(lower_with(invocation, settings)),
      lane_count_(lowered_.kernel.body.arguments.size()),
      short_calls_(lowered_.kernel),
      program_(std::move(lowered_.kernel), backend, settings, cached) {}

Specialization::Specialization(front::Invocation invocation,
                               std::shared_ptr<const GpuEmitter> emitter,
                               const target::Settings& settings)
    : signature_(signature_text(invocation.arguments)),
      lowered_(lower_with(invocation, settings)),
      lane_count_(lowered_.kernel.body.arguments.size()),
      short_calls_(lowered_.kernel),
      program_(std::move(lowered_.kernel), std::move(emitter), settings) {}

std::string Specialization::place_of(const ir::Failure& failure) const {
    return fmt::format("{}, line {}", program_.file_name(failure.position), failure.position.line);
}

std::string Specialization::explain() const {
    ir::Kernel kernel = program_.kernel();
    for (ir::Remark& remark : program_.remarks_on_code())
        kernel.remarks.push_back(std::move(remark));
    std::vector<ir::Remark> remarks;
    for (const ir::Remark& remark : kernel.remarks) {
        const auto repeats = [&](const ir::Remark& other) {
            return other.position == remark.position && other.text == remark.text;
        };
        if (std::none_of(remarks.begin(), remarks.end(), repeats)) remarks.push_back(remark);
    }

    std::string report = fmt::format("{}({})\n", kernel.name, signature_);
    for (const auto& [module, function] : lowered_.functions) {
        const front::Source& source = module->source;
        report += fmt::format("\n{}\n", source.name());
        for (uint32_t line = function->at.line; line <= function->last_line; ++line) {
            const std::string_view text = source.line(line);
            const std::string_view indent = text.substr(0, text.find_first_not_of(" \t"));
            report += fmt::format("{:5} |{}{}\n", line, text.empty() ? "" : " ", text);
            std::erase_if(remarks, [&](const ir::Remark& remark) {
                const bool is_here =
                    remark.position.line == line &&
                    kernel.context->file_name(remark.position.file) == source.name();
                if (is_here) report += fmt::format("      | {}^ {}\n", indent, remark.text);
                return is_here;
            });
        }
    }
    if (!remarks.empty()) report += "\n";
    for (const ir::Remark& remark : remarks) report += remark.text + "\n";
    return report;
}

std::string exception_name(const ir::Failure& failure) {
    switch (failure.error) {
    case ir::Error::Index: return "IndexError";
    case ir::Error::Value: return "ValueError";
    case ir::Error::ZeroDivision: return "ZeroDivisionError";
    case ir::Error::Overflow: return "OverflowError";
    case ir::Error::Assertion: return "AssertionError";
    case ir::Error::UnboundLocal: return "UnboundLocalError";
    case ir::Error::Memory: return "MemoryError";
    default: return failure.exception;
    }
}

const front::Datum& chosen_case(const front::Datum& result, std::span<const uint64_t> lanes) {
    size_t k = 0;
    while (k + 1 < result.items.size() && !lanes[result.lane + k]) ++k;
    return result.items[k];
}

}  // namespace lanefold::driver
