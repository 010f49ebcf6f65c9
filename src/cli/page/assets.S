/* assets.S - the HTML report's parts, as C strings inside the command. */
    .macro string_from_file name, file
    .globl \name
\name:
    .incbin "\file"
    .byte 0
    .endm

    .section .rodata
    string_from_file page_markup, page.html
    string_from_file page_script, page.js
    string_from_file page_flame_graph, flame-graph.js

    .section .note.GNU-stack, "", @progbits
