#include "versions.h"

#include <fmt/core.h>

#include <algorithm>

#include "driver/compiling.h"
#include "driver/parameter_uses.h"

namespace lanefold::python {
namespace {

using front::Datum;
using Kind = Datum::Kind;

constexpr size_t max_versions = 256;

// What the name stands for now, or null.
nb::object fetch(const Capture& capture, PyObject* owner) {
    const auto* function = reinterpret_cast<PyFunctionObject*>(owner);
    PyObject* name = capture.name.ptr();
    switch (capture.where) {
    case Capture::Global: {
        PyObject* global = PyDict_GetItemWithError(function->func_globals, name);
        return nb::borrow(global ? global : PyDict_GetItemWithError(function->func_builtins, name));
    }
    case Capture::Cell:
        return nb::borrow(PyCell_GET(PyTuple_GET_ITEM(function->func_closure, capture.position)));
    case Capture::Default: {
        PyObject* defaults = function->func_defaults;
        const Py_ssize_t k = (defaults ? PyTuple_GET_SIZE(defaults) : 0) - 1 - capture.position;
        return nb::borrow(k >= 0 ? PyTuple_GET_ITEM(defaults, k) : nullptr);
    }
    case Capture::KeywordDefault:
        return nb::borrow(function->func_kwdefaults
                              ? PyDict_GetItemWithError(function->func_kwdefaults, name)
                              : nullptr);
    default: return nb::getattr(owner, name, nb::handle());
    }
}

// False for an int beyond 64 bits, which only a constant can be.
bool add_if_it_fits(Call& call, nb::handle value, bool constant) {
    try {
        call.add(value.ptr(), constant);
        return true;
    } catch (const nb::python_error& error) {
        if (!error.matches(PyExc_OverflowError)) throw;
        return false;
    }
}

bool still_holds(const Capture& capture, Call& call) {
    const nb::object value = fetch(capture, call.owners[capture.owner].ptr());
    if (!value) return false;
    if (value.is(capture.immutable)) return true;
    if (value.is(capture.builtin)) return call.owners.push_back(value), true;
    const size_t first = call.key.size();
    return add_if_it_fits(call, value, capture.constant) &&
           std::equal(call.key.begin() + first, call.key.end(), capture.key.begin(),
                      capture.key.end());
}

bool is_immutable(const Datum& datum) {
    if (datum.kind == Kind::Tuple)
        return std::all_of(datum.items.begin(), datum.items.end(), is_immutable);
    return datum.kind == Kind::None || datum.kind == Kind::Text ||
           (datum.kind == Kind::Number && datum.lane < 0);
}

void check_argument(const Datum& datum, const std::string& name) {
    if (datum.kind == Kind::List) {
        throw nb::type_error(
            fmt::format("{} is a list, which a kernel cannot take; convert it with tuple() or "
                        "np.asarray()",
                        name)
                .c_str());
    }
    if (datum.kind == Kind::Unsupported) {
        throw nb::type_error(
            fmt::format("{} is {}, which a kernel cannot take; pass a number, a tuple, or an array "
                        "of bool, integers, float32, float64 or complex, in native byte order",
                        name, datum.text)
                .c_str());
    }
    for (const Datum& item : datum.items) check_argument(item, "an item of " + name);
}

std::string name_of_argument(nb::handle function, Arguments arguments, size_t k) {
    const nb::object code = function.attr("__code__");
    const size_t positional =
        arguments.count - (arguments.keywords ? nb::len(arguments.keywords) : 0);
    if (k < positional && k >= nb::cast<size_t>(code.attr("co_argcount")))
        return fmt::format("argument {}", k + 1);
    const nb::object name = k < positional
                                ? nb::object(code.attr("co_varnames")[k])
                                : nb::object(nb::handle(arguments.keywords)[k - positional]);
    return fmt::format("argument `{}`", nb::str(name).c_str());
}

std::shared_ptr<const front::Module> parse_once(const std::string& file, std::string_view text) {
    static std::map<std::pair<std::string, size_t>, std::weak_ptr<const front::Module>> parsed;
    std::erase_if(parsed, [](const auto& entry) { return entry.second.expired(); });
    auto& entry = parsed[{file, std::hash<std::string_view>()(text)}];
    auto module = entry.lock();
    if (!module) entry = module = front::parse_module(file, text);
    return module;
}

// One run of the compiler, which reads live objects and records what it read.
class Compilation final : public Describer {
public:
    Compilation(Call& call, Version& version, Versions::History* history)
        : call_(call), version_(version), history_(history) {}

    Datum read(PyObject* object, bool constant, const std::string& path) {
        const auto outer = std::exchange(reading_, {path, constant});
        Datum datum = call_.describe(object, constant, *this);
        reading_ = outer;
        return datum;
    }

    std::optional<Datum> capture(Capture capture, const std::string& path) {
        const nb::object value = fetch(capture, call_.owners[capture.owner].ptr());
        if (!value) return {};
        const size_t slot = version_.captures.size();
        version_.captures.push_back(capture);
        const Call::Mark before = call_.mark();
        if (capture.constant && history_) {
            call_.add(value.ptr(), true);
            const Key key(call_.key.begin() + before.key, call_.key.end());
            call_.roll_back(before);
            if (history_->last.emplace(path, key).first->second != key)
                history_->changing.insert(path);
            capture.constant =
                !history_->changing.contains(path) || history_->exponents.contains(path);
        }
        if (!capture.constant) {
            capture.constant = !add_if_it_fits(call_, value, false);
            call_.roll_back(before);
        }
        Datum datum = read(value.ptr(), capture.constant, path);
        if (history_ && history_->changing.contains(path) && !capture.constant) {
            for (size_t lane = before.lanes; lane < call_.lanes.size(); ++lane)
                former_constants_[lane] = path;
        }
        capture.key.assign(call_.key.begin() + before.key, call_.key.end());
        if (is_immutable(datum)) capture.immutable = value;
        const bool is_fixed =
            datum.kind == Kind::Builtin && call_.owners.size() == before.owners + 1;
        if (is_fixed) capture.builtin = call_.owners.back();
        version_.captures[slot] = std::move(capture);
        return datum;
    }

    // Notes the names that have become parameters and should not have. True if there are any.
    bool pin_exponents(const ir::Kernel& kernel) {
        if (former_constants_.empty()) return false;
        std::set<size_t> lanes;
        for (const auto& [lane, path] : former_constants_) lanes.insert(lane);
        bool has_pinned = false;
        for (const size_t lane : driver::exponent_parameters(kernel, lanes))
            has_pinned |= history_->exponents.insert(former_constants_[lane]).second;
        return has_pinned;
    }

    Datum describe(nb::handle object, size_t owner) override;

    void note_named_tuple(nb::handle type, const std::vector<std::string>& fields) override {
        version_.identities.push_back(nb::borrow(type));
        if (!fields.empty()) version_.tuple_types.emplace_back(fields, nb::borrow(type));
    }

    // Another compiler's wrapper stands for the function that it wraps.
    static Datum unwrapped(const Datum& datum) {
        if (datum.kind != Kind::Namespace || datum.text != "a compiled function") return datum;
        return datum.resolver->find("py_func").value_or(datum);
    }

private:
    Datum describe_function(nb::handle function, size_t owner);

    Call& call_;
    Version& version_;
    Versions::History* history_;
    std::map<size_t, std::string> former_constants_;  // their paths, by lane
    std::pair<std::string, bool> reading_;  // a path, and whether its numbers are constants
};

class LiveResolver final : public front::Resolver {
public:
    LiveResolver(Compilation& compilation, size_t owner, std::string path, bool constant,
                 const front::Node* function = nullptr, std::vector<std::string> cells = {})
        : compilation_(compilation),
          owner_(owner),
          path_(std::move(path)),
          constant_(constant),
          function_(function),
          cells_(std::move(cells)) {}

    std::optional<Datum> find(const std::string& written) override {
        if (const auto known = known_.find(written); known != known_.end()) return known->second;
        const nb::object name = support("identifier")(nb::str(written.c_str()));
        const Py_ssize_t cell =
            std::find(cells_.begin(), cells_.end(), nb::str(name).c_str()) - cells_.begin();
        const Capture::Where where = !function_                  ? Capture::Attribute
                                     : cell < std::ssize(cells_) ? Capture::Cell
                                                                 : Capture::Global;
        return remember(written, {owner_, where, name, cell, constant_});
    }

    Datum default_of(const front::Node& parameter) override {
        const std::string key = "default of " + parameter.text;
        if (const auto known = known_.find(key); known != known_.end()) return *known->second;
        const front::Nodes& all = function_->children;
        const Py_ssize_t later = std::count_if(
            std::find(all.begin(), all.end(), &parameter) + 1, all.end(),
            [](const front::Node* other) { return other->passing <= front::Passing::Positional; });
        const bool by_keyword = parameter.passing == front::Passing::Keyword;
        const auto found = remember(
            key, {owner_, by_keyword ? Capture::KeywordDefault : Capture::Default,
                  support("identifier")(nb::str(parameter.text.c_str())), later, constant_});
        return *(known_[key] =
                     found.value_or(Datum::named(Kind::Unsupported, "a missing default")));
    }

private:
    std::optional<Datum> remember(const std::string& key, Capture capture) {
        std::optional<Datum> datum = compilation_.capture(std::move(capture), path_ + "." + key);
        if (datum) datum = Compilation::unwrapped(*datum);
        return known_[key] = datum;
    }

    Compilation& compilation_;
    size_t owner_;
    std::string path_;
    bool constant_;
    const front::Node* function_;
    std::vector<std::string> cells_;
    std::map<std::string, std::optional<Datum>> known_;
};

Datum Compilation::describe(nb::handle object, size_t owner) {
    const bool is_function = PyFunction_Check(object.ptr());
    const bool is_instance = !PyCallable_Check(object.ptr()) && !PyModule_Check(object.ptr());
    const nb::object name = support("builtin_name")(object);
    version_.identities.push_back(
        is_function ? nb::object(object.attr("__code__"))
                    : nb::borrow(is_instance && name.is_none() ? object.type() : object));
    if (!name.is_none()) return Datum::named(Kind::Builtin, nb::str(name).c_str());
    if (is_function) return describe_function(object, owner);
    if (PyExceptionClass_Check(object.ptr())) {
        const std::string unique = fmt::format("{}#{}", PyExceptionClass_Name(object.ptr()), owner);
        version_.exceptions[unique] = nb::borrow(object);
        return Datum::named(Kind::Exception, unique);
    }
    if (support("is_named_tuple_class")(object).is(nb::bool_(true))) {
        std::vector<std::string> fields;
        for (const nb::handle field : object.attr("_fields"))
            fields.emplace_back(nb::str(field).c_str());
        note_named_tuple(object, fields);
    }
    Datum datum = Datum::named(Kind::Namespace, nb::str(support("description")(object)).c_str());
    datum.resolver = std::make_shared<LiveResolver>(*this, owner, reading_.first, reading_.second);
    return datum;
}

Datum Compilation::describe_function(nb::handle function, size_t owner) {
    const nb::object code = function.attr("__code__");
    const nb::object found = support("find_source")(function);
    if (nb::isinstance<nb::str>(found))
        return Datum::named(Kind::Unsupported, nb::str(found).c_str());

    Datum datum{Kind::Function};
    datum.module = parse_once(nb::str(found[0]).c_str(), nb::str(found[1]).c_str());
    const front::Location place{nb::cast<uint32_t>(found[2]), nb::cast<uint32_t>(found[3])};
    for (const front::Node& node : datum.module->nodes) {
        const bool is_function = node.is(front::Syntax::Function) || node.is(front::Syntax::Lambda);
        if (is_function && node.at == place) datum.node = &node;
    }
    if (!datum.node)
        throw std::logic_error("the parser and Python disagree on where a function is");

    std::vector<std::string> cells;
    for (const nb::handle cell : code.attr("co_freevars"))
        cells.emplace_back(nb::str(cell).c_str());
    datum.resolver = std::make_shared<LiveResolver>(*this, owner, reading_.first, true, datum.node,
                                                    std::move(cells));
    return datum;
}

void add_keywords(Arguments arguments, Call& call) {
    const Py_ssize_t count = arguments.keywords ? PyTuple_GET_SIZE(arguments.keywords) : 0;
    call.key.push_back(count);
    for (Py_ssize_t k = 0; k < count; ++k) call.add_text(PyTuple_GET_ITEM(arguments.keywords, k));
}

bool may_have_shortcut(const Version& version) {
    const auto is_fixed = [](const Capture& capture) {
        return capture.owner == 0 && (capture.immutable || capture.builtin);
    };
    return version.code->result().kind <= Kind::Number &&
           std::all_of(version.captures.begin(), version.captures.end(), is_fixed);
}

}  // namespace

std::optional<std::span<const uint64_t>> Versions::match_short(PyObject* function,
                                                               Arguments arguments,
                                                               Shortcut::Lanes& room) const {
    if (versions_.empty() || arguments.keywords) return {};
    const Version& version = *latest();
    if (!version.shortcut || PyFunction_GET_CODE(function) != version.function_code.ptr())
        return {};
    const auto lanes = version.shortcut->match({arguments.values, arguments.count}, room);
    if (!lanes || !version.code->is_short(*lanes) || !version.code->suits(*lanes)) return {};
    for (const Capture& capture : version.captures) {
        if (!fetch(capture, function).is(capture.immutable ? capture.immutable : capture.builtin))
            return {};
    }
    return lanes;
}

std::shared_ptr<const Version> Versions::find(PyObject* function, Arguments arguments, Call& call) {
    add_keywords(arguments, call);
    call.add(function, true);
    for (size_t k = 0; k < arguments.count; ++k) call.add(arguments.values[k], false);
    const Call::Mark given = call.mark();

    // Reading a name may run Python code, during which other threads may change the list.
    for (size_t k = versions_.size(); k > 0; k = std::min(k - 1, versions_.size())) {
        if (versions_[k - 1]->key != call.key) continue;
        std::shared_ptr<const Version> version = versions_[k - 1];
        const auto holds = [&](const Capture& capture) { return still_holds(capture, call); };
        if (std::all_of(version->captures.begin(), version->captures.end(), holds) &&
            version->code->suits(call.lanes)) {
            if (k < versions_.size())
                std::rotate(versions_.begin() + k - 1, versions_.begin() + k, versions_.end());
            return version;
        }
        call.roll_back(given);
    }

    std::shared_ptr<const Version> version;
    try {
        version = driver::compiling([&] { return compile(function, arguments, call, &history_); });
    } catch (const front::CompileError&) {
        // A number that changes may be one that has to be a constant, such as an axis.
        if (history_.changing.empty()) throw;
        version = driver::compiling([&] { return compile(function, arguments, call, nullptr); });
    }
    versions_.push_back(version);
    if (versions_.size() > max_versions) {
        const auto oldest = std::move(versions_.front());  // released once the list is sound
        versions_.erase(versions_.begin());
    }
    return version;
}

std::shared_ptr<const Version> Versions::compile(PyObject* function, Arguments arguments,
                                                 Call& call, History* history) {
    call.roll_back({});
    auto version = std::make_shared<Version>();
    Compilation compilation(call, *version, history);
    add_keywords(arguments, call);
    front::Invocation invocation{compilation.read(function, true, "")};
    if (invocation.function.kind != Kind::Function) {
        support("refuse_function")(nb::handle(function), nb::str(invocation.function.text.c_str()));
    }
    for (size_t k = 0; k < arguments.count; ++k) {
        const std::string name = name_of_argument(function, arguments, k);
        invocation.arguments.push_back(compilation.read(arguments.values[k], false, name));
        check_argument(invocation.arguments.back(), name);
    }
    version->key = call.key;
    invocation.lanes = &call.lanes;
    for (Datum& argument : invocation.arguments) argument = Compilation::unwrapped(argument);
    for (const nb::handle keyword :
         arguments.keywords ? nb::borrow<nb::tuple>(arguments.keywords) : nb::tuple()) {
        invocation.keywords.emplace_back(nb::str(keyword).c_str());
    }
    // The GIL stays held, so that a fork never copies the compiler half-way through its work.
    version->code = destination_.compile(std::move(invocation), settings_, cached_);
    if (compilation.pin_exponents(version->code->program().given()))
        return compile(function, arguments, call, history);
    version->code->program().prepare();
    version->function_code = PyFunction_GET_CODE(function);
    if (!arguments.keywords && may_have_shortcut(*version))
        version->shortcut = Shortcut::like({arguments.values, arguments.count});
    return version;
}

int Versions::traverse(visitproc visit, void* arg) const {
    for (const auto& version : versions_) {
        for (const nb::object& object : version->identities) Py_VISIT(object.ptr());
        for (const auto& [name, type] : version->exceptions) Py_VISIT(type.ptr());
        for (const auto& [fields, type] : version->tuple_types) Py_VISIT(type.ptr());
    }
    return 0;
}

}  // namespace lanefold::python
