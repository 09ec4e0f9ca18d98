#include "driver/aot/c_names.h"

#include <algorithm>
#include <ranges>
#include <string_view>

#include "support/os.h"

namespace lanefold::driver {
namespace {

// In these lists, one * stands for any text.

// Those that Python allows as names, with what the header itself includes and defines.
constexpr std::string_view keywords =
    "alignas alignof and_eq asm auto bitand bitor bool case catch char co_await co_return co_yield "
    "compl concept const const_cast consteval constexpr constinit contract_assert decltype default "
    "delete do double dynamic_cast enum explicit export extern false float friend goto inline int "
    "long main mutable namespace new noexcept not_eq NULL nullptr offsetof operator or_eq private "
    "protected public register reinterpret_cast requires restrict short signed sizeof static "
    "static_assert static_cast struct switch template this thread_local throw true typedef typeid "
    "typename typeof typeof_unqual union unsigned using virtual void volatile xor xor_eq int*_t "
    "uint*_t size*_t ptrdiff*_t wchar*_t char*_t INT*_MAX UINT*_MAX SIZE*_MAX PTRDIFF*_MAX "
    "INT*_MIN PTRDIFF*_MIN";

// These replace a parameter's name too. The header shields one that starts with a capital.
constexpr std::string_view lowercase_macros =
    "complex errno h_errno i386 imaginary linux math_errhandling noreturn sa_handler sa_sigaction "
    "sched_priority si_addr si_band si_fd si_int si_pid si_ptr si_status si_uid si_value st_atime "
    "st_ctime st_mtime stderr stdin stdout unix";

// What the library's headers, the compilers and the linker define without a symbol in the library.
constexpr std::string_view other_library_names =
    "alloca assert assert_perror at_quick_exit atexit atomic_bool atomic_char atomic_compare_* "
    "atomic_exchange* atomic_fetch_* atomic_flag* atomic_init atomic_int atomic_is_lock_free "
    "atomic_load* atomic_long atomic_store* atomic_*_fence atomic_uint be*toh ckd_* fd_mask fd_set "
    "fpclassify htobe* htole* iscanonical iseqsig isfinite isgreater isgreaterequal isless "
    "islessequal islessgreater isnormal issignaling issubnormal isunordered iszero jmp_buf "
    "kill_dependency le*toh memory_order* once_flag pthread_* sigjmp_buf signbit sigsetjmp std "
    "stdc_* strdupa strlcat strlcpy strndupa u_char u_int u_long u_short uint ulong unreachable "
    "ushort va_arg va_copy va_end va_list va_start _edata _end _etext _fini _init _start "
    "acospi asinpi atan2pi atanpi cospi exp10m1 exp2m1 log10p1 log2p1 logp1 sinpi tanpi "
    "BIG_ENDIAN BUFSIZ BYTE_ORDER CHAR_BIT CLOCKS_PER_SEC CMPLX* DBL_* DECIMAL_DIG EACCES EAGAIN "
    "EBUSY EDOM EEXIST EFAULT EILSEQ EINTR EINVAL EIO ENOENT ENOMEM EOF EOVERFLOW EPERM ERANGE "
    "EXIT_FAILURE EXIT_SUCCESS FE_* FILE FLT_* FP_* HUGE_VAL* I INFINITY INT*_C LC_* LDBL_* "
    "LITTLE_ENDIAN MAXFLOAT M_1_PI M_2_* M_E M_LN* M_LOG* M_PI* M_SQRT* NAN NDEBUG SEEK_* SIGABRT "
    "SIGFPE SIGILL SIGINT SIGKILL SIGSEGV SIGTERM SIG_* UINT*_C WEOF CHAR_M* INT*_WIDTH "
    "LLONG_M* LONG_M* PATH_MAX RAND_MAX SCHAR_M* SHRT_M* SIZE_WIDTH UCHAR_MAX UINT*_WIDTH "
    "ULLONG_MAX ULONG_MAX USHRT_MAX WCHAR_M* WINT_M* clock_t dev_t div_t double_t fenv_t float_t "
    "fpos_t gid_t id_t key_t ldiv_t lldiv_t locale_t max_align_t mbstate_t mode_t nullptr_t off_t "
    "pid_t sig_atomic_t sigset_t ssize_t stack_t time_t timer_t uid_t wint_t";

// With the kernel's folder on the include path, its header would be found in their place.
constexpr std::string_view library_headers =
    "ctype endian features fenv inttypes iso646 limits locale math stdalign stdarg stdatomic "
    "stdbit stdbool stdckdint stddef stdint stdio stdlib stdnoreturn string strings tgmath threads "
    "uchar unistd wchar";

bool is_among(std::string_view patterns, std::string_view name) {
    for (const auto word : std::views::split(patterns, ' ')) {
        const std::string_view pattern(word.begin(), word.end());
        const size_t star = pattern.find('*');
        if (star == std::string_view::npos
                ? name == pattern
                : name.size() + 1 >= pattern.size() && name.starts_with(pattern.substr(0, star)) &&
                      name.ends_with(pattern.substr(star + 1)))
            return true;
    }
    return false;
}

bool belongs_to_the_compiler(std::string_view name) {
    return name.size() > 1 && name[0] == '_' &&
           (name[1] == '_' || (name[1] >= 'A' && name[1] <= 'Z'));
}

// An object that defined it would take its place in the whole program. This machine's library
// stands for the target's, since it has all of ISO C and POSIX.
bool is_library_symbol(const std::string& name) { return os::is_in_c_library(name.c_str()); }

}  // namespace

std::string clash_of_function(const std::string& name) {
    if (is_among(keywords, name) || belongs_to_the_compiler(name)) return "C or C++ reserves it";
    if (name.starts_with("LANEFOLD_")) return "the header uses such names";
    if (is_library_symbol(name) || is_among(lowercase_macros, name) ||
        is_among(other_library_names, name))
        return "the C library has that name";
    if (is_among(library_headers, name)) return "its header would hide <" + name + ".h>";
    return "";
}

std::string parameter_name(const std::string& name) {
    if (belongs_to_the_compiler(name)) return "p" + name;
    const bool is_taken = is_among(keywords, name) || is_among(lowercase_macros, name) ||
                          (name.starts_with("LANEFOLD_") && !name.ends_with('_'));
    return is_taken ? name + '_' : name;
}

}  // namespace lanefold::driver
