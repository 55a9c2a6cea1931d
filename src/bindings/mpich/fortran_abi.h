/* What the Fortran bindings of bindings/fortran need to know of MPICH's ABI; standard_abi.h there says what
 * each name is for. They are compiled a second time, with the generated <mpi.h> of that ABI, and so call the
 * translation's C functions. This file names no type of <mpi.h>, since fortran_abi.c has the native one. Any
 * thread may call. */
#pragma once

#include "base/compiler.h"
#include "bindings/mpich/export.h"
#include "core/attribute/keyval.h"

#define F08_ALIAS(module, name, original) EXPORT_SYMBOL(original, module##_##name, "__" #module "_MOD_" #name)

/* Handles are the same in both languages. */
typedef int any_handle;

static inline int handle_for_c(int integer)
{
    return integer;
}

static inline int handle_for_fortran(intptr_t handle)
{
    return (int)handle;
}

int abi_callback_handle(const void *native_handle);
int abi_callback_result(int code);

void *abi_buffer(void *buffer);
void *abi_status(void *status);
int *abi_integers(int *integers);
bool abi_is_argv_null(const char *texts);
bool abi_is_argvs_null(const char *texts);

/* With integers for handles, Fortran's reductions and error handlers are called just as C's are. */
static inline void abi_adapt_op(UNUSED int op, UNUSED bool is_large)
{
}

static inline void abi_adapt_errhandler(UNUSED int errhandler)
{
}

void abi_adapt_keyval(enum object_kind kind, int key, const struct keyval_invoker *invoker);
void abi_reform_attribute(enum object_kind kind, int handle, int key, struct attribute_value value);
intptr_t abi_read_attribute(enum object_kind kind, int handle, int key);
