#include "schedule/plan/primitive.h"

#include <algorithm>
#include <charconv>
#include <iterator>
#include <map>
#include <sstream>

#include "schedule/plan/region.h"
#include "schedule/threads.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

std::map<std::string_view, const Primitive*>& primitives() {
    static std::map<std::string_view, const Primitive*> all;
    return all;
}

std::optional<double> as_number(std::string_view text) {
    double number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    const bool is_number = error == std::errc() && end == text.end() && text[0] <= '9';
    return is_number ? std::optional(number) : std::nullopt;
}

Value trips_of(const Site& site, const Label& label) {
    std::vector<Statement*> path = path_to(site.draft, label);
    const Statement& loop = *path.back();
    path.pop_back();
    const auto own = std::ranges::find(path, &site.loop());
    const bool is_near = own != path.end() || &loop == &site.loop();
    path.erase(path.begin(), own);
    std::erase_if(path, [](const Statement* around) { return !around->is(Kind::For); });
    const Range range = hull_of(loop, path);
    Block rest{{}, {}, {range.begin, range.end}};
    ValueSet unknown = defined_within(site.loop());
    for (size_t k = site.at; k < site.block->statements.size() && !is_near; ++k)
        unknown.merge(defined_within(site.block->statements[k]));
    require(std::ranges::none_of(rest.yields, DependsOn(unknown)),
            "the trips of " + label + " are not known ahead");
    return maximum(cast(Scalar::F32, range.end - range.begin), 0.0);
}

// The last of those symbols that stands outside all brackets.
size_t find_outermost(std::string_view text, std::string_view symbols) {
    int depth = 0;
    for (size_t at = text.size(); at-- > 0;) {
        depth += (text[at] == ')') - (text[at] == '(');
        if (depth == 0 && symbols.find(text[at]) != std::string_view::npos) return at;
    }
    return std::string_view::npos;
}

Value evaluate(const Site& site, std::string_view text) {
    for (const std::string_view symbols : {"+", "*/"}) {
        const size_t at = find_outermost(text, symbols);
        if (at == std::string_view::npos) continue;
        const Op op = text[at] == '+' ? Op::Add : text[at] == '*' ? Op::Mul : Op::Div;
        const Value left = evaluate(site, text.substr(0, at));
        return binary(op, left, evaluate(site, text.substr(at + 1)));
    }
    if (text.starts_with('(') && text.ends_with(')'))
        return evaluate(site, text.substr(1, text.size() - 2));
    if (const auto number = as_number(text)) return site.context.real(Scalar::F32, *number);
    if (text != "work") return trips_of(site, Label(text));
    require(site.loop().is(Kind::For), "`work` needs a single nest");
    return cycles_of(site.loop(), {});
}

// Tests want each step at tiny sizes, and its other version now and then.
int64_t stir(const Site& site) {
    return std::ssize(site.draft.planning.plan) + site.loop().position.line;
}

}  // namespace

Value Size::estimate(const Site& site) const { return evaluate(site, text_); }

Value Size::count(const Site& site, int32_t most) const {
    const Value wanted = estimate(site);
    if (site.settings.eager_schedule) return site.context.i64(2 + stir(site) % 4);
    return maximum(whole_number(wanted, most), 1);
}

Value Condition::holds(const Site& site) const {
    Value all = site.context.boolean(true);
    for (const auto& [left, comparison, right] : clauses_) {
        const Value a = left.estimate(site);
        const Value b = right.estimate(site);
        all = all & (comparison == "<"    ? a < b
                     : comparison == "<=" ? a <= b
                     : comparison == ">"  ? a > b
                                          : a >= b);
    }
    if (!site.settings.eager_schedule || clauses_.empty()) return all;
    return ne(mod(cast(Scalar::I64, clauses_[0].left.estimate(site)) + stir(site), 3), 0);
}

Words::Words(const std::string& step) {
    constexpr size_t longest_step = 1000;
    require(step.size() <= longest_step, "a step has at most 1000 characters");
    std::istringstream stream(step);
    words_.assign(std::istream_iterator<std::string>(stream), {});
}

std::string Words::next(std::string_view what) {
    if (next_ < words_.size()) return words_[next_++];
    throw Refusal(next_ == 0 ? "it is empty"
                             : fmt::format("{} is missing; write `{}`", what,
                                           find_primitive(words_[0]).usage));
}

bool Words::takes(std::string_view word) {
    const bool is_next = next_ < words_.size() && words_[next_] == word;
    next_ += is_next;
    return is_next;
}

void Words::expect(std::string_view word) {
    if (!takes(word))
        throw Refusal(
            fmt::format("`{}` is missing; write `{}`", word, find_primitive(words_[0]).usage));
}

int Words::number(int most) {
    const double number = as_number(next("a number")).value_or(0);
    require(1 <= number && number <= most && number == static_cast<int>(number),
            fmt::format("a whole number from 1 to {} is needed", most));
    return static_cast<int>(number);
}

Condition Words::condition() {
    std::vector<Condition::Clause> clauses;
    while (takes(clauses.empty() ? "when" : "and")) {
        Size left = size();
        std::string comparison = next("a comparison");
        require(comparison == "<" || comparison == "<=" || comparison == ">" || comparison == ">=",
                "sizes are compared with <, <=, > or >=");
        clauses.push_back({std::move(left), std::move(comparison), size()});
    }
    return Condition(std::move(clauses));
}

void Words::end() const {
    if (next_ < words_.size())
        throw Refusal(fmt::format("`{}` is out of place; write `{}`", words_[next_],
                                  find_primitive(words_[0]).usage));
}

Primitive::Primitive(std::string_view usage, Apply apply) : usage(usage), apply(apply) {
    primitives()[name()] = this;
}

const Primitive& find_primitive(std::string_view name) {
    if (const auto found = primitives().find(name); found != primitives().end())
        return *found->second;
    std::string names;
    for (const auto& [known, primitive] : primitives())
        names += fmt::format("{}{}", names.empty() ? "" : ", ", known);
    throw Refusal(fmt::format("there is no primitive `{}`; they are {}", name, names));
}

void replace_when(Site& site, Value condition, Expected expected,
                  const std::function<Values(Builder&)>& special, size_t count) {
    if (condition.is_true()) return site.replace(special, count);
    require(!condition.is_false(), "its condition never holds");
    const auto both = [&](Builder& build) {
        Block plain = build.nested({}, [&] {
            Substitution fresh;
            Values results;
            for (const Statement& statement :
                 std::span(site.block->statements).subspan(site.at, count)) {
                for (const Value result : build.append(clone(statement, fresh)).results)
                    results.push_back(result);
            }
            return results;
        });
        Block changed = build.nested({}, [&] { return special(build); });
        const bool is_usual = expected == Expected::Usually;
        if (is_usual) std::swap(plain, changed);
        Values results = build.compound(Kind::If, {is_usual ? ~condition : condition},
                                        {std::move(changed), std::move(plain)});
        build.last().rare = true;
        return results;
    };
    site.replace(both, count);
}

}  // namespace lanefold::schedule
