#version 450
layout(local_size_x = 32, local_size_y = 8) in;
layout(binding = 0) readonly buffer Grid { float grid[]; };
layout(binding = 1) writeonly buffer Out { float result[]; };
layout(push_constant) uniform Sizes { uint rows; uint cols; };

void main() {
    uint i = gl_GlobalInvocationID.y + 1;
    uint j = gl_GlobalInvocationID.x + 1;
    if (i + 1 >= rows || j + 1 >= cols) return;
    uint at = i * cols + j;
    result[at] = 0.25 * (grid[at - cols] + grid[at + cols] + grid[at - 1] + grid[at + 1]);
}
