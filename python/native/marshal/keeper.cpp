#include "marshal/keeper.h"

#include <algorithm>
#include <cstring>

#include "dispatch/versions.h"
#include "marshal/object_reader.h"

namespace lanefold::python {
namespace {

using front::Variant;
using Case = ValueLayout::Case;

constexpr Py_ssize_t fewest_items_kept = 32;

std::unordered_map<PyObject*, Keeper*>& keepers() {
    static auto* const all = new std::unordered_map<PyObject*, Keeper*>;
    return *all;
}

const Call& no_call() {
    static const auto* const call = new Call;
    return *call;
}

std::vector<std::string_view> contents_of(const ObjectLayout& layout) {
    if (layout.sort == Sort::List) return {"items"};
    return {"stored_keys", "stored_values"};
}

const ObjectLayout& run_in(const ObjectLayout& layout, std::string_view field) {
    return *layout[field].cases.at(0).target;
}

bool has_no_objects(const ValueLayout& value) {
    return std::ranges::all_of(value.cases, [](const Case& each) {
        return each.target == nullptr && !each.is_opaque &&
               std::ranges::all_of(each.items, has_no_objects);
    });
}

bool are_alike(const ValueLayout& a, const ValueLayout& b) {
    return a.tag == b.tag && std::ranges::equal(a.cases, b.cases, [](const Case& x, const Case& y) {
               const Variant& one = *x.variant;
               const Variant& other = *y.variant;
               return one.is_like(other) && x.leaves == y.leaves &&
                      one.read_only.empty() == other.read_only.empty() &&
                      one.order.trust == other.order.trust &&
                      one.origins.contains(front::callers_memory) ==
                          other.origins.contains(front::callers_memory) &&
                      std::ranges::equal(x.items, y.items, are_alike);
           });
}

// The bytes have an address even if there are none.
Kept::Run new_run(const ObjectLayout& run, int64_t count) {
    return {std::make_shared<std::vector<char>>(run.bytes * count + 1), count};
}

std::pair<char*, int64_t> write_header(const Kept& kept, const ObjectLayout& layout, char* header) {
    if (layout.has_count) return {kept.runs.at("items").bytes->data(), kept.counts.at("length")};
    const auto put = [&](std::string_view field, size_t leaf, auto word) {
        std::memcpy(header + layout[field].cases.at(0).leaves.at(leaf),
                    static_cast<const void*>(&word), sizeof word);
    };
    for (const auto& [field, count] : kept.counts) put(field, 0, count);
    for (const auto& [field, run] : kept.runs)
        put(field, 0, run.bytes->data()), put(field, 1, run.count);
    return {header, 0};
}

}  // namespace

Keeper::Keeper(PyObject* container) : container_(container) { keepers()[container] = this; }

Keeper::~Keeper() {
    keepers().erase(container_);
    if (!held_ || Py_REFCNT(container_) == 1) return;
    const nb::error_scope pending;
    try {
        catch_up();
    } catch (const std::exception&) {
        PyErr_NoMemory();
        PyErr_WriteUnraisable(container_);
    }
}

Keeper* Keeper::of(PyObject* container) {
    const auto found = keepers().find(container);
    return found == keepers().end() ? nullptr : found->second;
}

void Keeper::catch_up() {
    if (is_ahead_) {
        const std::shared_ptr<const Kept> kept = kept_;
        const ObjectLayout& layout = *kept->layout;
        std::vector<char> header(layout.bytes);
        Kept whole = *kept;
        // Only `gone` then tells which entries there are.
        if (is_torn_ && layout.deletes) whole.counts["length"] = -1;
        const auto [address, count] = write_header(whole, layout, header.data());
        Exchange exchange(*kept->version, no_call());
        exchange.copies.push_back({held_, &layout, address, count});
        ir::Outcome none;
        ArrayMaker arrays(no_call(), nullptr, none);
        ObjectReader(exchange, arrays).write_back();
        is_ahead_ = false;
    }
    if (std::exchange(is_torn_, false)) kept_.reset();
}

void Keeper::forget() {
    catch_up();
    kept_.reset();
    held_.reset();
}

size_t Keeper::length() {
    if (is_torn_) catch_up();
    return is_ahead_ ? kept_->counts.at("length") : nb::len(nb::handle(container_));
}

bool Keeper::has_gaps() const {
    return kept_ && kept_->counts.contains("filled") &&
           kept_->counts.at("filled") != kept_->counts.at("length");
}

Keeper::Fit Keeper::fit(const Exchange& exchange, const ObjectLayout& layout) {
    const auto all_contents = [&](const auto& holds) {
        return std::ranges::all_of(contents_of(layout), [&](std::string_view field) {
            return holds(run_in(layout, field), field);
        });
    };
    const front::Lowered& code = exchange.version.code->lowered();
    const auto may_be_kept = [&](const ObjectLayout& run, std::string_view) {
        // Python may look at the container while such a kernel waits for it.
        return has_no_objects(run["item"]) && !code.resumption &&
               !(layout.is_changed && (run.has_pointers || !code.requests.empty()));
    };
    if (is_torn_) catch_up();
    if (length() < fewest_items_kept || !all_contents(may_be_kept)) {
        layout.is_changed ? forget() : catch_up();
        return Fit::Copy;
    }
    if (has_gaps() && !layout.deletes) return Fit::Never;
    if (!all_contents([](const ObjectLayout& run, auto) { return !run["item"].cases.empty(); }))
        return Fit::Never;
    const auto is_as_kept = [&](const ObjectLayout& run, std::string_view field) {
        const ObjectLayout& own = run_in(*kept_->layout, field);
        return own.bytes == run.bytes && are_alike(own["item"], run["item"]);
    };
    if (kept_ && all_contents(is_as_kept)) return Fit::Lent;
    catch_up();
    return copy_from_python(exchange, layout) ? Fit::Lent : Fit::Never;
}

bool Keeper::copy_from_python(const Exchange& exchange, const ObjectLayout& layout) {
    auto contents = std::make_shared<Exchange>(exchange.version, no_call());
    Kept kept{exchange.version.shared_from_this(), &layout, {}, {}, contents};
    const auto count = static_cast<int64_t>(length());
    for (const std::string_view field : contents_of(layout)) {
        const nb::object items = checked(field == "stored_values" ? PyDict_Values(container_)
                                                                  : PySequence_List(container_));
        const Kept::Run run = new_run(run_in(layout, field), count);
        if (!write_items(*contents, run_in(layout, field), run.bytes->data(), items)) return false;
        kept.runs.emplace(field, run);
    }
    kept.counts["length"] = count;
    if (layout.sort == Sort::Dict) {
        kept.counts["used"] = kept.counts["filled"] = count;
        for (const char* field : {"gone", "slots"}) kept.runs[field] = new_run(layout, 0);
    }
    kept_ = std::make_shared<Kept>(std::move(kept));
    held_ = nb::borrow(container_);
    return true;
}

std::pair<char*, int64_t> Keeper::lend(Exchange& exchange, const ObjectLayout& layout,
                                       char* header) {
    if (layout.deletes && kept_->runs.at("gone").count < kept_->runs.at("stored_keys").count) {
        auto marked = std::make_shared<Kept>(*kept_);
        marked->runs["gone"] = new_run(run_in(layout, "gone"), kept_->runs.at("stored_keys").count);
        kept_ = std::move(marked);
    }
    exchange.loans.push_back({shared_from_this(), kept_, &layout, header});
    return write_header(*kept_, layout, header);
}

void Keeper::take_back(const Exchange& exchange, const Exchange::Loan& loan, bool is_sound) {
    const ObjectLayout& layout = *loan.layout;
    // A kernel that only reads a dict may have made its slots.
    const bool lacks_slots =
        kept_ == loan.kept && layout.sort == Sort::Dict && kept_->runs.at("slots").count == 0;
    if (!layout.is_changed && !(lacks_slots && is_sound)) return;
    Kept now = *loan.kept;
    for (auto& [field, run] : now.runs) {
        if (layout.has_count) break;
        const Case& each = layout[field].cases.at(0);
        const char* first = field_at<const char*>(loan.header, each.leaves[0]);
        if (first == run.bytes->data()) continue;
        run = new_run(*each.target, field_at<int64_t>(loan.header, each.leaves[1]));
        std::copy_n(first, each.target->bytes * run.count, run.bytes->data());
    }
    if (layout.is_changed) {
        for (auto& [field, count] : now.counts) {
            if (!layout.has_count)
                count = field_at<int64_t>(loan.header, layout[field].cases.at(0).leaves[0]);
        }
        if (layout.sort == Sort::Dict && !layout.deletes) now.runs["gone"] = new_run(layout, 0);
        now.version = exchange.version.shared_from_this();
        now.layout = &layout;
        is_ahead_ = true;
        is_torn_ = !is_sound;
    }
    kept_ = std::make_shared<Kept>(std::move(now));
    held_ = nb::borrow(container_);
}

namespace {

nb::capsule keeper_for(nb::handle container) {
    if (!PyList_CheckExact(container.ptr()) && !PyDict_CheckExact(container.ptr()))
        throw nb::type_error("only a list or a dict has a keeper");
    Keeper* known = Keeper::of(container.ptr());
    using Handle = std::shared_ptr<Keeper>;
    return {
        new Handle(known ? known->shared_from_this() : std::make_shared<Keeper>(container.ptr())),
        [](void* handle) noexcept { delete static_cast<Handle*>(handle); }};
}

const Registration registration([](nb::module_& module) {
    module.def("keeper_for", keeper_for);
    module.def("caught_up", [](nb::handle container, bool will_change) {
        if (Keeper* keeper = Keeper::of(container.ptr()))
            will_change ? keeper->forget() : keeper->catch_up();
        return nb::borrow(container);
    });
    module.def("length_of", [](nb::handle container) {
        Keeper* keeper = Keeper::of(container.ptr());
        return keeper ? keeper->length() : nb::len(container);
    });
});

}  // namespace

}  // namespace lanefold::python
