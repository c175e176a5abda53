/* Functions in assembly that have neither a size nor unwind rules, and only one has a type. */
    .text
    .globl typed, untyped
    .type typed, %function
typed:
    .fill 4, 4, 0
typed.loop:
    .fill 4, 4, 0
untyped:
    .fill 4, 4, 0
helper:
    .fill 4, 4, 0
    .section .note.GNU-stack, "", %progbits
