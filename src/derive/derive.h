// Derivatives. The front end marks the code to differentiate, and `differentiate` replaces each
// mark by plain IR before any other pass sees it. docs/gradients.md describes the method.
#pragma once

#include "ir/kernel.h"

namespace lanefold::derive {

enum class Mode : uint8_t {
    Forward,
    Reverse,
    ReverseAgain,  // the function has run before, so it must leave all but its inputs alone
};

struct Request {
    Mode mode;
    ir::Values inputs;    // floats, and Op::Arrays of them
    ir::Values tangents;  // Forward: one like each input
    // What stands for each input in the body: a float, or the address of a dense array in C order.
    ir::Values variables;
    ir::Values arrays;  // others that the body may reach, whole
    // The first yields of the body are differentiated: one float, or in Forward mode any floats and
    // addresses. Fillers for the answers follow, one for each output in Forward mode and else for
    // each input. The rest pass through.
    size_t output_count;
    ir::Block body;
};

// An If that always runs the body, so that the front end's own passes need not know of requests.
// The caller gives it a result for each yield.
ir::Statement mark_of(Request request, ir::Context& context);
bool is_request(const ir::Statement& statement);
Request request_in(ir::Statement mark);

// A statement whose result has the value of one float, and the derivative of another. The library
// gives rules to routines by it. Such a rule holds only once, so one that has served is `derived`.
ir::Statement surrogate(ir::Value value, ir::Value model);
// Its result has the value, and changes with each operand by the slope that follows it in the list.
// The slopes are differentiated in turn, so this holds at every order.
ir::Statement surrogate_with_slopes(ir::Value value, const ir::Values& operands_and_slopes);
bool holds_once(const ir::Statement& surrogate);
struct Partial {
    ir::Value operand;
    ir::Value slope;
};
std::vector<Partial> partials_of(const ir::Statement& surrogate);
bool is_surrogate(const ir::Statement& statement);

// There is no derivative, or none that could be trusted.
struct Refusal {
    ir::Position position;
    std::string problem;
    std::string advice;
};

bool has_requests(const ir::Kernel& kernel);

enum class Memory : uint8_t {
    Heap,
    Buffers,    // no pointer may be stored
    Workspace,  // also, each size needs a bound that is a polynomial
};

// Throws Refusal.
void differentiate(ir::Kernel& kernel, Memory memory);

}  // namespace lanefold::derive
