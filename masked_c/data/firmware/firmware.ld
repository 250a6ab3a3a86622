/* The build defines the origins and the top of the stack. The regions are longer than any
 * chip's, because the build compares sizes itself, with the design's stack counted in. */
MEMORY
{
    FLASH (rx) : ORIGIN = sharesmith_flash_origin, LENGTH = 64M
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 64M
}

ENTRY(sharesmith_reset)

SECTIONS
{
    .text : {
        KEEP(*(.vectors))
        harness-*.o(.text .text.* .rodata .rodata.*)
        /* A fixed alignment keeps the design's timing apart from the size of the harness. */
        . = ALIGN(16);
        sharesmith_design_start = .;
        *(.text .text.* .rodata .rodata.*)
        . = ALIGN(8);
    } > FLASH =0xFFFFFFFF

    .data : ALIGN(8) {
        sharesmith_data_start = .;
        *(.data .data.*)
        . = ALIGN(8);
        sharesmith_data_end = .;
    } > RAM AT > FLASH
    sharesmith_data_image = LOADADDR(.data);

    .bss (NOLOAD) : {
        *(.bss .bss.* COMMON)
        . = ALIGN(8);
        sharesmith_bss_end = .;
    } > RAM AT > RAM

    /DISCARD/ : { *(.ARM.exidx*) *(.ARM.extab*) }
}
