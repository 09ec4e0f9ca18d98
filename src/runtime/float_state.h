// Each thread has its own rounding mode and flush-to-zero switches, which any library may set.
#pragma once

#include <cfenv>
#include <cstdint>

namespace lanefold::runtime {

// While it lives, this thread rounds to nearest, keeps subnormals and traps on nothing. The state
// is seldom any other, and then this only reads it.
class DefaultFloatState {
public:
    DefaultFloatState() : has_changed_(!is_default()) {
        if (!has_changed_) return;
        std::fegetenv(&callers_);
        std::fesetenv(FE_DFL_ENV);
    }
    ~DefaultFloatState() {
        if (has_changed_) std::fesetenv(&callers_);
    }
    DefaultFloatState(const DefaultFloatState&) = delete;

private:
    static bool is_default() {
#if defined(__x86_64__)
        constexpr uint32_t raised_flags = 0x3f;
        uint32_t sse = 0;
        uint16_t x87 = 0;  // the C library reads the rounding mode here when it parses a number
        asm volatile("stmxcsr %0\n\tfnstcw %1" : "=m"(sse), "=m"(x87));
        return (sse & ~raised_flags) == 0x1f80 && x87 == 0x37f;
#elif defined(__aarch64__)
        uint64_t control = 0;
        asm volatile("mrs %0, fpcr" : "=r"(control));
        return control == 0;
#else
        return false;
#endif
    }

    bool has_changed_;
    std::fenv_t callers_;
};

}  // namespace lanefold::runtime
