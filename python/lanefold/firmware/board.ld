/* The vector table where the processor looks for it, and all else in one large memory. */
SECTIONS {
    .vectors VECTORS : { KEEP(*(.vectors)) }
    .text PROGRAM : { *(.text*) *(.rodata*) *(.srodata*) }
    .data : { *(.data*) *(.sdata*) *(.sbss*) *(.bss*) }
    end_of_program = .;
    /DISCARD/ : { *(.ARM.exidx*) *(.eh_frame) }
}
