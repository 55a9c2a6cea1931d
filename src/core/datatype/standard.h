/* The standard's functions on datatypes, but for the constructors. Call with the global lock held. */
#pragma once

#include "core/datatype/datatype.h"

int datatype_commit(struct datatype *datatype);
/* Runs the attributes' delete callbacks when the user gives up the last handle. */
int datatype_free(struct datatype *datatype);
int datatype_get_size(const struct datatype *datatype, MPI_Count *size);
int datatype_get_extent(const struct datatype *datatype, MPI_Count *lower_bound, MPI_Count *extent);
int datatype_get_true_extent(const struct datatype *datatype, MPI_Count *lower_bound, MPI_Count *extent);
int datatype_set_name(struct datatype *datatype, const char *name);
/* The handle may be MPI_DATATYPE_NULL. */
int datatype_get_name(MPI_Datatype handle, char *name, int *length);

int datatype_get_elements(const MPI_Status *status, const struct datatype *datatype, MPI_Count *count);
int datatype_set_elements(MPI_Status *status, const struct datatype *datatype, MPI_Count count);

/* `large_counts` is NULL in the form that has none. */
int datatype_get_envelope(const struct datatype *datatype, MPI_Count *integers, MPI_Count *addresses,
                          MPI_Count *large_counts, MPI_Count *datatypes, int *combiner);
int datatype_get_contents(const struct datatype *datatype, MPI_Count max_integers, MPI_Count max_addresses,
                          MPI_Count max_datatypes, int integers[], MPI_Aint addresses[],
                          MPI_Datatype datatypes[]);
int datatype_get_large_contents(const struct datatype *datatype, MPI_Count max_integers,
                                MPI_Count max_addresses, MPI_Count max_large_counts, MPI_Count max_datatypes,
                                int integers[], MPI_Aint addresses[], MPI_Count large_counts[],
                                MPI_Datatype datatypes[]);

/* These give predefined datatypes: the same one for the same arguments. */
int datatype_f90_integer(int range, struct datatype **datatype);
int datatype_f90_real(int precision, int range, struct datatype **datatype);
int datatype_f90_complex(int precision, int range, struct datatype **datatype);
int datatype_match_size(int typeclass, int size, struct datatype **datatype);
/* NULL if the two make no pair. */
int datatype_get_value_index(struct datatype *value, struct datatype *index, struct datatype **pair);

int packing_pack(const void *buffer, MPI_Count count, const struct datatype *datatype, void *packed,
                 MPI_Count room, MPI_Count *position);
int packing_unpack(const void *packed, MPI_Count room, MPI_Count *position, void *buffer, MPI_Count count,
                   const struct datatype *datatype);
int packing_size(MPI_Count count, const struct datatype *datatype, MPI_Count *size);
int packing_pack_external(const char *representation, const void *buffer, MPI_Count count,
                          const struct datatype *datatype, void *packed, MPI_Count room, MPI_Count *position);
int packing_unpack_external(const char *representation, const void *packed, MPI_Count room,
                            MPI_Count *position, void *buffer, MPI_Count count,
                            const struct datatype *datatype);
int packing_external_size(const char *representation, MPI_Count count, const struct datatype *datatype,
                          MPI_Count *size);

/* Lets datatypes have attributes. */
void datatype_register_attributes(void);
