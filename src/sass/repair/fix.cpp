// The public `fix`: repairs each kernel, and writes the new control words back where the old ones
// were. Every other byte of the input is kept.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "sass/read/cubin.h"
#include "sass/read/input.h"
#include "sass/repair/fat_binary.h"
#include "sass/repair/repair.h"
#include "sass/report/describe.h"
#include "sass/scan.h"
#include "sass/tools.h"
#include "support/files.h"

namespace lanefold::sass {
namespace {

namespace fs = std::filesystem;

struct Fixed {
    std::string contents;
    size_t kernels = 0;
    size_t changed = 0;
    std::vector<Unrepaired> left;
};

// Calls `write(instruction, old control)` for each instruction whose control word is new.
template <class Write>
void repair_and_write(Kernel& kernel, const Options& options, Fixed& fixed, Write write) {
    std::vector<Control> old(kernel.size());
    std::transform(kernel.code.begin(), kernel.code.end(), old.begin(),
                   [](const Instruction& instruction) { return instruction.control; });
    ++fixed.kernels;
    try {
        const std::string undecided = repair(kernel, options.strict, options.tighten);
        if (!undecided.empty())
            fixed.left.push_back(
                {kernel.name, "",
                 "its registers are safe, but it cannot be checked in full: " + undecided});
    } catch (const CannotFix& error) {
        fixed.left.push_back({kernel.name, "", error.what()});
        return;
    }
    for (int index = 0; index < kernel.size(); ++index) {
        const Instruction& instruction = kernel.code[index];
        if (instruction.control == old[index] && instruction.spelling != Spelling::Missing) {
            continue;
        }
        write(instruction, old[index]);
        ++fixed.changed;
    }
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
        if (control.reuse == 0) drop_reuse(kernel, instruction);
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
    Fixed fixed;
    ListingReader reader(reading, [&](Kernel& kernel) {
        if (!is_wanted(kernel.sm, kernel.name, options)) return;
        repair_and_write(kernel, options, fixed, [&](const Instruction& instruction, Control) {
            editor.rewrite(kernel, instruction);
        });
    });
    reader.feed(text);
    reader.finish();
    fixed.contents = editor.finish();
    return fixed;
}

// Some control words are illegal for some opcodes, and only NVIDIA's tools know which.
void confirm(std::string_view bytes, const Cubin& changed, const Options& options) {
    const support::TemporaryFolder folder;
    support::write_file(folder.path() / "fixed.cubin", bytes);
    try {
        disassemble(folder.path() / "fixed.cubin", changed, "the repaired cubin",
                    [&](Kernel& kernel) {
                        if (!kernel.not_checked.empty() ||
                            !examine(kernel, options.strict).hazards.empty()) {
                            throw CannotFix(kernel.name + " still has a hazard after its repair");
                        }
                    });
    } catch (const ToolFailed& failure) {
        throw CannotFix(failure.what());
    }
}

// Undoes a cubin's repairs.
void leave(std::span<const CodeSection> sections, const std::string& reason, Fixed& fixed) {
    for (const CodeSection& section : sections) {
        std::erase_if(fixed.left,
                      [&](const Unrepaired& one) { return one.name == section.kernel; });
        fixed.left.push_back({section.kernel, "", reason});
    }
    fixed.changed = 0;
}

void patch(const Instruction& instruction, Control old, const CodeSection* section,
           std::string& bytes, const std::string& origin) {
    const bool is_inside = section && section->size >= instruction_bytes &&
                           instruction.address <= section->size - instruction_bytes;
    uint64_t high = 0;
    char* place = is_inside ? &bytes[section->offset + instruction.address + sizeof high] : nullptr;
    if (place) std::memcpy(&high, place, sizeof high);
    if (!place || decode_control(high) != old) {
        throw Error(fmt::format("{}: nvdisasm's listing does not match the code at 0x{:04x}",
                                origin, instruction.address));
    }
    high = with_control(high, instruction.control);
    std::memcpy(place, &high, sizeof high);
}

struct FixedCubin : Fixed {
    std::vector<CodeSection> touched;
};

FixedCubin fix_cubin(const fs::path& file, const std::string& origin, const Options& options) {
    FixedCubin fixed{{support::read_file(file)}};
    const Cubin cubin = read_wanted(fixed.contents, origin, options);
    std::unordered_map<std::string_view, const CodeSection*> sections;
    for (const CodeSection& section : cubin.sections) sections.emplace(section.kernel, &section);
    if (cubin.sections.empty() || !is_supported(cubin.sm) ||
        sections.size() < cubin.sections.size()) {
        fixed.kernels = cubin.sections.size();
        leave(cubin.sections,
              is_supported(cubin.sm) ? "two code sections of its cubin have one name"
                                     : fmt::format("unsupported architecture sm_{}", cubin.sm),
              fixed);
        return fixed;
    }
    disassemble(file, cubin, origin, [&](Kernel& kernel) {
        const CodeSection* section = sections[kernel.name];
        const size_t before = fixed.changed;
        repair_and_write(kernel, options, fixed, [&](const Instruction& instruction, Control old) {
            patch(instruction, old, section, fixed.contents, origin);
        });
        if (fixed.changed > before) fixed.touched.push_back(*section);
    });
    try {
        if (fixed.changed != 0) confirm(fixed.contents, {cubin.sm, fixed.touched, false}, options);
    } catch (const CannotFix& error) {
        leave(fixed.touched, error.what(), fixed);
        fixed.contents = support::read_file(file);
    }
    return fixed;
}

// Every cubin must come out of the new file as it was meant to go in.
void confirm_container(std::string_view bytes, std::span<const fs::path> old,
                       std::span<const FixedCubin> cubins, const std::string& origin) {
    const support::TemporaryFolder folder, extracted;
    support::write_file(folder.path() / "fixed", bytes);
    const std::vector<fs::path> found = extract_cubins(folder.path() / "fixed", extracted.path());
    bool is_same = found.size() == old.size();
    for (size_t index = 0; is_same && index < old.size(); ++index) {
        is_same =
            support::read_file(found[index]) ==
            (cubins[index].changed != 0 ? cubins[index].contents : support::read_file(old[index]));
    }
    if (!is_same)
        throw Error(origin +
                    " stores its cubins in an unknown way. Extract them with `cuobjdump -xelf "
                    "all`, and fix those");
}

Fixed fix_container(const fs::path& file, std::string bytes, const Options& options) {
    const support::TemporaryFolder folder;
    const std::vector<fs::path> files = extract_cubins(file, folder.path());
    std::vector<FixedCubin> cubins(files.size());
    for_each_cubin(files.size(), options, [&](size_t index) {
        try {
            cubins[index] = fix_cubin(files[index], files[index].filename(), options);
        } catch (const ToolFailed& failure) {
            const Cubin cubin =
                read_wanted(support::read_file(files[index]), files[index].filename(), options);
            cubins[index].kernels = cubin.sections.size();
            leave(cubin.sections, failure.what(), cubins[index]);
        }
        if (cubins[index].changed == 0) std::string().swap(cubins[index].contents);
    });

    FatBinary container(std::move(bytes));
    Fixed fixed;
    for (size_t index = 0; index < cubins.size(); ++index) {
        FixedCubin& cubin = cubins[index];
        if (cubin.changed != 0) {
            const std::string problem = container.cubin_count() == cubins.size()
                                            ? container.replace(index, cubin.contents)
                                            : "its cubin is stored in an unknown way";
            if (!problem.empty()) leave(cubin.touched, problem, cubin);
        }
        fixed.kernels += cubin.kernels;
        fixed.changed += cubin.changed;
        for (const Unrepaired& kernel : cubin.left)
            fixed.left.push_back({kernel.name, files[index].filename(), kernel.reason});
    }
    fixed.contents = container.take_bytes();
    if (fixed.changed != 0) confirm_container(fixed.contents, files, cubins, file);
    return fixed;
}

bool is_worth_writing(const Fixed& fixed) {
    return fixed.changed != 0 || fixed.left.size() < fixed.kernels;
}

CannotFix failure_of(Fixed& fixed) {
    std::string message;
    for (const Unrepaired& kernel : fixed.left) {
        message +=
            fmt::format("{}{}{}: {}", message.empty() ? "" : "\n", kernel.name,
                        kernel.cubin.empty() ? "" : " (" + kernel.cubin + ")", kernel.reason);
    }
    CannotFix failure(message);
    failure.written = is_worth_writing(fixed);
    failure.changed = fixed.changed;
    failure.left = std::move(fixed.left);
    return failure;
}

size_t fix_file(const fs::path& file, const fs::path& output, const Options& options) {
    support::require_different(file, output);
    const std::string origin = listing_options(file, options).origin;
    std::string contents;
    FileKind kind = FileKind::Text;
    support::read_pieces(file, [&](std::string_view piece) {
        if (contents.empty()) kind = identify(piece, file);
        contents += piece;
        return kind != FileKind::Cubin;
    });
    Fixed fixed;
    switch (kind) {
    case FileKind::Text: fixed = fix_listing(contents, origin, options); break;
    case FileKind::Cubin: fixed = fix_cubin(file, origin, options); break;
    case FileKind::Container: fixed = fix_container(file, std::move(contents), options); break;
    }
    require_kernels(fixed.kernels, origin, options);
    if (is_worth_writing(fixed)) {
        support::write_file(output, fixed.contents);
        if (kind == FileKind::Container) support::copy_execute_permission(file, output);
    }
    if (!fixed.left.empty()) throw failure_of(fixed);
    return fixed.changed;
}

}  // namespace

size_t fix(const fs::path& file, const fs::path& output, const Options& options) {
    return with_own_errors([&] { return fix_file(file, output, options); });
}

std::string fix_text(std::string_view text, const Options& options) {
    Fixed fixed = fix_listing(text, text_origin, options);
    require_kernels(fixed.kernels, text_origin, options);
    if (fixed.left.empty()) return std::move(fixed.contents);
    CannotFix failure = failure_of(fixed);
    failure.text = std::move(fixed.contents);
    throw std::move(failure);
}

}  // namespace lanefold::sass
