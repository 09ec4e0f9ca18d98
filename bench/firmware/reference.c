/* The loops of kernels.py as a C programmer would write them. The parameters are those of Lanefold's
 * headers, so that one program calls both. */
#include <stddef.h>
#include <stdint.h>

#define IN(type, name) const type *restrict name, size_t name##_size
#define OUT(type, name) type *restrict name, size_t name##_size
#define IN2(type, name) const type *restrict name, int name##_rows, int name##_columns, int name##_stride
#define OUT2(type, name) type *restrict name, int name##_rows, int name##_columns, int name##_stride
#define UNUSED void *workspace, size_t workspace_bytes

static inline int32_t saturate(int32_t value, int32_t low, int32_t high) {
    return value < low ? low : value > high ? high : value;
}

int add(IN(float, x), IN(float, y), OUT(float, out), UNUSED) {
    for (size_t i = 0; i < x_size; ++i) out[i] = x[i] + y[i];
    return 0;
}

int saxpy(float a, IN(float, x), OUT(float, y), UNUSED) {
    for (size_t i = 0; i < x_size; ++i) y[i] += a * x[i];
    return 0;
}

int dot_f32(IN(float, x), IN(float, y), UNUSED, float *result) {
    float total = 0;
    for (size_t i = 0; i < x_size; ++i) total += x[i] * y[i];
    *result = total;
    return 0;
}

int dot_q15(IN(int16_t, x), IN(int16_t, y), UNUSED, int64_t *result) {
    int64_t total = 0;
    for (size_t i = 0; i < x_size; ++i) total += x[i] * y[i];
    *result = total;
    return 0;
}

int dot_q7(IN(int8_t, x), IN(int8_t, y), UNUSED, int32_t *result) {
    int32_t total = 0;
    for (size_t i = 0; i < x_size; ++i) total += x[i] * y[i];
    *result = total;
    return 0;
}

int fir(IN(float, x), IN(float, taps), OUT(float, out), UNUSED) {
    for (size_t i = 0; i < out_size; ++i) {
        float total = 0;
        for (size_t k = 0; k < taps_size; ++k) total += x[i + k] * taps[k];
        out[i] = total;
    }
    return 0;
}

int add_q15(IN(int16_t, x), IN(int16_t, y), OUT(int16_t, out), UNUSED) {
    for (size_t i = 0; i < x_size; ++i) out[i] = saturate(x[i] + y[i], -32768, 32767);
    return 0;
}

int multiply_q15(IN(int16_t, x), IN(int16_t, y), OUT(int16_t, out), UNUSED) {
    for (size_t i = 0; i < x_size; ++i) out[i] = saturate((x[i] * y[i] + 16384) >> 15, -32768, 32767);
    return 0;
}

int fir_q15(IN(int16_t, x), IN(int16_t, taps), OUT(int16_t, out), UNUSED) {
    for (size_t i = 0; i < out_size; ++i) {
        int64_t total = 0;
        for (size_t k = 0; k < taps_size; ++k) total += x[i + k] * taps[k];
        total >>= 15;
        out[i] = total < -32768 ? -32768 : total > 32767 ? 32767 : total;
    }
    return 0;
}

int matvec(IN2(float, a), IN(float, x), OUT(float, out), UNUSED) {
    for (int i = 0; i < a_rows; ++i) {
        float total = 0;
        for (int j = 0; j < a_columns; ++j) total += a[i * a_stride + j] * x[j];
        out[i] = total;
    }
    return 0;
}

int matmul(IN2(float, a), IN2(float, b), OUT2(float, out), UNUSED) {
    for (int i = 0; i < a_rows; ++i) {
        for (int j = 0; j < b_columns; ++j) {
            float total = 0;
            for (int k = 0; k < a_columns; ++k) total += a[i * a_stride + k] * b[k * b_stride + j];
            out[i * out_stride + j] = total;
        }
    }
    return 0;
}

int dense_q7(IN2(int8_t, weights), IN(int8_t, x), IN(int32_t, bias), OUT(int8_t, out), UNUSED) {
    for (int i = 0; i < weights_rows; ++i) {
        int32_t total = bias[i];
        for (int j = 0; j < weights_columns; ++j) total += weights[i * weights_stride + j] * x[j];
        out[i] = saturate((total + 128) >> 8, -128, 127);
    }
    return 0;
}

int convolve_3x3(IN2(float, image), IN2(float, weights), OUT2(float, out), UNUSED) {
    for (int y = 0; y < out_rows; ++y) {
        for (int x = 0; x < out_columns; ++x) {
            float total = 0;
            for (int dy = 0; dy < 3; ++dy) {
                for (int dx = 0; dx < 3; ++dx)
                    total += image[(y + dy) * image_stride + x + dx] * weights[dy * weights_stride + dx];
            }
            out[y * out_stride + x] = total;
        }
    }
    return 0;
}

int depthwise_q7(IN2(int8_t, x), IN2(int8_t, taps), OUT2(int8_t, out), UNUSED) {
    for (int t = 0; t < out_rows; ++t) {
        for (int channel = 0; channel < out_columns; ++channel) {
            int32_t total = 0;
            for (int k = 0; k < taps_rows; ++k)
                total += x[(t + k) * x_stride + channel] * taps[k * taps_stride + channel];
            out[t * out_stride + channel] = saturate((total + 64) >> 7, -128, 127);
        }
    }
    return 0;
}

int max_pool_q7(IN2(int8_t, x), int32_t window, OUT2(int8_t, out), UNUSED) {
    for (int t = 0; t < out_rows; ++t) {
        for (int channel = 0; channel < out_columns; ++channel) {
            int8_t best = -128;
            for (int k = 0; k < window; ++k) {
                const int8_t next = x[(t * window + k) * x_stride + channel];
                best = next > best ? next : best;
            }
            out[t * out_stride + channel] = best;
        }
    }
    return 0;
}

int magnitude_squared(IN(float, pairs), OUT(float, out), UNUSED) {
    for (size_t i = 0; i < out_size; ++i)
        out[i] = pairs[2 * i] * pairs[2 * i] + pairs[2 * i + 1] * pairs[2 * i + 1];
    return 0;
}
