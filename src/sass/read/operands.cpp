#include "sass/read/operands.h"

#include <algorithm>
#include <bit>

#include "sass/scan.h"

namespace lanefold::sass {
namespace {

class OperandReader {
public:
    OperandReader(const Statement& statement, const Form& form, int sm, Instruction& instruction)
        : statement_(statement),
          fields_(statement.fields()),
          form_(form),
          opcode_(*form.opcode),
          sm_(sm),
          out_(instruction),
          widths_(form.widths) {}

    void run(const std::optional<Encoding>& encoding) {
        classify();
        count_results();
        if (opcode_.widths == Widths::Texture) texture_widths();
        if (opcode_.widths == Widths::Warpgroup) read_product();
        if (statement_.guard.index >= 0) {
            out_.guard = {make_register(statement_.guard.file, statement_.guard.index),
                          statement_.guard_negated};
            add(statement_.guard, 1, Role::Guard);
        }
        out_.never_runs = statement_.guard.index < 0 && statement_.guard_negated;
        out_.conditional = form_.conditional || out_.guard.exists() || out_.never_runs;
        for (size_t position = 0, slot = 0; position < fields_.size(); ++position) {
            if (source_slot_ == form_.unused_slot) ++source_slot_;
            add_field(fields_[position], position < results_, slot);
            if (fields_[position].is_predicate()) continue;
            ++slot;
            if (position >= results_ && !is_first_half(position)) ++source_slot_;
        }
        if (encoding) add_hidden_descriptor(*encoding);
        join_reuse_flags();
        if (out_.effect == Effect::CountedWait) read_counted_wait();
        if (out_.effect == Effect::WaitsForProducts) read_product_wait();
    }

private:
    [[noreturn]] void unknown_form() const { sass::unknown_form(statement_); }
    bool has(std::string_view modifier) const { return statement_.has(modifier); }

    // A literal pair of halves is printed as two numbers, but fills one slot.
    bool is_first_half(size_t position) const {
        auto is_literal = [](const Field& field) { return field.count == 0 && !field.is_constant; };
        return is_literal(fields_[position]) && position + 1 < fields_.size() &&
               is_literal(fields_[position + 1]);
    }

    void classify() {
        out_.unit = form_.unit;
        out_.effect = form_.effect;
        out_.reads_in = form_.reads_in;
        out_.lands_in = form_.lands_in;
        out_.variable_latency = form_.variable_latency;
        out_.fixed_latency = form_.fixed_latency;
        out_.minimum_stall = opcode_.minimum_stall;
        out_.must_drain = opcode_.must_drain;
        out_.drains_sources = sm_ == 75 && out_.effect == Effect::BlockBarrier && !has("ARV");
        if (sm_ == 75 && out_.minimum_stall == 6) out_.minimum_stall = 5;
        out_.orders = form_.orders;
        out_.reads_uniform_late = opcode_.reads_uniform_late;
        // A generic atomic's predicate only tells which address space it met.
        out_.early_predicate = sm_ >= 90 && statement_.opcode == "ATOM";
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
        case Results::AroundPredicates:
            while (is_predicate(results_)) ++results_;
            [[fallthrough]];
        case Results::WithCarries:
            for (++results_; is_predicate(results_);) ++results_;
            break;
        }
        if (form_.split_data && results_ != 0) ++results_;
        // ATOMS.CAST.SPIN may give nothing but its predicate.
        if (results_ == 2 && fields_.size() > 1 && fields_[1].is_address) results_ = 1;
        if (results_ > fields_.size()) unknown_form();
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
        if (fields_.size() < 4 || fields_[0].is_predicate()) unknown_form();
        const std::string_view last = fields_.back().text;
        const int channels =
            last.starts_with("0x") ? std::popcount(parse_number(last).value_or(15)) : 4;
        widths_[0] = std::max(channels - 2, 0);
        widths_[1] = std::min(channels, 2);
        if (statement_.opcode == "TXQ") {
            widths_[2] = has("B") ? 2 : 1;
            return;
        }
        widths_[2] = coordinates();
        if (statement_.opcode == "TXD") return gradient_widths();
        widths_[3] = 0;
        for (const std::string_view argument : {"B", "LL", "LB", "AOFFI", "DC", "MS"}) {
            widths_[3] += int{has(argument)};
        }
        // TLD4 names a colour, which may be B too.
        const bool is_blue = statement_.opcode == "TLD4" && !has("R") && !has("G") && !has("A");
        if (is_blue && has("B") && !has_part(after(statement_.modifiers, ".B"), "B")) --widths_[3];
        if (has("SCR")) {
            const int all = widths_[2] + widths_[3];
            widths_[2] = (all + 1) / 2;
            widths_[3] = all / 2;
        }
    }

    // TXD has its handle before the coordinates, and two derivatives for each dimension in Rb.
    void gradient_widths() {
        const bool is_array = std::any_of(fields_.begin(), fields_.end(), [](const Field& field) {
            return field.text.starts_with("ARRAY_");
        });
        widths_[3] = 2 * (widths_[2] - int{is_array});
        widths_[2] += int{has("B")} + int{has("AOFFI") && !is_array};
        if (widths_[3] > 4) unknown_form();
    }

    // `HGMMA D, [A,] gdesc[UR], C, [UP,] [metadata, selector,] [gsb0]`. Without A in registers,
    // the descriptor describes both factors.
    void read_product() {
        if (fields_.size() < 3) unknown_form();
        const bool has_a = !fields_[1].text.starts_with("gdesc");
        widths_[1] = 4;
        widths_[has_a ? 3 : 2] = widths_[0];
        if (has_a) widths_[2] = 4;
        out_.commits_products = fields_.back().text == "gsb0";
    }

    void read_product_wait() {
        if (fields_.size() != 2 || fields_[0].text != "gsb0") unknown_form();
        const uint64_t limit = parse_number(fields_[1].text).value_or(64);
        if (limit > 63) unknown_form();
        out_.products_left = limit;
    }

    int width_of(const Field& field, const Mention& mention, size_t slot) const {
        if (mention.file == File::P || mention.file == File::UP) return 1;
        if (!mention.inside.empty()) {
            if (mention.inside == "desc" || mention.inside == "cx") return 2;
            if (mention.inside == "gdesc") return out_.unit == Unit::Warpgroup ? 4 : 2;
            // A block-scaled product's last address is that of A's scales, and B's follows.
            return mention.inside == "tmem" && slot == 5 ? 2 : 1;
        }
        const bool is_image =
            opcode_.widths == Widths::Texture || opcode_.widths == Widths::Surface;
        if (is_image && mention.file == File::UR) return opcode_.widths == Widths::Texture ? 2 : 1;
        if (field.is_constant) return 1;
        if (opcode_.widths == Widths::PackedFloats) return mention.has("F32") ? 1 : 2;
        if (!field.is_address) {
            if (mention.has("64")) unknown_form();
            return widths_[slot];
        }
        if (out_.unit == Unit::Bulk) return widths_[slot];
        if (is_image) return coordinates();
        if (mention.has("64")) return 2;
        const bool is_shared = out_.effect == Effect::StartsCopy && slot == 0;
        return form_.long_addresses && !is_shared && !mention.has("U32") ? 2 : 1;
    }

    void add_field(const Field& field, bool is_result, size_t slot) {
        const Role role = is_result ? Role::Result : Role::Source;
        // A register and no more, whose width is that of its place.
        const bool is_plain =
            field.text[0] == 'R' && field.count == 1 && field.storage[0].suffixes.empty();
        if (is_plain && out_.unit != Unit::Wide && out_.unit != Unit::FmaPair)
            return add(field.storage[0], widths_[slot], role);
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
        // BRA P0 tests an operand.
        const bool is_always = field.text == "PT" || field.text == "UPT";
        if (field.is_predicate() && !is_always) out_.conditional = true;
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
        if (sm_ / 10 != 8 || opcode_.descriptor_bit == 0 || !(encoding.high >> present_bit & 1))
            return;
        const uint64_t word = opcode_.descriptor_bit < 64 ? encoding.low : encoding.high;
        const int index = int(word >> opcode_.descriptor_bit % 64 & 63);
        // The same bits hold the uniform register of an address that names one.
        const auto named = out_.named_operands();
        const bool is_named = std::any_of(named.begin(), named.end(), [&](const Operand& operand) {
            return operand.first == make_register(File::UR, index);
        });
        if (index < 62 && !is_named) add({File::UR, index}, 2, Role::Source);
    }

    // Text has the flags after its operands, or in its control codes.
    void join_reuse_flags() {
        if (!has_reuse_ && out_.control.reuse == 0) return;
        const uint8_t coded = out_.spelling == Spelling::Code ? out_.control.reuse : 0;
        for (Operand& operand : std::span(out_.operand_storage).first(out_.operand_count)) {
            if (operand.is_result() && operand.reused) unknown_form();
            if (operand.is_result() || file_of(operand.first) != File::R || operand.slot > 3)
                continue;
            operand.reused |= coded >> operand.slot & 1;
            if (operand.reused && out_.spelling != Spelling::Encoding)
                out_.control.reuse |= 1 << operand.slot;
        }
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
        const bool reused = mention.has("reuse");
        has_reuse_ |= reused;
        count = std::min(count, file_size(mention.file, sm_) - mention.index);
        out_.operand_storage[out_.operand_count++] = {make_register(mention.file, mention.index),
                                                      uint8_t(count), role, source_slot_, reused};
    }

    const Statement& statement_;
    std::span<const Field> fields_;
    const Form& form_;
    const Opcode& opcode_;
    int sm_;
    Instruction& out_;
    SlotWidths widths_;
    size_t results_ = 0;
    uint8_t source_slot_ = 0;
    bool has_reuse_ = false;
};

}  // namespace

const Form& Decoder::form(int sm) {
    constexpr size_t max_forms = 1 << 14;
    if (sm != sm_ || forms_.size() == max_forms) {
        forms_.clear();
        mnemonics_.clear();
        recent_ = {};
        sm_ = sm;
    }
    const std::string_view name = statement_.mnemonic;
    uint8_t place = 0;
    for (const char c : name) place = 31 * place + c;
    if (recent_[place].second && recent_[place].first == name) return *recent_[place].second;
    auto known = forms_.find(name);
    if (known == forms_.end()) {
        const Form form = form_of(statement_, sm);
        known = forms_.emplace(mnemonics_.emplace_back(name), form).first;
    }
    recent_[place] = {known->first, &known->second};
    return known->second;
}

void Decoder::decode(std::string_view text, const std::optional<Encoding>& encoding, int sm,
                     Instruction& instruction) {
    statement_.parse(text, sm);
    OperandReader(statement_, form(sm), sm, instruction).run(encoding);
}

}  // namespace lanefold::sass
