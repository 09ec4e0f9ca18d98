cmake_minimum_required(VERSION 3.25)

set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER clang-22)
set(CMAKE_C_COMPILER_TARGET thumbv8.1m.main-none-eabihf)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
project(Firmware C)

find_package(Lanefold REQUIRED)

add_executable(firmware main.c board.c)
target_compile_options(firmware PRIVATE -mcpu=cortex-m55 -O2 -ffreestanding)
target_link_options(firmware PRIVATE -nostdlib -fuse-ld=lld -T ${PROJECT_SOURCE_DIR}/board.ld)
lanefold_add_kernels(firmware FILE prototype.py CPU cortex-m55 EXPORT NO_OVERLAP
    KERNELS record features_of classify DEPENDS features.py sounds.py weights.npz)

add_custom_target(run USES_TERMINAL COMMAND qemu-system-arm -M mps3-an547 -display none
    -serial none -monitor none -semihosting -kernel $<TARGET_FILE:firmware>)
