#include "sass/read/forms.h"

#include "sass/model/mma_shapes.h"
#include "sass/scan.h"

namespace lanefold::sass {
namespace {

bool is_64_bit(std::string_view type) {
    return type == "64" || type == "F64" || type == "S64" || type == "U64";
}

class FormBuilder {
public:
    FormBuilder(const Statement& statement, const Opcode& opcode, int sm)
        : statement_(statement), opcode_(opcode), sm_(sm) {}

    Form run() {
        classify();
        choose_widths();
        return out_;
    }

private:
    bool has(std::string_view modifier) const { return statement_.has(modifier); }
    bool is(std::string_view opcode) const { return statement_.opcode == opcode; }

    // The number that follows `prefix` in a modifier.
    int number_after(std::string_view prefix, int otherwise) const {
        std::string_view rest = after(statement_.modifiers, prefix);
        return int(
            std::min<uint64_t>(parse_number(take_while(rest, is_digit)).value_or(otherwise), 1000));
    }

    void classify() {
        out_ = {&opcode_,         opcode_.unit,     opcode_.effect,
                opcode_.reads_in, opcode_.lands_in, opcode_.variable_latency};
        out_.long_addresses = has("E");
        out_.conditional = is("BRA") && (has("DIV") || has("CONV"));
        if (is("MOV") || is("IABS") || is("I2FP")) out_.unused_slot = 0;
        if (is("FADD") || is("DADD") || is("HADD2") || is("HSET2") || is("HSETP2") || is("DSETP"))
            out_.unused_slot = 1;
        out_.orders = orders();
        if (is("BPT") && has("TRAP")) out_.effect = Effect::Exit;
        if (is("FENCE") && has("T")) out_.effect = Effect::FencesTensorMemory;
        if (is("UBLKCP") && statement_.modifiers.starts_with(".S"))
            out_.effect = Effect::StartsBulkCopy;
        if (out_.unit == Unit::Half && has("MMA")) out_.unit = Unit::HalfMma;
        if (out_.unit == Unit::Half && has("F32")) out_.unit = Unit::HalfFloat;
        // Turing chips with no tensor cores run half floats on a shared unit.
        const bool is_half = opcode_.unit == Unit::Half || opcode_.unit == Unit::HalfAlu;
        if (sm_ == 75 && is_half) out_.reads_in = out_.lands_in = Queue::Mma;

        const bool is_fixed = out_.unit == Unit::Double
                                  ? has_fixed_fp64(sm_) && opcode_.widths != Widths::Mma
                                  : out_.unit == Unit::ToUniform && sm_ >= 90;
        if (is_fixed) {
            out_.variable_latency = false;
            out_.reads_in = out_.lands_in = Queue::None;
        }
        out_.fixed_latency = out_.variable_latency ? sm_ < 90 && opcode_.unit == Unit::Double
                                                   : out_.unit != Unit::Warpgroup;
    }

    bool orders() const {
        if (opcode_.unit == Unit::Branch) return opcode_.effect != Effect::Jump;
        if (opcode_.unit == Unit::Bulk || opcode_.unit == Unit::Warpgroup ||
            opcode_.effect >= Effect::StartsCopy)
            return true;
        return has("STRONG") || has("MMIO") || statement_.opcode.starts_with("ATOM") ||
               has_part(".BAR.B2R.BMOV.MEMBAR.CCTL.RED.REDG.REDAS.STAS.SYNCS.USETMAXREG",
                        statement_.opcode);
    }

    void choose_widths() {
        widths_.fill(1);
        switch (opcode_.widths) {
        case Widths::Single:
        case Widths::PackedFloats:
        case Widths::Texture: break;
        case Widths::Pairs: widths_.fill(2); break;
        case Widths::Sized:
            widths_.fill(data_width());
            out_.split_data = has("256");
            if (out_.unit == Unit::Alu && widths_[0] == 2) out_.unit = Unit::Alu64;
            break;
        case Widths::Multiply: multiply_widths(); break;
        case Widths::SpecialPair:
            if (has("32") && out_.unit == Unit::Pair) out_.unit = Unit::Alu;
            widths_[0] = has("32") ? 1 : 2;
            break;
        case Widths::FloatToFloat:
        case Widths::FloatToInteger:
        case Widths::IntegerToFloat: conversion_widths(); break;
        case Widths::Match: widths_[1] = has("U64") ? 2 : 1; break;
        case Widths::Matrices: matrix_widths(); break;
        case Widths::Mma: mma_widths(); break;
        case Widths::Surface:
            if (!has("D")) unknown_form(statement_);
            widths_[is("SUST") ? 1 : 0] = data_width();
            break;
        case Widths::Mbarrier:
            if (has("ARRIVE") || has("EXCH")) widths_[0] = 2;
            if (has("EXCH")) widths_[2] = 2;
            break;
        case Widths::Warpgroup: warpgroup_widths(); break;
        case Widths::TensorCopy: tensor_copy_widths(); break;
        case Widths::BulkCopy: bulk_copy_widths(); break;
        case Widths::TensorMemory: tensor_memory_widths(); break;
        case Widths::TensorProduct:
            // The sixth operand masks lanes or columns, unless it is in tensor memory.
            widths_[5] = has("WS") ? 2 : has("2CTA") ? 8 : 4;
            break;
        }
    }

    int data_width() const {
        int width = 0;
        for (std::string_view rest = statement_.modifiers; consume(rest, ".");) {
            const std::string_view part = take_while(rest, is_word);
            int named = 0;
            if (is_64_bit(part) || part == "F32x2" || part.ends_with("16x4")) named = 2;
            if (part == "128" || part == "256" || part == "F32x4" || part.ends_with("16x8"))
                named = 4;
            if (named != 0 && width != 0 && named != width) unknown_form(statement_);
            width = std::max(width, named);
        }
        return std::max(width, 1);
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
        if (!has_fixed_fp64(sm_) && (widths_[0] == 2 || widths_[1] == 2)) {
            out_.reads_in = out_.lands_in = Queue::Convert64;
        }
    }

    void matrix_widths() {
        const int matrices = has("4") ? 4 : has("2") ? 2 : 1;
        widths_.fill(has("MT1616") ? 2 * matrices : matrices);
        if (is("MOVM") && has("U4TO8")) widths_[0] = 2;
    }

    void mma_widths() {
        for (const MmaShape& shape : mma_shapes()) {
            if (shape.opcode != statement_.opcode || !has(shape.shape) ||
                shape.sparse != has("SP") || (!shape.type.empty() && !has(shape.type))) {
                continue;
            }
            const bool packed = has("F16") && !has("F32") && shape.unit != Unit::MmaStep;
            out_.unit = shape.unit;
            widths_[0] = widths_[3] = packed ? shape.c / 2 : shape.c;
            widths_[1] = shape.a;
            widths_[2] = shape.b;
            if (shape.sparse && has("SF")) widths_[4] = 2;  // the metadata, and A's scales
            return;
        }
        unknown_form(statement_);
    }

    // A tile of 64 by N is spread over 128 threads.
    void warpgroup_widths() {
        const int columns = number_after(".64x", 0);
        if (columns == 0 || columns % 8 != 0 || columns > 256) unknown_form(statement_);
        widths_[0] = has("F16") && !has("F32") ? columns / 4 : columns / 2;
    }

    // The first bracket holds the shared address, a load's mbarrier, and the coordinates.
    void tensor_copy_widths() {
        int coordinates = 0;
        for (int count = 1; count <= 5; ++count) {
            if (has(std::to_string(count) + 'D')) coordinates = count;
        }
        if (coordinates == 0) unknown_form(statement_);
        if (has("GATHER4") || has("SCATTER4")) coordinates = 5;
        widths_[0] = coordinates + (is("UTMALDG") ? 2 : is("UTMAPF") ? 0 : 1);
        widths_[1] = 2;
    }

    // A shared destination comes with its mbarrier, so only a shared source is a single register.
    void bulk_copy_widths() {
        widths_[0] = 2;
        if (statement_.modifiers.starts_with(".S.G")) widths_[1] = 2;
    }

    void tensor_memory_widths() {
        const int count = number_after(".x", 1) * (has("16dp256bit")   ? 4
                                                   : has("16dp128bit") ? 2
                                                                       : 1);
        if (count > 128) unknown_form(statement_);
        widths_.fill(count);
    }

    const Statement& statement_;
    const Opcode& opcode_;
    int sm_;
    Form out_;
    SlotWidths& widths_ = out_.widths;
};

}  // namespace

void unknown_form(const Statement& statement) {
    throw Unknown{"form of " + std::string(statement.mnemonic)};
}

Form form_of(const Statement& statement, int sm) {
    std::string_view rest = statement.modifiers;
    const Opcode* opcode = find_opcode(statement.opcode, rest);
    if (!opcode) throw Unknown{"opcode " + std::string(statement.opcode)};
    while (consume(rest, ".")) {
        const std::string_view modifier = take_while(rest, [](char c) { return c != '.'; });
        if (!opcode->takes(modifier)) {
            throw Unknown{"modifier ." + std::string(modifier) + " of " +
                          std::string(statement.opcode)};
        }
    }
    return FormBuilder(statement, *opcode, sm).run();
}

}  // namespace lanefold::sass
