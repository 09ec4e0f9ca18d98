#include "sass/read/operands.h"

#include <algorithm>
#include <bit>

#include "sass/model/opcodes.h"
#include "sass/scan.h"

namespace lanefold::sass {
namespace {

bool is_64_bit(std::string_view type) {
    return type == "64" || type == "F64" || type == "S64" || type == "U64";
}

class Decoder {
public:
    Decoder(const Statement& statement, const Opcode& opcode, int sm, Instruction& instruction)
        : statement_(statement),
          fields_(statement.fields()),
          opcode_(opcode),
          sm_(sm),
          out_(instruction) {}

    void run(const std::optional<Encoding>& encoding) {
        classify();
        count_results();
        choose_widths();
        if (statement_.guard.index >= 0) {
            out_.guard = {make_register(statement_.guard.file, statement_.guard.index),
                          statement_.guard_negated};
            add(statement_.guard, 1, Role::Guard);
        }
        out_.never_runs = statement_.guard.index < 0 && statement_.guard_negated;
        out_.conditional = out_.guard.exists() || out_.never_runs;
        for (size_t position = 0, slot = 0; position < fields_.size(); ++position) {
            add_field(fields_[position], position < results_, slot);
            if (!fields_[position].is_predicate()) ++slot;
        }
        // A generic atomic's predicate only tells which address space it met.
        out_.early_predicate = sm_ == 90 && statement_.opcode == "ATOM";
        if (encoding) add_hidden_descriptor(*encoding);
        if (out_.effect == Effect::CountedWait) read_counted_wait();
    }

private:
    [[noreturn]] void unknown_form() const {
        throw Unknown{"form of " + std::string(statement_.opcode).append(statement_.modifiers)};
    }
    bool has(std::string_view modifier) const { return statement_.has(modifier); }

    void classify() {
        out_.unit = opcode_.unit;
        out_.effect = opcode_.effect;
        out_.reads_in = opcode_.reads_in;
        out_.lands_in = opcode_.lands_in;
        out_.variable_latency = opcode_.variable_latency;
        out_.minimum_stall = opcode_.minimum_stall;
        out_.must_drain = opcode_.must_drain;
        if (out_.unit == Unit::Half && has("MMA")) out_.unit = Unit::HalfMma;
        if (out_.unit == Unit::Half && has("F32")) out_.unit = Unit::HalfFloat;
        const bool fixed_on_hopper = out_.unit == Unit::Double || out_.unit == Unit::ToUniform;
        if (sm_ == 90 && fixed_on_hopper && opcode_.widths != Widths::Mma) {
            out_.variable_latency = false;
            out_.reads_in = out_.lands_in = Queue::None;
        }
        out_.fixed_latency = !out_.variable_latency || (sm_ < 90 && opcode_.unit == Unit::Double);
        if (statement_.opcode == "BPT" && has("TRAP")) out_.effect = Effect::Exit;
    }

    void count_results() {
        auto is_predicate = [&](size_t at) {
            return at < fields_.size() && fields_[at].is_predicate();
        };
        switch (opcode_.results) {
        case Results::None: results_ = 0; break;
        case Results::One: results_ = 1; break;
        case Results::Two: results_ = 2; break;
        case Results::AfterPredicate: results_ = is_predicate(0) ? 2 : 1; break;
        case Results::AllButLast: results_ = std::max<size_t>(fields_.size(), 2) - 1; break;
        case Results::WithCarries:
            for (results_ = 1; is_predicate(results_);) ++results_;
            break;
        }
        if (results_ > fields_.size()) unknown_form();
    }

    // Slots count the operands that are not predicates.
    void choose_widths() {
        widths_.fill(1);
        switch (opcode_.widths) {
        case Widths::Single: break;
        case Widths::Pairs: widths_.fill(2); break;
        case Widths::Sized: widths_.fill(data_width()); break;
        case Widths::Multiply: multiply_widths(); break;
        case Widths::SpecialPair:
            if (has("32")) out_.unit = Unit::Alu;
            widths_[0] = has("32") ? 1 : 2;
            break;
        case Widths::FloatToFloat:
        case Widths::FloatToInteger:
        case Widths::IntegerToFloat: conversion_widths(); break;
        case Widths::Match: widths_[1] = has("U64") ? 2 : 1; break;
        case Widths::Matrices: widths_.fill(has("4") ? 4 : has("2") ? 2 : 1); break;
        case Widths::Mma: mma_widths(); break;
        case Widths::Texture: texture_widths(); break;
        case Widths::Surface:
            if (!has("D")) unknown_form();
            widths_.fill(data_width());
            break;
        }
    }

    int data_width() const {
        int width = 1;
        for (std::string_view rest = statement_.modifiers; consume(rest, ".");) {
            const std::string_view part = take_while(rest, is_word);
            if (is_64_bit(part) || part == "F32x2" || part.ends_with("16x4")) width = 2;
            if (part == "128" || part == "F32x4" || part.ends_with("16x8")) width = 4;
            if (part == "256") unknown_form();
        }
        return width;
    }

    void multiply_widths() {
        if (!has("WIDE") && !has("HI")) return;
        widths_[0] = has("WIDE") ? 2 : 1;
        widths_[3] = 2;
        if (out_.unit == Unit::Fma) out_.unit = Unit::Wide;
    }

    // A type that is left out has 32 bits. F2F names the result's type first.
    void conversion_widths() {
        int floats = 0;
        for (std::string_view rest = statement_.modifiers; consume(rest, ".");) {
            const std::string_view part = take_while(rest, is_word);
            const bool is_float = part == "F16" || part == "BF16" || part == "F32" || part == "F64";
            floats += int{is_float};
            if (!is_64_bit(part)) continue;
            const bool is_result = opcode_.widths == Widths::FloatToFloat
                                       ? floats == 1
                                       : is_float == (opcode_.widths == Widths::IntegerToFloat);
            widths_[is_result ? 0 : 1] = 2;
        }
        if (opcode_.widths == Widths::FloatToFloat && floats == 1) widths_[1] = widths_[0];
        if (sm_ < 90 && (widths_[0] == 2 || widths_[1] == 2)) {
            out_.reads_in = out_.lands_in = Queue::Convert64;
        }
    }

    void mma_widths() {
        for (const MmaShape& shape : mma_shapes()) {
            if (shape.opcode != statement_.opcode || !has(shape.shape) ||
                shape.sparse != has("SP") || (!shape.type.empty() && !has(shape.type))) {
                continue;
            }
            const bool packed = has("F16") && !has("F32");
            out_.unit = shape.unit;
            widths_[0] = widths_[3] = packed ? shape.c / 2 : shape.c;
            widths_[1] = shape.a;
            widths_[2] = shape.b;
            return;
        }
        unknown_form();
    }

    // The registers that locate a texel; 0 when no operand or modifier gives the dimensions.
    int coordinates() const {
        constexpr std::pair<std::string_view, int> dimensions[] = {
            {"1D", 1},       {"1D_BUFFER", 1}, {"2D", 2},         {"3D", 3},       {"CUBE", 3},
            {"ARRAY_1D", 2}, {"ARRAY_2D", 3},  {"ARRAY_CUBE", 4}, {"1D_ARRAY", 2}, {"2D_ARRAY", 3}};
        for (const auto& [name, count] : dimensions) {
            if (has(name)) return count;
            for (const Field& field : fields_) {
                if (field.text == name) return count;
            }
        }
        unknown_form();
    }

    // `TEX Rhigh, Rlow, Ra, [Rb,] ..., [mask]`. The mask's first two channels go to Rlow. Ra holds
    // the coordinates and Rb the other arguments, unless .SCR splits them all evenly.
    void texture_widths() {
        if (fields_.size() < 4 || fields_[0].is_predicate() || has("F16")) unknown_form();
        const std::string_view last = fields_.back().text;
        const int channels =
            last.starts_with("0x") ? std::popcount(parse_number(last).value_or(15)) : 4;
        widths_[0] = std::max(channels - 2, 0);
        widths_[1] = std::min(channels, 2);
        widths_[2] = coordinates();
        widths_[3] = 0;
        for (const std::string_view argument : {"B", "LL", "LB", "AOFFI", "DC", "MS"}) {
            // The first modifier of TLD4 is a colour, which may be B too.
            widths_[3] += int{has(argument) && (argument != "B" || statement_.opcode != "TLD4")};
        }
        if (has("SCR")) {
            const int all = widths_[2] + widths_[3];
            widths_[2] = (all + 1) / 2;
            widths_[3] = all / 2;
        }
    }

    int width_of(const Field& field, const Mention& mention, size_t slot) const {
        if (mention.file == File::P || mention.file == File::UP) return 1;
        if (mention.is_descriptor) return 2;
        const bool is_image =
            opcode_.widths == Widths::Texture || opcode_.widths == Widths::Surface;
        if (is_image && mention.file == File::UR) return opcode_.widths == Widths::Texture ? 2 : 1;
        if (field.is_constant) return 1;
        if (!field.is_address) return widths_[slot];
        if (is_image) return coordinates();
        if (has_part(mention.suffixes, "64")) return 2;
        const bool is_shared = out_.effect == Effect::StartsCopy && slot == 0;
        return has("E") && !is_shared && !has_part(mention.suffixes, "U32") ? 2 : 1;
    }

    void add_field(const Field& field, bool is_result, size_t slot) {
        const Role role = is_result ? Role::Result : Role::Source;
        if (field.is_predicate_file()) return add_selected_predicates(field, role);
        if (is_result && (field.is_address || field.is_constant)) unknown_form();
        for (const Mention& mention : field.mentions()) {
            const bool is_addend = out_.unit == Unit::Wide && slot == 3 && mention.file == File::R;
            if (is_addend && mention.index >= 0) {
                add(mention, 1, Role::AddendLow);
                add({File::R, mention.index + 1}, 1, Role::AddendHigh);
            } else {
                add(mention, width_of(field, mention, slot), role);
            }
        }
        // BRA P0, BRA.DIV and BRA.CONV test an operand.
        const bool is_always = field.text == "PT" || field.text == "UPT";
        if (field.is_predicate() && !is_always) out_.conditional = true;
        if (out_.effect == Effect::Jump && (has("DIV") || has("CONV"))) out_.conditional = true;
    }

    void add_selected_predicates(const Field& field, Role role) {
        const File file = field.text == "PR" ? File::P : File::UP;
        const uint64_t mask = parse_number(fields_.back().text).value_or(0x7f);
        for (int index = 0; index < 7; ++index) {
            if (mask >> index & 1) add({file, index}, 1, role);
        }
    }

    void add_hidden_descriptor(const Encoding& encoding) {
        constexpr int present_bit = 91 - 64;
        if (sm_ >= 90 || opcode_.descriptor_bit == 0 || !(encoding.high >> present_bit & 1)) return;
        const uint64_t word = opcode_.descriptor_bit < 64 ? encoding.low : encoding.high;
        const int index = int(word >> opcode_.descriptor_bit % 64 & 63);
        // The same bits hold the uniform register of an address that names one.
        const auto named = out_.named_operands();
        const bool is_named = std::any_of(named.begin(), named.end(), [&](const Operand& operand) {
            return operand.first == make_register(File::UR, index);
        });
        if (index < 62 && !is_named) add({File::UR, index}, 2, Role::Source);
    }

    void read_counted_wait() {
        for (const Field& field : fields_) {
            std::string_view text = field.text;
            if (consume(text, "SB")) {
                out_.counted.barrier = std::min<uint64_t>(parse_number(text).value_or(6), 6);
            } else if (consume(text, "{")) {
                for (const char c : text) {
                    out_.counted.others |= c >= '0' && c <= '5' ? only(c - '0') : 0;
                }
            } else {
                const uint64_t limit = parse_number(text).value_or(64);
                if (limit > 63) unknown_form();
                out_.counted.limit = limit;
            }
        }
        if (out_.counted.barrier == 6) unknown_form();
    }

    void add(const Mention& mention, int count, Role role) {
        if (mention.index < 0 || count == 0) return;
        if (out_.operand_count == out_.operand_storage.size()) unknown_form();
        const int file_size = mention.file == File::R ? 255 : 63;
        count = std::min(count, file_size - mention.index);
        out_.operand_storage[out_.operand_count++] = {make_register(mention.file, mention.index),
                                                      uint8_t(count), role};
    }

    const Statement& statement_;
    std::span<const Field> fields_;
    const Opcode& opcode_;
    int sm_;
    Instruction& out_;
    size_t results_ = 0;
    std::array<int, 10> widths_{};
};

}  // namespace

void decode(const Statement& statement, const std::optional<Encoding>& encoding, int sm,
            Instruction& instruction) {
    const Opcode* opcode = find_opcode(statement.opcode);
    if (!opcode) throw Unknown{"opcode " + std::string(statement.opcode)};
    Decoder(statement, *opcode, sm, instruction).run(encoding);
}

}  // namespace lanefold::sass
