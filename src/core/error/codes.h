/* Error classes and codes, predefined and added by the user, and their texts. The library's own errors are
 * returned as their class. The module owns the texts. Call with the global lock held. */
#pragma once

/* The text of a class or code, "" if the user gave it none, or NULL if it does not exist. */
const char *error_text(int code);
/* "MPI_ERR_RANK" for that class; NULL for a code that is not predefined. */
const char *error_name(int code);

/* Keeps the explanation of this thread's latest error, which MPI_Error_string adds to the text of its class.
 */
void error_remember(int code, const char *message);

/* The value of the attribute MPI_LASTUSEDCODE. */
extern int error_last_used;

/* Any thread may call this one, also without the global lock. */
int error_get_class(int code, int *error_class);

int error_get_string(int code, char *string, int *length);
int error_add_class(int *error_class);
int error_add_code(int error_class, int *code);
int error_add_string(int code, const char *string);
int error_remove_class(int error_class);
int error_remove_code(int code);
int error_remove_string(int code);
