#include "dispatch/versions.h"

#include <fmt/core.h>

#include <algorithm>

#include "borrowing.h"
#include "dispatch/compilation.h"
#include "ir/cancellation.h"
#include "marshal/exchange.h"
#include "marshal/failures.h"

namespace lanefold::python {
namespace {

using front::Datum;
using Kind = Datum::Kind;

bool still_holds(const Capture& capture, Call& call) {
    PyObject* owner = call.owners[capture.owner].ptr();
    // A cached_property is computed only the first time.
    const bool is_at_risk = capture.refusal && !getter_of(owner, capture.name.ptr()).is_none();
    const nb::object value = fetch(capture, owner);
    if (!value) return false;
    if (is_at_risk)
        call.precomputed.push_back({nb::borrow(owner), capture.name, value, capture.refusal});
    if (value.is(capture.immutable)) return true;
    if (capture.where == Capture::OfModule) return false;
    if (value.is(capture.builtin)) {
        call.owners.push_back(value);
        return true;
    }
    const size_t first = call.key.size();
    call.reading = capture.shares_lists ? Call::Reading::NameOfSharedLists : Call::Reading::Name;
    return add_if_it_fits(call, value, capture.constant) &&
           std::equal(call.key.begin() + first, call.key.end(), capture.key.begin(),
                      capture.key.end());
}

void refuse_stale_attributes(const Version& version, const Call& call) {
    if (!version.uses) version.uses = driver::parameter_uses(version.code->program().given());
    nb::list written;
    for (const Call::Array& array : call.arrays) {
        const size_t lane = array.argument.lane;
        if (lane < version.uses->size() && (*version.uses)[lane].is_written)
            written.append(array.on_device ? array.on_device : array.view);
    }
    if (written.empty()) return;
    // Each is asked, so that each cached one that the kernel could change is forgotten.
    std::shared_ptr<const front::CompileError> first;
    const nb::object may_change = support("may_change", "lanefold._getters");
    for (const auto& [owner, name, value, refusal] : call.precomputed) {
        if (nb::cast<bool>(may_change(owner, name, value, written)) && !first) first = refusal;
    }
    if (first) throw front::CompileError(*first);
}

void check_argument(const Datum& datum, const std::string& name) {
    if (datum.kind == Kind::Unsupported) {
        throw nb::type_error(
            fmt::format("{} is {}, which a kernel cannot take; pass a number, a string, a tuple, "
                        "list, dict or set, or an array "
                        "of bool, integers, floats or complex, in native byte order",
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

void add_keywords(Arguments arguments, Call& call) {
    const Py_ssize_t count = arguments.keywords ? PyTuple_GET_SIZE(arguments.keywords) : 0;
    call.key.push_back(count);
    for (Py_ssize_t k = 0; k < count; ++k) call.add_text(PyTuple_GET_ITEM(arguments.keywords, k));
}

// Copies the shared objects in, if they fit the version.
bool exchange_with(const Version& version, Call& call) {
    if (!version.code->lowered().needs_host) return true;
    call.exchange = std::make_shared<Exchange>(version, call);
    return call.exchange->copy_in(call.lanes);
}

// An object whose contents the version takes to be fixed, and yet may change; or null.
PyObject* changed_constant(const Call& call) {
    if (!call.exchange) return nullptr;
    for (const auto* objects : {&call.lists, &call.owners}) {
        for (const nb::object& object : *objects) {
            if (call.exchange->changes(object.ptr())) return object.ptr();
        }
    }
    return nullptr;
}

// Not a closure, whose variables a version should not keep alive.
PyObject* plain_helper(PyObject* object) {
    if (PyObject* function = function_of_kernel(object)) object = function;
    return PyFunction_Check(object) && PyFunction_GET_CLOSURE(object) == nullptr ? object : nullptr;
}

bool pin_names(Version& version, const Call& call) {
    std::vector<nb::object> held;
    for (const Capture& capture : version.captures) {
        if (capture.where == Capture::OfClass || capture.where == Capture::Member) return false;
        PyObject* owner = call.owners[capture.owner].ptr();
        const auto is_owner = [&](const Version::Pin& pin) { return pin.helper.ptr() == owner; };
        if (capture.owner != 0 && std::ranges::none_of(version.pins, is_owner)) return false;
        Version::Pin& pin = version.pins.emplace_back();
        if (capture.owner != 0) pin.owner = owner;
        pin.value = capture.immutable ? capture.immutable : capture.builtin;
        if (pin.value) continue;
        if (capture.where > Capture::KeywordDefault) return false;
        pin.value = held.emplace_back(fetch(capture, owner));
        pin.helper = pin.value ? plain_helper(pin.value.ptr()) : nullptr;
        if (!pin.helper) return false;
        held.push_back(nb::borrow(pin.helper));
        pin.code = held.emplace_back(nb::borrow(PyFunction_GET_CODE(pin.helper.ptr())));
    }
    version.identities.insert(version.identities.end(), held.begin(), held.end());
    return true;
}

// The signal stays pending, since its handler must not run while the compiler holds a lock.
bool has_had_ctrl_c() {
    if (PyGILState_Check() == 0 || PyOS_InterruptOccurred() == 0) return false;
    PyErr_SetInterrupt();
    return true;
}

}  // namespace

bool has_same_names(const Version& version, const Call& call) {
    const Call::Mark& given = version.arguments;
    Call again;
    again.sharing = call.sharing;
    again.owners.assign(call.owners.begin(), call.owners.begin() + given.owners);
    const auto holds = [&](const Capture& capture) { return still_holds(capture, again); };
    if (!std::ranges::all_of(version.captures, holds)) return false;
    auto before = call.shared.begin() + given.shared;
    for (const auto& [object, lane] : again.shared) {
        if (!object.is(before++->first)) return false;
        std::copy_n(&call.lanes[given.lanes + lane], 2, &again.lanes[lane]);
    }
    return std::ranges::equal(again.lanes, std::span(call.lanes).subspan(given.lanes));
}

std::optional<std::span<const uint64_t>> match_short(const Version& version, PyObject* function,
                                                     Arguments arguments, Shortcut::Lanes& room) {
    if (arguments.keywords || !version.shortcut ||
        PyFunction_GET_CODE(function) != version.function_code.ptr())
        return {};
    const auto lanes = version.shortcut->match({arguments.values, arguments.count}, room);
    if (!lanes || !version.code->is_short(*lanes) || !version.code->suits(*lanes)) return {};
    for (size_t k = 0; k < version.pins.size(); ++k) {
        const auto& [owner, value, helper, code] = version.pins[k];
        if (!fetch(version.captures[k], owner ? owner.ptr() : function).is(value) ||
            (helper && PyFunction_GET_CODE(helper.ptr()) != code.ptr()))
            return {};
    }
    return lanes;
}

std::shared_ptr<const Version> Versions::find(PyObject* function, Arguments arguments, Call& call) {
    std::shared_ptr<const Version> version = choose(function, arguments, call);
    latest_.set(version);
    if (!call.precomputed.empty()) refuse_stale_attributes(*version, call);
    return version;
}

std::shared_ptr<const Version> Versions::choose(PyObject* function, Arguments arguments,
                                                Call& call) {
    call.sharing = &sharing_;
    call.is_for_gpu = destination().is_gpu();
    call.reading = Call::Reading::Argument;
    add_keywords(arguments, call);
    call.add(function, true);
    for (size_t k = 0; k < arguments.count; ++k) call.add(arguments.values[k], false);
    const Call::Mark given = call.mark();

    const auto suits = [&](const Version& version) {
        const auto holds = [&](const Capture& capture) { return still_holds(capture, call); };
        if (std::ranges::all_of(version.captures, holds) && version.code->suits(call.lanes) &&
            abi::are_within(version.limits, call.lanes) && exchange_with(version, call) &&
            !changed_constant(call))
            return true;
        call.roll_back(given);
        return false;
    };
    if (auto known = versions_.find(call.key, suits)) return known;
    std::shared_ptr<const Version> version =
        compiling([&] { return compile(function, arguments, call); });
    versions_.add(version);
    return version;
}

std::shared_ptr<const Version> Versions::compile(PyObject* function, Arguments arguments,
                                                 Call& call) {
    Lessons lessons{{sharing_.policy, size()}};
    for (;;) {
        try {
            const ir::Cancellable cancellable(has_had_ctrl_c);
            if (auto version = attempt(function, arguments, call, lessons)) return version;
        } catch (const Unfollowed&) {
            continue;
        } catch (const ir::Cancelled&) {
            if (PyErr_CheckSignals() != 0) throw nb::python_error();
        } catch (front::CompileError& error) {
            if (lessons.choices.compile_more_in(!call.texts.empty())) continue;
            for (const nb::handle given : std::span(arguments.values, arguments.count)) {
                if (!nb::hasattr(given.type(), "to_numpy")) continue;
                error.add_note(fmt::format("a {} is not an array; pass its `.to_numpy()`",
                                           Py_TYPE(given.ptr())->tp_name));
            }
            throw;
        }
    }
}

std::shared_ptr<const Version> Versions::attempt(PyObject* function, Arguments arguments,
                                                 Call& call, Lessons& lessons) {
    call.roll_back({});
    auto version = std::make_shared<Version>();
    Compilation compilation(call, *version, lessons, sharing_);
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
    version->arguments = call.mark();
    invocation.lanes = &call.lanes;
    invocation.raised = &version->raised;
    invocation.caller = front::Caller::Python;
    invocation.shapes = compilation.shapes;
    invocation.borrow = borrow_from_numpy;
    invocation.derives_from = [&](const std::string& name, const std::string& base) {
        return PyErr_GivenExceptionMatches(exception_class(*version, name).ptr(),
                                           exception_class(*version, base).ptr()) != 0;
    };
    invocation.lacks_attribute = [](const std::string& type, const std::string& name) {
        return nb::cast<bool>(
            support("lacks_attribute", "lanefold._classes")(type.c_str(), name.c_str()));
    };
    for (Datum& argument : invocation.arguments) argument = Compilation::unwrapped(argument);
    for (const nb::handle keyword :
         arguments.keywords ? nb::borrow<nb::tuple>(arguments.keywords) : nb::tuple()) {
        invocation.keywords.emplace_back(nb::str(keyword).c_str());
    }
    // The GIL stays held, so that a fork never copies the compiler half-way through its work.
    version->code = destination_.compile(std::move(invocation), settings_, cached_);
    if (!compilation.limit_former_constants(settings_.math)) return nullptr;
    if (!exchange_with(*version, call))
        throw std::runtime_error("a container changed while its kernel was compiled");
    if (PyObject* object = changed_constant(call)) compilation.share_from_now_on(object);
    version->code->program().prepare();
    version->function_code = PyFunction_GET_CODE(function);
    if (!arguments.keywords && Shortcut::can_make(version->code->result()) &&
        !version->code->lowered().needs_host && pin_names(*version, call))
        version->shortcut = Shortcut::like({arguments.values, arguments.count});
    return version;
}

int Versions::traverse(visitproc visit, void* arg) const {
    for (const auto& [address, type] : sharing_.classes) Py_VISIT(type.ptr());
    for (const auto& version : versions_.all()) {
        for (const nb::object& object : version->identities) Py_VISIT(object.ptr());
        for (const auto& [name, type] : version->exceptions) Py_VISIT(type.ptr());
    }
    return 0;
}

}  // namespace lanefold::python
