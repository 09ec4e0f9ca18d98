#include "sass/read/targets.h"

#include <fmt/core.h>

#include <unordered_map>

#include "sass/scan.h"

namespace lanefold::sass {
namespace {

// "`(.L_x_3)", "0x1c0" or "loop", at the end of the instruction.
std::string_view target_name(std::string_view text) {
    const std::string_view quoted = after(text, "`(");
    if (!quoted.empty()) return trim(quoted.substr(0, quoted.rfind(')')));
    text = trim(text.substr(0, text.find("(*")));
    return text.substr(text.find_last_of(" \t,") + 1);
}

class Resolver {
public:
    explicit Resolver(Kernel& kernel) : kernel_(kernel) {
        for (const Label& label : kernel.labels) {
            const auto [entry, is_new] = labels_.emplace(label.name, label.index);
            if (!is_new && entry->second != label.index) entry->second = ambiguous;
        }
    }

    void run() {
        for (int index = 0; index < kernel_.size(); ++index) {
            Instruction& instruction = kernel_.code[index];
            const std::string_view text = kernel_.text_of(instruction);
            switch (instruction.effect) {
            case Effect::Jump: add_target(instruction, target_name(text)); break;
            case Effect::IndirectJump: resolve_indirect(instruction, text); break;
            case Effect::Call: resolve_call(index, text); break;
            default: break;
            }
        }
    }

private:
    static constexpr int ambiguous = -1;

    std::optional<int> find(std::string_view name) {
        if (const auto label = labels_.find(name); label != labels_.end()) return label->second;
        const std::optional<uint64_t> address = parse_number(name);
        if (!address) return std::nullopt;
        if (addresses_.empty()) {
            for (int index = 0; index < kernel_.size(); ++index) {
                const auto [entry, is_new] = addresses_.emplace(kernel_.code[index].address, index);
                if (!is_new) entry->second = ambiguous;
            }
        }
        const auto found = addresses_.find(*address);
        return found == addresses_.end() ? std::nullopt : std::optional(found->second);
    }

    void add_target(Instruction& instruction, std::string_view name) {
        const std::optional<int> index = find(name);
        if (!index || *index == ambiguous) {
            throw BadTarget{
                instruction.listing_line,
                fmt::format("the target {:.60} is {}", name,
                            index ? "defined twice" : "missing; is the file truncated?")};
        }
        instruction.targets.push_back(*index);
    }

    void resolve_indirect(Instruction& instruction, std::string_view text) {
        std::string_view names = before(after(text, "BRANCH_TARGETS "), '"');
        if (names.empty()) {
            kernel_.not_checked = fmt::format(
                "the listing does not give the targets of the branch at 0x{:04x} "
                "(nvdisasm's does)",
                instruction.address);
        }
        for (; !names.empty(); names = after(names, ",")) {
            add_target(instruction, trim(before(names, ',')));
        }
    }

    void resolve_call(int index, std::string_view text) {
        Instruction& call = kernel_.code[index];
        const std::string_view name = target_name(text);
        const std::optional<int> target = find(name);
        const bool is_absolute = text.find(".ABS") != std::string_view::npos;
        const bool is_local = name.starts_with(".L") || (parse_number(name) && !is_absolute);
        // Calls through a register, to other sections and to the function's own start follow the
        // calling convention, so the callee's code does not matter.
        for (const Operand& operand : call.operands()) {
            if (file_of(operand.first) == File::R || file_of(operand.first) == File::UR) return;
        }
        if (target == 0 || (!is_local && (!target || is_absolute))) return;
        add_target(call, name);
        const bool may_be_jump = is_local && text.find(".NOINC") != std::string_view::npos;
        if (!may_be_jump || saves_return_address(index)) return;
        call.effect = Effect::Jump;
        if (call.conditional) call.minimum_stall = 1;
    }

    // ptxas also uses CALL.REL.NOINC as a plain jump. A real call first loads where to return to.
    bool saves_return_address(int call) const {
        const std::string address = fmt::format(" 0x{:x}", kernel_.code[call].address + 16);
        for (int index = call - 1; index >= 0; --index) {
            const Instruction& earlier = kernel_.code[index];
            if (earlier.effect == Effect::Call || earlier.effect == Effect::Jump) break;
            const std::string_view text = kernel_.text_of(earlier);
            if (text.starts_with("LEPC")) return true;
            if (text.find("MOV") != std::string_view::npos &&
                (text.ends_with(address) || text.find("@srel") != std::string_view::npos)) {
                return true;
            }
        }
        return false;
    }

    Kernel& kernel_;
    std::unordered_map<std::string_view, int> labels_;
    std::unordered_map<uint64_t, int> addresses_;
};

}  // namespace

void resolve_targets(Kernel& kernel) { Resolver(kernel).run(); }

}  // namespace lanefold::sass
