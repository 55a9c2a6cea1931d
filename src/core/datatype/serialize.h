/* Sends a datatype to another process, as one-sided operations do with the target's datatype. Call with the
 * global lock held. */
#pragma once

#include <stddef.h>

struct datatype;

/* Describes a datatype to another process in `*length` bytes, which the caller frees. What comes back has one
 * reference, is committed, and has the same measures, dataloop and basic type; mixed data come back as bytes.
 * Neither needs aligned memory. Errors are explained. */
int datatype_serialize(const struct datatype *datatype, void **bytes, size_t *length);
int datatype_deserialize(const void *bytes, size_t length, struct datatype **datatype);
