// Frees a C function from its caller's rounding mode and flush-to-zero switches. Private to this
// folder.
#pragma once

namespace llvm {
class Function;
}

namespace lanefold::target {

// Sets the default state on entry, if it is any other, and puts the caller's back at each return.
// A function that computes no floats stays as it is.
void use_default_float_state(llvm::Function& function);

}  // namespace lanefold::target
