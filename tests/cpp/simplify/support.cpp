#include "simplify/support.h"

#include <gtest/gtest.h>

#include <set>
#include <sstream>

#include "ir/text.h"
#include "ir/verify.h"
#include "simplify/passes.h"
#include "simplify/rules.h"

namespace lanefold::simplify {
namespace {

std::set<std::string_view> fired;

struct EveryRuleFires : testing::Environment {
    void TearDown() override {
        const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
        if (tests.test_to_run_count() < tests.total_test_count()) return;
        const auto expect_fired = [](std::string_view name) {
            EXPECT_TRUE(fired.contains(name)) << "no test fires the rule " << name;
        };
        for (const Rule& rule : value_rules()) expect_fired(rule.name);
        for (const StepDescription& step : statement_rules()) expect_fired(step.name);
    }
};

[[maybe_unused]] const testing::Environment* const every_rule_fires =
    testing::AddGlobalTestEnvironment(new EveryRuleFires);

void replace_all(std::string& text, const std::string& from, const std::string& to) {
    for (size_t at = text.find(from); at != std::string::npos;
         at = text.find(from, at + to.size())) {
        text.replace(at, from.size(), to);
    }
}

}  // namespace

Trace counting_trace() {
    Trace trace;
    trace.observer = [](const Rewrite& rewrite) { fired.insert(rewrite.rule); };
    return trace;
}

void simplify_counted(ir::Kernel& kernel, const target::Settings& settings) {
    Trace trace = counting_trace();
    simplify_traced(kernel, settings, trace);
    ir::verify(kernel);
}

ir::Kernel kernel_with(const std::string& body) {
    return ir::parse(R"(lanefold ir 1
        kernel k(%a: ptr, %b: ptr, %c: ptr, %d: ptr, %n: i64 within [0, 281474976710656],
                 %m: i64 within [0, 1000000], %k: i64, %f: f32, %g: bool) {
          %A = array<f32>(%a, %n, 4)
          %B = array<f32>(%b, %n, 4)
          %C = array<i32>(%c, 16, 4)
          %D = array<i8>(%d, %n, 1)
        )" + body + "}");
}

std::string body_of(const ir::Kernel& kernel) {
    std::istringstream lines(ir::print(kernel));
    std::vector<std::pair<std::string, std::string>> arrays;
    std::string text;
    std::string line;
    for (int skipped = 0; skipped < 2; ++skipped) std::getline(lines, line);
    while (std::getline(lines >> std::ws, line)) {
        if (const size_t at = line.find(" = array<"); at != std::string::npos) {
            const char letter = line[line.find("(%") + 2];
            arrays.emplace_back(line.substr(0, at) + "[",
                                std::string{'%', static_cast<char>(std::toupper(letter)), '['});
            continue;
        }
        for (const auto& [number, name] : arrays) replace_all(line, number, name);
        text += line + "\n";
    }
    return text.substr(0, text.size() - 2);
}

}  // namespace lanefold::simplify
