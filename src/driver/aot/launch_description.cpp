#include "driver/aot/launch_description.h"

#include <fmt/format.h>
#include <llvm/Support/JSON.h>

#include "driver/gpu/gpu_executable.h"
#include "driver/signature.h"
#include "ir/placement.h"
#include "ir/walk.h"

namespace lanefold::driver {
namespace {

using namespace ir;
using front::Datum;
using Json = llvm::json::OStream;

constexpr int format_version = 1;

// A file's name need not be UTF-8.
std::string utf8(const std::string& text) {
    return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
}

void describe(Json& json, const Datum& datum) {
    const auto items = [&](const char* kind) {
        json.attribute("kind", kind);
        json.attributeArray("items", [&] {
            for (const Datum& item : datum.items) describe(json, item);
        });
    };
    json.object([&] {
        switch (datum.kind) {
        case Datum::Kind::Number:
        case Datum::Kind::Array:
            json.attribute("kind", datum.kind == Datum::Kind::Array ? "array" : "number");
            json.attribute("type", to_string(datum.scalar));
            if (datum.kind == Datum::Kind::Array) json.attribute("rank", datum.rank);
            if (datum.unit_axis >= 0) json.attribute("unit_axis", datum.unit_axis);
            return json.attribute("word", datum.lane);
        case Datum::Kind::Text:
            json.attribute("kind", "text");
            return json.attribute("text", utf8(datum.text));
        case Datum::Kind::Either: items("either"); return json.attribute("word", datum.lane);
        case Datum::Kind::Complex: return items("complex");
        case Datum::Kind::Tuple:
        case Datum::Kind::List: return items("tuple");
        default: return json.attribute("kind", "none");
        }
    });
}

// Writes the host's part as steps over numbered variables, each computed before it is used.
class HostWriter {
public:
    HostWriter(Json& json, const Kernel& kernel)
        : json_(json),
          kernel_(kernel),
          placement_(kernel.body, true,
                     [](const Statement& owner, size_t) { return owner.is(Kind::Launch); }) {}

    void write(const std::map<std::string, Resources>& resources) {
        json_.attributeObject("host", [&] { block(kernel_.body); });
        json_.attributeArray("constants", [&] {
            for (const Value value : constants_) json_.object([&] { constant(value); });
        });
        json_.attributeArray("entries", [&] {
            for (size_t k = 0; k < launches_.size(); ++k)
                json_.object([&] { entry(k, resources); });
        });
    }

private:
    size_t number(Value value) {
        const auto [found, is_new] = numbers_.try_emplace(value, numbers_.size());
        if (is_new && value.operands().empty() && !value.is(Op::Variable))
            constants_.push_back(value);
        return found->second;
    }

    // On one line, which keeps the file short enough to read.
    void variables(const char* key, std::span<const Value> values) {
        std::vector<size_t> numbers;
        for (const Value value : values) numbers.push_back(number(value));
        json_.attributeBegin(key);
        json_.rawValue(fmt::format("[{}]", fmt::join(numbers, ", ")));
        json_.attributeEnd();
    }

    void place(Position position) {
        json_.attribute("file", utf8(kernel_.context->file_name(position.file)));
        json_.attribute("line", position.line);
    }

    void constant(Value value) {
        json_.attribute("variable", number(value));
        json_.attribute("type", to_string(value.type()));
        if (!value.is(Op::Table))
            return json_.attribute("bits", fmt::format("{:x}", value.payload()));
        const std::string& bytes = value.context().table_bytes(value);
        const std::span data(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
        json_.attribute("bytes", fmt::format("{:02x}", fmt::join(data, "")));
    }

    void entry(size_t k, const std::map<std::string, Resources>& resources) {
        const Statement& launch = *launches_[k];
        json_.attribute("name", entry_name(kernel_, k));
        json_.attribute("threads", launch.threads);
        json_.attributeArray("parameters", [&] {
            for (const Value parameter : launch.parameters())
                json_.value(to_string(parameter.type()));
        });
        place(launch.position);
        if (const auto found = resources.find(entry_name(kernel_, k)); found != resources.end()) {
            json_.attribute("registers", found->second.registers);
            json_.attribute("spilled_bytes", found->second.spilled_bytes);
            json_.attribute("shared_bytes", found->second.shared_bytes);
        }
    }

    void heading(std::string_view name, std::span<const Value> operands,
                 std::span<const Value> results) {
        json_.attribute("op", llvm::StringRef(name));
        variables("operands", operands);
        variables("results", results);
    }

    void operation(Value value) {
        heading(value.is(Op::Call) ? name_of(static_cast<Function>(value.payload()))
                                   : name_of(value.op()),
                value.operands(), {&value, 1});
        json_.attribute("type", to_string(value.type()));
    }

    static std::string_view name_of_step(const Statement& step) {
        switch (step.kind) {
        case Kind::Load: return "load";
        case Kind::Check: return "check";
        case Kind::Allocate: return "allocate";
        case Kind::If: return "if";
        case Kind::For: return "for";
        case Kind::While: return "while";
        case Kind::Exit: return "exit";
        case Kind::Try: return "try";
        case Kind::Launch: return "launch";
        default: throw std::logic_error("internal error: the host has no such step");
        }
    }

    void statement(const Statement& step) {
        heading(name_of_step(step), step.operands, step.results);
        if (step.is(Kind::Launch)) {
            json_.attribute("entry", launches_.size());
            launches_.push_back(&step);
        } else if (step.is(Kind::Allocate)) {
            json_.attribute("zeroed", step.zeroed);
        } else if (step.is(Kind::Check)) {
            json_.attribute("raises", exception_name({step.error, step.exception}));
            json_.attribute("message", utf8(step.message));
            place(step.position);
        } else if (!step.blocks.empty()) {
            json_.attributeArray("blocks", [&] {
                for (const Block& inner : step.blocks) json_.object([&] { block(inner); });
            });
        }
    }

    void block(const Block& steps) {
        variables("arguments", steps.arguments);
        json_.attributeArray("steps", [&] {
            for (size_t k = 0; k <= steps.statements.size(); ++k) {
                for (const Value value : placement_.before(steps, k))
                    json_.object([&] { operation(value); });
                if (k < steps.statements.size())
                    json_.object([&] { statement(steps.statements[k]); });
            }
        });
        variables("yields", steps.yields);
    }

    Json& json_;
    const Kernel& kernel_;
    Placement placement_;
    ValueMap<size_t> numbers_;
    Values constants_;
    std::vector<const Statement*> launches_;
};

}  // namespace

std::string launch_description(const Specialization& kernel, const front::Invocation& invocation,
                               std::string_view target, std::string_view code,
                               const std::map<std::string, Resources>& resources) {
    const Kernel& finished = kernel.program().kernel();
    std::string text;
    llvm::raw_string_ostream stream(text);
    Json json(stream, 1);
    json.object([&] {
        json.attribute("format", "lanefold launches");
        json.attribute("version", format_version);
        json.attribute("kernel", finished.name);
        json.attribute("signature", signature_text(invocation.arguments));
        json.attribute("target", llvm::StringRef(target));
        json.attribute("code", llvm::StringRef(code));
        json.attributeArray("arguments", [&] {
            for (const Datum& argument : invocation.arguments) describe(json, argument);
        });
        json.attributeBegin("result");
        describe(json, kernel.result());
        json.attributeEnd();
        HostWriter(json, finished).write(resources);
    });
    return text + "\n";
}

}  // namespace lanefold::driver
