#include "simplify/check_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

namespace lanefold::simplify {
namespace {

// In rising order of cost. A place counts as the costliest of its copies.
enum Fate : uint8_t { Proved, Hoisted, KeptOutsideLoops, Kept };

constexpr std::string_view proved_note = "index check proved: ";
constexpr std::string_view hoisted_note = "index check hoisted: ";
constexpr std::string_view summary_start = "index checks: ";

// The message tells the axes of one access apart.
using Place = std::tuple<uint32_t, uint32_t, uint32_t, std::string>;

Place place_of(ir::Position position, std::string message) {
    return {position.file, position.line, position.column, std::move(message)};
}

void note(ir::Kernel& kernel, const ir::Statement& check, std::string_view text) {
    // The summary is always the first remark.
    const bool is_late =
        !kernel.remarks.empty() && kernel.remarks[0].text.starts_with(summary_start);
    if (check.error == ir::Error::Index && !is_late) {
        kernel.remarks.push_back({check.position, std::string(text) + check.message});
    }
}

void find_kept(const ir::Block& block, Fate fate, std::map<Place, Fate>& fates) {
    for (const ir::Statement& statement : block.statements) {
        if (statement.is(ir::Kind::Check) && statement.error == ir::Error::Index) {
            Fate& known = fates[place_of(statement.position, statement.message)];
            known = std::max(known, fate);
        }
        if (statement.plain) continue;
        for (const ir::Block& inner : statement.blocks) {
            find_kept(inner, statement.is_loop() ? Kept : fate, fates);
        }
    }
}

}  // namespace

void note_proved(ir::Kernel& kernel, const ir::Statement& check) {
    note(kernel, check, proved_note);
}

void note_hoisted(ir::Kernel& kernel, const ir::Statement& check) {
    note(kernel, check, hoisted_note);
}

void summarize_checks(ir::Kernel& kernel) {
    std::map<Place, Fate> fates;
    std::erase_if(kernel.remarks, [&](const ir::Remark& remark) {
        const bool is_proved = remark.text.starts_with(proved_note);
        if (!is_proved && !remark.text.starts_with(hoisted_note)) return false;
        const size_t start = (is_proved ? proved_note : hoisted_note).size();
        Fate& known = fates[place_of(remark.position, remark.text.substr(start))];
        known = std::max(known, is_proved ? Proved : Hoisted);
        return true;
    });
    find_kept(kernel.body, KeptOutsideLoops, fates);
    if (fates.empty()) return;

    std::array<int, 4> counts{};
    for (const auto& [place, fate] : fates) {
        ++counts[fate];
        if (fate < KeptOutsideLoops) continue;
        const auto& [file, line, column, message] = place;
        kernel.remarks.push_back({{file, line, column},
                                  fate == Kept
                                      ? "index check kept: no test before the loop can decide it"
                                      : "index check kept, outside all loops"});
    }
    kernel.remarks.insert(
        kernel.remarks.begin(),
        {{},
         fmt::format("{}{} proved, {} hoisted, {} kept", summary_start, counts[Proved],
                     counts[Hoisted], counts[KeptOutsideLoops] + counts[Kept])});
}

}  // namespace lanefold::simplify
