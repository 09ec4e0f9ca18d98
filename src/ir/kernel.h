// Statements: a tree of blocks that orders everything which touches memory or control flow.
//
// Pure values float; a statement pins only the variables that it defines. A load's memory state
// is therefore its place in the tree: it sees the stores that come before it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/value.h"

namespace lanefold::ir {

struct Statement;

struct Block {
    Values arguments;  // variables that the owning statement binds
    std::vector<Statement> statements;
    Values yields;
};

enum class Kind : uint8_t {
    // (array, gate, fallback, subscripts...) -> element. Where the gate is false nothing is read
    // and the result is the fallback. Elsewhere each I64 subscript must lie in [0, extent).
    // In a vector access the gate and each subscript are either scalar or as wide as the value.
    Load,
    // (array, gate, value, subscripts...). Lanes are written in rising order.
    Store,
    // (condition, details...). Raises `error` unless the scalar condition holds. `message` may
    // name the details, which are I64, as {0}, {1} and so on; {{ and }} stand for braces.
    Check,
    // (bytes) -> Pointer, aligned to 64 bytes and apart from all other memory. It lives as long
    // as a value or a traced block can reach it. Raises MemoryError for a negative or unobtainable
    // size.
    Allocate,
    // (condition) {then} {else} -> what the chosen block yields. The condition is scalar.
    If,
    // (begin, end, step, initial...) {index, accumulators...} -> the last accumulators.
    // It runs as Python's range does; the step is not 0. Only unit steps are scheduled.
    For,
    // (initial...) {accumulators...} -> what an Exit gives. Only an Exit ends it.
    While,
    // (condition, results...). Leaves the loop in whose body it stands directly.
    Exit,
    // {body} {replay} -> what the body yields. If the body raises, the replay runs, and an error
    // that it raises takes precedence. Reordered loops report the first error in source order so.
    Try,

    // (groups, arguments...) {group, thread, parameters...}. Runs the body on a device, once for
    // each of `threads` threads in each group, in any order. The two indices are U32.
    // There a failed Check ends its own thread. Its last detail is a rank, and of the checks that
    // fail in a launch the one of least rank is raised.
    Launch,
    // Waits for the group, all of whose threads must reach it. They then see each other's stores.
    Barrier,
    // (value, mask) -> the value that thread ^ mask gave. Both are U32, and the mask is a literal.
    // All threads of the group must reach it.
    Exchange,
    // Adds the product of two tiles in shared memory to sums that the group's threads hold. All of
    // them must reach it. Its operands are in tile_product.h.
    Multiply,

    // (arguments...) -> results. It may do anything that its Callee allows.
    Call,
};

enum class Callee : uint8_t {
    // Kernel::functions[number]. It raises RecursionError if the stack has no room for the call.
    Function,
    // (Pointer) -> Pointer. The program that runs the kernel answers the request of that number. It
    // may read all that the pointer leads to, and writes only new memory.
    Host,
    // (I64 address, arguments...) -> at most one result. A C function, which sees no Owned memory.
    Foreign,
    // (arguments...) -> I64. The runtime's routine of that number: see ir/routines.h. It sees no
    // Owned memory, and may use threads and run out of memory.
    Routine,
};

enum class Error : uint8_t {
    Index,
    Value,
    ZeroDivision,
    Overflow,
    Assertion,
    UnboundLocal,
    Memory,
    Raised,  // by a `raise` statement; Statement::exception names the class
    Stop,    // raises nothing, and only ends a thread of a launch
};

inline constexpr size_t max_check_details = 8;
inline constexpr size_t max_rank = 32;
inline constexpr int64_t max_groups = INT32_MAX;
inline constexpr int max_threads = 1024;
// Passes recurse over blocks, so the front end, the parser and the verifier hold nesting to this.
inline constexpr int max_block_depth = 400;

// What a loop does with the iterations that are left when no whole vector step fits.
enum class Tail : uint8_t {
    Narrowing,    // narrower unmasked steps, down to one lane
    Masked,       // masked steps after the unmasked loop
    Folded,       // every step is masked, and there is no second loop
    Overlapping,  // the last step moves back over iterations already run, which must be harmless
    // Already widened: the index counts elements, and the machine masks the last step itself.
    Predicated,
};

// How a For loop is to run. Whoever sets these has shown that its iterations may be reordered.
struct Marks {
    // The vector mark; `lower-for` moves it to the loop's Exit. On an access in a launch, it and
    // the statements after it are a run of so many neighbours, aligned to their size and under one
    // gate.
    int lanes = 1;
    int copies = 1;  // vectors (or scalar iterations) in flight in one step
    Tail tail = Tail::Narrowing;
    bool threaded = false;  // iterations go to threads; such a loop has no accumulators
    bool hardware = false;  // the machine's loop counter can run it
    bool operator==(const Marks&) const = default;
};

struct Statement {
    Kind kind;
    Values operands;
    Values results;
    std::vector<Block> blocks;
    Position position;

    // If: the first block is seldom taken. If it holds a loop, it is compiled on first use.
    bool rare = false;
    bool plain = false;  // Loop: its speed hardly matters, so passes leave it as it stands.
    // Loop: the scheduler made it for a strip or a border of one in the source. It is not unrolled,
    // and `explain` passes over it.
    bool derived = false;
    // Loop: within it, a written array overlaps neither itself nor an array of another address.
    bool no_overlap = false;
    // Loop: it calls, or stores pointers, so its iterations run one by one on the calling thread.
    // If: only scalar code will run it, so it stays a branch.
    bool serial = false;
    // For: the source promises that no iteration needs an element that another writes. So a store
    // in it must not write back an element that it was to leave alone.
    bool independent = false;
    bool zeroed = false;  // Allocate
    // Allocate, zeroed: it may hold pointers, at multiples of 8 bytes, which keep their blocks
    // alive.
    bool traced = false;
    Callee callee = Callee::Function;  // Call
    // Call: see Callee. Barrier: stores in flight need not have landed unless more than so many
    // barriers, this one included, follow them.
    int number = 0;
    // On a Load, and on the Store to shared memory that is its only use: a copy for which the
    // thread does not wait. Neighbours in a run stay neighbours.
    bool in_flight = false;
    // Allocate, of a literal size and directly in a launch: one block for each group. Its address
    // is only ever the first operand of an Op::Array. Barrier: it orders shared memory alone.
    bool shared = false;
    std::optional<Op> atomic;  // Store: the element becomes op(element, value), in one step
    int threads = 0;           // Launch: in each group
    Marks marks;

    Error error = Error::Index;  // Check
    // Check: it may fail before or after any other, and what follows is safe even if it has failed.
    // It stands in a Try, whose replay finds the right error. Store: it notes such a failure.
    bool unordered = false;
    std::string exception;
    std::string message;

    bool is(Kind other) const { return kind == other; }
    bool is_loop() const { return kind == Kind::For || kind == Kind::While; }
    bool is_access() const { return kind == Kind::Load || kind == Kind::Store; }

    // Those from here on are the blocks whose speed matters.
    size_t first_hot_block() const { return rare || plain ? 1 : 0; }

    Value array() const { return operands[0]; }
    Value gate() const { return operands[1]; }
    Value fallback() const { return operands[2]; }
    Value stored() const { return operands[2]; }
    std::span<const Value> subscripts() const { return std::span(operands).subspan(3); }
    void set_array(Value value) { operands[0] = value; }
    void set_gate(Value value) { operands[1] = value; }
    void set_fallback(Value value) { operands[2] = value; }
    void set_stored(Value value) { operands[2] = value; }

    Value condition() const { return operands[0]; }  // Check, If, Exit
    void set_condition(Value value) { operands[0] = value; }
    void set_bytes(Value value) { operands[0] = value; }  // Allocate

    Value groups() const { return operands[0]; }  // Launch
    Value group() const { return blocks[0].arguments[0]; }
    Value thread() const { return blocks[0].arguments[1]; }
    std::span<const Value> arguments() const { return std::span(operands).subspan(1); }
    std::span<const Value> parameters() const { return std::span(blocks[0].arguments).subspan(2); }

    Value begin() const { return operands[0]; }
    Value end() const { return operands[1]; }
    Value step() const { return operands[2]; }
    void set_begin(Value value) { operands[0] = value; }
    void set_end(Value value) { operands[1] = value; }
    void set_step(Value value) { operands[2] = value; }
    Value index() const { return blocks[0].arguments[0]; }
    Block& body() { return blocks[0]; }
    const Block& body() const { return blocks[0]; }
    std::span<const Value> initial() const {
        return std::span(operands).subspan(kind == Kind::For ? 3 : 0);
    }
    std::span<const Value> accumulators() const {
        return std::span(blocks[0].arguments).subspan(kind == Kind::For ? 1 : 0);
    }
};

// One line of the `explain` report.
struct Remark {
    Position position;  // line 0: about the whole kernel
    std::string text;
};

// The body's arguments are the kernel's parameters, and its yields the results. Each variable is
// defined once in the whole tree: copy statements with `clone` (walk.h).
struct Kernel {
    std::shared_ptr<Context> context = std::make_shared<Context>();
    std::string name;
    Block body;
    std::vector<Remark> remarks;
    // What it calls. They share its context and its list, and see none of its variables.
    std::vector<Kernel> functions;
};

}  // namespace lanefold::ir
