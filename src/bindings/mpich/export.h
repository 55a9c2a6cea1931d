/* Gives a function or variable of the translation one of MPICH's names. <mpi.h> declares the same names with
 * the native types, so they appear only in the symbol table. They are weak, so that a profiling library can
 * replace them. */
#pragma once

#define EXPORT_SYMBOL(original, identifier, symbol)        \
    extern __typeof__(original) identifier __asm__(symbol) \
        __attribute__((visibility("default"), weak, alias(#original)))

#define EXPORT_AS(original, name) EXPORT_SYMBOL(original, exported_##name, #name)

/* Under the name, and under its form for the profiling interface. */
#define EXPORT_PROFILED(original, name)              \
    EXPORT_SYMBOL(original, exported_##name, #name); \
    EXPORT_SYMBOL(original, exported_P##name, "P" #name)
