#include "core/mpi_t/mpi_t.h"

#include "base/memory.h"
#include "base/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char category_name[] = "exeunt";

/* The calls of MPI_T_init_thread that MPI_T_finalize has not matched yet. */
static int init_count;

int mpit_return_code(int error)
{
    return init_count ? error : MPI_T_ERR_NOT_INITIALIZED;
}

int mpit_return_value(int *result, int value)
{
    if (init_count && result)
        *result = value;
    return mpit_return_code(MPI_SUCCESS);
}

int mpit_init(int required, int *provided)
{
    init_count++;
    return mpit_return_value(provided, required);
}

int mpit_finalize(void)
{
    if (!init_count)
        return MPI_T_ERR_NOT_INITIALIZED;
    init_count--;
    return MPI_SUCCESS;
}

/* MPI_T's convention for strings: with no room, `*length` becomes what is needed; else what was written. Both
 * count the terminator. */
static void copy_string_out(const char *text, char *buffer, int *length)
{
    if (!length)
        return;
    int room = buffer && *length > 0 ? *length : 0;
    int needed = snprintf(buffer, (size_t)room, "%s", text) + 1;
    *length = room && room < needed ? room : needed;
}

int mpit_cvar_get_num(int *count)
{
    return mpit_return_value(count, (int)setting_count);
}

int mpit_cvar_get_index(const char *name, int *index)
{
    for (size_t i = 0; name && i < setting_count; i++)
        if (strcmp(setting_table[i].variable, name) == 0)
            return mpit_return_value(index, (int)i);
    return mpit_return_code(MPI_T_ERR_INVALID_NAME);
}

int mpit_cvar_get_info(int index, char *name, int *name_length, int *verbosity, struct datatype **datatype,
                       MPI_T_enum *enumeration, char *help, int *help_length, int *binding, int *scope)
{
    if (!init_count || (size_t)index >= setting_count)
        return mpit_return_code(MPI_T_ERR_INVALID_INDEX);
    copy_string_out(setting_table[index].variable, name, name_length);
    copy_string_out(setting_table[index].help, help, help_length);
    *datatype = datatype_predefined(MPI_CHAR);
    if (enumeration)
        *enumeration = MPI_T_ENUM_NULL;
    mpit_return_value(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    mpit_return_value(binding, MPI_T_BIND_NO_OBJECT);
    return mpit_return_value(scope, MPI_T_SCOPE_READONLY);
}

int mpit_cvar_handle_alloc(int index, MPI_T_cvar_handle *handle, int *count)
{
    if (!init_count || (size_t)index >= setting_count || !handle)
        return mpit_return_code(handle ? MPI_T_ERR_INVALID_INDEX : MPI_T_ERR_INVALID);
    *handle = (MPI_T_cvar_handle)&setting_table[index];
    return mpit_return_value(count, (int)strlen(setting_text(&setting_table[index])) + 1);
}

static bool is_cvar_handle(MPI_T_cvar_handle handle)
{
    return (uintptr_t)handle - (uintptr_t)setting_table < setting_count * sizeof *setting_table;
}

int mpit_cvar_handle_free(MPI_T_cvar_handle *handle)
{
    if (!init_count || !handle || !is_cvar_handle(*handle))
        return mpit_return_code(MPI_T_ERR_INVALID_HANDLE);
    *handle = MPI_T_CVAR_HANDLE_NULL;
    return MPI_SUCCESS;
}

int mpit_cvar_read(MPI_T_cvar_handle handle, void *text)
{
    if (!init_count || !is_cvar_handle(handle) || !text)
        return mpit_return_code(text ? MPI_T_ERR_INVALID_HANDLE : MPI_T_ERR_INVALID);
    const char *value = setting_text((const struct setting *)handle);
    memcpy(text, value, strlen(value) + 1);
    return MPI_SUCCESS;
}

int mpit_category_get_index(const char *name, int *index)
{
    if (!name || strcmp(name, category_name) != 0)
        return mpit_return_code(MPI_T_ERR_INVALID_NAME);
    return mpit_return_value(index, 0);
}

int mpit_category_get_info(int index, char *name, int *name_length, char *help, int *help_length,
                           int *variables, int *performance_variables, int *categories)
{
    if (!init_count || index != 0)
        return mpit_return_code(MPI_T_ERR_INVALID_INDEX);
    copy_string_out(category_name, name, name_length);
    copy_string_out("the run-time settings", help, help_length);
    mpit_return_value(performance_variables, 0);
    mpit_return_value(categories, 0);
    return mpit_cvar_get_num(variables);
}

int mpit_category_list(int index, int room, int *indices, int *count)
{
    if (!init_count || index != 0)
        return mpit_return_code(MPI_T_ERR_INVALID_INDEX);
    for (int i = 0; indices && i < room && i < (int)setting_count; i++)
        indices[i] = i;
    return mpit_return_value(count, 0);
}

int mpit_pvar_session_create(MPI_T_pvar_session *session)
{
    if (init_count && session)
        *session = memory_allocate(1); /* it holds nothing, but its handle must be unique */
    return mpit_return_code(session ? MPI_SUCCESS : MPI_T_ERR_INVALID);
}

int mpit_pvar_session_free(MPI_T_pvar_session *session)
{
    if (!init_count || !session || *session == MPI_T_PVAR_SESSION_NULL)
        return mpit_return_code(MPI_T_ERR_INVALID_SESSION);
    free(*session);
    *session = MPI_T_PVAR_SESSION_NULL;
    return MPI_SUCCESS;
}

int mpit_pvar_control(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    if (session == MPI_T_PVAR_SESSION_NULL)
        return mpit_return_code(MPI_T_ERR_INVALID_SESSION);
    return mpit_return_code(handle == MPI_T_PVAR_ALL_HANDLES ? MPI_SUCCESS : MPI_T_ERR_INVALID_HANDLE);
}
