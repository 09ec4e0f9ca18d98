// Reads an Operation from an instruction's text.
#include "sass/stages/operation.h"

#include <cmath>
#include <cstdlib>

#include "sass/read/syntax.h"
#include "sass/scan.h"

namespace lanefold::sass {
namespace {

using Code = Operation::Code;
using ArgumentKind = Argument::Kind;

Register register_of(const Mention& mention) {
    return mention.index < 0 ? no_register : make_register(mention.file, mention.index);
}

// Special registers count as words of a bank that does not exist.
Argument special_register(std::string_view name) {
    // The first thread block of a cluster stands for the others, and a block is one row of threads.
    if (name == "SRZ" || name == "SR_CgaCtaId" || name == "SR_TID.Y" || name == "SR_TID.Z")
        return {};
    if (name.starts_with("SR_CTAID."))
        return {.kind = ArgumentKind::Parameter, .number = 0xff000000 | uint8_t(name.back())};
    return {ArgumentKind::Unknown};
}

Argument argument_of(const Field& field) {
    std::string_view text = field.text;
    Argument argument{.is_predicate = field.is_predicate()};
    argument.negated = consume(text, "-") || consume(text, "!");
    argument.inverted = consume(text, "~");
    if (text.starts_with("SR")) return special_register(text);
    if (field.is_constant) {
        const auto bank = parse_number(before(after(text, "c["), ']'));
        const auto offset = parse_number(before(after(text, "]["), ']'));
        const bool is_first = before(after(text, "]["), ']').ends_with("RZ");
        if (!bank || (!offset && !is_first) || !text.ends_with(']')) return {ArgumentKind::Unknown};
        argument.kind = ArgumentKind::Parameter;
        argument.number = *bank << 16 | offset.value_or(0);
    } else if (field.count == 1 && !field.is_address && !text.starts_with('|')) {
        argument.reg = register_of(field.storage[0]);
        if (argument.reg != no_register) argument.kind = ArgumentKind::Register;
        const std::string_view byte = after(field.storage[0].suffixes, ".B");
        argument.number = argument.reg == no_register ? uint32_t{argument.is_predicate}
                          : byte.empty()              ? 0
                                                      : 8 * (byte[0] - '0');
    } else if (const auto number = parse_number(text)) {
        argument.number = *number;
        argument.high = *number >> 32;
    } else {
        argument.kind = ArgumentKind::Unknown;
    }
    return argument;
}

// ptxas also loads a constant as two half floats.
std::optional<uint32_t> half_bits(std::string_view text) {
    const std::string digits(text);
    char* end = nullptr;
    const double value = std::strtod(digits.c_str(), &end);
    if (*end != '\0' || !(std::abs(value) <= 65504)) return std::nullopt;
    const int exponent = std::max(value == 0 ? -14 : std::ilogb(value), -14);
    const auto fraction = uint32_t(std::lround(std::ldexp(std::abs(value), 10 - exponent)));
    return uint32_t{std::signbit(value)} << 15 | (((exponent + 14) << 10) + fraction);
}

Code code_of(const Statement& statement) {
    constexpr std::pair<std::string_view, Code> codes[] = {{"MOV", Code::Move},
                                                           {"LDC", Code::Move},
                                                           {"LDCU", Code::Move},
                                                           {"CS2R", Code::Move},
                                                           {"S2R", Code::Move},
                                                           {"S2UR", Code::Move},
                                                           {"R2UR", Code::FirstLane},
                                                           {"IADD3", Code::Add},
                                                           {"IADD", Code::Add},
                                                           {"VIADD", Code::Add},
                                                           {"IMAD", Code::MultiplyAdd},
                                                           {"LEA", Code::ShiftAdd},
                                                           {"SHF", Code::Shift},
                                                           {"LOP3", Code::Bits},
                                                           {"PLOP3", Code::Logic},
                                                           {"SEL", Code::Select},
                                                           {"ISETP", Code::Compare},
                                                           {"IMNMX", Code::Limit},
                                                           {"VIMNMX", Code::Limit},
                                                           {"VIADDMNMX", Code::AddLimit},
                                                           {"IABS", Code::Absolute},
                                                           {"SGXT", Code::Extend},
                                                           {"PRMT", Code::Permute},
                                                           {"ELECT", Code::Elect},
                                                           {"SHFL", Code::Shuffle},
                                                           {"P2R", Code::PackPredicates},
                                                           {"P2UR", Code::PackPredicates},
                                                           {"R2P", Code::UnpackPredicates},
                                                           {"R2UP", Code::UnpackPredicates}};
    constexpr std::string_view followed =
        ".MOV.SHL.IADD.WIDE.HI.U32.S32.U64.S64.32.64.128.L.R.W.SX32.LUT.IDX.X.EX.B1.B2.B3"
        ".LT.LE.EQ.NE.GE.GT.AND.OR.XOR";
    if (statement.opcode == "IDP") return Code::Dot;
    for (std::string_view rest = statement.modifiers; consume(rest, ".");) {
        if (!has_part(followed, take_while(rest, is_word))) return Code::Unknown;
    }
    std::string_view name = statement.opcode;
    consume(name, "U");
    for (const auto& [known, code] : codes) {
        if (name == known) return code;
    }
    return Code::Unknown;
}

SharedAddress address_in(const Field& field, int bytes) {
    SharedAddress address{.bytes = bytes};
    std::string_view text = before(after(field.text, "["), ']');
    for (size_t named = 0; !text.empty(); text = after(text, "+")) {
        std::string_view part = trim(before(text, '+'));
        const bool negated = consume(part, "-");
        if (const auto number = parse_number(part)) {
            address.parts.push_back({.negated = negated, .number = uint32_t(*number)});
        } else if (named == field.count || negated) {
            address.parts.push_back({ArgumentKind::Unknown});
        } else if (const Mention& mention = field.storage[named++]; mention.index >= 0) {
            std::string_view scale = after(mention.suffixes, ".X");
            address.parts.push_back(
                {.kind = ArgumentKind::Register,
                 .reg = register_of(mention),
                 .number = uint32_t(parse_number(take_while(scale, is_digit)).value_or(1))});
        }
    }
    return address;
}

void add_addresses(const Statement& statement, const Instruction& instruction, Operation& out) {
    const std::span<const Field> fields = statement.fields();
    for (const Field& field : fields) {
        if (field.text.starts_with("gdesc") && field.count == 1 && field.storage[0].index >= 0) {
            const bool has_a = &field != &fields[1];
            for (int word = has_a ? 2 : 0; word < 4; word += 2) {
                const Argument low{.kind = ArgumentKind::Register,
                                   .reg = Register(register_of(field.storage[0]) + word),
                                   .number = 1};
                out.addresses.push_back({.parts = {low}, .bytes = 16, .is_descriptor = true});
            }
        }
        if (!field.is_address) continue;
        const bool is_matrix = statement.opcode == "LDSM" || statement.opcode == "STSM";
        const bool is_bulk = instruction.effect == Effect::StartsBulkCopy;
        out.addresses.push_back(address_in(field, is_matrix || is_bulk || statement.has("128") ? 16
                                                  : statement.has("64") ? 8
                                                                        : 4));
        // Eight lanes give the rows of each matrix.
        if (is_matrix && !statement.has("4"))
            out.addresses.back().lanes = statement.has("2") ? 16 : 8;
        return;
    }
    if (out.addresses.empty() && instruction.effect != Effect::StartsProduct)
        out.addresses.push_back({{{ArgumentKind::Unknown}}, 4});
}

// The operands at the front that are results.
size_t count_results(Code code, std::span<const Field> fields) {
    if (code == Code::Compare || code == Code::Logic || code == Code::Shuffle ||
        code == Code::Elect)
        return 2;
    size_t count = 0;
    while (count < fields.size() && fields[count].is_predicate()) ++count;
    for (++count; count < fields.size() && fields[count].is_predicate();) ++count;
    return count;
}

Operation spill_of(const Statement& statement) {
    const std::span<const Field> fields = statement.fields();
    const bool stores = statement.opcode == "STL";
    if (fields.size() != 2 ||
        (!statement.modifiers.empty() &&
         !has_part(".LU.64.128", statement.modifiers.substr(statement.modifiers.rfind('.') + 1))))
        return {};
    std::string_view place = before(fields[stores ? 0 : 1].text, ']');
    if (!consume(place, "[R1")) return {};
    const std::optional<uint64_t> offset = consume(place, "+") ? parse_number(place)
                                           : place.empty()     ? std::optional<uint64_t>(0)
                                                               : std::nullopt;
    const Field& data = fields[stores ? 1 : 0];
    if (!offset || *offset / 4 + 4 > spill_words || data.count != 1) return {};
    const Operand words{Register(first_spill + *offset / 4),
                        uint8_t(statement.has("128")  ? 4
                                : statement.has("64") ? 2
                                                      : 1),
                        stores ? Role::Result : Role::Source};
    if (stores)
        return {Code::Move, statement.modifiers, {words.first}, {argument_of(data)}, {}, words};
    return {Code::Move,
            statement.modifiers,
            {register_of(data.storage[0])},
            {{.kind = ArgumentKind::Register, .reg = words.first}},
            {},
            words};
}

}  // namespace

bool uses_stack(const Kernel& kernel, const Instruction& instruction) {
    if (instruction.unit != Unit::Memory || instruction.effect != Effect::None) return false;
    std::string_view text = kernel.text_of(instruction);
    if (text.starts_with('@')) take_token(text);
    const std::string_view opcode = before(take_token(text), '.');
    return opcode == "LDL" || opcode == "STL";
}

bool has_plain_stack(const Kernel& kernel) {
    constexpr Register pointer = make_register(File::R, 1);
    bool is_in_use = false;
    for (const Instruction& instruction : kernel.code) {
        if (uses_stack(kernel, instruction)) {
            is_in_use = true;
            if (operation_of(kernel, instruction, true).spill.count == 0) return false;
        } else if (instruction.writes(pointer)) {
            if (is_in_use) return false;
        } else {
            for (const Operand& operand : instruction.operands()) {
                if (operand.contains(pointer)) return false;
            }
        }
    }
    return true;
}

Operation operation_of(const Kernel& kernel, const Instruction& instruction, bool is_spill) {
    Statement statement;
    statement.parse(kernel.text_of(instruction), kernel.sm);
    const std::span<const Field> fields = statement.fields();
    if (is_spill) return spill_of(statement);
    Operation out{.modifiers = statement.modifiers};
    switch (instruction.effect) {
    case Effect::None: break;
    case Effect::ReadsShared:
    case Effect::WritesShared:
    case Effect::StartsCopy:
    case Effect::StartsBulkCopy:
    case Effect::StartsProduct: add_addresses(statement, instruction, out); return out;
    default:
        // What a branch tests besides its guard.
        if (!fields.empty() && fields[0].is_predicate()) out.arguments = {argument_of(fields[0])};
        return out;
    }

    if (statement.opcode == "HFMA2" && fields.size() == 5 && fields[0].count == 1 &&
        fields[1].text == "-RZ" && fields[2].text == "RZ") {
        const auto high = half_bits(fields[3].text), low = half_bits(fields[4].text);
        if (!high || !low || statement.has("BF16_V2")) return out;
        return {
            Code::Move, "", {register_of(fields[0].storage[0])}, {{.number = *high << 16 | *low}}};
    }

    out.code = code_of(statement);
    const size_t results = count_results(out.code, fields);
    if (out.code == Code::Unknown || results >= fields.size()) return {};
    for (const Field& field : fields.first(results)) {
        const bool is_file = field.is_predicate_file();
        out.results.push_back(is_file ? make_register(field.text == "PR" ? File::P : File::UP, 0)
                              : field.count == 0 ? no_register
                                                 : register_of(field.storage[0]));
    }
    for (const Field& field : fields.subspan(results)) {
        out.arguments.push_back(
            field.is_predicate_file()
                ? Argument{.reg = make_register(field.text == "PR" ? File::P : File::UP, 0)}
                : argument_of(field));
    }
    if (fields.back().text == "SR_TID.X") out.code = Code::Thread;
    out.reads_row = fields.back().text == "SR_TID.Y" || fields.back().text == "SR_TID.Z";
    if (fields.back().text == "SR_LANEID") out.code = Code::Lane;
    return out;
}

}  // namespace lanefold::sass
