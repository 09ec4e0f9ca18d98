#include "schedule/plan/plan.h"

#include <fmt/core.h>

#include <sstream>

#include "schedule/plan/draft.h"

namespace lanefold::schedule {

std::string print(const Plan& plan) {
    std::string text;
    for (const auto& [step, reason] : plan)
        text += fmt::format("{}{}{}\n", step,
                            reason.empty() ? ""
                            : step.empty() ? "# "
                                           : "  # ",
                            reason);
    return text;
}

Plan parse_plan(std::string_view text) {
    Plan plan;
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    std::istringstream lines{std::string(text)};
    for (std::string line; std::getline(lines, line);) {
        line = line.substr(0, line.find('#'));
        line.erase(line.find_last_not_of(" \t\r") + 1);
        if (!line.empty()) plan.push_back({line});
    }
    return plan;
}

std::string print_summaries(ir::Kernel& kernel, const target::Settings& settings) {
    const Planning planning(kernel, settings);
    std::string text;
    analysis::Facts facts;
    walk_with_facts(kernel.body, facts, [&](const ir::Statement& nest) {
        if (!is_counted(nest)) return !nest.plain;
        text += Summary(nest, facts).print([&](const ir::Statement& loop) {
            return planning.label(loop);
        });
        return false;
    });
    return text;
}

void replay(const Plan& plan, ir::Kernel& kernel, const target::Settings& settings) {
    Planning planning(kernel, settings);
    analysis::Facts facts;
    Draft draft(planning, kernel.body, facts);
    for (const Step& step : plan) {
        if (!step.text.empty()) draft.must("{}", step.text);
    }
}

}  // namespace lanefold::schedule
