#include "schedule/gpu/panels.h"

#include <algorithm>
#include <cmath>
#include <list>
#include <map>
#include <set>

#include "schedule/gpu/factors.h"
#include "schedule/gpu/grid.h"
#include "schedule/gpu/independence.h"
#include "schedule/gpu/on_chip.h"
#include "schedule/gpu/prices.h"
#include "schedule/gpu/runs.h"
#include "schedule/gpu/team.h"
#include "schedule/gpu/tiles.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

// All that may differ from one row of a panel to the next.
ValueSet own_to_a_row(const Band& band) {
    ValueSet own{band.back()->index()};
    for (const Statement& statement : band.back()->body().statements) {
        own.insert(statement.results.begin(), statement.results.end());
        if (!statement.is(Kind::For) || is_independent(statement)) continue;
        own.insert(statement.accumulators().begin(), statement.accumulators().end());
        for (const Statement& inner : statement.body().statements)
            own.insert(inner.results.begin(), inner.results.end());
    }
    return own;
}

bool has_range_apart_from(const Statement& loop, DependsOn& varies) {
    return loop.is(Kind::For) && loop.step().as_integer() == 1 && !exits_early(loop) &&
           !varies(loop.begin()) && !varies(loop.end());
}

bool is_product(const Statement& columns, DependsOn& by_row) {
    if (!is_independent(columns) || !columns.results.empty() ||
        !has_range_apart_from(columns, by_row))
        return false;
    DependsOn by_column(columns.index());
    DependsOn is_own(defined_within(columns));
    bool shares_loads = false;
    for (const Statement& loop : columns.body().statements) {
        if (!loop.is_loop()) continue;
        if (!has_range_apart_from(loop, by_row) || !has_range_apart_from(loop, is_own))
            return false;
        std::set<std::pair<bool, bool>> kinds;
        for (const Statement& load : loop.body().statements) {
            if (!load.is(Kind::Load)) continue;
            kinds.emplace(std::ranges::any_of(load.operands, std::ref(by_row)),
                          std::ranges::any_of(load.operands, std::ref(by_column)));
        }
        shares_loads |= kinds.contains({true, false}) && kinds.contains({false, true});
    }
    return shares_loads;
}

// The results and accumulators of a row that a product uses. Its own team has them in registers.
Values scalars_for(const Statement& product, const Band& band) {
    const ValueSet own = own_to_a_row(band);
    Values scalars = free_variables(Block{.statements = {product}});
    std::erase_if(scalars, [&](Value it) {
        return !own.contains(it) || it.is(band.back()->index()) || it.type().is_pointer();
    });
    return scalars;
}

// One way to run the band.
struct Option {
    Statement nest;
    size_t levels;
    TileShape shape;
    bool on_tensor_cores;
    int64_t staging_bytes = 0;  // for each type of element
    std::optional<OnChip> arrays;
    Value price;

    Band band() const { return levels_of(nest, levels); }
    int rows() const { return shape.width(1); }
};

class PanelBuilder {
public:
    PanelBuilder(const Site& site, const Option& option)
        : site_(site), build_(site.build), context_(site.build.context()), option_(option) {}

    void build() {
        Values counts = trips_of_each(option_.band());
        counts.back() = pieces(counts.back(), option_.rows());
        const Grid grid(counts, counts.size() - 1, context_.i64(0));
        build_launch(build_, grid.count_groups(build_), site_.gpu().threads,
                     [&](Value group, Value thread) { build_group(grid, group, thread); });
        option_.arrays->narrow_barriers(build_.last());
    }

private:
    Value team_of_row() const {
        const Statement& rows = *option_.band().back();
        return (rows.index() - rows.begin()) & (option_.rows() - 1);
    }

    void build_group(const Grid& grid, Value group, Value thread) {
        launch_body_ = &build_.block();
        thread_ = thread;
        const Statement nest = option_.arrays->placed(build_, team_of_row());
        for (const Statement& allocation : launch_body_->statements)
            on_chip_.insert(allocation.results[0]);
        band_ = levels_of(nest, option_.levels);

        const std::vector<Grid::Place> places = grid.locate(group, thread);
        panel_ = cast(Scalar::I64, places.back().group);
        const Value bits = site_.thread_bits() - bits_to_count(context_.i64(option_.rows()));
        const Value row =
            panel_ * option_.rows() + cast(Scalar::I64, thread >> cast(Scalar::U32, bits));
        Roles roles(nest, /*is_only_team=*/false, site_.settings);
        Team team(site_, nest, roles, thread, bits, row < trips_of(*band_.back()));
        for (size_t level = 0; level < band_.size(); ++level) {
            const Value number =
                level + 1 == band_.size() ? row : cast(Scalar::I64, places[level].group);
            team.copy.set(band_[level]->index(), band_[level]->begin() + number);
        }
        const std::vector<const Statement*> products = products_in(band_);
        team.run_as_a_group = [&](const Statement& statement) {
            const bool is_one = std::ranges::count(products, &statement) > 0;
            if (is_one) multiply(statement, team);
            return is_one;
        };
        for (const Statement* statement : statements_of(band_)) team.run(*statement);
    }

    // The product inside a loop over rows. Their scalars reach it through shared memory.
    Statement for_all_rows(const Statement& product, Team& team) {
        const Statement& model = *band_.back();
        const Values scalars = scalars_for(product, band_);
        Values tables;
        if (!scalars.empty()) shared_barrier(build_);
        for (const Value scalar : scalars) {
            const Scalar held = in_shared_memory(scalar.type());
            tables.push_back(shared_array(*launch_body_, context_, held, {option_.rows()}));
            build_.store(tables.back(), {team.copy(team_of_row())}, cast(held, team.copy(scalar)),
                         team.is_first());
        }
        if (!scalars.empty()) shared_barrier(build_);

        Block made;
        Builder build(context_, made);
        build.loop(model.begin(), model.end(), {}, [&](Value row, const Values&) {
            Substitution own;
            for (const Value variable : free_variables(Block{.statements = {product}}))
                own.set(variable, team.copy(variable));
            own.set(model.index(), row);
            for (size_t k = 0; k < scalars.size(); ++k)
                own.set(scalars[k], cast(scalars[k].type().scalar,
                                         build.load(tables[k], {own(team_of_row())})));
            build.append(clone(product, own));
            return Values{};
        });
        return std::move(build.last());
    }

    void multiply(const Statement& product, Team& team) {
        const Statement rows = for_all_rows(product, team);
        const Band band = levels_of(rows, 2);
        const auto side = [&](size_t level) {
            return Side{level, band[level], band[level]->begin(), trips_of(*band[level])};
        };
        const Tiling tiling{band, {side(1), side(0)}};
        const auto memory = [&](Scalar element) {
            Value& address = staging_[element];
            if (!address)
                address = address_of(
                    shared_array(*launch_body_, context_, Scalar::U8, {option_.staging_bytes}));
            return address;
        };
        const auto is_on_chip = [&](const Statement& access) {
            return on_chip_.contains(address_of(access.array()));
        };
        build_.loop(context_.i64(0), pieces(side(1).count, option_.shape.width(0)), {},
                    [&](Value tile, const Values&) {
                        const TileHost host{
                            thread_, {panel_, tile}, memory, option_.staging_bytes, is_on_chip};
                        option_.on_tensor_cores ? build_tensor_tile(site_, tiling, host)
                                                : build_tile(site_, tiling, option_.shape, host);
                        return Values{};
                    });
    }

    const Site& site_;
    Builder& build_;
    Context& context_;
    const Option& option_;
    Band band_;  // with its arrays in shared memory
    Block* launch_body_ = nullptr;
    Value thread_;
    Value panel_;
    ValueSet on_chip_;
    std::map<Scalar, Value> staging_;
};

// Finds room for the option's arrays and prices it, or leaves its price null.
void settle(const Site& site, Option& option, Value holds) {
    const Band band = option.band();
    Roles roles(option.nest, /*is_only_team=*/false, site.settings);
    std::vector<Band> inner_bands;
    for (const Statement& statement : band.back()->body().statements) {
        if (!roles.find_bands(statement, inner_bands)) return;
    }
    std::set<Scalar> staged;
    int64_t scalar_bytes = 0;
    for (const Statement* product : products_in(band)) {
        for (const Value scalar : scalars_for(*product, band))
            scalar_bytes += Type(in_shared_memory(scalar.type())).bytes();
        for (const Statement& loop : product->body().statements) {
            if (!loop.is_loop()) continue;
            for (const Statement* access : accesses_in(loop))
                staged.insert(in_shared_memory(access->array().type()));
        }
    }
    const int64_t for_staging = site.gpu().shared_bytes / 4;
    option.staging_bytes =
        option.on_tensor_cores ? tensor_tile_bytes : for_staging / std::ssize(staged) / 64 * 64;
    option.arrays.emplace(band, site.gpu(), option.rows(),
                          for_staging + scalar_bytes * option.rows());
    holds = holds & option.arrays->fits();
    if (holds.is_false()) return;
    const TileSize tile = option.on_tensor_cores ? tensor_tile_of_a_panel
                                                 : plain_tile(option.rows(), option.shape.width(0),
                                                              option.shape.copies);
    option.price = select(holds, price_in_panels(site, band, tile), double{INFINITY});
}

bool suits_tensor_cores(const Site& site, const Band& band) {
    return site.gpu().has_copies_in_flight && site.gpu().threads == 256 &&
           std::ranges::all_of(products_in(band), [&](const Statement* product) {
               Statement rows = *band.back();
               rows.body().statements = {*product};
               return may_use_tensor_cores(site, *product) &&
                      scalars_for(*sole_product_loop(statements_of({product})), band).empty() &&
                      suits_a_tensor_tile(levels_of(rows, 2));
           });
}

// Whole rows take the tallest panel that holds them. Strips leave room for more rows.
std::list<Option> options_for(const Site& site, const Band& band) {
    Context& context = site.build.context();
    Value has_work = context.boolean(true);
    for (const Value trips : trips_of_each(band)) has_work = has_work & (0 < trips);
    for (const Statement* product : products_in(band)) {
        for (const Statement& loop : product->body().statements) {
            if (loop.is_loop()) has_work = has_work & (0 < trips_of(loop));
        }
    }
    const int threads = site.gpu().threads;
    const bool on_tensor_cores = suits_tensor_cores(site, band);
    std::list<Option> options;
    for (const auto& [members, in_strips] :
         {std::pair{4, false}, {16, false}, {32, false}, {4, true}, {8, true}}) {
        const int copies = members <= 8 ? 4 : 2;
        const TileShape shape{{members * copies, threads / members / copies}, copies};
        if (shape.threads[1] == 0) continue;
        std::optional<Recomputed> form = Recomputed{*band[0], context.boolean(true)};
        if (in_strips) form = recomputed_in_strips(band, site.model().size(shape.width(0)));
        if (!form) continue;
        Option& option = options.emplace_back(
            Option{std::move(form->nest), band.size(), shape, on_tensor_cores && members == 4});
        settle(site, option, has_work & form->holds);
        if (!option.price) options.pop_back();
    }
    // For tests, the number of rows picks among those that fit.
    const Value turn = mod(trips_of(*band.back()), std::max<int64_t>(std::ssize(options), 1));
    for (int64_t number = 0; Option& option : options) {
        if (site.settings.eager_schedule)
            option.price = select(option.price < double{INFINITY},
                                  cast(Scalar::F64, ne(turn, number++)), double{INFINITY});
    }
    return options;
}

Value least_price(const std::list<Option>& options) {
    Value least;
    for (const Option& option : options)
        least = least ? minimum(least, option.price) : option.price;
    return least;
}

}  // namespace

std::vector<const Statement*> products_in(const Band& band) {
    DependsOn by_row(own_to_a_row(band));
    DependsOn is_local(defined_within(*band[0]));
    std::vector<const Statement*> products;
    for (const Statement& statement : band.back()->body().statements) {
        if (is_product(statement, by_row)) products.push_back(&statement);
        if (!statement.derived || is_independent(statement) ||
            !has_range_apart_from(statement, is_local))
            continue;
        for (const Statement& inner : statement.body().statements) {
            if (is_product(inner, by_row)) products.push_back(&inner);
        }
    }
    return products;
}

Value price_of_panels(const Site& site, const Band& band) {
    return least_price(options_for(site, band));
}

void build_panels(const Site& site, const Band& band) {
    const std::list<Option> options = options_for(site, band);
    const Value least = least_price(options);
    std::function<void()> chosen;
    for (const Option& option : options) {
        const auto build = [&] {
            const auto launch = [&] { PanelBuilder(site, option).build(); };
            option.on_tensor_cores ? build_where_aligned(site, launch)
                                   : build_with_shared_runs(site, launch);
        };
        chosen = [&, build, others = std::move(chosen)] {
            others ? build_if(site.build, option.price <= least, build, others) : build();
        };
    }
    chosen();
}

}  // namespace lanefold::schedule::gpu
