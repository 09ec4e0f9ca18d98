// Gives a function's parameters their arguments.
#include <fmt/core.h>

#include "front/lowering/lowering.h"

namespace lanefold::front {
namespace {

// A library function goes by the name that the user wrote.
std::string shown_name(const Frame& frame) {
    std::string name = frame.function.node->text;
    return frame.is_library ? name.substr(name.find('_') + 1) : name;
}

bool takes_keyword(const Node& parameter) {
    return parameter.passing == Passing::Either || parameter.passing == Passing::Keyword;
}

}  // namespace

void Lowering::spread_keywords(const Object& mapping, Arguments& arguments) {
    if (!is_record_of(mapping, "Keywords")) {
        if (arguments.spread)
            emitter.fail("a call takes `**` of only one dict", "join them with `|`");
        arguments.spread = mapping;
        return;
    }
    const Objects& names = mapping.as<Tuple>()->items[0].as<Tuple>()->items;
    const Objects& values = mapping.as<Tuple>()->items[1].as<Tuple>()->items;
    for (size_t k = 0; k < names.size(); ++k) {
        if (!names[k].as<Symbol>())
            emitter.fail("the names of these keywords differ from path to path", "use a `lambda`");
        arguments.keywords.emplace_back(names[k].as<Symbol>()->text, values[k]);
    }
}

// Until something changes it, each value keeps its own type.
Object Lowering::rest_of_keywords(const Arguments& rest, const Node& parameter,
                                  const Objects& taken) {
    Tuple names;
    Tuple values;
    for (const auto& [name, value] : rest.keywords) {
        names.items.push_back(text(name));
        values.items.push_back(value);
    }
    Tuple keywords = *record_of("Keywords", {"names", "given"}, {names, values}).as<Tuple>();
    keywords.shape = &shape_here("Keywords", nullptr, &parameter);
    if (!rest.spread && !keywords.shape->is_noted(Shape::in_memory)) return keywords;
    return call_library("dict_of_keywords",
                        {keywords, rest.spread ? rest.spread : none(), Tuple{taken}});
}

// The parameters before `first` have their arguments, and so have any that keywords name.
void Lowering::bind_spread(const Function& function, const Object& spread, size_t first,
                           Objects& bound) {
    const Nodes& parameters = function.node->children;
    int64_t taken = 0;
    for (size_t k = 0; k < parameters.size(); ++k) {
        const Node& parameter = *parameters[k];
        const Override site(emitter.site, {plan_.number(emitter.site), &parameter});
        if (parameter.passing == Passing::Rest) {
            bound[k] =
                call_library("rest_of_spread", {bound[k], spread, python(emitter.i64(taken))});
            return;
        }
        if (k < first) continue;
        if (bound[k] || parameter.passing > Passing::Positional) break;
        bound[k] = call_library("spread_item",
                                {spread, python(emitter.i64(taken++)), default_of(function, k)});
    }
    call_library("check_spread", {spread, python(emitter.i64(taken))});
}

// Or an ellipsis, if it has none.
Object Lowering::default_of(const Function& function, size_t place) {
    const Node& parameter = (*function.node)[place];
    if (!parameter.has(0)) return Symbol{Symbol::Ellipsis};
    return function.parent ? function.defaults[place]
                           : import(function.resolver->default_of(parameter), parameter.text);
}

void Lowering::bind_parameters(Frame& frame, const Arguments& arguments) {
    const Function& function = frame.function;
    const Nodes& parameters = function.node->children;
    const auto refuse = [&](std::string_view problem) {
        emitter.type_error(
            fmt::format("{}() {}", shown_name(frame), problem),
            frame.is_library ? "a kernel may support only some of its arguments" : "");
    };
    Objects bound(parameters.size());
    auto next = arguments.positional.begin();
    const auto end = arguments.positional.end() - (ends_in_a_spread(arguments) ? 1 : 0);
    for (size_t k = 0; k < parameters.size(); ++k) {
        const Passing passing = parameters[k]->passing;
        if (passing == Passing::Rest) {
            bound[k] = Tuple{{std::exchange(next, end), next}};
        } else if (passing <= Passing::Positional && next != end) {
            bound[k] = *next++;
        }
    }
    if (next != end) refuse("got too many positional arguments");

    const bool takes_any =
        !parameters.empty() && parameters.back()->passing == Passing::RestKeywords;
    Arguments rest{.spread = arguments.spread};
    for (const auto& [keyword, value] : arguments.keywords) {
        const size_t k = frame.locals->slot(keyword);
        if (k < parameters.size() && takes_keyword(*parameters[k])) {
            if (bound[k]) refuse(fmt::format("got multiple values for argument '{}'", keyword));
            bound[k] = value;
        } else if (takes_any) {
            rest.keywords.emplace_back(keyword, value);
        } else {
            refuse(fmt::format("got an unexpected keyword argument '{}'", keyword));
        }
    }

    if (end != arguments.positional.end())
        bind_spread(function, *end, end - arguments.positional.begin(), bound);

    Objects taken;  // from the spread dict, where it has them
    Objects given;
    for (size_t k = 0; k < parameters.size() - takes_any; ++k) {
        const Node& parameter = *parameters[k];
        const bool may_be_spread = arguments.spread && takes_keyword(parameter);
        if (may_be_spread) (bound[k] ? given : taken).push_back(text(parameter.text));
        if (bound[k]) continue;
        if (!parameter.has(0) && !may_be_spread)
            refuse(fmt::format("is missing the argument '{}'", parameter.text));
        bound[k] = default_of(function, k);
        if (may_be_spread)
            bound[k] = call_library("keyword_from", {arguments.spread, taken.back(), bound[k]});
    }
    if (arguments.spread)
        call_library("check_keywords",
                     {arguments.spread, Tuple{given}, takes_any ? none() : Tuple{taken}});
    if (takes_any) bound.back() = rest_of_keywords(rest, *parameters.back(), taken);
    for (size_t k = 0; frame.has_static_types && k < parameters.size(); ++k) {
        const std::string& name = parameters[k]->text;
        bound[k] = static_typing.declared(frame, "(" + name + ")", bound[k]);
        bound[k] = static_typing.declared(frame, "<" + name + ">", bound[k]);
    }
    std::ranges::move(bound, frame.slots.begin());
}

}  // namespace lanefold::front
