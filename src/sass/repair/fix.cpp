// The public `fix`: repairs each kernel, and writes the new control words back where the old ones
// were. Every other byte of the input is kept.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "sass/files.h"
#include "sass/read/cubin.h"
#include "sass/read/input.h"
#include "sass/repair/repair.h"
#include "sass/report/describe.h"
#include "sass/scan.h"
#include "sass/tools.h"

namespace lanefold::sass {
namespace {

struct Fixed {
    std::string contents;
    size_t changed = 0;
};

// Calls `write(instruction, old control)` for each instruction whose control word is new.
template <class Write>
size_t repair_and_write(Kernel& kernel, const Options& options, Write write) {
    std::vector<Control> old(kernel.size());
    std::transform(kernel.code.begin(), kernel.code.end(), old.begin(),
                   [](const Instruction& instruction) { return instruction.control; });
    repair(kernel, options.strict);
    size_t changed = 0;
    for (int index = 0; index < kernel.size(); ++index) {
        const Instruction& instruction = kernel.code[index];
        if (instruction.control == old[index] && instruction.spelling != Spelling::Missing) {
            continue;
        }
        write(instruction, old[index]);
        ++changed;
    }
    return changed;
}

// Copies a text with replacements, which must come in order.
class Editor {
public:
    explicit Editor(std::string_view text) : text_(text) {}

    void rewrite(const Kernel& kernel, const Instruction& instruction) {
        const Control control = instruction.control;
        const Span spelled = instruction.spelled_at;
        const std::string_view old = text_.substr(spelled.offset, spelled.size);
        if (instruction.spelling == Spelling::Missing) {
            replace({instruction.listed_at, 0}, to_string(control) + ' ');
        } else if (instruction.spelling == Spelling::Code) {
            std::string code = to_string(control);
            const bool has_reuse_flags = old.size() > code.size();
            if (has_reuse_flags) code.insert(1, control.reuse == 0 ? "----:" : old.substr(1, 5));
            replace(spelled, code);
        }
        if (control.stall == 0 || control.stall > 11) drop_reuse(kernel, instruction);
        if (instruction.spelling == Spelling::Encoding) {
            replace(spelled, fmt::format("0x{:016x}", with_control(*parse_number(old), control)));
        }
    }

    std::string finish() { return std::move(out_.append(text_.substr(copied_))); }

private:
    void replace(Span span, std::string_view with) {
        out_.append(text_.substr(copied_, span.offset - copied_)).append(with);
        copied_ = span.offset + span.size;
    }

    void drop_reuse(const Kernel& kernel, const Instruction& instruction) {
        constexpr std::string_view flag = ".reuse";
        const std::string_view text = kernel.text_of(instruction);
        for (size_t at = text.find(flag); at != std::string_view::npos;
             at = text.find(flag, at + 1)) {
            replace({instruction.listed_at + at, flag.size()}, "");
        }
    }

    std::string_view text_;
    std::string out_;
    size_t copied_ = 0;
};

Fixed fix_listing(std::string_view text, const std::string& origin, const Options& options) {
    ListingOptions reading = listing_options(origin, options);
    reading.allow_missing_control = true;
    Editor editor(text);
    size_t kernels = 0;
    size_t changed = 0;
    ListingReader reader(reading, [&](Kernel& kernel) {
        if (!is_wanted(kernel.sm, options)) return;
        ++kernels;
        changed += repair_and_write(kernel, options, [&](const Instruction& instruction, Control) {
            editor.rewrite(kernel, instruction);
        });
    });
    reader.feed(text);
    reader.finish();
    require_kernels(kernels, origin, options);
    return {editor.finish(), changed};
}

// Some control words are illegal for some opcodes, and only NVIDIA's tools know which.
void confirm(std::string_view bytes, const Cubin& cubin, const Options& options) {
    const TemporaryFolder folder;
    write_file(folder.path() / "fixed.cubin", bytes);
    try {
        disassemble(folder.path() / "fixed.cubin", cubin, "the repaired cubin",
                    [&](Kernel& kernel) {
                        if (!examine(kernel, options.strict).clean()) {
                            throw CannotFix(kernel.name + " still has a hazard after its repair");
                        }
                    });
    } catch (const ToolFailed& failure) {
        throw CannotFix(failure.what());
    }
}

Fixed fix_cubin(const std::filesystem::path& file, std::string bytes, const Options& options) {
    const std::string origin = listing_options(file, options).origin;
    const Cubin cubin = read_cubin(bytes, origin);
    require_kernels(is_wanted(cubin.sm, options) ? cubin.sections.size() : 0, origin, options);
    if (!is_supported(cubin.sm)) {
        throw CannotFix(fmt::format("unsupported architecture sm_{}", cubin.sm));
    }
    std::unordered_map<std::string_view, const CodeSection*> sections;
    for (const CodeSection& section : cubin.sections) {
        if (!sections.emplace(section.kernel, &section).second) {
            throw CannotFix("two code sections are named " + section.kernel);
        }
    }

    size_t changed = 0;
    disassemble(file, cubin, origin, [&](Kernel& kernel) {
        const CodeSection* section = sections[kernel.name];
        changed +=
            repair_and_write(kernel, options, [&](const Instruction& instruction, Control old) {
                const bool is_inside = section && section->size >= instruction_bytes &&
                                       instruction.address <= section->size - instruction_bytes;
                uint64_t high = 0;
                char* place = is_inside
                                  ? &bytes[section->offset + instruction.address + sizeof high]
                                  : nullptr;
                if (place) std::memcpy(&high, place, sizeof high);
                if (!place || decode_control(high) != old) {
                    throw Error(origin + ": nvdisasm's listing does not match the code of " +
                                kernel.name);
                }
                high = with_control(high, instruction.control);
                std::memcpy(place, &high, sizeof high);
            });
    });
    if (changed != 0) confirm(bytes, cubin, options);
    return {std::move(bytes), changed};
}

}  // namespace

size_t fix(const std::filesystem::path& file, const std::filesystem::path& output,
           const Options& options) {
    require_different(file, output);
    std::string contents;
    FileKind kind = FileKind::Text;
    read_pieces(file, [&](std::string_view piece) {
        if (contents.empty()) kind = identify(piece, file);
        if (kind == FileKind::Container) {
            throw Error(file.string() +
                        " is not a cubin or text. Extract its cubins with `cuobjdump -xelf all`, "
                        "and fix those");
        }
        contents += piece;
        return true;
    });
    const Fixed fixed = kind == FileKind::Text ? fix_listing(contents, file, options)
                                               : fix_cubin(file, std::move(contents), options);
    write_file(output, fixed.contents);
    return fixed.changed;
}

std::string fix_text(std::string_view text, const Options& options) {
    return fix_listing(text, text_origin, options).contents;
}

}  // namespace lanefold::sass
