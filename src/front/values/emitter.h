// Where statements go, what is known to hold there, and which source they are blamed on.
#pragma once

#include <exception>
#include <map>
#include <utility>

#include "analysis/facts.h"
#include "front/values/object.h"
#include "ir/builder.h"
#include "ir/walk.h"

namespace lanefold::front {

// Gives a variable another value until the end of the scope.
template <class T>
class Override {
public:
    Override(T& variable, std::type_identity_t<T> value)
        : variable_(variable), old_(std::exchange(variable, std::move(value))) {}
    ~Override() { variable_ = std::move(old_); }
    Override(const Override&) = delete;

private:
    T& variable_;
    T old_;
};

// A block under construction.
struct Region {
    enum Kind : uint8_t {
        Arm,
        Loop,  // the body of a loop in the source
        Nest,  // the body of a loop over the elements of an array expression
    };
    Kind kind;
    int opened;           // the emitter's clock when it was made
    uint32_t first_node;  // any value with a lower id exists outside it
    ir::Block block;
    Values facts;        // conditions that hold in it
    Values passed;       // and those that hold from here on, since all else has raised
    bool spare = false;  // it repeats what another arm computes, for an unusual case
    std::map<std::vector<uint32_t>, Value> elements;  // of lazy arrays, already computed here
};

// Thrown after a statement that always raises, to abandon the rest of its path.
struct Unreachable {};

// Identifies an expression in one chain of calls, the same each time that the kernel is lowered.
struct ExpressionSite {
    int caller = 0;
    const Node* node = nullptr;
    auto operator<=>(const ExpressionSite&) const = default;
};

class Emitter {
public:
    explicit Emitter(ir::Kernel& kernel) : context(*kernel.context), kernel_(kernel) {}

    ir::Context& context;
    std::vector<Region*> regions;  // those that are open, outermost first
    Value gate;                    // if set, checks apply only where it holds
    ExpressionSite site;
    analysis::Facts ranges;  // knows the bounds of indices, and nothing that holds only in places

    // Whether Python's ints are exact and its floats raise, as they must in users' code. NumPy's
    // functions reckon with sizes, which cannot overflow.
    bool has_exact_ints = false;
    bool has_float_errors = false;
    bool ints_are_promised_to_fit = false;
    // Numbers that meet in a variable take one type: see static_rules.h.
    bool has_static_types = false;

    // Each is true while a variable still is the Python scalar that a loop may replace.
    Values seeds;
    // What a power of ints is meant to be, if there is one whose exponent may have either sign.
    enum class Power : uint8_t { None, Int, Float } power_of_either_sign = Power::None;

    // A loop is first lowered with the types that its variables start with, which may not last.
    // Until they settle, an error only abandons its path, and waits here.
    int unsettled_loops = 0;
    std::exception_ptr pending_error;
    // The code serves one of the types that a value may have. So what Python would reject in it
    // raises only if its path runs.
    bool is_in_a_case = false;

    int tick() { return ++clock_; }
    Value i64(int64_t value) const { return context.i64(value); }
    ir::Builder builder() const { return {context, regions.back()->block}; }

    Region open(Region::Kind kind);
    void within(Region& region, const std::function<void()>& fill);
    // Also catches what abandons a path. Returns whether the end of the region is reached.
    bool try_within(Region& region, const std::function<void()>& fill);
    // Runs `fill` with only the outermost `depth` regions open.
    void at_depth(size_t depth, const std::function<void()>& fill);
    // Appends a statement over finished regions, and returns its results.
    Values close(ir::Kind kind, Values operands, std::initializer_list<Region*> parts,
                 const std::vector<ir::Promise>& promises = {});

    // The condition, or a literal if the open regions decide it.
    Value decide(Value condition) const;

    // Records that `value` is `literal` wherever the condition holds.
    void imply(Value condition, Value value, Value literal);
    // One of the two values that is right whichever way the condition goes, or null.
    Value serving_both(Value condition, Value if_true, Value if_false) const;

    void check(Value condition, ir::Error error, std::string message, const Values& details = {});
    void check(Value condition, const std::string& exception, std::string message,
               const Values& details = {});

    struct Place {
        const Source* source = nullptr;
        Location at;
    };
    const Place& place() const { return place_; }
    void move_to(Place place);
    [[noreturn]] void fail(std::string_view problem, std::string_view advice = {},
                           std::string python_error = {}) const;
    [[noreturn]] void type_error(std::string_view problem, std::string_view advice = {}) const {
        fail(problem, advice, "TypeError");
    }
    // Makes the path raise what Python would.
    [[noreturn]] void raise(const CompileError& error);
    void remark(std::string text);

private:
    ir::Kernel& kernel_;
    Place place_;
    int clock_ = 0;
    ir::ValueMap<std::vector<std::pair<Value, Value>>> implied_;
};

// Blames another place until the end of the scope.
class Visit {
public:
    Visit(Emitter& emitter, Emitter::Place place) : emitter_(emitter), old_(emitter.place()) {
        emitter.move_to(place);
    }
    ~Visit() { emitter_.move_to(old_); }
    Visit(const Visit&) = delete;

private:
    Emitter& emitter_;
    Emitter::Place old_;
};

std::string escape_braces(std::string_view text);  // for the message of a check

// These fold a little more than ir's own, so that types and shapes are decided early.
Value negate(Value condition);
Value equal(Value a, Value b);  // of integers
Value pick(Value condition, Value if_true, Value if_false);

}  // namespace lanefold::front
