#include "dispatch/compilation.h"

#include <fmt/format.h>

#include <algorithm>

#include "front/host_versions.h"

namespace lanefold::python {
namespace {

using front::Datum;
using Kind = Datum::Kind;

bool is_immutable(const Datum& datum) {
    if (datum.kind == Kind::Tuple)
        return std::all_of(datum.items.begin(), datum.items.end(), is_immutable);
    return datum.kind == Kind::None || datum.kind == Kind::Text ||
           (datum.kind == Kind::Number && datum.lane < 0);
}

std::shared_ptr<const front::Module> parse_once(const std::string& file, std::string_view text) {
    static std::map<std::pair<std::string, size_t>, std::weak_ptr<const front::Module>> parsed;
    std::erase_if(parsed, [](const auto& entry) { return entry.second.expired(); });
    auto& entry = parsed[{file, std::hash<std::string_view>()(text)}];
    auto module = entry.lock();
    if (!module) entry = module = front::parse_module(file, text);
    return module;
}

nb::object interned(const std::string& name) {
    return checked(PyUnicode_InternFromString(name.c_str()));
}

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

    std::optional<Datum> find(const std::string& name) override {
        if (const auto known = known_.find(name); known != known_.end()) return known->second;
        if (!function_ && name.starts_with('('))  // see src/front/lowering/generics.cpp
            support("choose", "lanefold._generics")(nb::handle(compilation_.owner(owner_)),
                                                    interned(name));
        const Py_ssize_t cell = std::find(cells_.begin(), cells_.end(), name) - cells_.begin();
        const Capture::Where where = !function_                  ? Capture::Attribute
                                     : cell < std::ssize(cells_) ? Capture::Cell
                                                                 : Capture::Global;
        return remember(name, {owner_, where, interned(name), cell, constant_});
    }

    Datum default_of(const front::Node& parameter) override {
        const std::string key = "default of " + parameter.text;
        if (const auto known = known_.find(key); known != known_.end()) return *known->second;
        const front::Nodes& all = function_->children;
        const Py_ssize_t later = std::count_if(
            std::find(all.begin(), all.end(), &parameter) + 1, all.end(),
            [](const front::Node* other) { return other->passing <= front::Passing::Positional; });
        const bool by_keyword = parameter.passing == front::Passing::Keyword;
        const auto found =
            remember(key, {owner_, by_keyword ? Capture::KeywordDefault : Capture::Default,
                           interned(parameter.text), later, constant_});
        return *(known_[key] =
                     found.value_or(Datum::named(Kind::Unsupported, "a missing default")));
    }

    std::optional<Datum> inner_module(const std::string& name) override {
        if (const auto known = known_.find(name); known != known_.end()) return known->second;
        return remember(name, {owner_, Capture::Module, interned(name)});
    }

    // A call's key has the identity of whatever can be called.
    const void* identity() const override {
        PyObject* own = compilation_.owner(owner_);
        return PyCallable_Check(own) != 0 ? static_cast<const void*>(own) : this;
    }

    int owner() const override { return static_cast<int>(owner_); }
    void share() override { compilation_.share_from_now_on(compilation_.owner(owner_)); }

    bool is_replaced(const std::string& module, const std::string& member) override {
        return compilation_.is_replaced(module, member);
    }

    void cannot_follow(const std::string& name, const std::string& reason) override {
        compilation_.cannot_follow(path_ + "." + name, reason);
    }

    void refuse_if_changed(const std::string& name, const front::CompileError& refusal) override {
        compilation_.refuse_if_changed(path_ + "." + name, refusal);
    }

private:
    std::optional<Datum> remember(const std::string& key, const Capture& capture) {
        const std::string path = path_ + "." + key;
        std::optional<Datum> datum = function_ ? compilation_.capture(capture, path)
                                               : compilation_.capture_attribute(capture, path);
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

class ListResolver final : public front::Resolver {
public:
    ListResolver(Compilation& compilation, PyObject* list)
        : compilation_(compilation), list_(list) {}

    std::optional<Datum> find(const std::string& /*name*/) override { return {}; }
    Datum default_of(const front::Node& /*parameter*/) override { return {}; }
    void share() override { compilation_.share_from_now_on(list_); }

private:
    Compilation& compilation_;
    PyObject* list_;
};

}  // namespace

void tell_host_versions() {
    front::host_versions().python = PY_MINOR_VERSION;
    front::host_versions().numpy = nb::cast<int>(support("NUMPY_MINOR"));
    front::host_versions().numpy_patch = nb::cast<int>(support("NUMPY_PATCH"));
}

// The usual ways to store an attribute are told without calling Python.
nb::object getter_of(PyObject* owner, PyObject* name) {
    const auto is_plain = [](PyObject* found) {
        return !Py_TYPE(found)->tp_descr_get || PyFunction_Check(found) ||
               Py_IS_TYPE(found, &PyMemberDescr_Type) || Py_IS_TYPE(found, &PyStaticMethod_Type);
    };
    auto found = class_item(Py_TYPE(owner), name);
    if (PyModule_CheckExact(owner)) {
        if (dict_item(PyModule_GetDict(owner), name)) return nb::none();
    } else if (Py_TYPE(owner)->tp_getattro == PyObject_GenericGetAttr) {
        if (!found || is_plain(found.ptr())) return nb::none();
    } else if (Py_TYPE(owner)->tp_getattro == PyType_Type.tp_getattro && !found) {
        found = class_item(reinterpret_cast<PyTypeObject*>(owner), name);
        if (!found || is_plain(found.ptr())) return nb::none();
    }
    return support("getter_of", "lanefold._getters")(nb::handle(owner), nb::handle(name));
}

nb::object fetch(const Capture& capture, PyObject* owner) {
    const auto* function = reinterpret_cast<PyFunctionObject*>(owner);
    PyObject* name = capture.name.ptr();
    switch (capture.where) {
    case Capture::Global:
        if (const auto own = dict_item(function->func_globals, name)) return nb::borrow(own.ptr());
        return nb::borrow(dict_item(function->func_builtins, name));
    case Capture::Cell:
        return nb::borrow(cell_item(PyTuple_GET_ITEM(function->func_closure, capture.position)));
    case Capture::Default: {
        PyObject* defaults = function->func_defaults;
        const Py_ssize_t k = (defaults ? PyTuple_GET_SIZE(defaults) : 0) - 1 - capture.position;
        return nb::borrow(k >= 0 ? PyTuple_GET_ITEM(defaults, k) : nullptr);
    }
    case Capture::KeywordDefault:
        if (function->func_kwdefaults == nullptr) return {};
        return nb::borrow(dict_item(function->func_kwdefaults, name));
    case Capture::Getter: {
        nb::object getter = getter_of(owner, name);
        return getter.is_none() ? nb::object() : getter;
    }
    case Capture::OfClass: {
        nb::object own =
            support("own_attribute", "lanefold._classes")(capture.holder, capture.name);
        return own.ptr() == Py_Ellipsis ? nb::object() : own;
    }
    case Capture::Member:
        return support("member", "lanefold._instances")(capture.holder, capture.name,
                                                        capture.after);
    case Capture::Module: return checked(PyImport_Import(name));
    case Capture::OfModule:
        return nb::borrow(dict_item(PyModule_GetDict(capture.holder.ptr()), name));
    case Capture::Attribute:
        if (!getter_of(owner, name).is_none()) return {};
        [[fallthrough]];
    default: return nb::getattr(owner, name, nb::handle());
    }
}

bool add_if_it_fits(Call& call, nb::handle value, bool constant) {
    try {
        call.add(value.ptr(), constant);
        return true;
    } catch (const nb::python_error& error) {
        if (!error.matches(PyExc_OverflowError)) throw;
        return false;
    }
}

Datum Compilation::read(PyObject* object, bool constant, const std::string& path) {
    const auto outer = std::exchange(reading_, {path, constant});
    call_.reading = Call::Reading::Argument;
    Datum datum = call_.describe(object, constant, *this);
    reading_ = outer;
    return datum;
}

std::optional<Datum> Compilation::capture(Capture capture, const std::string& path) {
    const nb::object value = fetch(capture, call_.owners[capture.owner].ptr());
    if (!value) return {};
    capture.shares_lists = lessons_.shared_lists.contains(path);
    call_.reading = capture.shares_lists ? Call::Reading::NameOfSharedLists : Call::Reading::Name;
    const size_t slot = version_.captures.size();
    version_.captures.push_back(capture);
    const Call::Mark before = call_.mark();
    const bool was_constant = capture.constant;
    if (capture.constant) {
        call_.add(value.ptr(), true);
        const Key key(call_.key.begin() + before.key, call_.key.end());
        call_.roll_back(before);
        capture.constant = lessons_.choices.is_constant(path, key);
    }
    if (!capture.constant) {
        capture.constant = !add_if_it_fits(call_, value, false);
        call_.roll_back(before);
    }
    // The attributes of an object have histories of their own.
    const auto outer = std::exchange(reading_, {path, was_constant});
    Datum datum = call_.describe(value.ptr(), capture.constant, *this);
    reading_ = outer;
    if (freezes) freeze(datum);
    if (was_constant && !capture.constant) note_former_constants(datum, path);
    capture.key.assign(call_.key.begin() + before.key, call_.key.end());
    if (is_immutable(datum)) capture.immutable = value;
    const bool is_fixed = datum.kind == Kind::Builtin && call_.owners.size() == before.owners + 1;
    if (is_fixed) capture.builtin = call_.owners.back();
    if (capture.where == Capture::Precomputed) precomputed_.emplace(path, std::pair(slot, value));
    version_.captures[slot] = std::move(capture);
    return datum;
}

void Compilation::freeze(Datum& datum) const {
    for (Datum& item : datum.items) freeze(item);
    if (datum.lane < 0) return;
    if (datum.kind == Kind::Number) {
        const uint64_t bits = call_.lanes[std::exchange(datum.lane, -1)];
        datum.constant = bits;
        if (ir::Type(datum.scalar).is_signed()) datum.constant = static_cast<int64_t>(bits);
    }
    if (datum.kind != Kind::Array) return;
    const Call::Array& array = *std::ranges::find(
        call_.arrays, std::exchange(datum.lane, -1),
        [](const Call::Array& one) { return static_cast<int>(one.argument.lane); });
    const nb::object values = array.on_device ? array.on_device.attr("numpy")() : array.view;
    const nb::bytes bytes(values.attr("tobytes")());
    datum.contents = std::make_shared<std::string>(bytes.c_str(), bytes.size());
    for (const nb::handle extent : values.attr("shape"))
        datum.fixed_extents.push_back(nb::cast<int64_t>(extent));
    datum.is_dense = true;
    datum.unit_axis = datum.rank - 1;
}

bool Compilation::limit_former_constants(target::MathMode math) {
    std::set<size_t> lanes;
    for (const auto& [lane, path] : former_constants_) lanes.insert(lane);
    version_.limits = abi::limits_of(version_.code->program().given(), lanes, math);
    bool is_sound = true;
    for (const auto& [lane, limit] : version_.limits) {
        if (limit.allows(call_.lanes[lane])) continue;
        lessons_.choices.keep_constant(former_constants_[lane]);
        is_sound = false;
    }
    return is_sound;
}

void Compilation::note_former_constants(const Datum& datum, const std::string& path) {
    if (datum.kind == Kind::Tuple && !datum.text.empty()) return;  // a record's lanes always were
    if (datum.kind == Kind::Number && datum.lane >= 0) former_constants_[datum.lane] = path;
    for (const Datum& item : datum.items) note_former_constants(item, path);
}

front::Class* Compilation::class_for(nb::handle type) {
    for (LiveClass& known : version_.classes) {
        if (known.type.is(type)) return &known;
    }
    version_.identities.push_back(nb::borrow(type));
    return &version_.classes.emplace_back(
        type, [this, type](const std::string& attribute, nb::handle after) {
            return capture(
                {.owner = 0,
                 .where = after ? Capture::Member : Capture::OfClass,
                 .name = interned(attribute),
                 .holder = type,
                 .after = after},
                fmt::format("{}.{}.{}", fmt::ptr(type.ptr()), fmt::ptr(after.ptr()), attribute));
        });
}

front::Shape& Compilation::share(PyObject* object, size_t lane) {
    return *(version_.shared[lane] = &finder_.shape_of(object));
}

void Compilation::share_members_like(PyObject* member) {
    if (sharing_.classes.try_emplace(Py_TYPE(member), nb::borrow(nb::handle(member).type())).second)
        throw Unfollowed();
}

std::shared_ptr<front::Resolver> Compilation::resolver_for_list(PyObject* list) {
    list_paths_.emplace(list, reading_.first);
    return std::make_shared<ListResolver>(*this, list);
}

void Compilation::share_from_now_on(PyObject* object) {
    const nb::handle type = nb::handle(object).type();
    if (PyList_CheckExact(object)) {
        for (auto [entry, end] = list_paths_.equal_range(object); entry != end; ++entry)
            lessons_.shared_lists.insert(entry->second);
    } else if (class_for(type)->why_not_on_heap.empty()) {
        sharing_.classes[Py_TYPE(object)] = nb::borrow(type);
    } else {
        return;
    }
    throw Unfollowed();
}

std::optional<Datum> Compilation::capture_attribute(Capture attribute, const std::string& path) {
    const nb::object owner = call_.owners[attribute.owner];
    if (const auto lesson = lessons_.precomputed.find(path); lesson != lessons_.precomputed.end()) {
        const nb::str fault(support("fault_of", "lanefold._getters")(owner, attribute.name));
        if (nb::len(fault) > 0) {
            return Datum::named(
                Kind::Unsupported,
                fmt::format("an attribute whose getter {} and cannot be compiled ({})",
                            fault.c_str(), lesson->second));
        }
        attribute.where = Capture::Precomputed;
    } else if (!getter_of(owner.ptr(), attribute.name.ptr()).is_none()) {
        attribute.where = Capture::Getter;
    }
    std::optional<Datum> datum = capture(attribute, path);
    if (datum && attribute.where == Capture::Getter) datum->kind = Kind::Getter;
    if (datum) datum->is_precomputed = attribute.where == Capture::Precomputed;
    return datum;
}

void Compilation::refuse_if_changed(const std::string& path, const front::CompileError& refusal) {
    for (auto [entry, end] = precomputed_.equal_range(path); entry != end; ++entry) {
        Capture& capture = version_.captures[entry->second.first];
        if (capture.refusal) continue;
        capture.refusal = std::make_shared<front::CompileError>(refusal);
        call_.precomputed.push_back(
            {call_.owners[capture.owner], capture.name, entry->second.second, capture.refusal});
    }
}

bool Compilation::is_replaced(const std::string& module, const std::string& member) {
    const auto holder = dict_item(PyImport_GetModuleDict(), interned(module).ptr());
    if (!holder || !PyModule_Check(holder.ptr())) return false;
    Capture capture{
        .owner = 0, .where = Capture::OfModule, .name = interned(member), .holder = holder};
    capture.immutable = fetch(capture, nullptr);
    if (!capture.immutable) return false;
    const auto is_it = [&](const Capture& known) {
        return known.holder.is(capture.holder) && known.name.is(capture.name);
    };
    if (std::none_of(version_.captures.begin(), version_.captures.end(), is_it)) {
        version_.identities.push_back(nb::borrow(holder));
        version_.captures.push_back(capture);
    }
    return nb::cast<bool>(support("is_replaced")(module.c_str(), capture.name, capture.immutable));
}

Datum Compilation::describe(nb::handle object, size_t owner) {
    const bool is_function = PyFunction_Check(object.ptr());
    const bool is_instance = !PyCallable_Check(object.ptr()) && !PyModule_Check(object.ptr());
    const nb::object name = support("builtin_name")(object);
    version_.identities.push_back(
        is_function ? nb::object(object.attr("__code__"))
                    : nb::borrow(is_instance && name.is_none() ? object.type() : object));
    if (!name.is_none()) {
        Datum builtin = Datum::named(Kind::Builtin, nb::str(name).c_str());
        builtin.is_dtype = nb::isinstance(object, support("dtype", "numpy"));
        return builtin;
    }
    if (is_function) {
        const auto known = functions_.find(object.ptr());
        return known != functions_.end()
                   ? known->second
                   : functions_[object.ptr()] = describe_function(object, owner);
    }
    if (PyExceptionClass_Check(object.ptr())) {
        const std::string unique = fmt::format("{}#{}", PyExceptionClass_Name(object.ptr()), owner);
        version_.exceptions[unique] = nb::borrow(object);
        return Datum::named(Kind::Exception, unique);
    }
    Datum datum = Datum::named(Kind::Namespace, nb::str(support("description")(object)).c_str());
    datum.resolver = std::make_shared<LiveResolver>(*this, owner, reading_.first, reading_.second);
    datum.type = class_for(PyType_Check(object.ptr()) ? object : object.type());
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

}  // namespace lanefold::python
