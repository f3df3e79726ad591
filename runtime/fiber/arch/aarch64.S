/* The context switch for aarch64; runtime/fiber/fiber.h declares it.
 *
 * A suspended context is its stack pointer. Above it lie x19 to x30, d8 to d15 and the
 * floating-point modes. */

#define FRAME 176

.macro save_pair first, second, offset
    stp \first, \second, [sp, #\offset]
    .cfi_rel_offset \first, \offset
    .cfi_rel_offset \second, \offset + 8
.endm

.macro load_pair first, second, offset
    ldp \first, \second, [sp, #\offset]
    .cfi_restore \first
    .cfi_restore \second
.endm

.macro each_pair action
    \action x19, x20, 0
    \action x21, x22, 16
    \action x23, x24, 32
    \action x25, x26, 48
    \action x27, x28, 64
    \action x29, x30, 80
    \action d8, d9, 96
    \action d10, d11, 112
    \action d12, d13, 128
    \action d14, d15, 144
.endm

.macro save_context
    sub sp, sp, #FRAME
    .cfi_adjust_cfa_offset FRAME
    each_pair save_pair
    mrs x9, fpcr
    str x9, [sp, #160]
    mov x10, sp
    str x10, [x0]
.endm

    .text

/* void edo__context_switch(void **save, void *resume) */
    .globl edo__context_switch
    .hidden edo__context_switch
    .type edo__context_switch, %function
    .p2align 4
edo__context_switch:
    .cfi_startproc
    save_context
.Lresume: /* x1 is the context to resume, and x9 holds the modes in force */
    mov sp, x1
    /* Writing the modes is slow and they hardly ever differ. */
    ldr x10, [sp, #160]
    cmp x9, x10
    b.eq 1f
    msr fpcr, x10
1:  each_pair load_pair
    add sp, sp, #FRAME
    .cfi_adjust_cfa_offset -FRAME
    ret
    .cfi_endproc
    .size edo__context_switch, . - edo__context_switch

/* void edo__context_start(void **save, void *top, edo__fiber_body body, void *arg) */
    .globl edo__context_start
    .hidden edo__context_start
    .type edo__context_start, %function
    .p2align 4
edo__context_start:
    .cfi_startproc
    save_context
    mov sp, x1
    .cfi_undefined x30 /* unwinders stop here */
    mov x29, #0
    mov x0, x3
    blr x2
    ldr x0, [x0]
    b edo__context_resume
    .cfi_endproc
    .size edo__context_start, . - edo__context_start

/* void edo__context_resume(void *resume) */
    .globl edo__context_resume
    .hidden edo__context_resume
    .type edo__context_resume, %function
    .p2align 4
edo__context_resume:
    .cfi_startproc
    .cfi_undefined x30
    mov x1, x0
    mrs x9, fpcr
    b .Lresume
    .cfi_endproc
    .size edo__context_resume, . - edo__context_resume

    .section .note.GNU-stack, "", %progbits
