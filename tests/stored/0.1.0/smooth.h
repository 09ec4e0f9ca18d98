/*
 * smooth(f32[:, :], f32) of kernels.py, compiled by Lanefold for x86-64-v2.
 */
#ifndef LANEFOLD_KERNEL_smooth_H
#define LANEFOLD_KERNEL_smooth_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef LANEFOLD_STATUS
#define LANEFOLD_STATUS
enum {
    LANEFOLD_OK = 0,                  /* success */
    LANEFOLD_INDEX_ERROR = 1,         /* an index is out of range */
    LANEFOLD_VALUE_ERROR = 2,         /* shapes do not match, or another ValueError */
    LANEFOLD_ZERO_DIVISION_ERROR = 3, /* a Python int was divided by zero */
    LANEFOLD_OVERFLOW_ERROR = 4,      /* a Python number does not fit its type */
    LANEFOLD_ASSERTION_ERROR = 5,     /* an assert failed */
    LANEFOLD_UNBOUND_LOCAL_ERROR = 6, /* a variable was read before it was set */
    LANEFOLD_MEMORY_ERROR = 7,        /* the workspace is too small */
    LANEFOLD_RAISED_ERROR = 8         /* the kernel raised some other exception */
};
#endif

/* A workspace of this many bytes is always enough. It may have any alignment. */
#define SMOOTH_WORKSPACE_BYTES(image_size0, image_size1) ((size_t)126 + 4 * (size_t)(image_size0) * (size_t)(image_size1))

#ifdef __cplusplus
extern "C" {
#endif

/*
 * image             2-D float32 array, only read
 * image_size0       its length along axis 0
 * image_size1       its length along axis 1
 * image_stride0     its step along axis 0, in elements
 * image_stride1     its step along axis 1, in elements
 * weight            float32
 * workspace         memory for temporaries
 * workspace_bytes   its size
 * result_0          receives the 2-D array that is returned, which lies in the workspace or in an argument
 * result_0_size0    receives its length along axis 0
 * result_0_size1    receives its length along axis 1
 * result_0_stride0  receives its step along axis 0, in elements
 * result_0_stride1  receives its step along axis 1, in elements
 * result_1          receives the Python int that is returned
 *
 * Returns LANEFOLD_OK or an error. After an error, the results and the elements that the
 * kernel would have written are unspecified. No length or step may exceed 2^48.
 */
int smooth(
    const float *image,
    size_t image_size0,
    size_t image_size1,
    ptrdiff_t image_stride0,
    ptrdiff_t image_stride1,
    float weight,
    void *workspace,
    size_t workspace_bytes,
    float **result_0,
    size_t *result_0_size0,
    size_t *result_0_size1,
    ptrdiff_t *result_0_stride0,
    ptrdiff_t *result_0_stride1,
    int64_t *result_1);

#ifdef __cplusplus
}
#endif

#endif
