#include "core/tools/tools.h"

#include "base/memory.h"
#include "base/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int users;

int tools_refuse(int error)
{
    return users ? error : MPI_T_ERR_NOT_INITIALIZED;
}

int tools_answer(int *result, int value)
{
    if (users && result)
        *result = value;
    return tools_refuse(MPI_SUCCESS);
}

int tools_initialize(int required, int *provided)
{
    users++;
    return tools_answer(provided, required);
}

int tools_finalize(void)
{
    int error = tools_refuse(MPI_SUCCESS);
    users -= !error;
    return error;
}

static void give_text(const char *text, char *buffer, int *length)
{
    if (!length)
        return;
    int room = buffer && *length > 0 ? *length : 0, needed = snprintf(buffer, (size_t)room, "%s", text) + 1;
    *length = room && room < needed ? room : needed;
}

int tools_count_variables(int *count)
{
    return tools_answer(count, (int)setting_count);
}

int tools_find_variable(const char *name, int *index)
{
    for (size_t i = 0; name && i < setting_count; i++)
        if (strcmp(setting_table[i].variable, name) == 0)
            return tools_answer(index, (int)i);
    return tools_refuse(MPI_T_ERR_INVALID_NAME);
}

int tools_describe_variable(int index, char *name, int *name_length, int *verbosity,
                            struct datatype **datatype, MPI_T_enum *enumeration, char *help, int *help_length,
                            int *binding, int *scope)
{
    if (!users || (size_t)index >= setting_count)
        return tools_refuse(MPI_T_ERR_INVALID_INDEX);
    give_text(setting_table[index].variable, name, name_length);
    give_text(setting_table[index].help, help, help_length);
    *datatype = datatype_predefined(MPI_CHAR);
    if (enumeration)
        *enumeration = MPI_T_ENUM_NULL;
    tools_answer(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    tools_answer(binding, MPI_T_BIND_NO_OBJECT);
    return tools_answer(scope, MPI_T_SCOPE_READONLY);
}

int tools_open_variable(int index, MPI_T_cvar_handle *handle, int *count)
{
    if (!users || (size_t)index >= setting_count || !handle)
        return tools_refuse(handle ? MPI_T_ERR_INVALID_INDEX : MPI_T_ERR_INVALID);
    *handle = (MPI_T_cvar_handle)&setting_table[index];
    return tools_answer(count, (int)strlen(setting_text(&setting_table[index])) + 1);
}

static bool is_variable(MPI_T_cvar_handle handle)
{
    return (uintptr_t)handle - (uintptr_t)setting_table < setting_count * sizeof *setting_table;
}

int tools_close_variable(MPI_T_cvar_handle *handle)
{
    if (!users || !handle || !is_variable(*handle))
        return tools_refuse(MPI_T_ERR_INVALID_HANDLE);
    *handle = MPI_T_CVAR_HANDLE_NULL;
    return MPI_SUCCESS;
}

int tools_read_variable(MPI_T_cvar_handle handle, void *text)
{
    if (!users || !is_variable(handle) || !text)
        return tools_refuse(text ? MPI_T_ERR_INVALID_HANDLE : MPI_T_ERR_INVALID);
    const char *value = setting_text((const struct setting *)handle);
    memcpy(text, value, strlen(value) + 1);
    return MPI_SUCCESS;
}

int tools_find_category(const char *name, int *index)
{
    return name && strcmp(name, "exeunt") == 0 ? tools_answer(index, 0)
                                               : tools_refuse(MPI_T_ERR_INVALID_NAME);
}

int tools_describe_category(int index, char *name, int *name_length, char *help, int *help_length,
                            int *variables, int *performance_variables, int *categories)
{
    if (!users || index != 0)
        return tools_refuse(MPI_T_ERR_INVALID_INDEX);
    give_text("exeunt", name, name_length);
    give_text("the run-time settings", help, help_length);
    tools_answer(performance_variables, 0);
    tools_answer(categories, 0);
    return tools_count_variables(variables);
}

int tools_list_category(int index, int room, int *indices, int *count)
{
    if (!users || index != 0)
        return tools_refuse(MPI_T_ERR_INVALID_INDEX);
    for (int i = 0; indices && i < room && i < (int)setting_count; i++)
        indices[i] = i;
    return tools_answer(count, 0);
}

int tools_open_session(MPI_T_pvar_session *session)
{
    if (users && session)
        *session = memory_allocate(1);
    return tools_refuse(session ? MPI_SUCCESS : MPI_T_ERR_INVALID);
}

int tools_close_session(MPI_T_pvar_session *session)
{
    if (!users || !session || *session == MPI_T_PVAR_SESSION_NULL)
        return tools_refuse(MPI_T_ERR_INVALID_SESSION);
    free(*session);
    *session = MPI_T_PVAR_SESSION_NULL;
    return MPI_SUCCESS;
}

int tools_use_session(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return tools_refuse(session == MPI_T_PVAR_SESSION_NULL ? MPI_T_ERR_INVALID_SESSION
                        : handle == MPI_T_PVAR_ALL_HANDLES ? MPI_SUCCESS
                                                           : MPI_T_ERR_INVALID_HANDLE);
}
