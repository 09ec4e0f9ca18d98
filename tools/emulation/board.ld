/* QEMU's mps3-an547: the vector table at 0, and all else in its DRAM. */
SECTIONS {
    .vectors 0 : { KEEP(*(.vectors)) }
    .text 0x60000000 : { *(.text*) *(.rodata*) }
    .data : { *(.data*) *(.bss*) }
    /DISCARD/ : { *(.ARM.exidx*) }
}
