#version 450
#extension GL_EXT_control_flow_attributes : require
// A group computes 64 x 64 elements from tiles in shared memory, and a thread 4 x 4 of them.
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer Out { float result[]; };
layout(push_constant) uniform Sizes { uint rows; uint cols; uint depth; };
shared float a_tile[16][64];
shared float b_tile[16][64];

void main() {
    uvec2 corner = gl_WorkGroupID.xy * 64;
    uvec2 own = gl_LocalInvocationID.xy * 4;
    float total[4][4];
    [[unroll]] for (uint e = 0; e < 16; ++e) total[e / 4][e % 4] = 0.0;

    for (uint first = 0; first < depth; first += 16) {
        [[unroll]] for (uint part = 0; part < 4; ++part) {
            uint e = part * 256 + gl_LocalInvocationIndex;
            uint i = corner.y + e / 16, k = first + e % 16;
            a_tile[e % 16][e / 16] = i < rows && k < depth ? a[i * depth + k] : 0.0;
            uint j = corner.x + e % 64;
            k = first + e / 64;
            b_tile[e / 64][e % 64] = j < cols && k < depth ? b[k * cols + j] : 0.0;
        }
        barrier();
        for (uint k = 0; k < 16; ++k) {
            float left[4], right[4];
            [[unroll]] for (uint e = 0; e < 4; ++e) {
                left[e] = a_tile[k][own.y + e];
                right[e] = b_tile[k][own.x + e];
            }
            [[unroll]] for (uint e = 0; e < 16; ++e) total[e / 4][e % 4] += left[e / 4] * right[e % 4];
        }
        barrier();
    }

    [[unroll]] for (uint e = 0; e < 16; ++e) {
        uvec2 at = corner + own + uvec2(e % 4, e / 4);
        if (at.y < rows && at.x < cols) result[at.y * cols + at.x] = total[e / 4][e % 4];
    }
}
