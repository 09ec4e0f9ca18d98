// Private to this folder.
#pragma once

namespace llvm {
class Module;
}

namespace lanefold::target {

// Takes the emitter's own module, before any pass has changed it.
void use_overflow_flags(llvm::Module& module);

}  // namespace lanefold::target
