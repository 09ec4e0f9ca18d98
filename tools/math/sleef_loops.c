/* Applies one of SLEEF's AVX2 functions to arrays, which ctypes cannot do by itself.
   The registers are the same for both widths, and a function of one operand ignores the second. */
#include <immintrin.h>
#include <stddef.h>

void apply(__m256 (*function)(__m256, __m256), const float* x, const float* y, float* out,
           size_t bytes) {
    for (size_t k = 0; k < bytes / sizeof(float); k += 8)
        _mm256_storeu_ps(out + k, function(_mm256_loadu_ps(x + k), _mm256_loadu_ps(y + k)));
}
