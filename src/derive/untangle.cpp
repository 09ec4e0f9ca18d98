#include "derive/reverse.h"
namespace lanefold::derive {
void untangle(ir::Kernel&) {}
}  // namespace lanefold::derive
