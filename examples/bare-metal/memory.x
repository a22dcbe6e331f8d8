/* Three corners of Arm's MPS2 board with the AN386 image, which qemu emulates. */
MEMORY
{
  FLASH : ORIGIN = 0x00000000, LENGTH = 512K
  RAM   : ORIGIN = 0x20000000, LENGTH = 64K
  STACK : ORIGIN = 0x20010000, LENGTH = 32K
}

/* The stack has a region of its own, which stands for memory that the DMA engine cannot reach. */
_stack_start = ORIGIN(STACK) + LENGTH(STACK);
_stack_end = ORIGIN(STACK);

/* The feature no-panic makes the panic handler call this function. */
SECTIONS
{
  /DISCARD/ : { *(.text.*some_path_can_panic*) }
}
