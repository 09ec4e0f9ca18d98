// A primitive is one transformation of loops. It reads the words of its step, checks that the
// change is legal, and only then makes it; otherwise it throws a Refusal. Each has a file in
// primitives/.
#pragma once

#include "schedule/plan/draft.h"

namespace lanefold::schedule {

// A number that is computed when the kernel runs, such as `i*k*8+512`. A label stands for the trips
// of that loop, at their most, and `work` for the innermost iterations of the whole nest.
class Size {
public:
    explicit Size(std::string text) : text_(std::move(text)) {}

    ir::Value estimate(const Site& site) const;  // an F32
    // An I64 from 1 to `most`. It is a literal if the text is one.
    ir::Value count(const Site& site, int32_t most = INT32_MAX / 2) const;

private:
    std::string text_;
};

// `when k >= 512 and i*k > 1e5`. With no clause it always holds.
class Condition {
public:
    struct Clause {
        Size left;
        std::string comparison;
        Size right;
    };
    explicit Condition(std::vector<Clause> clauses) : clauses_(std::move(clauses)) {}

    ir::Value holds(const Site& site) const;

private:
    std::vector<Clause> clauses_;
};

class Words {
public:
    explicit Words(const std::string& step);

    std::string next(std::string_view what);
    bool takes(std::string_view word);  // if it is the next
    void expect(std::string_view word);
    Label loop() { return next("a loop"); }
    Size size() { return Size(next("a size")); }
    int number(int most);
    Condition condition();
    void end() const;

private:
    std::vector<std::string> words_;
    size_t next_ = 0;
};

// A primitive's file defines one of these at namespace scope.
struct Primitive {
    using Apply = void (*)(Draft&, Words&);
    Primitive(std::string_view usage, Apply apply);

    std::string_view name() const { return usage.substr(0, usage.find(' ')); }

    std::string_view usage;
    Apply apply;
};

const Primitive& find_primitive(std::string_view name);

// Builds `special` where the condition holds, and else a copy of the statements at the site. The
// special version is compiled on first use, unless it is the usual one.
enum class Expected : uint8_t { Seldom, Usually };
void replace_when(Site& site, ir::Value condition, Expected expected,
                  const std::function<ir::Values(ir::Builder&)>& special, size_t count = 1);

}  // namespace lanefold::schedule
