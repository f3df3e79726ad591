/* The context switch for x86-64; runtime/fiber/fiber.h declares it.
 *
 * A suspended context is its stack pointer. Above it lie the floating-point modes, the six
 * callee-saved registers and the return address.
 *
 * The CPU predicts that a `ret` goes back to the latest call, which the context that leaves has
 * made. So a context that called from elsewhere is resumed with a jump, which is predicted from the
 * branches before it. */

.macro save_context
    .irp reg, rbp, rbx, r12, r13, r14, r15
    push %\reg
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %\reg, 0
    .endr
    sub $8, %rsp
    .cfi_adjust_cfa_offset 8
    stmxcsr (%rsp)
    fnstcw 4(%rsp)
    mov %rsp, (%rdi)
.endm

    .text

/* void edo__context_switch(void **save, void *resume) */
    .globl edo__context_switch
    .hidden edo__context_switch
    .type edo__context_switch, @function
    .p2align 4
edo__context_switch:
    .cfi_startproc
    save_context
    mov (%rsp), %eax
    movzwl 4(%rsp), %ecx
    mov 56(%rsp), %rdx /* where a `ret` is predicted to go */
    mov %rsi, %rsp
    /* Loading the modes is slow and they hardly ever differ. The low six bits are sticky flags. */
    xor (%rsp), %eax
    test $~0x3f, %eax
    jnz .Lload_modes
    cmp 4(%rsp), %cx
    jne .Lload_modes
    .cfi_remember_state
.Lrestore:
    add $8, %rsp
    .cfi_adjust_cfa_offset -8
    .irp reg, r15, r14, r13, r12, rbx, rbp
    pop %\reg
    .cfi_adjust_cfa_offset -8
    .cfi_restore %\reg
    .endr
    cmp (%rsp), %rdx
    jne .Ljump
    ret
.Ljump:
    pop %rcx
    .cfi_adjust_cfa_offset -8
    .cfi_register %rip, %rcx
    jmp *%rcx
.Lload_modes:
    .cfi_restore_state
    ldmxcsr (%rsp)
    fldcw 4(%rsp)
    jmp .Lrestore
    .cfi_endproc
    .size edo__context_switch, . - edo__context_switch

/* void edo__context_start(void **save, void *top, edo__fiber_body body, void *arg) */
    .globl edo__context_start
    .hidden edo__context_start
    .type edo__context_start, @function
    .p2align 4
edo__context_start:
    .cfi_startproc
    save_context
    lea -16(%rsi), %rsp
    .cfi_undefined %rip /* unwinders stop here */
    xor %ebp, %ebp
    mov %rcx, %rdi
    call *%rdx
    mov (%rax), %rdi
    jmp edo__context_resume
    .cfi_endproc
    .size edo__context_start, . - edo__context_start

/* void edo__context_resume(void *resume) */
    .globl edo__context_resume
    .hidden edo__context_resume
    .type edo__context_resume, @function
    .p2align 4
edo__context_resume:
    .cfi_startproc
    .cfi_undefined %rip
    mov %rdi, %rsp
    xor %edx, %edx
    jmp .Lload_modes /* reading those in force, only to compare them, would be slower */
    .cfi_endproc
    .size edo__context_resume, . - edo__context_resume

    .section .note.GNU-stack, "", @progbits
