#include "schedule/gpu/residence.h"

#include <algorithm>
#include <utility>

#include "schedule/gpu/band.h"
#include "schedule/gpu/cells.h"
#include "schedule/gpu/grid.h"

namespace lanefold::schedule::gpu {

using namespace ir;

void Residence::foresee(const Block& source) {
    ValueSet seen;
    size_t at = source.statements.size();
    const auto note = [&](Value use) {
        post_order(
            use, [&](Value value) { return seen.contains(value); },
            [&](Value value) {
                seen.insert(value);
                if (value.is(Op::Variable)) last_use_[value] = at;
            });
    };
    std::ranges::for_each(source.yields, note);
    while (at-- > 0) for_each_use(source.statements[at], note);
}

const Residence::Home* Residence::home_of(Value variable) const {
    for (const Residence* scope = this; scope != nullptr; scope = scope->outer_) {
        if (const auto found = scope->homes_.find(variable); found != scope->homes_.end())
            return &found->second;
    }
    return nullptr;
}

Values Residence::variables_on_device(std::span<const Value> values) const {
    Values variables = free_variables(Block{.yields = Values(values.begin(), values.end())});
    std::erase_if(variables, [&](Value variable) { return home_of(variable) == nullptr; });
    return variables;
}

bool Residence::is_known(std::span<const Value> values) const {
    return std::ranges::all_of(variables_on_device(values), [&](Value variable) {
        return static_cast<bool>(home_of(variable)->copy);
    });
}

bool Residence::is_known(const Statement& statement) const {
    Values uses;
    for_each_use(statement, [&](Value use) { uses.push_back(use); });
    return variables_on_device(uses).empty();
}

void Residence::defer(Statement statement) {
    for (Value result : statement.results) homes_[result] = {};
    deferred_.push_back(std::move(statement));
}

void Residence::settle() {
    if (!std::ranges::all_of(deferred_, [](const Statement& it) { return it.is(Kind::Load); }))
        flush();
}

Values Residence::flush(const Values& extra) {
    if (deferred_.empty() && extra.empty()) return {};
    Context& context = host_.context();
    Values kept = extra;
    for (const Statement& statement : deferred_) {
        for (Value result : statement.results) {
            if (last_use_.contains(result) && last_use_[result] >= now_) kept.push_back(result);
        }
    }
    const Position position = context.position;
    if (!deferred_.empty()) context.position = deferred_[0].position;
    const Value memory =
        kept.empty() ? Value() : allocate_cells(host_, context.i64(std::ssize(kept)));
    Values cells;
    build_launch(host_, context.i64(1), 1, [&](Value, Value) {
        host_.block().statements = std::exchange(deferred_, {});
        rank_checks(host_.block(), 0, context.i64(0));
        for (Value value : kept)
            store_cell(host_, cells.emplace_back(cell_at(memory, cells.size())), value);
    });
    give_scratch(host_);
    read_cells(host_.last());
    for (size_t k = extra.size(); k < kept.size(); ++k) homes_[kept[k]].cell = cells[k];
    context.position = position;
    cells.resize(extra.size());
    return cells;
}

void Residence::read_cells(Statement& launch) const {
    Block reads;
    Builder build(host_.context(), reads);
    Substitution read;
    for (Value variable : free_variables(launch.body())) {
        if (const Home* home = home_of(variable))
            read.set(variable,
                     home->copy ? home->copy : load_cell(build, home->cell, variable.type()));
    }
    read.apply(launch.body());
    auto& body = launch.body().statements;
    body.insert(body.begin(), reads.statements.begin(), reads.statements.end());
}

void Residence::launch(const Values& results, const std::function<Value()>& build) {
    flush();
    Value cells;
    Block built = host_.nested({}, [&] {
        cells = build();
        return Values{};
    });
    walk(built, [&](Statement& statement) {
        if (statement.is(Kind::Launch)) read_cells(statement);
    });
    for (Statement& statement : built.statements) host_.append(std::move(statement));
    for (size_t k = 0; k < results.size(); ++k) homes_[results[k]] = {cell_at(cells, k)};
}

Substitution Residence::fetch(std::span<const Value> values) {
    if (!is_known(values)) flush();
    Substitution fetched;
    for (Value variable : variables_on_device(values)) {
        Home home = *home_of(variable);
        if (!home.copy) home.copy = load_cell(host_, home.cell, variable.type());
        homes_[variable] = home;
        fetched.set(variable, home.copy);
    }
    return fetched;
}

Values Residence::deliver(const Values& values, const std::vector<bool>& as_cells) {
    const auto has_cell = [&](Value value) {
        return value.is(Op::Variable) && home_of(value) != nullptr;
    };
    Values wanted;
    Values computed;
    for (size_t k = 0; k < values.size(); ++k) {
        if (!as_cells[k]) wanted.push_back(values[k]);
        if (as_cells[k] && !has_cell(values[k])) computed.push_back(values[k]);
    }
    const Values cells = flush(computed);
    Substitution fetched = fetch(wanted);
    Values delivered;
    auto next_cell = cells.begin();
    for (size_t k = 0; k < values.size(); ++k) {
        delivered.push_back(!as_cells[k]          ? fetched(values[k])
                            : has_cell(values[k]) ? home_of(values[k])->cell
                                                  : *next_cell++);
    }
    return delivered;
}

void Residence::receive(std::span<Value> variables, const std::vector<bool>& as_cells) {
    for (size_t k = 0; k < variables.size(); ++k) {
        if (!as_cells[k]) continue;
        const Value cell = host_.context().variable(Scalar::Pointer, variables[k].name());
        homes_[std::exchange(variables[k], cell)] = {cell};
    }
}

// Either choice is right; a poor one costs a launch or a wait.
std::vector<bool> Residence::results_on_device(const Statement& statement) const {
    std::vector<bool> as_cells(statement.results.size(), false);
    ValueSet data;
    for (const Block& block : statement.blocks) {
        for (const Statement& inner : block.statements)
            data.insert(inner.results.begin(), inner.results.end());
    }
    for (bool has_changed = !statement.blocks.empty(); std::exchange(has_changed, false);) {
        DependsOn is_data(data);
        for (size_t k = 0; k < as_cells.size(); ++k) {
            if (as_cells[k] || statement.results[k].type().is_pointer()) continue;
            Values sources;
            for (const Block& block : statement.blocks) sources.push_back(block.yields[k]);
            if (statement.is_loop()) sources.push_back(statement.initial()[k]);
            if (is_known(sources) && std::ranges::none_of(sources, std::ref(is_data))) continue;
            as_cells[k] = true;
            has_changed = statement.is_loop();
            if (has_changed) data.insert(statement.accumulators()[k]);
        }
    }
    return as_cells;
}

void Residence::fetch_sizes(Statement& nest) {
    Values sizes;
    const auto note = [&](const Statement& statement) {
        const size_t count = statement.is(Kind::For) ? 3 : statement.is(Kind::Allocate) ? 1 : 0;
        sizes.insert(sizes.end(), statement.operands.begin(),
                     statement.operands.begin() + static_cast<ptrdiff_t>(count));
        if (statement.atomic)
            std::ranges::copy(extents_of(statement.array()), std::back_inserter(sizes));
    };
    note(nest);
    walk(nest.body(), note);
    if (!variables_on_device(sizes).empty()) fetch(sizes).apply(nest);
}

}  // namespace lanefold::schedule::gpu
