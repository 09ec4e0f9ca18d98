#include "sass/read/listing.h"

#include <fmt/core.h>

#include <cstring>
#include <unordered_map>
#include <utility>

#include "lanefold/sass.h"
#include "sass/read/operands.h"
#include "sass/read/targets.h"
#include "sass/scan.h"

namespace lanefold::sass {
namespace {

constexpr size_t max_line_bytes = 1 << 24;
constexpr size_t max_kernel_instructions = 1 << 24;

bool is_label_character(char c) {
    return is_word(c) || c == '.' || c == '$' || c == '#' || uint8_t(c) >= 0x80;
}

// The 64 bits in a comment such as "0x000fe400078e00ff".
std::optional<uint64_t> parse_word(std::string_view comment) {
    if (comment.size() != 18 || !comment.starts_with("0x")) return std::nullopt;
    // Eight digits at a time, since encodings are half of a listing.
    constexpr uint64_t each = 0x0101010101010101;
    uint64_t word = 0;
    for (const size_t at : {2, 10}) {
        uint64_t bytes = 0;
        std::memcpy(&bytes, &comment[at], sizeof bytes);
        auto within = [](uint64_t all, char first, char last) {
            return (all + each * (0x80 - first)) & ~(all + each * (0x7f - last)) & each * 0x80;
        };
        const uint64_t letters = within(bytes | each * 0x20, 'a', 'f');
        if ((bytes & each * 0x80) != 0 || (letters | within(bytes, '0', '9')) != each * 0x80)
            return std::nullopt;
        uint64_t digits = __builtin_bswap64((bytes & each * 0xf) + (letters >> 7) * 9);
        digits = (digits | digits >> 4) & 0x00ff00ff00ff00ff;
        digits = (digits | digits >> 8) & 0x0000ffff0000ffff;
        word = word << 32 | uint32_t(digits | digits >> 16);
    }
    return word;
}

}  // namespace

class ListingReader::State {
public:
    State(ListingOptions options, KernelSink sink)
        : options_(std::move(options)),
          sink_(std::move(sink)),
          architecture_(options_.architecture.empty() ? "sm_86" : options_.architecture) {}

    void feed(std::string_view piece) {
        has_returns_ |= piece.find('\r') != std::string_view::npos;
        for (size_t end = piece.find('\n'); end != std::string_view::npos; end = piece.find('\n')) {
            read_line(partial_.empty() ? piece.substr(0, end) : partial_.append(piece, 0, end));
            partial_.clear();
            piece.remove_prefix(end + 1);
        }
        partial_ += piece;
        if (partial_.size() > max_line_bytes) {
            fail(line_number_ + 1, "the line is over 16 MiB long");
        }
    }

    void finish() {
        if (!partial_.empty()) read_line(partial_);
        end_kernel();
    }

private:
    // Bare text is all code. A listing has code only in its functions or .text sections.
    enum class Place { Bare, Code, Elsewhere };

    // The control code before an instruction, if there is one.
    struct Coded {
        Control control;
        Spelling spelling = Spelling::Missing;
        Span spelled_at;
    };

    [[noreturn]] void fail(int line, std::string_view message) const {
        if (options_.is_generated) {
            throw Error(fmt::format("{}: in nvdisasm's listing, {}", options_.origin, message));
        }
        throw Error(fmt::format("{}:{}: {}", options_.origin, line, message));
    }
    [[noreturn]] void fail(std::string_view message) const { fail(line_number_, message); }

    uint64_t offset_of(std::string_view part) const { return line_offset_ + (part.data() - line_); }

    void read_line(std::string_view line) {
        const size_t size = line.size();
        line_ = line.data();
        if (++line_number_ == 1) consume(line, "\xEF\xBB\xBF");
        line = trim(line);
        if (has_returns_ && line.find('\r') != std::string_view::npos)
            fail("lines must end with LF or CR LF");
        read_items(line);
        line_offset_ += size + 1;
    }

    // Comments, labels and a control code may come before the instruction or directive.
    void read_items(std::string_view rest) {
        // The commonest line of all is the upper half of an encoding.
        if (rest.size() == 24 && rest.starts_with("/* ") && rest.ends_with(" */") &&
            read_word(rest.substr(3, 18))) {
            return;
        }
        Coded next;
        std::optional<uint64_t> address;
        for (; !rest.empty(); take_while(rest, is_space)) {
            if (rest.starts_with("//")) {
                read_source_position(rest);
                break;
            }
            if (const auto comment = take_comment(rest)) {
                if (read_word(*comment)) continue;
                if (comment->size() >= 4 && !address) address = parse_number(*comment, 16);
            } else if (place_ != Place::Elsewhere && rest.starts_with('[')) {
                read_control(rest, next);
            } else if (!take_label(rest)) {
                const bool is_code = next.spelling != Spelling::Missing ||
                                     (address && place_ != Place::Elsewhere && rest[0] != '.');
                if (is_code || !read_heading(rest)) {
                    read_instruction(rest, address, next);
                }
                return;
            }
        }
        if (next.spelling != Spelling::Missing) fail("a control code with no instruction after it");
    }

    std::optional<std::string_view> take_comment(std::string_view& rest) const {
        if (!consume(rest, "/*")) return std::nullopt;
        const size_t end = rest.find("*/");
        if (end == std::string_view::npos) {
            fail("the comment does not end on its line; is the file truncated?");
        }
        const std::string_view comment = trim(rest.substr(0, end));
        rest.remove_prefix(end + 2);
        return comment;
    }

    bool take_label(std::string_view& rest) {
        std::string_view tail = rest;
        const std::string_view name = take_while(tail, is_label_character);
        if (name.empty() || !consume(tail, ":") || name == "Function") return false;
        if (place_ != Place::Elsewhere) {
            kernel_.labels.push_back({kernel_.size(), std::string(name)});
        }
        rest = tail;
        return true;
    }

    // `//## File "saxpy.cu", line 12`
    void read_source_position(std::string_view comment) {
        if (!consume(comment, "//## File \"")) return;
        std::string_view line = after(comment, "\", line ");
        const auto [entry, is_new] =
            files_.try_emplace(std::string(before(comment, '"')), files_.size());
        if (is_new) kernel_.source_files.push_back(entry->first);
        source_file_ = entry->second;
        source_line_ = int(parse_number(take_while(line, is_digit)).value_or(0));
    }

    void read_control(std::string_view& rest, Coded& next) const {
        const std::string_view code = rest.substr(0, before(rest, ']').size() + 1);
        const std::optional<Control> control = parse_control(code);
        if (!control && is_supported(sm_number(architecture_))) {
            fail(fmt::format("{:.40} is not a control code such as [B0-2---:R-:W1:Y:S04]", code));
        }
        next.control = control.value_or(Control{});
        next.spelling = Spelling::Code;
        next.spelled_at = {offset_of(code), uint32_t(code.size())};
        rest.remove_prefix(code.size());
    }

    // Directives, and what cuobjdump prints around functions. False for an instruction.
    bool read_heading(std::string_view line) {
        std::string_view rest = line;
        const std::string_view word = take_token(rest);
        if (word == ".section") {
            std::string_view name = trim(before(rest, ','));
            const bool is_code = consume(name, ".text.");
            begin(is_code ? Place::Code : name == ".text" ? Place::Bare : Place::Elsewhere, name);
        } else if (word == "Function" || word == "Function:") {
            begin(Place::Code, trim(after(line, ":")));
        } else if (word == ".target") {
            set_architecture(before(take_token(rest), ','));
        } else if (word == ".headerflags") {
            std::string_view flag = after(rest, "EF_CUDA_SM");
            const std::string name = "sm_" + std::string(take_while(flag, is_digit));
            if (sm_number(name) != 0 && sm_number(name) != sm_number(architecture_)) {
                set_architecture(name);
            }
        } else if (word == ".__elf_flags") {
            const uint64_t flags = parse_number(take_token(rest)).value_or(0);
            set_architecture(
                fmt::format("sm_{}", (flags & 0xff) >= 20 ? flags & 0xff : flags >> 8 & 0xff));
        } else if (line.starts_with("code for ")) {
            begin(Place::Elsewhere, "");
            set_architecture(after(line, "code for "));
        } else if (word.starts_with("....") || word == "Fatbin" || word == "member") {
            begin(Place::Elsewhere, "");
        } else if (place_ == Place::Elsewhere) {
            // Losing a function's heading must not hide its instructions.
            const bool has_encoding = trim(after(line, ";")).starts_with("/* 0x");
            if (has_encoding || parse_control(word)) {
                fail("an instruction outside any function");
            }
        } else if (word == ".version" || word == ".entry" || word == ".visible") {
            fail("this is PTX, which has no schedule yet; assemble it with ptxas first");
        } else if (word == ".byte" || word == ".short" || word == ".word" || word == ".dword") {
            if (kernel_.not_checked.empty()) {
                kernel_.not_checked = "raw data among the instructions";
            }
        } else {
            return word.starts_with('.');
        }
        return true;
    }

    void set_architecture(std::string_view name) {
        if (sm_number(name) == 0) fail(fmt::format("'{:.40}' is not an architecture", name));
        if (!kernel_.code.empty() && name != architecture_) begin(Place::Bare, "");
        architecture_ = name;
    }

    void read_instruction(std::string_view rest, std::optional<uint64_t> address,
                          const Coded& coded) {
        complete_instruction();
        if (kernel_.code.empty()) name_architecture();
        const size_t end = rest.find(';');
        if (end == std::string_view::npos && is_supported(kernel_.sm)) {
            fail(fmt::format("expected an instruction that ends with ';', and found '{:.60}'",
                             rest));
        }
        if (kernel_.code.size() == max_kernel_instructions) {
            fail("a kernel has over 2^24 instructions");
        }

        const std::string_view text = trim(rest.substr(0, end));
        const uint64_t following =
            kernel_.code.empty() ? 0 : kernel_.code.back().address + instruction_bytes;
        Instruction& next = kernel_.code.emplace_back();
        if (coded.spelling != Spelling::Missing) {
            next.control = coded.control;
            next.spelling = coded.spelling;
            next.spelled_at = coded.spelled_at;
        }
        next.address = address.value_or(following);
        next.text = {kernel_.text.size(), uint32_t(text.size())};
        next.listed_at = offset_of(text);
        next.source_file = source_file_;
        next.source_line = source_line_;
        next.listing_line = options_.is_generated ? 0 : line_number_;
        kernel_.text += text;
        if (!is_supported(kernel_.sm)) return;

        words_ = 0;
        incomplete_ = true;
        rest.remove_prefix(end + 1);
        for (take_while(rest, is_space); !rest.empty() && !rest.starts_with("//");
             take_while(rest, is_space)) {
            const std::optional<std::string_view> comment = take_comment(rest);
            if (!comment) fail(fmt::format("unexpected '{:.40}' after the instruction", rest));
            read_word(*comment);
        }
    }

    // The two halves of an encoding follow their instruction, low half first.
    bool read_word(std::string_view comment) {
        const std::optional<uint64_t> word = parse_word(comment);
        if (!word) return false;
        if (!incomplete_) return true;
        if (++words_ > 2) fail("a third word of encoding; is an instruction's line missing?");
        (words_ == 1 ? encoding_.low : encoding_.high) = *word;
        Instruction& last = kernel_.code.back();
        if (words_ == 2 && last.spelling == Spelling::Missing) {
            last.control = decode_control(*word);
            last.spelling = Spelling::Encoding;
            last.spelled_at = {offset_of(comment), uint32_t(comment.size())};
        }
        return true;
    }

    void complete_instruction() {
        if (!std::exchange(incomplete_, false)) return;
        Instruction& last = kernel_.code.back();
        if (last.spelling == Spelling::Missing && words_ == 1) {
            fail(last.listing_line, "half of the encoding is missing; is the file truncated?");
        }
        if (last.spelling == Spelling::Missing && !options_.allow_missing_control) {
            fail(last.listing_line,
                 "the instruction has no control code such as [B------:R-:W-:-:S01] and no "
                 "encoding (nvdisasm prints encodings with -hex)");
        }
        try {
            decoder_.decode(kernel_.text_of(last),
                            words_ == 2 ? std::optional(encoding_) : std::nullopt, kernel_.sm,
                            last);
            kernel_.effects |= 1u << int(last.effect);
        } catch (const Unknown& unknown) {
            if (!kernel_.not_checked.empty()) return;
            kernel_.not_checked =
                fmt::format("unknown {:.60} at 0x{:04x}", unknown.what, last.address);
        }
    }

    void name_architecture() {
        kernel_.architecture = architecture_;
        kernel_.sm = sm_number(architecture_);
        if (!is_supported(kernel_.sm)) {
            kernel_.not_checked = "unsupported architecture " + architecture_;
        }
    }

    void begin(Place place, std::string_view name) {
        end_kernel();
        place_ = place;
        kernel_.name = name;
    }

    void end_kernel() {
        complete_instruction();
        if (kernel_.code.empty() && place_ == Place::Code && !options_.is_generated) {
            fail(fmt::format("{} has no instructions; is the file truncated?", kernel_.name));
        }
        if (!kernel_.code.empty()) {
            if (place_ == Place::Bare) {
                const bool is_named = !kernel_.labels.empty() && kernel_.labels[0].index == 0 &&
                                      !kernel_.labels[0].name.starts_with('.');
                kernel_.name = is_named ? kernel_.labels[0].name : "kernel";
            }
            try {
                if (kernel_.not_checked.empty()) resolve_targets(kernel_);
            } catch (const BadTarget& bad) {
                fail(bad.listing_line, bad.message);
            }
            if (place_ == Place::Code && kernel_.not_checked.empty() && is_cut_short()) {
                fail(fmt::format("{} stops in mid-flow; is the file truncated?", kernel_.name));
            }
            sink_(kernel_);
        }
        // Cleared rather than replaced, to keep the memory.
        kernel_.code.clear();
        kernel_.labels.clear();
        kernel_.source_files.clear();
        kernel_.text.clear();
        kernel_.effects = 0;
        kernel_.not_checked.clear();
        files_ = {};
        source_file_ = -1;
        source_line_ = 0;
    }

    // A hand-written fragment may simply end. A disassembled function does not.
    bool is_cut_short() const {
        if (kernel_.code.back().spelling != Spelling::Encoding) return false;
        int last = kernel_.size() - 1;
        while (last > 0 && kernel_.text_of(kernel_.code[last]) == "NOP") --last;
        const Instruction& end = kernel_.code[last];
        return end.conditional || (end.effect != Effect::Jump && end.effect != Effect::Exit &&
                                   end.effect != Effect::Return);
    }

    ListingOptions options_;
    KernelSink sink_;
    std::string architecture_;

    std::string partial_;
    const char* line_ = nullptr;
    uint64_t line_offset_ = 0;
    int line_number_ = 0;
    bool has_returns_ = false;

    Place place_ = Place::Bare;
    Kernel kernel_;
    std::unordered_map<std::string, int> files_;
    int source_file_ = -1;
    int source_line_ = 0;

    bool incomplete_ = false;  // the last instruction may still be followed by its encoding
    int words_ = 0;
    Encoding encoding_;
    Decoder decoder_;
};

ListingReader::ListingReader(ListingOptions options, KernelSink sink)
    : state_(std::make_unique<State>(std::move(options), std::move(sink))) {}
ListingReader::~ListingReader() = default;

void ListingReader::feed(std::string_view piece) { state_->feed(piece); }
void ListingReader::finish() { state_->finish(); }

std::vector<Kernel> read_listing(std::string_view text, const ListingOptions& options) {
    std::vector<Kernel> kernels;
    ListingReader reader(options, [&](Kernel& kernel) { kernels.push_back(std::move(kernel)); });
    reader.feed(text);
    reader.finish();
    return kernels;
}

}  // namespace lanefold::sass
