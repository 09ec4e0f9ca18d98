#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
// Each group sums a block. It runs twice: the second time one group sums the blocks' sums.
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Out { float sums[]; };
layout(push_constant) uniform Sizes { uint n; uint block; };
shared float of_subgroup[64];

void main() {
    uint first = gl_WorkGroupID.x * block;
    uint end = min(first + block, n);
    float total = 0.0;
    for (uint i = first + gl_LocalInvocationIndex; i < end; i += 256) total += x[i];
    total = subgroupAdd(total);
    if (subgroupElect()) of_subgroup[gl_SubgroupID] = total;
    barrier();
    if (gl_LocalInvocationIndex == 0) {
        for (uint k = 1; k < gl_NumSubgroups; ++k) total += of_subgroup[k];
        sums[gl_WorkGroupID.x] = total;
    }
}
